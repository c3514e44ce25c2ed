"""Which scene each label file belongs to: by a patch's link, by name, or by the ground that it lies on."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np
import shapely

from msdetect.core.errors import InputError
from msdetect.core.grid import Grid
from msdetect.core.notes import inform, warn
from msdetect.formats.documents import decode
from msdetect.formats.tables import is_number
from msdetect.imagery.scene import Scene
from msdetect.imagery.sources import open_scene
from msdetect.labels.drawing import Drawing, NotLabels
from msdetect.labels.folders import SceneGroup
from msdetect.labels.formats import LAYERS, read_drawings
from msdetect.labels.links import Link, picture_link
from msdetect.labels.patch_sources import SourceFinder
from msdetect.labels.patches import Patch
from msdetect.rasters.provenance import beside
from msdetect.rasters.raster import Raster

_LABEL_WORDS = r"(labels?|annotations?|truth|gt|points|boxes|complete)"
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")  # Label Studio puts it before an image's name.


class _NamedImage(NamedTuple):
    scene: Path
    raster: Path  # The scene itself, or one file of a flight.


@dataclass(frozen=True, eq=False)
class Match:
    scene: Scene
    drawing: Drawing  # In the pixels of `frame`.
    frame: Grid  # What it was drawn on: the scene, one of its files, or a patch.
    link: Link | None = None  # If that was a patch.

    def to_grid(self, pixels: np.ndarray, target: Grid) -> np.ndarray:
        """From the frame to a grid on the same ground. Rounded, so that patches still abut."""
        if self.frame == target:
            return pixels
        return target.to_pixels(self.frame.to_map(pixels), self.frame.crs).round(4)

    def outline(self, target: Grid) -> shapely.Geometry:
        """What the person who labelled could see."""
        shown = (self.link and self.link.shown) or shapely.box(*self.frame.window)
        return shapely.transform(shown, lambda pixels: self.to_grid(pixels, target))

    def fits(self, scene: Scene) -> bool:
        """Whether these labels can serve another view of their flight."""
        if scene is self.scene:
            return True
        if scene.flight != self.scene.flight or not (
            (scene.grid.crs and self.frame.crs) or scene.grid == self.scene.grid
        ):
            return False
        bounds = self.frame.window if self.link or not len(self.drawing) else shapely.total_bounds(self.drawing.shapes)
        extent = shapely.transform(shapely.box(*bounds), lambda pixels: self.to_grid(pixels, scene.grid))
        return bool(shapely.envelope(extent).intersects(shapely.box(*scene.grid.window)))


class Matcher:
    """Matches label files to scenes, and records what it had to leave out."""

    def __init__(self, source_bands: str | Sequence[str] | None, given: Sequence[Path]) -> None:
        self.scenes: dict[Path, Scene] = {}  # By resolved path.
        self.unchecked: list[Patch] = []
        self.unused_files: dict[Path, str] = {}  # Label files that fit no scene, with a message on why.
        self.doubtful_files: dict[Path, str] = {}  # Unread files that name images, and may be meant as labels.
        self.lost_patches: dict[Path, list[str]] = defaultdict(list)  # By the source that is gone or was replaced.
        self._source_bands = source_bands
        self._sources = SourceFinder(given)

    def open(self, path: Path, bands: Sequence[str] | None = None) -> Scene:
        if (key := path.resolve()) not in self.scenes:
            self.scenes[key] = open_scene(path, self._source_bands or (None if path.is_dir() else bands))
        return self.scenes[key]

    def matches(self, group: SceneGroup) -> list[Match]:
        found = list(self._all_matches(group))
        if group.wanted is None or any(map(picture_link, group.wanted)):
            return found
        wanted = defaultdict(list)
        for scene in map(self.open, group.wanted):
            wanted[scene.flight].append(scene)
        return [match for match in found if any(map(match.fits, wanted[match.scene.flight]))]

    def _all_matches(self, group: SceneGroup) -> Iterator[Match]:
        names, label_files, relevant = self._names(group), set(group.label_files), self._relevant(group)
        for path in group.label_files + group.other_files:
            stem = path.stem.casefold()
            own = names.get(stem) or _images_called(re.sub(rf"[-_. ]{_LABEL_WORDS}$", "", stem), names)
            if own and not any(named.scene in relevant or picture_link(named.raster) for named in own):
                continue
            is_labels = path in label_files or bool(re.fullmatch(_LABEL_WORDS, stem))
            drawings = self._read(path, group, names, is_named=bool(own), is_labels=is_labels)
            for drawing in drawings:
                if drawing.link is not None:
                    yield from self._patch(Patch.of(drawing), group)
                elif found := _by_name(drawing, own if len(drawings) == 1 or not drawing.image else [], names):
                    wanted = relevant if group.wanted else {named.scene for named in found}
                    yield from self._named(drawing, found, wanted, group)
                elif drawing.image and group.wanted is None:
                    self.unused_files[path] = f"The image of {path.name}, {drawing.image}, is missing. Add that image."
                elif is_labels and not drawing.image and len(drawing):
                    yield from self._unnamed(drawing, group)

    def _relevant(self, group: SceneGroup) -> set[Path]:
        """The wanted scenes, and other views of their flights."""
        if group.wanted is None:
            return set(group.scenes)
        flights = {scene.flight for scene in map(self.open, group.wanted) if scene.flight != scene.path.resolve()}
        others = self._openable(group) if flights else {}
        return {*group.wanted, *(path for path, scene in others.items() if scene.flight in flights)}

    def _openable(self, group: SceneGroup, only_flights: bool = False) -> dict[Path, Scene]:
        """A scene that cannot be opened stops the search only if the user wants it."""
        scenes = {}
        for path in filter(Path.is_dir, group.scenes) if only_flights else group.scenes:
            try:
                if not picture_link(path):
                    scenes[path] = self.open(path)
            except InputError:
                if group.wanted is None or path in group.wanted:
                    raise
        return scenes

    def _names(self, group: SceneGroup) -> dict[str, list[_NamedImage]]:
        """What each name that a label file may use stands for."""
        flights = self._openable(group, only_flights=True)
        names = defaultdict(list)
        for scene in group.scenes:
            for raster in [scene, *flights[scene].files] if scene in flights else [scene]:
                for name in {raster.resolve().name} if raster.is_dir() else {raster.name, raster.stem}:
                    names[name.casefold()].append(_NamedImage(scene, raster))
        return dict(names)

    def _read(
        self, path: Path, group: SceneGroup, names: dict[str, list[_NamedImage]], is_named: bool, is_labels: bool
    ) -> list[Drawing]:
        """A fault stops the search only in a file that was meant as labels."""
        suffix = path.suffix.lower()
        if not is_named and suffix in LAYERS and not is_labels:
            return []
        is_only_file = is_labels and len(group.scenes) == 1 and len(group.label_files) < 2
        if not is_named and suffix == ".txt" and not is_only_file and not _times_named(path, names):
            if is_labels and group.wanted is None:
                self.unused_files[path] = _without_image(path)
            return []
        try:
            return read_drawings(path)
        except InputError as error:
            is_damaged, times_named = not isinstance(error, NotLabels), _times_named(path, names)
            if (is_named and is_labels) or (is_damaged and (is_named or is_labels or times_named)):
                raise
            cause = str(error).replace(str(path), path.name)
            # A table of hand counts names each image once. One of labels in an unknown layout names them often.
            if is_named or times_named > 1 or (group.wanted is None and (is_labels or is_damaged)):
                self.unused_files[path] = cause
            elif times_named:
                self.doubtful_files[path] = cause
            return []

    def _patch(self, patch: Patch, group: SceneGroup) -> Iterator[Match]:
        if patch.is_checked:
            yield from self._linked(patch.drawing, patch.link, patch.picture, group)
        elif group.wanted is None or self._source(patch.link, patch.picture, group):
            self.unchecked.append(patch)

    def _linked(self, drawing: Drawing, link: Link, picture: Path, group: SceneGroup) -> Iterator[Match]:
        if scene := self._source(link, picture, group):
            yield Match(scene, drawing.in_pixels(link.frame, picture), link.frame, link)

    def _source(self, link: Link, picture: Path, group: SceneGroup) -> Scene | None:
        """The scene that a patch shows, if it can be found and is wanted."""
        wanted = group.wanted or []
        is_chosen = not wanted or picture in wanted
        if not is_chosen and any(map(picture_link, wanted)):
            return None
        if (source := self._sources.find(link, picture)) is None:
            if is_chosen or link.source in {path.resolve() for path in wanted}:
                self.lost_patches[link.source].append(picture.stem)
            return None
        scene = self.open(source, link.bands)
        return scene if is_chosen or scene.flight in {self.open(path).flight for path in wanted} else None

    def _named(
        self, drawing: Drawing, found: list[_NamedImage], relevant: set[Path], group: SceneGroup
    ) -> Iterator[Match]:
        # Of an image in two formats, the TIFF has the depth and the georeference.
        path, raster = min(
            found, key=lambda named: (named.scene not in relevant, "tif" not in named.raster.suffix.lower())
        )
        if link := picture_link(raster):
            yield from self._linked(drawing, link, raster, group)
            return
        if path not in relevant:
            return
        found = list({named.raster.resolve(): named for named in found}.values())
        if len(found) > 1 and len({(named.raster.parent, self.open(named.scene).grid.window) for named in found}) > 1:
            raise InputError(
                f"{drawing.path} could belong to {found[0].raster} or to {found[1].raster}. "
                "Give each image a name of its own, and name the label file after it."
            )
        scene = self.open(path)
        if raster != path and raster.resolve() != scene.flight and not scene.tiles:
            # Alignment moves every file of a flight except the first, so these labels would no longer fit.
            warn(
                "labels-for-one-band-file",
                "{file} applies only to {image}. To use every band, label {reference} or a stack.",
                file=drawing.path,
                image=raster,
                reference=scene.files[0],
            )
            scene, path = self.open(raster), raster
        frame = scene.grid if raster == path or drawing.crs_on(scene.grid) else Raster(raster).grid
        placed = drawing.in_pixels(frame, raster)
        if len(placed) < len(drawing):
            inform(
                "labels-outside-scene",
                "{labels} shapes in {file} lie outside {scene} and are left out.",
                file=drawing.path,
                labels=len(drawing) - len(placed),
                scene=path,
            )
        yield Match(scene, placed, frame)

    def _unnamed(self, drawing: Drawing, group: SceneGroup) -> Iterator[Match]:
        scenes = list(self._openable(group).values())
        tiles = {tile.resolve() for scene in scenes for tile in scene.tiles}
        scenes = [scene for scene in scenes if scene.path.resolve() not in tiles]
        hits = _one_flight(drawing, {scene: at for scene in scenes if len(at := drawing.indices_on(scene.grid))})
        is_only_choice = len(scenes) == 1 and not (drawing.crs and group.wanted)
        for scene in hits or (scenes if is_only_choice else []):
            yield Match(scene, drawing.in_pixels(scene.grid, scene.path), scene.grid)
        if hits or is_only_choice or group.wanted:
            return
        if drawing.crs and scenes:
            raise InputError(
                f"The labels in {drawing.path} lie outside every scene near it. "
                "Check the layer's CRS, and that its mosaic is in the same project folder."
            )
        self.unused_files[drawing.path] = _without_image(drawing.path)


def _images_called(name: str, names: dict[str, list[_NamedImage]]) -> list[_NamedImage]:
    return names.get(name.casefold()) or names.get(_UPLOAD_PREFIX.sub("", name).casefold(), [])


def _by_name(drawing: Drawing, own: list[_NamedImage], names: dict[str, list[_NamedImage]]) -> list[_NamedImage]:
    """The label file's own name comes first, because the image name inside it is often stale."""
    image = PureWindowsPath(drawing.image or "")
    exact = _images_called(image.name, names)
    found = [named for named in own if named in exact] or own or exact or _images_called(image.stem, names)
    stated = beside(drawing.path, image.as_posix()) if drawing.image and not own else None
    # An absolute path may lead to where the project was copied from, so an image of that name here comes first.
    if stated and not (found and image.root) and os.path.isfile(stated):  # noqa: PTH113 (any text may be stated)
        return [named for named in found if named.raster.resolve() == stated.resolve()] or [_NamedImage(stated, stated)]
    for folder in (image.parent.name, drawing.path.parent.name):  # As in labels/train and images/train.
        found = [named for named in found if named.raster.parent.name == folder] or found
    return found


