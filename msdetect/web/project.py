"""The project folder. Every name in a request becomes a path here, and none leads outside."""

import gc
import itertools
import os
import secrets
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any

from msdetect.core.errors import InputError
from msdetect.core.files import fingerprint
from msdetect.core.model import STARTER, Card, load_card
from msdetect.core.project import COUNTS, LABELS, REPORTS, Project
from msdetect.imagery.folders import SUFFIXES
from msdetect.imagery.scene import Scene
from msdetect.imagery.sources import find_scenes, open_scene, scene_paths
from msdetect.rasters.datasets import local_files

SHAPES, UPLOADS = "shapes", "uploads"
KINDS = {
    "shapes": (".geojson", ".gpkg", ".shp", ".kml", ".kmz", ".zip"),
    "tables": (".csv", ".xlsx"),
    "models": (".msd",),
}
_NOT_INPUTS = (COUNTS, LABELS, REPORTS, "truth", "site-packages")
_DEPTH = 3

_opening = threading.Lock()


class NotFound(InputError):
    """The project holds nothing of that name."""


class ServedProject(Project):
    def __init__(self, root: Path) -> None:
        super().__init__(root.resolve())
        self.shapes, self.field_states = self.root / SHAPES, self.root / ".msdetect" / "fields"

    def path(self, name: str) -> Path:
        """The file or folder that a request names."""
        if not is_plain_name(name) or not os.path.exists(self.root / name):  # noqa: PTH110  # Path's fails if too long.
            raise NotFound(f"The project folder holds no {name!r}. Reload the page to see what it holds.")
        return self.inside(self.root / name)

    def inside(self, path: Path) -> Path:
        if not self.holds(path):
            raise InputError(f"{path.name} lies outside the project folder. Copy it into that folder.")
        return path.resolve()

    def holds(self, path: Path) -> bool:
        return path.resolve().is_relative_to(self.root)

    def name(self, path: Path) -> str:
        return (self.root / path).relative_to(self.root).as_posix()

    def tidy(self, message: object) -> str:
        """A message with its paths as the page shows them."""
        return str(message).replace(f"{self.root}{os.sep}", "")

    def relative(self, result: Any) -> Any:
        """A command's result, with its paths as the API gives them."""
        if isinstance(result, dict):
            return {key: self.relative(value) for key, value in result.items()}
        if isinstance(result, list | tuple):
            return [self.relative(value) for value in result]
        return self.tidy(result) if isinstance(result, str) else result

    def scene(self, name: str, source_bands: str | None = None) -> Scene:
        """Kept open for the next request, until one of its files changes."""
        path = self.path(name)
        with _opening:
            return _open(self, path, source_bands or None, _version(path))

    def readable_scenes(self, names: list[str], source_bands: str | None) -> list[Scene]:
        """Those that can be opened. If none can, the first one's fault is raised."""
        scenes = []
        for name in names:
            with suppress(InputError):
                scenes.append(self.scene(name, source_bands))
        return scenes or [self.scene(names[0], source_bands)]

    def members(self, name: str) -> list[str]:
        """The separate scenes in a folder. There are none in a file, a flight's folder or a mosaic's tiles."""
        path = self.path(name)
        return list(_members(self, path, _version(path))) if path.is_dir() else []

    def close_scenes(self) -> None:
        """Windows cannot rename or delete a file that is open."""
        _open.cache_clear()
        gc.collect()

    def model(self, name: str | None) -> str | None:
        """As `--model` takes it."""
        return str(self.path(name)) if name and name not in ("starter", "auto") else name or None

    def contents(self) -> dict[str, Any]:
        """Scenes, shapes, tables and models by name, and why any folder's imagery is left out."""
        found: dict[str, Any] = {"scenes": [], "folders": [], "problems": []} | {kind: [] for kind in KINDS}
        for folder in self._folders(self.root, _DEPTH):
            try:
                for kind, names in self.files_in(folder).items():
                    found[kind] += names
                scenes = [path for path in scene_paths(folder) if self.holds(path)]
                found["scenes"] += map(self.name, scenes)
                if len(scenes) > 1 and folder not in scenes:
                    found["folders"].append({"folder": self.name(folder), "images": len(scenes)})
            except (InputError, OSError) as error:
                found["problems"].append(self.tidy(error))
        return found | {"name": self.root.name, "models": [*self.model_cards(), *["starter"] * STARTER.is_file()]}

    def model_cards(self) -> dict[str, Card]:
        """Of every readable model, the one that came into the project last first."""
        files = [file for folder in self._folders(self.root, _DEPTH) for file in folder.glob("[!.]*.[mM][sS][dD]")]
        cards = {}
        for file in sorted(filter(self.holds, files), key=lambda file: file.stat().st_mtime_ns, reverse=True):
            with suppress(InputError):
                cards[self.name(file)] = _card(file, fingerprint(file))
        return cards

    def files_in(self, folder: Path) -> dict[str, list[str]]:
        files = sorted(f for f in folder.iterdir() if not f.name.startswith((".", "~$")) and f.is_file())
        return {
            kind: [self.name(file) for file in files if file.suffix.lower() in suffixes and self.holds(file)]
            for kind, suffixes in KINDS.items()
        }

    def _folders(self, folder: Path, depth: int) -> Iterator[Path]:
        yield folder
        for child in sorted(folder.iterdir()) if depth and os.access(folder, os.R_OK) else ():
            is_input = not child.name.startswith(".") and child.name.casefold() not in _NOT_INPUTS
            if is_input and child.is_dir() and not child.is_symlink():
                yield from self._folders(child, depth - 1)


def is_plain_name(name: str) -> bool:
    """Whether it is a relative path with no hidden part. It is judged as text: resolving a share would contact it."""
    typed = PureWindowsPath(name)
    return bool(name) and not (typed.anchor or "\0" in name or any(part.startswith(".") for part in typed.parts))


def run_name() -> str:
    """For a folder that no other request will write to. These names sort by time."""
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"


def numbered_file(folder: Path, stem: str, suffix: str) -> Path:
    """The first of STEM-1, STEM-2 and so on that does not exist."""
    paths = (folder / f"{stem}-{number}{suffix}" for number in itertools.count(1))
    return next(path for path in paths if not path.exists())


def _version(path: Path) -> str:
    images = sorted(file for file in path.iterdir() if file.suffix.lower() in SUFFIXES) if path.is_dir() else [path]
    return fingerprint(*filter(Path.is_file, images))


@lru_cache(maxsize=256)
def _card(file: Path, _version: str) -> Card:
    return load_card(file)


@lru_cache(maxsize=32)
def _members(project: ServedProject, folder: Path, _version: str) -> tuple[str, ...]:
    sources = find_scenes([folder]).sources
    for file in (file for source in sources for file in source.files):
        parts: Sequence[Path] = [file]
        with suppress(InputError, OSError):  # The count will name a file that is damaged.
            parts = local_files(file)
        for part in parts:
            project.inside(part)
    paths = [source.path for source in sources]
    return tuple(map(project.name, paths)) if len(paths) > 1 and folder not in paths else ()


@lru_cache(maxsize=8)
def _open(project: ServedProject, path: Path, source_bands: str | None, _version: str) -> Scene:
    for file in local_files(path) if path.is_file() else ():
        project.inside(file)
    scene = open_scene(path, source_bands)
    for file in scene.files:
        project.inside(file)
    return replace(scene, relatives=tuple)  # A stack's sources may lie anywhere.
