"""Where one block should have plants: between its plants, at the ends of its rows, and in rows that have none."""

import numpy as np
import shapely

from msdetect.field.empty_rows import rows_between, rows_beyond, rows_of_bare_plots
from msdetect.field.lanes import find_beds, lane_widths
from msdetect.field.lines import Lines, crossings
from msdetect.field.plane import as_points
from msdetect.field.row_ends import places_to_edges, places_to_neighbours
from msdetect.field.spans import EmptyRows, Planting, Spans, Status, along_empty_rows, between_plants, beyond_ends
from msdetect.field.strays import interplanted_lines

_WIDEST_LANE = 8  # In row spacings. A wider strip may as well have failed.
_FEWEST_LANE_ROWS, _FEWEST_LANE_ROWS_IN_PLOT = 3, 8


def plan_plots(
    lines: Lines, spacing: np.ndarray, row_spacing: float, outlines: np.ndarray, plots: np.ndarray
) -> Planting:
    """Plots are sown throughout, less their alleys. `plots` are the block's, those with no plants too."""
    miss_rate = lines.miss_rate(spacing)
    widths = lane_widths(lines, spacing, row_spacing, _FEWEST_LANE_ROWS_IN_PLOT)
    is_lane = (widths < _WIDEST_LANE * row_spacing) & (lines.distances < 3 * widths)
    left, bottom, right, top = shapely.bounds(outlines).T
    sown, first, size = np.unique(lines.parcel, return_index=True, return_counts=True)

    edges = (crossings(outlines, lines.parcel, lines.across[lines.ends[side]])[side] for side in (0, 1))
    widest_alley = np.median((right - left)[sown]) / 2 if len(sown) > 2 else 4 * row_spacing
    ends = places_to_edges(lines.room(*edges), spacing[lines.first], widest_alley, miss_rate)
    outer = np.stack([first, first + size - 1])
    room = np.stack([lines.level[outer[0]] - bottom[sown], top[sown] - lines.level[outer[1]]])
    sides = places_to_edges(room, np.full(len(sown), row_spacing), np.inf, miss_rate)

    bare = np.setdiff1d(plots, sown)
    empty = EmptyRows.join(
        rows_between(lines, row_spacing, Status.MISSING),
        rows_beyond(lines, outer, sides.empty, row_spacing, Status.MISSING),
        rows_of_bare_plots(bare, bottom[bare] + sides.usual[0], top[bare] - sides.usual[1], row_spacing),
    )
    low, high = crossings(outlines, empty.parcel, empty.level(lines))
    return Planting.of(
        lines,
        empty,
        between_plants(lines, spacing, np.where(is_lane, Status.UNSOWN, Status.MISSING)),
        beyond_ends(lines, spacing, np.zeros_like(ends.empty), ends.empty, Status.MISSING),
        along_empty_rows(lines, spacing, empty, low + ends.usual[0], high - ends.usual[1]),
    )


def plan_field(
    lines: Lines, spacing: np.ndarray, row_spacing: float, sown: shapely.Geometry | None
) -> tuple[Planting, np.ndarray]:
    """Without plots, the plants themselves show how far the ground was sown. Rows also reach over all of `sown`.

    Lanes cut the lines into beds, so the plants are put in a new order, which is returned too.
    """
    widths = lane_widths(lines, spacing, row_spacing, _FEWEST_LANE_ROWS)
    is_lane = widths < _WIDEST_LANE * row_spacing
    status = np.select([is_lane, np.isfinite(widths)], [Status.UNSOWN, Status.UNCERTAIN], Status.MISSING)
    order = np.arange(len(spacing))
    if sown is None and is_lane.any():
        lines = Lines.of(order, lines.line, find_beds(lines, is_lane), lines.along + 1j * lines.across)
        order = lines.plant
        spacing, status = spacing[order], status[order]

    # Row ends are sure as far as the rows beside them go, and uncertain as far as the bed's convex outline.
    corners = as_points((lines.along[lines.ends] + 1j * lines.across[lines.ends]).T.ravel())
    outlines = shapely.convex_hull(shapely.linestrings(corners, indices=np.repeat(lines.parcel, 2)))
    sure = places_to_neighbours(lines, spacing)
    inside = np.rint(lines.room(*crossings(outlines, lines.parcel, lines.level)) / spacing[lines.ends])
    ragged = np.maximum(3, 2 * row_spacing / spacing[lines.ends]) + 2 * np.median(inside - sure)
    inside = np.where(inside - sure >= ragged, inside, sure)
    empty = rows_between(lines, max(row_spacing, 0.8 * float(np.median(spacing))), Status.UNCERTAIN)
    low, high = crossings(outlines, empty.parcel, empty.level(lines))
    spans = [
        between_plants(lines, spacing, status),
        beyond_ends(lines, spacing, np.zeros_like(sure), sure, Status.MISSING),
        beyond_ends(lines, spacing, sure, inside, Status.UNCERTAIN),
        along_empty_rows(lines, spacing, empty, low, high),
    ]
    if sown is not None:
        empty, farther = _reach_over(sown, lines, spacing, row_spacing, inside, empty, (low, high))
        spans += farther
    planting = Planting.of(lines, empty, *spans)
    planting.spans.status[np.isin(planting.spans.row, interplanted_lines(lines, spacing, row_spacing))] = Status.UNSOWN
    return planting, order


def _reach_over(
    sown: shapely.Geometry,
    lines: Lines,
    spacing: np.ndarray,
    row_spacing: float,
    reached: np.ndarray,
    inner: EmptyRows,
    inner_ends: tuple[np.ndarray, np.ndarray],
) -> tuple[EmptyRows, list[Spans]]:
    """Lengthen the rows, and add more, up to the bounds of a shape. Their places count only if they fall in it."""
    left, bottom, right, top = sown.bounds
    rows = (np.array([[lines.level[0] - bottom], [top - lines.level[-1]]]) // row_spacing).clip(0).astype(int)
    outer = rows_beyond(lines, np.array([[0], [len(lines) - 1]]), rows, row_spacing, Status.UNSOWN)
    empty = EmptyRows.join(inner, outer)
    unsown, pitch = empty._replace(status=np.full(len(empty.guide), Status.UNSOWN)), spacing[lines.first[empty.guide]]
    start = lines.along[lines.first[outer.guide]]
    before, after = np.r_[inner_ends[0], start] - pitch, np.r_[inner_ends[1] + pitch[: len(inner.guide)], start]
    return empty, [
        beyond_ends(lines, spacing, reached, lines.room(left, right) // spacing[lines.ends], Status.UNSOWN),
        along_empty_rows(lines, spacing, unsown, before - (before - left) // pitch * pitch, before),
        along_empty_rows(lines, spacing, unsown, after, after + (right - after) // pitch * pitch),
    ]
