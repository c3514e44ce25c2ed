"""Where one block should have plants: between its plants, at the ends of its rows, and in rows that have none."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import shapely

from msdetect.field.lanes import find_beds, find_lanes
from msdetect.field.lines import Lines, crossings
from msdetect.field.plane import as_points, ranks_in_runs
from msdetect.field.row_ends import EmptyRows, places_to_edges, places_to_neighbours, rows_between
from msdetect.field.spacing import corrected_ratios, empty_places
from msdetect.field.strays import interplanted_lines

_WIDEST_LANE = 8  # In row spacings. A wider strip may as well have failed.
_FEWEST_LANE_ROWS, _FEWEST_LANE_ROWS_IN_PLOT = 3, 8


class Status(IntEnum):
    """What a place in a row holds."""

    PLANT = 0
    MISSING = 1
    OVERGROWN = 2  # No counted plant, but a crown or other foliage.
    UNCERTAIN = 3  # Bare ground that may have failed, or may never have been sown.
    UNSOWN = 4  # A lane or an alley, or ground that was not seen.


class Spans(NamedTuple):
    """Stretches of row without plants. Places divide each evenly; its two ends are not among them."""

    row: np.ndarray
    before: np.ndarray
    after: np.ndarray
    ratio: np.ndarray  # Its length in spacings.
    plant: np.ndarray  # The plant of the lines whose spacing it has.
    status: np.ndarray

    @classmethod
    def join(cls, *parts: "Spans") -> "Spans":
        whole = cls(*map(np.concatenate, zip(*(np.broadcast_arrays(*part) for part in parts))))
        return cls(*(values[whole.ratio > 1] for values in whole))


@dataclass(frozen=True, eq=False)
class Planting:
    """A block's rows. The first are its lines, and the rest have no plants."""

    lines: Lines
    guide: np.ndarray  # This and the next two have a value for each row: the line that it runs beside (or -1),
    offset: np.ndarray  # how far from that (or from the x axis),
    parcel: np.ndarray  # and its plot or bed.
    spans: Spans

    def places(self, stretch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The span and the position of each empty place, with each span's spacing `stretch` times its own."""
        numbers = empty_places(self.spans.ratio / stretch)
        span, rank = ranks_in_runs(numbers)
        before, after, row = self.spans.before[span], self.spans.after[span], self.spans.row[span]
        along = before + (after - before) * (rank + 1) / (numbers[span] + 1)
        across = np.where(self.guide[row] < 0, 0, self.lines.across_at(self.guide[row].clip(0), along))
        return span, along + 1j * (across + self.offset[row])


def plan_plots(
    lines: Lines, spacing: np.ndarray, row_spacing: float, outlines: np.ndarray, plots: np.ndarray
) -> Planting:
    """Plots are sown throughout, less their alleys. `plots` are the block's, those with no plants too."""
    miss_rate = lines.miss_rate(spacing)
    is_lane = find_lanes(lines, spacing, row_spacing, _FEWEST_LANE_ROWS_IN_PLOT)
    status = np.where(is_lane & (lines.distances < _WIDEST_LANE * row_spacing), Status.UNSOWN, Status.MISSING)

    left, bottom, right, top = shapely.bounds(outlines).T
    sown, first, size = np.unique(lines.parcel, return_index=True, return_counts=True)
    ends, outer = np.stack([lines.first, lines.last]), np.stack([first, first + size - 1])
    low, high = (crossings(outlines, lines.parcel, lines.across[ends[side]])[side] for side in (0, 1))
    widest = np.median((right - left)[sown]) / 2 if len(sown) > 2 else 4 * row_spacing
    room = np.stack([lines.along[lines.first] - low, high - lines.along[lines.last]])
    along = places_to_edges(room, spacing[lines.first], widest, miss_rate)
    room = np.stack([lines.level[outer[0]] - bottom[sown], top[sown] - lines.level[outer[1]]])
    across = places_to_edges(room, np.full(len(sown), row_spacing), np.inf, miss_rate)

    inner, bare = rows_between(lines, row_spacing), np.setdiff1d(plots, sown)
    beside, side_offset = _rows_beyond(outer, across.empty, row_spacing)
    rows = np.rint(((top - bottom)[bare] - across.usual.sum()) / row_spacing + 1).astype(int).clip(1)
    plot, rank = ranks_in_runs(rows)
    level = ((top + bottom)[bare][plot] + across.usual[0] - across.usual[1]) / 2 + (
        rank - (rows[plot] - 1) / 2
    ) * row_spacing
    guide = np.r_[inner.guide, beside, np.full(len(plot), -1)]
    offset, parcel = np.r_[inner.offset, side_offset, level], np.r_[lines.parcel[guide[guide >= 0]], bare[plot]]
    low, high = crossings(outlines, parcel, np.r_[lines.level, 0][guide] + offset)
    plant = np.where(guide < 0, np.argmin(np.abs(spacing - np.median(spacing))), lines.first[guide])
    before, after = low + along.usual[0] - spacing[plant], high - along.usual[1] + spacing[plant]
    of_empty = np.r_[_status_of(inner, Status.MISSING), np.full(len(beside) + len(plot), Status.MISSING)]
    spans = Spans.join(
        _between_plants(lines, spacing, status),
        _beyond_ends(lines, spacing, 0 * along.empty, along.empty, Status.MISSING),
        Spans(len(lines) + np.arange(len(guide)), before, after, (after - before) / spacing[plant], plant, of_empty),
    )
    return _planting(lines, guide, offset, parcel, spans)


def plan_field(
    lines: Lines,
    spacing: np.ndarray,
    row_spacing: float,
    sown: shapely.Geometry | None,
) -> tuple[Planting, np.ndarray]:
    """Without plots, the plants themselves show how far the ground was sown. Rows also reach over all of `sown`.

    Lanes cut the lines into beds, so the plants are put in a new order, which is returned too.
    """
    is_across = find_lanes(lines, spacing, row_spacing, _FEWEST_LANE_ROWS)
    is_lane = is_across & (lines.distances < _WIDEST_LANE * row_spacing)
    status = np.select([is_lane, is_across], [Status.UNSOWN, Status.UNCERTAIN], Status.MISSING)
    order = np.arange(len(spacing))
    if sown is None and is_lane.any():
        lines = Lines.of(order, lines.line, find_beds(lines, is_lane), lines.along + 1j * lines.across)
        order = lines.plant
        spacing, status = spacing[order], status[order]

    ends = np.stack([lines.first, lines.last])
    corners = as_points((lines.along[ends] + 1j * lines.across[ends]).T.ravel())
    hulls = shapely.convex_hull(shapely.linestrings(corners, indices=np.repeat(lines.parcel, 2)))
    sure = places_to_neighbours(lines, spacing)
    inside = _places_within(hulls, lines, spacing)
    least = np.maximum(3, 2 * row_spacing / spacing[ends]) + 2 * np.median(inside - sure)  # Less is a ragged edge.
    inside = np.where(inside - sure >= least, inside, sure)
    spans = [
        _between_plants(lines, spacing, status),
        _beyond_ends(lines, spacing, 0 * sure, sure, Status.MISSING),
        _beyond_ends(lines, spacing, sure, inside, Status.UNCERTAIN),
    ]
    inner = rows_between(lines, max(row_spacing, 0.8 * float(np.median(spacing))))
    guide, offset = inner.guide, inner.offset
    plant = lines.first[guide]
    low, high = crossings(hulls, lines.parcel[guide], lines.level[guide] + offset)
    before, after = low - spacing[plant], high + spacing[plant]
    row = len(lines) + np.arange(len(guide))
    spans.append(
        Spans(row, before, after, (after - before) / spacing[plant], plant, _status_of(inner, Status.UNCERTAIN))
    )

    if sown is not None:  # These places count only where they fall in the sown ground.
        left, bottom, right, top = sown.bounds
        rows = np.floor(np.array([[lines.level[0] - bottom], [top - lines.level[-1]]]) / row_spacing).clip(0)
        beside, side_offset = _rows_beyond(np.array([[0], [len(lines) - 1]]), rows.astype(int), row_spacing)
        room = np.stack([lines.along[lines.first] - left, right - lines.along[lines.last]])
        spans.append(_beyond_ends(lines, spacing, inside, np.floor(room / spacing[ends]), Status.UNSOWN))
        guide, offset, plant = np.r_[guide, beside], np.r_[offset, side_offset], np.r_[plant, lines.first[beside]]
        start = lines.along[lines.first[beside]]
        row, pitch = len(lines) + np.arange(len(guide)), spacing[plant]
        for edge, side, last in (
            (left, -1, np.r_[low, start]),
            (right, 1, np.r_[high, start - spacing[lines.first[beside]]]),
        ):
            ratio = np.floor(side * (edge - last) / pitch) + 1
            spans.append(Spans(row, *np.sort([last, last + side * ratio * pitch], axis=0), ratio, plant, Status.UNSOWN))
    joined = Spans.join(*spans)
    joined.status[np.isin(joined.row, interplanted_lines(lines, spacing, row_spacing))] = Status.UNSOWN
    return _planting(lines, guide, offset, lines.parcel[guide], joined), order


def _planting(lines: Lines, guide: np.ndarray, offset: np.ndarray, parcel: np.ndarray, spans: Spans) -> Planting:
    own = np.arange(len(lines))
    return Planting(lines, np.r_[own, guide], np.r_[0.0 * own, offset], np.r_[lines.parcel, parcel], spans)


def _between_plants(lines: Lines, spacing: np.ndarray, status: np.ndarray) -> Spans:
    ratios = corrected_ratios(lines.distances / spacing)
    return Spans(lines.line, lines.along, lines.along + lines.distances, ratios, np.arange(len(spacing)), status)


def _beyond_ends(lines: Lines, spacing: np.ndarray, skipped: np.ndarray, reached: np.ndarray, status: Status) -> Spans:
    """The places before and after each line, from number `skipped` + 1 to number `reached`. Both are (2, lines)."""
    plant = np.stack([lines.first, lines.last])
    pitch = spacing[plant] * np.array([[-1], [1]])
    ends = np.sort([lines.along[plant] + pitch * skipped, lines.along[plant] + pitch * (reached + 1)], axis=0)
    return Spans(
        lines.line[plant].ravel(), *ends.reshape(2, -1), (reached - skipped + 1.0).ravel(), plant.ravel(), status
    )


def _places_within(outlines: np.ndarray, lines: Lines, spacing: np.ndarray) -> np.ndarray:
    """(2, lines): how many places fit before and after each line, inside its parcel's outline."""
    low, high = crossings(outlines, lines.parcel, lines.level)
    room = np.stack([lines.along[lines.first] - low, high - lines.along[lines.last]])
    return np.rint(np.nan_to_num(room) / spacing[np.stack([lines.first, lines.last])]).astype(int)


def _rows_beyond(outer: np.ndarray, rows: np.ndarray, row_spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """The guides and offsets of rows below the first of the `outer` lines and above the second. Both are (2, n)."""
    edge, rank = ranks_in_runs(rows.ravel())
    return outer.ravel()[edge], (rank + 1) * row_spacing * np.where(edge < outer.shape[1], -1, 1)


def _status_of(rows: EmptyRows, otherwise: Status) -> np.ndarray:
    """Strips that recur evenly are paths between beds, but one row in several may also be a blocked planter unit."""
    is_tramline = (rows.width == 1) & (rows.repeats >= 3)
    return np.select([is_tramline, rows.repeats > 0], [Status.UNCERTAIN, Status.UNSOWN], otherwise)
