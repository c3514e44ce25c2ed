"""Plant spacing along the rows, and the places where a plant is missing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from msdetect.field.headlands import on_open_ground
from msdetect.field.plane import Finder, as_points, groups, ranks_in_runs, sample, unit
from msdetect.field.rows import Rows

Parcels = Callable[[np.ndarray], np.ndarray]  # For (n, 2) points, the plot that holds each; -1 off the planted ground.

_LONGEST_END_GAP = 30  # In plants.
_SHORTEST_CROSSING = 3  # In plants. Shorter gaps count as planted ground.
_LANE_SURPRISE = 9.0  # Gaps that chance lines up less than once in e ** this many times are a lane.


@dataclass(frozen=True, eq=False)
class Gaps:
    plant_spacing: float  # As given, or else the usual distance.
    usual_distance: float
    distances: np.ndarray  # From each of the rows' plants to the next; NaN at a row's end, a lane or nodata.
    row_length: float  # Without lanes. Each stretch reaches half a spacing beyond its first and last place.
    row: np.ndarray  # This and the next three have one value a gap.
    start: np.ndarray  # Complex, as `end` is. A gap between plants d apart is d - s long.
    end: np.ndarray
    missing: np.ndarray
    replant: np.ndarray  # Complex: one place for each missing plant, gap by gap.


class _Slots(NamedTuple):
    """Empty places, gap by gap."""

    gap: np.ndarray
    rank: np.ndarray  # In its gap.
    plant: np.ndarray  # The one that the gap starts from.
    place: np.ndarray
    pitch: np.ndarray  # Complex: the step from one place to the next.

    def where(self, chosen: np.ndarray) -> "_Slots":
        return _Slots(*(values[chosen] for values in self))


def spacing_indices(distances: np.ndarray, plant_spacing: float) -> dict[str, float | None]:
    """Kachman and Smith's (1995) indices, as percentages, of distances d between neighbours meant to be s apart.

    They are the shares of d <= 0.5 s, of 0.5 s < d <= 1.5 s and of d > 1.5 s, and the standard deviation of the
    middle group over s.
    """
    ratios = distances[np.isfinite(distances)] / plant_spacing
    single = ratios[(ratios > 0.5) & (ratios <= 1.5)]
    shares = {"multiple": np.sum(ratios <= 0.5), "quality_of_feed": len(single), "miss": np.sum(ratios > 1.5)}
    indices = {f"{name}_index": float(100 * n / len(ratios)) if len(ratios) else None for name, n in shares.items()}
    return indices | {"precision_index": float(100 * single.std(ddof=1)) if len(single) > 1 else None}


def find_gaps(rows: Rows, plant_spacing: float | None = None, parcels: Parcels | None = None) -> Gaps:
    """Gaps between plants, and at a row's end where the rows on both sides go farther. Each lies in one parcel."""
    distances = np.r_[np.where(np.diff(rows.row) == 0, np.abs(np.diff(rows.centre)), np.nan), np.nan]
    usual = _usual_distance(distances[np.isfinite(distances)])
    spacing = plant_spacing or usual
    missing = _missing_between(distances / spacing)
    miss_rate = float(np.mean(missing > 0))
    plants = Finder(rows.centre)

    before = np.flatnonzero(missing)
    inner = _slots_between(rows, before, missing[before])
    is_break = _crosses_lane(rows, plants, inner, spacing, miss_rate)
    clearance = float(np.hypot(1.1 * rows.spacing, spacing / 2))  # More than a row's gap leaves to the next rows.
    is_break |= _leaves_the_crop(rows.centre, inner, spacing * np.array([-1, 0, 1]) / 3, clearance)
    is_break |= _ends_in_a_weed(rows, before, missing[before], miss_rate)
    distances[before[is_break]] = np.nan
    inner = inner.where(~is_break[inner.gap])
    outer = _slots_beyond(rows, plants, distances, spacing, miss_rate)
    both_sides = 0.3j * rows.spacing * np.arange(-2, 3)
    outer = outer.where(~_leaves_the_crop(np.r_[rows.centre, inner.place], outer, both_sides, clearance)[outer.gap])
    slots = _Slots(*(np.r_[a, b] for a, b in zip(inner, outer._replace(gap=-1 - outer.gap))))

    places = as_points(np.r_[rows.centre, slots.place])
    parcel, slot_parcel = np.split(parcels(places) if parcels else np.zeros(len(places), int), [len(distances)])
    distances[slots.plant[(slots.gap >= 0) & (slot_parcel != parcel[slots.plant])]] = np.nan
    distances[(parcel < 0) | (parcel != np.roll(parcel, -1))] = np.nan
    slots, slot_parcel = slots.where(slot_parcel >= 0), slot_parcel[slot_parcel >= 0]
    unmeasured = np.sum(np.isnan(distances) & (parcel >= 0)) + np.sum(
        (slots.gap < 0) | np.isnan(distances[slots.plant])
    )

    is_next = (np.diff(slots.gap) == 0) & (np.diff(slot_parcel) == 0) & (np.diff(slots.rank) == 1)
    first = np.flatnonzero(np.r_[True, ~is_next][: len(slots.gap)])
    lengths = np.diff(np.r_[first, len(slots.gap)])
    reach = slots.pitch[first] - unit(slots.pitch[first]) * spacing / 2
    ends = slots.place[first] - reach, slots.place[first + lengths - 1] + reach
    row_length = float(np.nansum(distances) + unmeasured * spacing)
    return Gaps(spacing, usual, distances, row_length, rows.row[slots.plant[first]], *ends, lengths, slots.place)


