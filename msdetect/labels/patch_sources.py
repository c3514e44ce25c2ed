"""Finding the imagery that a patch was cut from, after files were renamed, moved or replaced."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from msdetect.core.errors import InputError
from msdetect.imagery.scene import Scene
from msdetect.imagery.sources import open_scene, scene_paths
from msdetect.labels.folders import subfolders
from msdetect.labels.links import Link, picture_link


class SourceFinder:
    """Looks in a patch's recorded place, then among `known` scenes, then in the folders around the patch."""

    def __init__(self, known: Sequence[Path] = ()) -> None:
        self._known = known
        self.open, self._scenes_in = cache(_open_or_none), cache(_scenes_in)
        self._searched: dict[object, Path | None] = {}

    def find(self, link: Link, picture: Path) -> Path | None:
        """The path of a scene that has the patch's pixels, or None."""
        if (scene := self.open(link.source, link.bands)) and link.is_on(scene, picture):
            return link.source
        key = (link.source, link.signature, link.grid)  # The patches of one scene share one search.
        paths = [self._searched[key]] if key in self._searched else self._candidates(link, picture)
        for path in filter(None, paths):
            scene = self.open(path, link.bands)
            if scene and scene.grid.window == link.grid.window and link.is_on(scene, picture):
                return self._searched.setdefault(key, path)
        self._searched.setdefault(key, None)
        return None

    def _candidates(self, link: Link, picture: Path) -> Iterator[Path | None]:
        yield from (path for path in self._known if not picture_link(path))
        project = next((f.parent for f in picture.resolve().parents[:3] if f.name.casefold() == "labels"), None)
        for folder in dict.fromkeys([link.source.parent, project or picture.resolve().parent.parent]):
            yield from self._scenes_in(folder, not link.source.suffix)
            with suppress(OSError):
                for child in subfolders([folder], with_images=True):
                    yield from self._scenes_in(child, not link.source.suffix)


def _open_or_none(path: Path, bands: Sequence[str]) -> Scene | None:
    with suppress(InputError, OSError):
        return open_scene(path, None if path.is_dir() else bands)
    return None


def _scenes_in(folder: Path, with_folder: bool) -> list[Path]:
    """`with_folder` adds the folder itself, which may be a mosaic in tiles."""
    with suppress(InputError, OSError):
        paths = [path for path in scene_paths(folder) if not picture_link(path)] if folder.is_dir() else []
        return paths + [folder] * (with_folder and len(paths) > 1)
    return []
