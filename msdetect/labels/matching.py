"""Which scene each label file belongs to: by a patch's link, by name, or by the ground that it lies on."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path, PureWindowsPath

import numpy as np

from msdetect.core.errors import InputError
from msdetect.core.grid import Grid
from msdetect.imagery.scene import Scene
from msdetect.imagery.sources import open_scene
from msdetect.labels.drawing import Drawing, NotLabels
from msdetect.labels.folders import Shelf
from msdetect.labels.formats import LAYERS, read_drawings
from msdetect.labels.patches import Patch, as_patch

_LABEL_WORDS = r"(labels?|annotations?|truth|gt|points|boxes|complete)"

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Match:
    scene: Scene
    drawing: Drawing  # In the pixels of `frame`.
    frame: Grid  # The picture that it was drawn on: the scene, one of its files, or a patch.


class Matcher:
    """Matches the files of shelves, and remembers what it had to leave out."""

    def __init__(self, source_bands: str | Sequence[str] | None) -> None:
        self.unchecked: dict[Path, Patch] = {}
        self.orphans: dict[Path, str] = {}  # Label files that fit no scene, and why.
        self.pictures: set[Path] = set()  # Of patches, without their suffix.
        self._source_bands = source_bands
        self._scenes: dict[Path, Scene] = {}

    def opened(self) -> list[Scene]:
        return list(self._scenes.values())

    def open(self, path: Path, bands: Sequence[str] | None = None) -> Scene:
        if (key := path.resolve()) not in self._scenes:
            self._scenes[key] = open_scene(path, None if path.is_dir() else bands or self._source_bands)
        return self._scenes[key]

    def matches(self, shelf: Shelf) -> Iterator[Match]:
        names = self._names(shelf)
        filed = set(shelf.filed)
        unnamed = []
        for path in shelf.filed + shelf.beside:
            stem = path.stem.casefold()
            own = names.get(stem) or names.get(re.sub(rf"[-_. ]{_LABEL_WORDS}$", "", stem), [])
            is_labels = path in filed or bool(re.fullmatch(_LABEL_WORDS, stem))
            drawings = self._read(path, shelf, is_named=bool(own), is_labels=is_labels)
            for drawing in drawings:
                if drawing.link is not None:
                    yield from self._patch(as_patch(drawing), shelf)
                elif found := _by_name(drawing, own if len(drawings) == 1 or not drawing.image else [], names):
                    yield from self._named(drawing, found)
                elif drawing.image and shelf.wanted is None:
                    self.orphans[path] = f"its image {drawing.image} is missing"
                elif is_labels and not drawing.image and len(drawing):
                    unnamed.append(drawing)
        for drawing in unnamed:
            yield from self._unnamed(drawing, shelf)

    def _names(self, shelf: Shelf) -> dict[str, list[tuple[Path, Path]]]:
        """For each name that labels may use, the scenes and the rasters of that name."""
        names = defaultdict(list)
        for scene in shelf.scenes:
            for raster in [scene, *self.open(scene).files] if scene.is_dir() else [scene]:
                name = raster.name or raster.resolve().name
                for spelling in {name, name if raster.is_dir() else raster.stem}:
                    names[spelling.casefold()].append((scene, raster))
        return dict(names)

    def _read(self, path: Path, shelf: Shelf, is_named: bool, is_labels: bool) -> list[Drawing]:
        """A fault stops the search only in a file that was meant as labels of the chosen scenes."""
        suffix = path.suffix.lower()
        is_sole = is_labels and len(shelf.scenes) == 1 and len(shelf.filed) <= 1
        if not is_named and ((suffix == ".txt" and not is_sole) or (suffix in LAYERS and not is_labels)):
            if suffix == ".txt" and is_labels and shelf.wanted is None:
                self.orphans[path] = "no image has its name"
            return []
        try:
            return read_drawings(path)
        except InputError as error:
            is_damaged = not isinstance(error, NotLabels)
            if (is_named and (is_damaged or is_labels)) or (is_labels and is_damaged):
                raise
            if is_named or is_labels or (is_damaged and suffix == ".json"):
                log.warning("Left out: %s", error)
            return []

    def _patch(self, patch: Patch, shelf: Shelf) -> Iterator[Match]:
        self.pictures.add(patch.path.with_suffix(""))
        if shelf.wanted is not None and patch.picture not in shelf.wanted and not self._is_wanted(patch, shelf):
            return
        if not patch.is_checked:
            self.unchecked[patch.path.resolve()] = patch
            return
        if not patch.source.exists():
            raise InputError(f"{patch.path} was cut from {patch.source}, which is missing. Put it back there.")
        scene = self.open(patch.source, patch.bands)
        was, now = patch.source_grid, scene.grid
        if not (was.crs and now.crs) and was.window != now.window:
            raise InputError(f"{patch.source} changed size after {patch.path} was cut from it. Restore the original.")
        frame = was.crop(patch.window)
        yield Match(scene, patch.drawing.in_pixels(frame, patch.picture), frame)

    def _is_wanted(self, patch: Patch, shelf: Shelf) -> bool:
        if not patch.source.exists():
            return False
        if patch.source in {scene.resolve() for scene in shelf.scenes}:
            return True
        flight = self.open(patch.source, patch.bands).flight
        return any(self.open(scene).flight == flight for scene in shelf.scenes)

    def _named(self, drawing: Drawing, found: list[tuple[Path, Path]]) -> Iterator[Match]:
        if len({raster.resolve() for _, raster in found}) > 1:
            grids = {self.open(scene).grid.window for scene, _ in found}
            if len(grids) > 1 or len({raster.parent for _, raster in found}) > 1:
                raise InputError(
                    f"{drawing.path} could belong to {found[0][1]} or to {found[1][1]}. "
                    "Put it beside the right one, and give each image a name of its own."
                )
        path, raster = min(found, key=lambda pair: not pair[1].suffix.lower().startswith(".tif"))
        scene = self.open(path)
        frame = scene.grid if raster == path or drawing.crs_on(scene.grid) else open_scene(raster).grid
        placed = drawing.in_pixels(frame, raster)
        if len(placed) < len(drawing):
            log.info("%s: %d shapes lie outside %s and are left out.", drawing.path, len(drawing) - len(placed), path)
        yield Match(scene, placed, frame)

    def _unnamed(self, drawing: Drawing, shelf: Shelf) -> Iterator[Match]:
        paths = (
            [path for path in shelf.scenes if path.with_suffix("") not in self.pictures]
            if self.pictures
            else shelf.scenes
        )
        scenes = [self.open(path) for path in paths]
        hits = {scene: at for scene in scenes if len(at := drawing.lying_on(scene.grid))}
        stem = drawing.path.stem.casefold()
        named = [
            s for s in hits if re.search(rf"(^|[\W_]){re.escape(s.path.resolve().stem.casefold())}($|[\W_])", stem)
        ]
        if named:
            flight = max(named, key=lambda scene: len(scene.path.resolve().stem)).flight
            hits = {scene: at for scene, at in hits.items() if scene.flight == flight}
        _refuse_shared_ground(drawing, hits)
        for scene in hits:
            yield Match(scene, drawing.in_pixels(scene.grid, scene.path), scene.grid)
        if hits or (shelf.wanted is not None and drawing.crs):
            return
        if len(scenes) == 1 and shelf.wanted is None:
            yield Match(scenes[0], drawing.in_pixels(scenes[0].grid, scenes[0].path), scenes[0].grid)
        elif drawing.crs:
            raise InputError(
                f"The labels in {drawing.path} lie outside every scene near it. "
                "Check the layer's CRS, and that its mosaic is in the same project folder."
            )
        elif shelf.wanted is None:
            self.orphans[drawing.path] = "no image has its name"


def _by_name(
    drawing: Drawing, own: list[tuple[Path, Path]], names: dict[str, list[tuple[Path, Path]]]
) -> list[tuple[Path, Path]]:
    """The label file's own name comes first, because the image name inside it is often stale."""
    image = PureWindowsPath(drawing.image or "")
    exact = names.get(image.name.casefold(), [])
    found = [pair for pair in own if pair in exact] or own or exact or names.get(image.stem.casefold(), [])
    for folder in (image.parent.name, drawing.path.parent.name):  # As in labels/train and images/train.
        found = [pair for pair in found if pair[1].parent.name == folder] or found
    return found


def _refuse_shared_ground(drawing: Drawing, hits: dict[Scene, np.ndarray]) -> None:
    """Neighbouring tiles share a few labels; two flights of one field share most."""
    members = {scene: set(at.tolist()) for scene, at in hits.items()}
    for one, other in combinations(hits, 2):
        shared = len(members[one] & members[other])
        if one.flight != other.flight and shared > 0.6 * min(len(hits[one]), len(hits[other])) and shared > 1:
            raise InputError(
                f"{drawing.path} lies on both {one.path} and {other.path}, which are different flights. Name it "
                f"after the one that was labelled, such as {one.path.resolve().stem}{drawing.path.suffix}."
            )