def _usual_distance(distances: np.ndarray) -> float:
    """The mean of the distances around the commonest one, which neither gaps nor doubles move."""
    ordered = np.sort(distances[distances > 0])
    tried = ordered[sample(len(ordered), 500)]
    spacing = tried[np.argmax(np.searchsorted(ordered, 1.25 * tried) - np.searchsorted(ordered, 0.75 * tried))]
    for _ in range(4):
        spacing = ordered[slice(*np.searchsorted(ordered, [0.55 * spacing, 1.45 * spacing]))].mean()
    return float(spacing)


def _missing_between(ratios: np.ndarray) -> np.ndarray:
    """ceil(d / s - 1.5), after allowing for plants that stand off their places.

    Such a plant lengthens the distance on one side by what it takes from the other. How far that holds is measured:
    it does for a planter that keeps time, and not for one that measures from the last plant.
    """
    has_extra = ratios + np.roll(ratios, -1) < 1.4  # A double or a weed splits one distance in two.
    is_clean = np.isfinite(ratios) & ~has_extra & ~np.roll(has_extra, 1)
    errors = np.where(is_clean, ratios - np.rint(ratios).clip(1), 0)
    beside = np.roll(errors, 1) + np.roll(errors, -1)
    slope = np.clip(errors @ beside / (beside @ beside + 1), -0.5, 0)
    return np.where(ratios > 1, np.ceil(ratios - slope * beside - 1.5 - 1e-6), 0).clip(0).astype(int)


def _slots_between(rows: Rows, before: np.ndarray, missing: np.ndarray) -> _Slots:
    """Evenly spaced places in the gaps that follow some plants, bent as the row is."""
    gap, rank = ranks_in_runs(missing)
    first, share = before[gap], (rank + 1) / (missing[gap] + 1)
    chord = rows.centre[first + 1] - rows.centre[first]
    bend = np.angle(rows.along[first + 1] / rows.along[first])
    places = rows.centre[first] + chord * (share - 0.5j * bend * share * (1 - share))
    return _Slots(gap, rank, first, places, chord / (missing[gap] + 1))


def _slots_beyond(rows: Rows, plants: Finder, distances: np.ndarray, spacing: float, miss_rate: float) -> _Slots:
    """Places past the ends of short rows, as far as the first that holds a plant."""
    last, heading, beyond = _shortfalls(rows, distances, spacing, miss_rate)
    gap, rank = ranks_in_runs(beyond)
    pitch = heading[gap] * spacing
    slots = _Slots(gap, rank, last[gap], rows.centre[last[gap]] + pitch * (rank + 1), pitch)
    is_taken = plants.nearest(slots.place, 0.6 * min(spacing, rows.spacing)) >= 0
    np.minimum.at(beyond, gap[is_taken], rank[is_taken])
    return slots.where(rank < beyond[gap])


