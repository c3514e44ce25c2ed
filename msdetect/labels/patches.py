"""Patches: an 8-bit picture and a Labelme file that link back to the full-depth scene."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError
from msdetect.core.files import PathLike, fingerprint, numbered
from msdetect.core.grid import Window
from msdetect.core.labels import Labels
from msdetect.core.plants import Plants
from msdetect.formats.documents import read_json
from msdetect.imagery.pictures import picture
from msdetect.imagery.scene import Scene
from msdetect.labels.drawing import Drawing, NotLabels
from msdetect.labels.formats import read_drawings
from msdetect.labels.labelme import LINK, labelme_document, read_labelme, write_json
from msdetect.labels.links import Link, write_linked_picture
from msdetect.labels.patch_sources import SourceFinder
from msdetect.rasters.provenance import relative_path


@dataclass(frozen=True, eq=False)
class Patch:
    drawing: Drawing  # In the patch's own pixels.
    link: Link  # Its `source` and `window`.
    is_checked: bool  # A person saved, edited or accepted it.

    @classmethod
    def of(cls, drawing: Drawing) -> "Patch":
        link = Link.from_record(drawing.link, drawing.path)
        is_edited = _digest(drawing) != (drawing.link or {}).get("suggested")
        return cls(drawing, link, drawing.is_accepted or drawing.is_saved or is_edited)

    @property
    def path(self) -> Path:
        return self.drawing.path

    @property
    def picture(self) -> Path:
        return self.path.with_suffix(".png")

    def shows(self, scene: Scene) -> bool:
        """Whether it was cut from this imagery. A renamed file counts; another flight under the old name does not."""
        return self.link.is_on(scene, self.picture)

    @property
    def plants(self) -> Plants:
        """In the source's pixels."""
        return self.drawing.labels().plants.moved(self.link.window[:2])


def write_patch(
    scene: Scene, window: Window, plants: Plants, folder: PathLike, *, accepted: bool, force: bool = False
) -> Path:
    """Write the window's picture and those of `plants`, in the scene's pixels, that show in it. Returns the JSON.

    Until it is `accepted`, here or by a person, a patch is a suggestion: it may be replaced, and is not trained on.
    """
    link, folder = Link.to(scene, window), Path(folder)
    for name in numbered(folder / patch_name(name_prefix(scene, folder), window)):
        path = name.with_suffix(".json")
        earlier = read_patch(path) if path.exists() else None
        if earlier is None or earlier.shows(scene):  # A patch of imagery that has been replaced is kept.
            break
    if earlier and earlier.is_checked and not force:
        raise InputError(f"{path} holds labels that were checked. Move it away, or pass --force to replace it.")
    write_linked_picture(path.with_suffix(".png"), picture(scene, window), link.record(path))
    write_patch_labels(path, cropped(Labels(plants), window), link.record(path), accepted)
    return path


def write_patch_labels(path: Path, labels: Labels, record: dict[str, Any], accepted: bool) -> None:
    """`labels` are in the patch's own pixels, and `record` is its link."""
    document = labelme_document(labels, path.with_suffix(".png").name, _size(Window(*record["window"])), accepted)
    write_json(path, document | {LINK: record | {"suggested": _digest(read_labelme(document, path))}})


def save_patch(path: PathLike, plants: Plants) -> None:
    """Replace a patch's plants with a person's corrections, given in the source's pixels, and accept it."""
    patch = read_patch(path)
    labels = replace(cropped(Labels(plants), patch.link.window), complete=patch.drawing.labels().complete)
    corrected = labelme_document(labels, patch.picture.name, _size(patch.link.window), accepted=True)
    write_json(patch.path, read_json(patch.path) | corrected)


def read_patch(path: PathLike) -> Patch:
    drawings = read_drawings(path)
    if not drawings or drawings[0].link is None:
        raise NotLabels(f"{path} is not a patch that msdetect cut. Choose another folder or name.")
    return Patch.of(drawings[0])


def list_patches(folder: PathLike) -> list[Patch]:
    """The patches in a folder and its subfolders, checked or not."""
    patches = []
    for path in sorted(Path(folder).rglob("*.json")):
        if not any(part.startswith(".") for part in path.relative_to(folder).parts):
            with suppress(NotLabels):
                patches.append(read_patch(path))
    return patches


def patches_of(scene: Scene, folder: PathLike) -> list[Patch]:
    """The patches in a folder that were cut from this scene, or from another file or stack of the same flight."""
    finder = SourceFinder([scene.path])

    @cache
    def is_same_flight(source: Path | None, bands: tuple[str, ...]) -> bool:
        if source is None or source.resolve() == scene.path.resolve():
            return source is not None
        other = finder.open(source, bands)
        return bool(other and scene.grid.crs and other.flight == scene.flight)

    patches = list_patches(folder)
    return [patch for patch in patches if is_same_flight(finder.find(patch.link, patch.picture), patch.link.bands)]


def name_prefix(scene: Scene, folder: Path) -> str:
    """The tag tells apart sources of the same name."""
    return f"{file_stem(scene.path.resolve().stem)}-{fingerprint(relative_path(scene.path, folder / LINK))[:6]}"


def patch_name(prefix: str, window: Window) -> str:
    return f"{prefix}_{window.left}_{window.top}"


def file_stem(name: str) -> str:
    """A name changed so that it can start a file name on every operating system."""
    stem = re.sub(r"[^\w+-]+", "_", name.strip())[:60]
    return f"{stem}_" if re.fullmatch(r"con|prn|aux|nul|com\d|lpt\d|classes", stem, re.IGNORECASE) else stem


def cropped(labels: Labels, window: Window) -> Labels:
    """What shows of the labels in a window, in its own pixels. A point on an edge belongs to one side."""
    plants = labels.plants
    low, high = plants.boxes[:, :2], plants.boxes[:, 2:]
    shows = (low < window[2:]) & ((high > window[:2]) | (low >= window[:2]))
    plants = plants[shows[:, 0] & shows[:, 1]].moved(np.negative(window[:2]))
    plants = replace(plants, boxes=np.clip(plants.boxes, 0, _size(window) * 2))
    if labels.complete is None:
        return Labels(plants)
    frame = shapely.box(*window)
    inside = shapely.union_all(shapely.intersection(labels.complete.shapes, frame))
    if inside.area >= frame.area - 1e-3:
        return Labels(plants)
    return Labels(plants, areas_of(shapely.transform(inside, lambda xy: xy - window[:2])))


def areas_of(ground: shapely.Geometry) -> Areas:
    """The polygons in the result of an overlay, without the lines and points where shapes only touch."""
    pieces = shapely.get_parts(shapely.get_parts(ground))
    return Areas(pieces[shapely.area(pieces) > 1e-6])


def _size(window: Window) -> tuple[int, int]:
    return int(window.width), int(window.height)


def _digest(drawing: Drawing) -> str:
    return fingerprint(list(drawing.classes), shapely.bounds(drawing.shapes).round(3).tolist())
