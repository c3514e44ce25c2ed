"""How much of a count lies inside some shapes, and how much of them it covers."""

from dataclasses import replace

import numpy as np
import shapely
from affine import Affine

from msdetect.core.areas import Areas
from msdetect.core.count import Count, CountMap
from msdetect.core.errors import InputError
from msdetect.core.grid import Grid
from msdetect.formats.vectors import areas_in_pixels, repaired

SQUARE_METRES = {"ha": 10_000.0, "acre": 4046.8564224}
_MOST_SAMPLES = 4_000_000  # With which the cells under one shape are divided.


def pixel_size(grid: Grid) -> np.ndarray:
    """A pixel's width and height in metres, or in pixels where the imagery has no scale."""
    return np.array(grid.pixel_metres or (1.0, 1.0))


def known_crs(name: str) -> str:
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    try:
        return CRS(name).to_string()
    except CRSError as error:
        raise InputError(f"--crs {name} is not a known CRS. Give a code such as EPSG:32615.") from error


def on_grid(areas: Areas, grid: Grid, what: str) -> Areas:
    """In the grid's pixels. Shapes with no CRS may be in pixels or in the grid's own CRS."""
    frame = shapely.box(*grid.window)
    placed = areas_in_pixels(areas, grid)
    if np.isfinite(shapely.bounds(placed.shapes)).all() and shapely.intersects(frame, placed.shapes).any():
        return placed
    theirs = shapely.total_bounds(areas.shapes)
    ours = grid.to_map(np.reshape(grid.window, (2, 2)), areas.crs).mean(axis=0)
    raise InputError(
        f"The {what} and the imagery do not overlap: the shapes lie around {(theirs[0] + theirs[2]) / 2:.7g}, "
        f"{(theirs[1] + theirs[3]) / 2:.7g} and the imagery around {ours[0]:.7g}, {ours[1]:.7g}. "
        "Check that they are of the same field, that the shapes have the right CRS, and that x comes before y."
    )


def within(count: Count, boundary: Areas) -> Count:
    """The part of a count inside a boundary, whose holes are outside it."""
    inside = Areas(repaired(on_grid(boundary, count.grid, "boundary").shapes))
    parts = shapely.get_parts(shapely.intersection(count.covered.union(), inside.union()))
    covered = Areas(parts[shapely.area(parts) > 0])
    if not len(covered):
        raise InputError(
            f"The boundary holds none of the ground that was counted in {count.source}. Check that it is of this field."
        )
    if count.count_map is not None:
        values = np.zeros_like(count.count_map.values)
        cells, shares = _cell_shares(count.count_map, covered.union(), shapely.STRtree(count.covered.shapes))
        values[cells] = count.count_map.values[cells] * shares
        return replace(count, covered=covered, count_map=replace(count.count_map, values=values))
    assert count.plants is not None
    return replace(count, covered=covered, plants=count.plants[inside.locate(count.plants.centres) >= 0])


def with_boundary(count: Count, boundary: Areas) -> Count:
    """The count as if it had been given this outline of its field."""
    return replace(within(count, boundary), boundary=on_grid(boundary, count.grid, "boundary"))


def covered_areas(count: Count, shapes: np.ndarray) -> np.ndarray:
    """How many of each shape's square pixels were counted."""
    parts = shapely.get_parts(count.covered.union())
    shapely.prepare(parts)
    shape, part = shapely.STRtree(parts).query(shapes)
    areas = shapely.area(shapes[shape])
    is_cut = ~shapely.contains(parts[part], shapes[shape])
    areas[is_cut] = shapely.area(shapely.intersection(parts[part[is_cut]], shapes[shape[is_cut]]))
    return np.bincount(shape, areas, len(shapes))


def counts_in(count: Count, areas: Areas) -> np.ndarray:
    """Plants in each of some shapes that do not overlap. A count map gives fractions."""
    if count.count_map is None:
        assert count.plants is not None
        return tally(areas.locate(count.plants.centres), len(areas))
    covered = shapely.STRtree(count.covered.shapes)
    found = (_cell_shares(count.count_map, shape, covered) for shape in areas.shapes)
    return np.array([np.sum(count.count_map.values[cells] * shares, dtype=float) for cells, shares in found])


def tally(places: np.ndarray, length: int, weights: np.ndarray | None = None) -> np.ndarray:
    """The number, or total weight, of items in each place. Place -1 is left out."""
    return np.bincount(places + 1, weights, length + 1)[1:]


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return above / np.where(below > 0, below, np.nan)


def _cell_shares(
    count_map: CountMap, shape: shapely.Geometry, covered: shapely.STRtree
) -> tuple[tuple[slice, slice], np.ndarray]:
    """The cells under a shape, and the share of each one's plants in it. Plants stand only on covered ground."""
    from rasterio.features import rasterize

    cell, limit = np.array(count_map.cell), count_map.values.shape[::-1]
    bounds = np.nan_to_num(shapely.bounds(shape)).reshape(2, 2) / cell
    low, high = np.floor(bounds[0]).clip(0, limit).astype(int), np.ceil(bounds[1]).clip(0, limit).astype(int)
    width, height = high - low
    cells, frame = np.s_[low[1] : high[1], low[0] : high[0]], (*(low * cell), *(high * cell))
    ground = covered.geometries[covered.query(shapely.box(*frame))]
    if not (width and height and len(ground)):
        return cells, np.zeros((height, width))
    fine = int(np.clip(np.sqrt(min(_MOST_SAMPLES / (width * height), np.prod(cell).clip(16))), 1, 32))
    transform = Affine.translation(*(low * cell)) @ Affine.scale(*(cell / fine))
    is_covered, is_inside = (
        rasterize(list(shapes), (height * fine, width * fine), transform=transform, dtype="uint8")
        for shapes in (_clipped(ground, frame), [shape])
    )
    seen, inside = (
        mask.reshape(height, fine, -1).sum(axis=1, dtype=np.float32).reshape(height, width, fine) @ np.ones(fine)
        for mask in (is_covered, is_covered & is_inside)
    )
    return cells, inside / np.maximum(seen, 1)


def _clipped(shapes: np.ndarray, frame: tuple[float, ...]) -> list[shapely.Geometry]:
    """Cut to a frame, since a field's outline may be long; never none, which cannot be drawn."""
    return [shape for shape in shapely.clip_by_rect(shapes, *frame) if not shape.is_empty] or [shapes[0]]
