"""Finding the rows of a count, and the places in them that have no plant."""

from typing import Literal

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.count import Count
from msdetect.core.errors import InputError
from msdetect.core.notes import collect_notes, warn
from msdetect.field.gaps import find_gaps
from msdetect.field.ground import pixel_size
from msdetect.field.plane import as_points
from msdetect.field.plots import Plots
from msdetect.field.rows import find_rows
from msdetect.field.stand_map import OFF_ROW, Blocks, Gaps, Rows, Stand


def check_spacings(count: Count, row_spacing: float | None, plant_spacing: float | None) -> None:
    for option, metres in (("--row-spacing", row_spacing), ("--plant-spacing", plant_spacing)):
        if metres is None:
            continue
        if not 0.005 <= metres <= 30:
            raise InputError(f"{option} {metres:g} is not a spacing in metres. Give 0.76 for 76 cm or 30 inches.")
        if count.grid.pixel_metres is None:
            raise InputError(
                f"{option} is in metres, but {count.source} has no scale. Count a georeferenced mosaic, "
                "or leave the option out and the spacing will be estimated in pixels."
            )


def find_stand(
    count: Count,
    plots: Plots | None = None,
    *,
    sown: Areas | None = None,
    bare_ground: Literal["failed", "unsown"] | None = None,
    row_spacing: float | None = None,
    plant_spacing: float | None = None,
    density: float | None = None,
    planted: int | np.ndarray | None = None,
) -> Stand:
    """Find the rows of a count, and the places in them that have no plant."""
    scale = pixel_size(count.grid)
    centres = np.empty((0, 2)) if count.plants is None else count.plants.centres
    row_of_plant, distances = np.full(len(centres), OFF_ROW), np.full(len(centres), np.nan)
    none, nowhere = np.empty(0, int), np.empty((0, 2))
    with collect_notes() as notes:
        traced = find_rows(centres * scale, row_spacing)
        if traced is None:
            if count.plants is None:
                warn("rows-need-detector", "Rows, gaps and survival need a detector: this count is a regressor's map.")
            else:
                warn("no-rows", "The plants do not stand in rows that can be traced, so no gaps are marked.")
            empty = Blocks(*[none] * 6), Rows(*[none] * 7), Gaps(np.empty((0, 2, 2)), none, none, none)
            return Stand(count.grid, *empty, centres, row_of_plant, distances, nowhere, nowhere, none, None, (*notes,))

    def parcels(points: np.ndarray) -> np.ndarray:
        is_covered = count.covered.locate(points / scale) >= 0
        return np.where(is_covered, 0 if plots is None else plots.areas.locate(points / scale), -1)

    found = find_gaps(traced, plant_spacing, parcels)
    row_of_plant[traced.plant], distances[traced.plant] = traced.row, found.distances
    points, size = as_points(traced.centre) / scale, len(traced)
    lines = shapely.linestrings(points.repeat(2, axis=0), indices=traced.row.repeat(2))
    rows = Rows(
        shapely.multilinestrings(lines[:, None]),
        np.zeros(size, int),
        plots.areas.locate(points[np.searchsorted(traced.row, np.arange(size))]) if plots else np.full(size, -1),
        np.arange(size) + 1,
        np.bincount(traced.row),
        np.bincount(found.row, found.missing, size).astype(int),
        (np.bincount(traced.row) + np.bincount(found.row, found.missing, size)) * found.plant_spacing,
    )
    direction = (np.degrees(np.angle(np.sum(traced.along**2))) / 2 + 90) % 180
    outline = shapely.linestrings(points).convex_hull
    block = outline, direction, traced.spacing, found.plant_spacing, len(points), len(found.replant)
    ends = np.stack([as_points(found.start), as_points(found.end)], axis=1) / scale
    gaps = Gaps(ends, found.row, found.missing, np.abs(found.end - found.start))
    blocks, replant = Blocks(*(np.array([value]) for value in block)), as_points(found.replant) / scale
    return Stand(count.grid, blocks, rows, gaps, centres, row_of_plant, distances, replant, nowhere, none, None, ())
