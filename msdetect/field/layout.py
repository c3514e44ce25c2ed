"""Plots in rows and columns: drawn from four corners, or recognised from their shapes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError
from msdetect.core.grid import LONGITUDE_LATITUDE, is_local, reproject

MAX_PLOTS = 200_000


def plot_grid(
    corners: np.ndarray,
    crs: str | None,
    rows: int,
    columns: int,
    row_alleys: Sequence[float] = (0,),
    column_alleys: Sequence[float] = (0,),
    serpentine: bool = False,
    first_plot: int = 1,
) -> Areas:
    """Plots that fill (4, 2) corners. Row 1 runs from the first corner to the second.

    Alleys are in metres, or in the corners' unit where there is no CRS. Their widths repeat as often as needed.
    """
    check_plot_count(rows, columns)
    if not shapely.is_valid(shapely.Polygon(corners)):  # Given like lines of text, and not round the field.
        corners = corners[[0, 1, 3, 2]]
    outline = shapely.Polygon(corners)
    if not outline.is_valid or outline.area <= 0.999 * outline.convex_hull.area:
        raise InputError("The corners do not enclose a field with four corners. Give them in order round the trial.")
    sides = _side_lengths(corners, crs)
    across = _spans(columns, column_alleys, sides[[0, 2]].mean(), "columns")
    down = _spans(rows, row_alleys, sides[[1, 3]].mean(), "rows")
    u, v = across[None, :, [0, 1, 1, 0], None], down[:, None, [0, 0, 1, 1], None]
    first, second, third, fourth = corners
    shapes = shapely.polygons((first + (second - first) * u) * (1 - v) + (fourth + (third - fourth) * u) * v)
    return numbered_plots(shapes, crs, first_plot, serpentine)


def check_plot_count(rows: int, columns: int) -> None:
    if rows < 1 or columns < 1 or rows * columns > MAX_PLOTS:
        raise InputError(
            f"A trial cannot have {rows} rows of {columns} columns. Give numbers that make 1 to {MAX_PLOTS:,} plots."
        )


def numbered_plots(shapes: np.ndarray, crs: str | None, first_plot: int = 1, serpentine: bool = False) -> Areas:
    """A (rows, columns) array of polygons as plots with a `plot`, `row` and `column`, numbered row by row.

    A place that holds None is left out, but uses up its number.
    """
    row, column = np.indices(shapes.shape).reshape(2, -1)
    if serpentine:
        column = np.where(row % 2, shapes.shape[1] - 1 - column, column)
    kept = np.flatnonzero(shapely.is_geometry(shapes[row, column]))
    row, column = row[kept], column[kept]
    numbers = {"plot": (kept, first_plot), "row": (row, 1), "column": (column, 1)}
    attributes = {name: [str(first + n) for n in values.tolist()] for name, (values, first) in numbers.items()}
    return Areas(shapes[row, column], attributes, crs)


def with_margin(plots: Areas, margin: float) -> Areas:
    """The plots less a margin on every side, in metres, or in their own unit where there is no CRS."""
    if not margin:
        return plots
    low, high = shapely.total_bounds(plots.shapes).reshape(2, 2)
    sides = _side_lengths(np.array([low, (high[0], low[1]), high, (low[0], high[1])]), plots.crs)
    metres = (sides[:2] + sides[2:]) / 2 / (high - low)
    on_ground = shapely.transform(plots.shapes, lambda points: (points - low) * metres)
    inner = shapely.buffer(on_ground, -margin, join_style="mitre")
    if shapely.is_empty(inner).any():
        narrowest = 2 * shapely.length(shapely.maximum_inscribed_circle(on_ground[shapely.is_empty(inner)][0]))
        raise InputError(f"A margin of {margin:g} leaves nothing of a plot {narrowest:.2g} wide. Make it smaller.")
    return replace(plots, shapes=shapely.transform(inner, lambda points: points / metres + low))


def rows_and_columns(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each plot's row and column, from 1 at the top left, along the sides of a plot of the usual size."""
    usual = shapes[np.argsort(shapely.area(shapes))[len(shapes) // 2]]
    sides = np.diff(shapely.get_coordinates(shapely.oriented_envelope(usual))[:3], axis=0)
    sides = sides[np.argsort(np.abs(sides[:, 0]) / np.hypot(*sides.T))]
    sides *= np.sign([[sides[0, 1]], [sides[1, 0]]])
    numbers = []
    for places in sides @ shapely.get_coordinates(shapely.centroid(shapes)).T / (sides**2).sum(axis=1)[:, None]:
        order = np.argsort(places)
        numbers.append(np.r_[1, 1 + np.cumsum(np.diff(places[order]) > 0.4)][np.argsort(order)])
    return numbers[0], numbers[1]


def _side_lengths(corners: np.ndarray, crs: str | None) -> np.ndarray:
    from pyproj import CRS, Geod

    ring = corners[[0, 1, 2, 3, 0]]
    if crs is None or is_local(crs):
        return np.hypot(*np.diff(ring, axis=0).T) * (CRS(crs).axis_info[0].unit_conversion_factor if crs else 1)
    lengths = np.array(Geod(ellps="WGS84").line_lengths(*reproject(ring, crs, LONGITUDE_LATITUDE).T))
    if not np.isfinite(lengths).all():
        raise InputError(f"The corners are no place on Earth in {crs}. Give x, or longitude, before y.")
    return lengths


def _spans(plots: int, alleys: Sequence[float], length: float, what: str) -> np.ndarray:
    """(plots, 2) starts and ends, as shares of a side."""
    widths = np.resize(np.array(alleys, float), plots - 1)
    size = (length - widths.sum()) / plots
    if not (size > 0 and min(alleys) >= 0):
        raise InputError(
            f"Alleys of {widths.sum():g} in all do not fit between {plots} {what} on a side {length:.4g} long. "
            "Make them narrower, but not less than 0."
        )
    starts = np.arange(plots) * size + np.r_[0, widths.cumsum()]
    return np.column_stack([starts, starts + size]) / length
