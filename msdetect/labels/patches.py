"""Patches: an 8-bit picture and a Labelme file that links back to the full-depth scene."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from affine import Affine

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError
from msdetect.core.files import PathLike, fingerprint
from msdetect.core.grid import Grid, Window
from msdetect.core.labels import Labels
from msdetect.core.plants import Plants
from msdetect.core.vectors import read_json
from msdetect.imagery.pictures import picture, write_picture
from msdetect.imagery.scene import Scene
from msdetect.labels.drawing import Drawing, NotLabels
from msdetect.labels.formats import read_drawings, relative_path
from msdetect.labels.labelme import LINK, labelme_document, read_labelme, write_json

PICTURE_SUFFIX = ".png"


@dataclass(frozen=True, eq=False)
class Patch:
    drawing: Drawing  # In the patch's own pixels.
    source: Path  # The scene that it was cut from.
    bands: tuple[str, ...]  # The source's own, in order, so that it can be opened again.
    source_grid: Grid  # As it was then.
    window: Window
    is_checked: bool  # A person saved, edited or accepted it.

    @property
    def path(self) -> Path:
        return self.drawing.path

    @property
    def picture(self) -> Path:
        return self.path.with_suffix(PICTURE_SUFFIX)

    @property
    def plants(self) -> Plants:
        """In the source's pixels."""
        return self.drawing.labels().plants.moved(self.window[:2])


def write_patch(
    scene: Scene, window: Window, plants: Plants, folder: PathLike, *, accepted: bool, force: bool = False
) -> Path:
    """Write the window's picture and those of `plants`, in the scene's pixels, that show in it. Returns the JSON.

    Until it is `accepted`, here or by a person, a patch is a suggestion: it may be replaced, and is not trained on.
    """
    path = Path(folder) / f"{patch_name(scene, window, Path(folder))}.json"
    if path.exists() and not force and read_patch(path).is_checked:
        raise InputError(f"{path} holds labels that were checked. Move it away, or pass --force to replace it.")
    document = patch_document(scene, window, cropped(Labels(plants), window), path, accepted)
    write_picture(path.with_suffix(PICTURE_SUFFIX), picture(scene, window))
    write_json(path, document)
    return path


def save_patch(path: PathLike, plants: Plants) -> None:
    """Replace a patch's plants with a person's corrections, given in the source's pixels, and accept it."""
    patch = read_patch(path)
    labels = cropped(Labels(plants), patch.window)
    complete = patch.drawing.labels().complete
    fresh = labelme_document(replace(labels, complete=complete), patch.picture.name, _size(patch.window), True)
    write_json(patch.path, read_json(patch.path) | fresh)


def read_patch(path: PathLike) -> Patch:
    drawings = read_drawings(path)
    if not drawings or drawings[0].link is None:
        raise NotLabels(f"{path} is not a patch that msdetect cut. Choose another folder or name.")
    return as_patch(drawings[0])


def list_patches(folder: PathLike) -> list[Patch]:
    """The patches in a folder and its subfolders, checked or not."""
    patches = []
    for path in sorted(Path(folder).rglob("*.json")):
        if not any(part.startswith(".") for part in path.relative_to(folder).parts):
            try:
                patches.append(read_patch(path))
            except NotLabels:
                continue
    return patches


def as_patch(drawing: Drawing) -> Patch:
    link = drawing.link or {}
    try:
        places = [drawing.path.resolve().parent / link["source"], Path(link["last_seen"])]
        source = next((place for place in places if place.exists()), places[0]).resolve()
        grid = Grid(*map(int, link["size"]), Affine(*link["transform"]), link["crs"])  # type: ignore[call-arg,arg-type]
        window, bands = Window(*map(int, link["window"])), tuple(link["bands"])
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{drawing.path} has a damaged {LINK!r} entry. Restore it, or cut the patch again.") from error
    is_checked = drawing.is_accepted or drawing.is_saved or _digest(drawing) != link.get("suggested")
    return Patch(drawing, source, bands, grid, window, is_checked)


def patch_name(scene: Scene, window: Window, folder: Path) -> str:
    return f"{name_prefix(scene, folder)}_{window.left}_{window.top}"


def name_prefix(scene: Scene, folder: Path) -> str:
    """The tag tells apart sources of the same name."""
    stem = re.sub(r"[^\w-]+", "-", scene.path.resolve().stem)[:60]
    return f"{stem}-{fingerprint(relative_path(scene.path, folder))[:6]}"


def patch_document(scene: Scene, window: Window, labels: Labels, path: Path, accepted: bool) -> dict[str, Any]:
    """The Labelme JSON that belongs at `path`, for labels in the window's own pixels."""
    document = labelme_document(labels, path.with_suffix(PICTURE_SUFFIX).name, _size(window), accepted)
    document[LINK] = {
        "source": relative_path(scene.path, path.parent),
        "last_seen": scene.path.resolve().as_posix(),  # For patches that move without their source.
        "bands": scene.bands,
        "size": _size(scene.grid.window),
        "transform": scene.grid.transform[:6],
        "crs": scene.grid.crs,
        "window": [int(edge) for edge in window],
        "suggested": _digest(read_labelme(document, path)),
    }
    return document


def cropped(labels: Labels, window: Window) -> Labels:
    """What shows of the labels in a window, in its own pixels. A point on an edge belongs to one side."""
    plants = labels.plants
    low, high = plants.boxes[:, :2], plants.boxes[:, 2:]
    shows = (low < window[2:]) & ((high > window[:2]) | (low >= window[:2]))
    plants = plants[shows.all(axis=1)].moved(np.negative(window[:2]))
    plants = replace(plants, boxes=np.clip(plants.boxes, 0, _size(window) * 2))
    if labels.complete is None:
        return Labels(plants)
    frame = shapely.box(*window)
    inside = shapely.union_all(shapely.intersection(labels.complete.shapes, frame))
    if inside.area >= frame.area - 1e-3:
        return Labels(plants)
    parts = shapely.get_parts(shapely.transform(inside, lambda xy: xy - window[:2]))
    return Labels(plants, Areas(parts[shapely.area(parts) > 0]))


def _size(window: Window) -> tuple[int, int]:
    return int(window.width), int(window.height)


def _digest(drawing: Drawing) -> str:
    return fingerprint(list(drawing.classes), shapely.bounds(drawing.shapes).round(3).tolist())