def _crosses_lane(rows: Rows, plants: Finder, empty: _Slots, spacing: float, miss_rate: float) -> np.ndarray:
    """For each gap, whether it is part of a lane, or runs over another block.

    Gaps that lie side by side make a clearing. One that chance cannot explain is a lane if it is long and narrow or
    open at both ends; otherwise it is a patch where the crop failed.
    """
    gap, before, slots = empty.gap, empty.plant, empty.place
    if not len(gap):
        return np.zeros(0, bool)
    missing = np.bincount(gap)
    sideways = 1j * rows.along[before] * rows.spacing
    probes, source = np.r_[slots + sideways, slots - sideways], np.r_[gap, gap]
    near = float(np.hypot(0.55 * spacing, 0.2 * rows.spacing).clip(max=0.7 * rows.spacing))
    beside = Finder(slots).nearest(probes, near)
    clearing = groups(len(missing), source[beside >= 0], gap[beside[beside >= 0]])

    size = np.bincount(clearing)
    width = missing[np.lexsort((missing, clearing))][np.cumsum(size) - size + (size - 1) // 2]  # The median gap.
    surprise = (size - 1) * (-width * np.log(np.clip(miss_rate, 0.02, 0.9)) - np.log(3))
    walls = np.bincount(clearing[source], (beside < 0) & (plants.nearest(probes, near) >= 0))
    is_narrow = size * rows.spacing > 4 * (width + 1) * spacing
    is_lane = (size >= 3) & (surprise > _LANE_SURPRISE) & (is_narrow | (walls < 0.7 * width))

    host = plants.nearest(slots, 0.5 * rows.spacing)
    is_taken = (host >= 0) & (rows.row[host] != rows.row[before])
    return (is_lane[clearing] & (missing >= width[clearing] / 2)) | (np.bincount(gap, is_taken) > 0.25 * missing)


def _leaves_the_crop(planted: np.ndarray, empty: _Slots, probes: np.ndarray, clearance: float) -> np.ndarray:
    """For each gap, whether it runs over open ground, tried at these complex offsets from each place, along its row.

    This also finds the lanes that rows meet at a slant, or from blocks that do not line up.
    """
    missing = np.bincount(empty.gap)
    is_long = missing[empty.gap] >= _SHORTEST_CROSSING
    if not is_long.any():
        return np.zeros(len(missing), bool)
    long = empty.where(is_long)
    places = long.place[:, None] + unit(long.pitch)[:, None] * probes
    is_open = on_open_ground(np.r_[planted, empty.place[~is_long]], places.ravel(), clearance)
    return np.bincount(long.gap, is_open.reshape(places.shape).sum(axis=1), len(missing)) > 0


def _ends_in_a_weed(rows: Rows, before: np.ndarray, missing: np.ndarray, miss_rate: float) -> np.ndarray:
    """Whether a gap leads only to a last plant or two, which are likelier to be weeds on the headland."""
    first, after_last = (np.searchsorted(rows.row, rows.row[before], side) for side in ("left", "right"))
    beyond = np.minimum(before + 1 - first, after_last - before - 1)
    weeds_in_line = rows.weed_share * rows.width / (rows.spacing - rows.width)
    return (beyond <= 2) & (miss_rate**missing < (4.5 * weeds_in_line) ** beyond)


def _shortfalls(rows: Rows, distances: np.ndarray, spacing: float, miss_rate: float) -> tuple[np.ndarray, ...]:
    """The last plant of each stretch of row, the way out, and how many more fit before the neighbours' ends."""
    goes_on, came = np.isfinite(distances), np.roll(np.isfinite(distances), 1)
    last = np.flatnonzero(goes_on != came)
    heading = np.where(came[last], rows.along[last], -rows.along[last])
    if not len(last):
        return last, heading, last
    near = Finder(rows.centre[last]).several(rows.centre[last], 20)
    offsets = (rows.centre[last[near]] - rows.centre[last, None]) / heading[:, None]
    usable = ((heading[near] / heading[:, None]).real > 0.9) & (np.abs(offsets.real) < _LONGEST_END_GAP * spacing)

    def end_of(rows_away: int) -> np.ndarray:
        fits = usable & (np.abs(offsets.imag / rows.spacing - rows_away) < 0.5)
        return np.where(fits.any(axis=1), offsets.real[np.arange(len(last)), fits.argmax(axis=1)], -np.inf)

    left, right = ({away: end_of(side * away) for away in (1, 2, 3)} for side in (1, -1))
    edges = np.sort([(left[a] * b + right[b] * a) / (a + b) for a in left for b in right], axis=0)
    # The upper quartile, since the neighbours may be short too.
    short = edges[-1 - (np.isfinite(edges).sum(axis=0) - 1).clip(0) // 4, np.arange(len(last))] / spacing
    # The fewer plants are missing elsewhere, and the more other rows overshoot, the likelier a row was planted short.
    overshoot = -np.quantile(np.r_[short[np.isfinite(short)], 0], 0.05)
    least = max(0.7, 0.3 + overshoot * np.interp(miss_rate, [0.02, 0.2], [2.8, 1.2]))
    return last, heading, np.where(short >= least, np.floor(short + 0.3), 0).astype(int)