def _without_image(path: Path) -> str:
    return f"No image has the same name as {path.name}. Name each label file after its image."


def _times_named(path: Path, names: dict[str, list[_NamedImage]]) -> int:
    """The most times that the start of a text file names any one image."""
    with path.open("rb") as file:
        cells = re.split(r"[\t\r\n,;|\"'<>/\\]+", decode(file.read(2**16)))
    words = Counter(word for cell in cells for word in {cell.strip(), cell.partition(" ")[0]})
    return max((n for word, n in words.items() if _images_called(word, names) and not is_number(word)), default=0)


def _one_flight(drawing: Drawing, hits: dict[Scene, np.ndarray]) -> list[Scene]:
    """The scenes that a layer is for. Neighbouring tiles share a few of its shapes; two flights share most."""
    stems = {scene: scene.path.resolve().stem for scene in hits}
    named = [s for s in hits if re.search(rf"(^|[\W_]){re.escape(stems[s])}($|[\W_])", drawing.path.stem, re.I)]
    if named:
        flight = max(named, key=lambda scene: len(stems[scene])).flight
        return [scene for scene in hits if scene.flight == flight]
    members = {scene: set(at.tolist()) for scene, at in hits.items()}
    for one, other in combinations(hits, 2):
        shared = len(members[one] & members[other])
        if one.flight != other.flight and shared > max(1, 0.6 * min(len(hits[one]), len(hits[other]))):
            raise InputError(
                f"{drawing.path} lies on both {one.path} and {other.path}, which are different flights. Name it "
                f"after the one that was labelled, such as {stems[one]}{drawing.path.suffix}."
            )
    return list(hits)
