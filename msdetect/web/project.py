"""The project folder. Every name in a request becomes a path here, and none leads outside."""

import os
import secrets
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any

from msdetect.core.errors import InputError
from msdetect.core.files import fingerprint
from msdetect.core.model import STARTER
from msdetect.core.project import COUNTS, LABELS, REPORTS, Project
from msdetect.imagery.folders import SUFFIXES
from msdetect.imagery.scene import Scene
from msdetect.imagery.sources import open_scene, scene_paths
from msdetect.rasters.datasets import local_files

SHAPES, UPLOADS = "shapes", "uploads"
KINDS = {"shapes": (".geojson", ".gpkg", ".shp", ".kml", ".kmz"), "tables": (".csv", ".xlsx"), "models": (".msd",)}
_NOT_INPUTS = (COUNTS, LABELS, REPORTS, "truth", "site-packages")
_DEPTH = 3

_opening = threading.Lock()


class NotFound(InputError):
    """The project holds nothing of that name."""


class ServedProject(Project):
    def __init__(self, root: Path) -> None:
        super().__init__(root.resolve())

    def path(self, name: str) -> Path:
        """The file or folder that a request names."""
        typed = PureWindowsPath(name)  # Judged as text first: on Windows, even resolving a share would contact it.
        is_plain = name and not typed.anchor and "\0" not in name and not any(p.startswith(".") for p in typed.parts)
        if not is_plain or not os.path.exists(self.root / name):  # noqa: PTH110  # Path.exists fails on long names.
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
        images = sorted(f for f in path.iterdir() if f.suffix.lower() in SUFFIXES) if path.is_dir() else [path]
        with _opening:
            return _open(self, path, source_bands or None, fingerprint(*filter(Path.is_file, images)))

    def model(self, name: str | None) -> str | None:
        """As `--model` takes it."""
        return str(self.path(name)) if name and name not in ("starter", "auto") else name or None

    def contents(self) -> dict[str, Any]:
        """Scenes, shapes, tables and models by name, and why any folder's imagery is left out."""
        found: dict[str, Any] = {"scenes": [], "problems": []} | {kind: [] for kind in KINDS}
        for folder in self._folders(self.root, _DEPTH):
            try:
                for kind, names in self.files_in(folder).items():
                    found[kind] += names
                found["scenes"] += [self.name(path) for path in scene_paths(folder) if self.holds(path)]
            except (InputError, OSError) as error:
                found["problems"].append(self.tidy(error))
        found["models"].sort(key=lambda name: (self.root / name).stat().st_mtime_ns, reverse=True)
        found["models"] += ["starter"] * STARTER.is_file()
        return found | {"name": self.root.name}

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


def run_name() -> str:
    """For a folder that no other request will write to. These names sort by time."""
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"


@lru_cache(maxsize=8)
def _open(project: ServedProject, path: Path, source_bands: str | None, _version: str) -> Scene:
    for file in local_files(path) if path.is_file() else ():
        project.inside(file)
    scene = open_scene(path, source_bands)
    for file in scene.files:
        project.inside(file)
    return replace(scene, relatives=tuple)  # A stack's sources may lie anywhere.
