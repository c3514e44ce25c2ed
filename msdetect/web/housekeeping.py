"""Renaming and deleting what the page lists. Deleted files go to the system's recycle bin."""

import re
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from send2trash import send2trash

from msdetect.core.errors import InputError
from msdetect.imagery.folders import SUFFIXES
from msdetect.labels.patch_sources import SourceFinder
from msdetect.labels.patches import list_patches
from msdetect.web.project import UPLOADS, ServedProject
from msdetect.web.results import results_of

_OF_AN_IMAGE = (".tfw", ".jgw", ".pgw", ".prj", ".txt", ".json", ".xml", "{}.aux.xml", "{}.ovr", "{}.msk")
_COMPANIONS = dict.fromkeys(SUFFIXES, _OF_AN_IMAGE) | {".shp": (".shx", ".dbf", ".prj", ".cpg"), ".json": (".png",)}
_UNFIT = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^[.~ ]|[. ]$')


def rename(project: ServedProject, name: str, title: str) -> str:
    """Give a file or folder another name before its suffix, and return its new path in the project."""
    path = _listed(project, name)
    title = title.strip().removesuffix(path.suffix) if path.is_file() else title.strip()
    if not title or len(title.encode()) > 200 or _UNFIT.search(title) or PureWindowsPath(title).is_reserved():
        raise InputError(f"{title!r} cannot be the name of a file. Use letters, digits, spaces and hyphens.")
    old_title = path.stem if path.is_file() else path.name
    moves = {file: file.with_name(title + file.name.removeprefix(old_title)) for file in _with_companions(path)}
    if taken := [target for file, target in moves.items() if target.exists() and not target.samefile(file)]:
        raise InputError(f"There is already a file called {taken[0].name}. Choose another name.")
    project.close_scenes()
    for file, target in moves.items():
        file.rename(target)
    return project.name(moves[path])


def delete(project: ServedProject, name: str) -> None:
    path = _listed(project, name)
    project.close_scenes()
    send2trash(_with_companions(path))
    if path.parent.parent in (project.root / UPLOADS, project.counts):
        with suppress(OSError):  # It goes only if it is now empty.
            path.parent.rmdir()


def stray_patches(project: ServedProject) -> list[str]:
    """Patches whose image is gone or has been replaced. No map shows them."""
    finder = SourceFinder()
    return [project.name(one.path) for one in list_patches(project.labels) if not finder.find(one.link, one.picture)]


def _listed(project: ServedProject, name: str) -> Path:
    """Only what the page lists can be changed, and not the project folder itself."""
    path = project.path(name)
    contents = project.contents()
    names = [name for kind in ("scenes", "shapes", "tables", "models") for name in contents[kind]]
    names += [one["folder"] for one in contents["folders"]] + [one["result"] for one in results_of(project)]
    is_patch = path.is_relative_to(project.labels) and name in stray_patches(project)
    if path == project.root or not (name in names or is_patch):
        raise InputError(f"{name} cannot be renamed or deleted here. Use your computer's file manager.")
    return path


def _with_companions(path: Path) -> list[Path]:
    """The file with those that belong to it by their names: its georeference, overviews or labels."""
    endings = _COMPANIONS.get(path.suffix.lower(), ()) if path.is_file() else ()
    return [path, *filter(Path.is_file, (path.with_name(path.stem + end.format(path.suffix)) for end in endings))]
