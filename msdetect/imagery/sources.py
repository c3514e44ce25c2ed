"""From the paths that users give to scenes."""

from collections.abc import Sequence
from pathlib import Path

from msdetect.core.files import PathLike
from msdetect.imagery.scene import Scene


def open_scene(path: PathLike, source_bands: str | Sequence[str] | None = None) -> Scene:
    """One raster, or a folder that holds one flight's band files."""
    return Scene(Path(path), source_bands)


def scene_paths(path: PathLike) -> list[Path]:
    """What `open_scene` can take in `path`: itself if it is one scene, else each scene in that folder."""
    path = Path(path)
    return (
        sorted(p for p in path.iterdir() if p.suffix.lower() in (".tif", ".jpg", ".png")) if path.is_dir() else [path]
    )
