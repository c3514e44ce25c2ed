"""Random patches for a person to correct, and what the corrections say about the total."""

import json
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.classes import is_weed
from msdetect.core.count import Count
from msdetect.core.errors import InputError
from msdetect.core.files import atomic, unused
from msdetect.core.grid import Window
from msdetect.core.notes import inform, warn
from msdetect.core.plants import Plants
from msdetect.core.progress import track
from msdetect.field.ground import counts_in
from msdetect.field.interval import FEWEST_PATCHES, Interval, corrected_total
from msdetect.formats.documents import read_json
from msdetect.imagery.scene import Scene
from msdetect.labels.patches import read_patch, write_patch

MOST_PATCHES = 500
_RECORD = "sample.txt"  # JSON, under a name that Labelme will not take for labels.
_PLANTS_A_PATCH = 30


@dataclass(frozen=True)
class Check:
    drawn: int
    checked: int
    detected: float  # In the checked patches, by the count.
    found: int  # In them, by the person.
    interval: Interval | None

    def summary(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("drawn", "checked", "detected", "found")}


def draw_sample(count: Count, scene: Scene | None, folder: Path, patches: int, seed: int) -> None:
    """Write the first `patches` cells of a shuffled grid. Those drawn before stay, with their corrections.

    A sample of other imagery is moved to a folder of its own.
    """
    if not FEWEST_PATCHES <= patches <= MOST_PATCHES:
        raise InputError(f"--check is {patches}. Give {FEWEST_PATCHES} to {MOST_PATCHES} patches; 20 is a good start.")
    if scene is None:
        raise InputError(f"--check needs the imagery that was counted, and there is none for {count.source}. Count it.")
    record = _read_record(folder)
    if record and not _is_sample_of(record, count, scene, folder):
        earlier = folder.rename(unused(folder.with_name(f"{folder.name}-earlier")))
        inform("check-moved", "The patches of the earlier imagery are now in {folder}.", folder=earlier.name)
        record = None
    record = record or _new_record(count, seed)
    plants = Plants.from_boxes() if count.plants is None else count.plants
    cells = _shuffled_cells(count, record)[:patches]
    for cell in track(cells, "Cutting patches", len(cells)):
        if not (folder / record["patches"].get(_key(cell), _key(cell))).is_file():
            # A margin shows the plants on a cell's edge whole. Only those centred in the cell count.
            shown = Window(*(cell + record["margin"] * np.array([-1, -1, 1, 1])).tolist()).intersection(
                count.grid.window
            )
            record["patches"][_key(cell)] = write_patch(scene, shown, plants, folder, accepted=False).name
            with atomic(folder / _RECORD) as draft:
                draft.write_text(json.dumps(record), encoding="ascii")


def read_check(count: Count, scene: Scene | None, folder: Path) -> Check | None:
    """What the patches in `folder` say about the crop's total. None if no sample was drawn from this imagery.

    The count may be newer than the sample: a person's labels hold for any model.
    """
    record = _read_record(folder)
    if record is None:
        return None
    if not _is_sample_of(record, count, scene, folder):
        warn("check-of-other-imagery", "The patches that were checked are of other imagery, so they are not used.")
        return None
    cells = _shuffled_cells(count, record)
    # Only an unbroken run from the start of the shuffle is a random sample of the ground now counted.
    drawn = next((n for n, cell in enumerate(cells) if _key(cell) not in record["patches"]), len(cells))
    shapes, found = [], []
    for cell in cells[:drawn]:
        path = folder / record["patches"][_key(cell)]
        if path.is_file() and (patch := read_patch(path)).is_checked:
            centres = _crop_in(patch.plants, count).centres
            shapes.append(shapely.box(*(cell - 1e-3)))  # A plant on an edge belongs to one side.
            found.append(np.sum(shapely.intersects_xy(shapes[-1], centres) & (count.covered.locate(centres) >= 0)))
    detected = counts_in(count.crop, Areas.of(shapes)) if shapes else np.empty(0)
    interval = corrected_total(detected, np.array(found), count.total, len(cells))
    if interval is None and found:
        warn(
            "check-too-few",
            "An error bar needs {needed} checked patches, some with plants. Only {checked} are checked.",
            needed=FEWEST_PATCHES,
            checked=len(found),
        )
    elif 0 < len(found) < drawn:
        warn(
            "check-unfinished",
            "Only {checked} of the {drawn} patches are checked. If the hard ones were skipped, the error bar is wrong.",
            checked=len(found),
            drawn=drawn,
        )
    return Check(drawn, len(found), float(detected.sum()), int(sum(found)), interval)


def _new_record(count: Count, seed: int) -> dict[str, Any]:
    spacing = np.sqrt(shapely.area(count.covered.shapes).sum() / max(count.total, 1))
    width = np.quantile(count.plants.sizes, 0.9) if count.plants else 0
    side = int(np.clip(spacing * np.sqrt(_PLANTS_A_PATCH), 64, 2048))
    margin = int(min(width or spacing / 2, side / 2)) + 1
    return {
        "scene": _scene_of(count),
        "signature": count.signature,
        "seed": seed,
        "side": side,
        "margin": margin,
        "patches": {},
    }


def _crop_in(plants: Plants, count: Count) -> Plants:
    """Unless classes were chosen, a person may have called the crop by another name than the model does."""
    if count.chosen_classes:
        chosen = {name.casefold() for name in count.chosen_classes}
        return plants.of_classes([name for name in plants.names if name.casefold() in chosen])
    others = set(() if count.plants is None else count.plants.names) - set(count.crop_classes)
    is_crop = (name in count.crop_classes or not (name in others or is_weed(name)) for name in plants.names)
    return plants.of_classes(list(compress(plants.names, is_crop)))


def _read_record(folder: Path) -> dict[str, Any] | None:
    if not (folder / _RECORD).is_file():
        return None
    record = read_json(folder / _RECORD)
    if not (isinstance(record, dict) and {"scene", "seed", "side", "margin", "patches"} <= set(record)):
        raise InputError(f"{folder / _RECORD} is damaged. Move its folder away, and draw the patches again.")
    return record


def _is_sample_of(record: dict[str, Any], count: Count, scene: Scene | None, folder: Path) -> bool:
    if record.get("signature") and count.signature:
        return record["signature"] == count.signature
    # Format version 1 has no signatures, and its description of the scene starts with names, which can change.
    patches = [folder / name for name in record["patches"].values() if (folder / name).is_file()]
    is_same_scene = record["scene"][-len(_scene_of(count)) :] == _scene_of(count)
    return is_same_scene and (scene is None or all(read_patch(path).shows(scene) for path in patches[:2]))


def _scene_of(count: Count) -> list[Any]:
    return [*count.grid.window[2:], *count.grid.transform[:6]]


def _shuffled_cells(count: Count, record: dict[str, Any]) -> np.ndarray:
    """(n, 4) cells that hold counted ground, in a random order that does not depend on which ground that is."""
    cells = np.array(count.grid.window.blocks(record["side"], record["side"]))
    cells = np.random.default_rng(record["seed"]).permutation(cells)
    touched = shapely.STRtree(shapely.box(*(cells + np.array([0.5, 0.5, -0.5, -0.5])).T))
    return cells[np.unique(touched.query(count.covered.shapes, "intersects")[1])]


def _key(cell: np.ndarray) -> str:
    return f"{cell[0]},{cell[1]}"
