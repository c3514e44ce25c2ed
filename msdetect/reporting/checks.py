"""Random patches for a person to correct, and what the corrections say about the total."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.count import Count
from msdetect.core.errors import InputError
from msdetect.core.files import atomic
from msdetect.core.grid import Window
from msdetect.core.notes import warn
from msdetect.core.plants import Plants
from msdetect.core.progress import track
from msdetect.field.ground import counts_in
from msdetect.field.interval import FEWEST_PATCHES, Interval, corrected_total
from msdetect.formats.vectors import read_json
from msdetect.labels.patches import read_patch, write_patch
from msdetect.reporting.inputs import only, open_imagery

MOST_PATCHES = 500
_RECORD = "sample.txt"  # JSON, under a name that Labelme will not take for labels.
_PLANTS_A_PATCH = 30


@dataclass(frozen=True)
class Check:
    folder: Path
    drawn: int
    checked: int
    detected: float  # In the checked patches, by the count.
    found: int  # In them, by the person.
    interval: Interval | None

    def summary(self) -> dict[str, Any]:
        return {"folder": str(self.folder)} | {
            name: getattr(self, name) for name in ("drawn", "checked", "detected", "found")
        }


def draw_sample(count: Count, folder: Path, patches: int, seed: int) -> None:
    """Write the first `patches` cells of a shuffled grid. Those drawn before stay, with their corrections."""
    if not FEWEST_PATCHES <= patches <= MOST_PATCHES:
        raise InputError(f"--check is {patches}. Give {FEWEST_PATCHES} to {MOST_PATCHES} patches; 20 is a good start.")
    if not count.bands:
        raise InputError(f"--check needs imagery, and {count.source} has only points. Give a count's folder.")
    scene = open_imagery(count)
    record = _read_record(count, folder) or _new_record(count, seed)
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


def read_check(count: Count, folder: Path, classes: str | None = None) -> Check | None:
    """None if no sample was drawn. The count may be newer than the sample: a person's labels hold for any model."""
    record = _read_record(count, folder)
    if record is None:
        return None
    cells = _shuffled_cells(count, record)
    # Only an unbroken run from the start of the shuffle is a random sample of the ground now counted.
    drawn = next((n for n, cell in enumerate(cells) if _key(cell) not in record["patches"]), len(cells))
    shapes, found = [], []
    for cell in cells[:drawn]:
        path = folder / record["patches"][_key(cell)]
        if path.is_file() and (patch := read_patch(path)).is_checked:
            centres = only(patch.plants, classes).centres
            shapes.append(shapely.box(*(cell - 1e-3)))  # A plant on an edge belongs to one side.
            found.append(np.sum(shapely.intersects_xy(shapes[-1], centres) & (count.covered.locate(centres) >= 0)))
    detected = counts_in(count, Areas.of(shapes)) if shapes else np.empty(0)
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
    return Check(folder, drawn, len(found), float(detected.sum()), int(sum(found)), interval)


def _new_record(count: Count, seed: int) -> dict[str, Any]:
    spacing = np.sqrt(shapely.area(count.covered.shapes).sum() / max(count.total, 1))
    width = np.quantile(count.plants.sizes, 0.9) if count.plants else 0
    side = int(np.clip(spacing * np.sqrt(_PLANTS_A_PATCH), 64, 2048))
    margin = int(min(width or spacing / 2, side / 2)) + 1
    return {"scene": _scene_of(count), "seed": seed, "side": side, "margin": margin, "patches": {}}


def _read_record(count: Count, folder: Path) -> dict[str, Any] | None:
    if not (folder / _RECORD).is_file():
        return None
    record = read_json(folder / _RECORD)
    is_whole = isinstance(record, dict) and {"seed", "side", "margin", "patches"} <= set(record)
    if not is_whole or record.get("scene") != _scene_of(count):
        raise InputError(f"{folder} holds a sample of another scene. Move it away, or choose another folder with -o.")
    return record


def _scene_of(count: Count) -> list[Any]:
    """What tells scenes apart, and survives a move of the whole project."""
    return [*count.source.resolve().parts[-2:], count.date, *count.grid.window[2:], *count.grid.transform[:6]]


def _shuffled_cells(count: Count, record: dict[str, Any]) -> np.ndarray:
    """(n, 4) cells that hold counted ground, in a random order that does not depend on which ground that is."""
    cells = np.array(count.grid.window.blocks(record["side"], record["side"]))
    cells = np.random.default_rng(record["seed"]).permutation(cells)
    touched = shapely.STRtree(shapely.box(*(cells + np.array([0.5, 0.5, -0.5, -0.5])).T))
    return cells[np.unique(touched.query(count.covered.shapes, "intersects")[1])]


def _key(cell: np.ndarray) -> str:
    return f"{cell[0]},{cell[1]}"
