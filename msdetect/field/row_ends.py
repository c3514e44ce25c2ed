"""How far rows were planted beyond their last plants."""

from dataclasses import dataclass

import numpy as np

from msdetect.field.lines import Lines
from msdetect.field.plane import masked_median

_FEWEST_FOR_ALLEYS = 3  # Rows or plots that must agree before their margins are taken for alleys.


@dataclass(frozen=True, eq=False)
class Margins:
    """What is missing between the plants of some rows (or the rows of some plots) and the edges of their plots."""

    empty: np.ndarray  # (2, n): the number of places at the low and at the high end.
    usual: np.ndarray  # (2,): how far from each edge the first place lies.


def places_to_edges(room: np.ndarray, pitch: np.ndarray, widest_alley: float, miss_rate: float) -> Margins:
    """`room` is (2, n): from the first and last of some plants, or rows, to the edges. `pitch` is their spacing.

    Room that most have to spare is an alley. It is summed over both ends, since a plot's outline may be shifted.
    """
    room = room.clip(0)
    spare, unit = room.sum(axis=0) - pitch, float(np.median(pitch))
    usual = np.full(2, unit / 2)
    if len(spare) >= _FEWEST_FOR_ALLEYS:
        sides = np.array([_lowest_mode(side, unit) for side in room])
        alley = _lowest_mode(spare, unit)
        alley = alley if alley < sides.sum() else sides.sum() - unit  # Hardly any are whole at both ends.
        if 0 < alley <= widest_alley:
            usual = sides + (alley + unit - sides.sum()) / 2
    alley = usual.sum() - unit
    total = _whole_places((spare - alley) / pitch, 2 * miss_rate)
    most = np.floor(room / pitch).astype(int)
    low = np.rint((room[0] - usual[0]) / pitch).astype(int).clip(total - most[1]).clip(0, np.minimum(total, most[0]))
    return Margins(np.stack([low, np.minimum(total - low, most[1])]), usual)


def places_to_neighbours(lines: Lines, spacing: np.ndarray) -> np.ndarray:
    """(2, lines): the places before and after each line, as far as the lines beside it go."""
    return np.stack([_whole_places(side, lines.miss_rate(spacing)) for side in shortfalls(lines, spacing)])


def shortfalls(lines: Lines, spacing: np.ndarray) -> np.ndarray:
    """(2, lines): by how many spacings each line starts later, and ends sooner, than the lines beside it."""
    ends = np.stack([-lines.along[lines.first], lines.along[lines.last]])
    each, apart = np.arange(len(lines)), np.diff(lines.level)[np.diff(lines.parcel) == 0]
    row_spacing, beside = np.median(apart) if len(apart) else 0, {}
    for away in (-3, -2, -1, 1, 2, 3):
        other, exists = lines.beside(each, away)
        # Beyond a walkway, another bed may start and end elsewhere.
        beside[away] = other, exists & (np.abs(lines.level[other] - lines.level) < (abs(away) + 1.3) * row_spacing)

    def through(a: int, b: int) -> np.ndarray:
        """Where a straight edge through the ends of two other lines meets each line."""
        (first, has_first), (second, has_second) = beside[a], beside[b]
        apart = np.where(has_first & has_second, lines.level[second] - lines.level[first], np.nan)
        share = (lines.level - lines.level[first]) / np.where(apart == 0, np.nan, apart)
        return ends[:, first] + (ends[:, second] - ends[:, first]) * share

    between = np.stack([through(-a, b) for a in (1, 2, 3) for b in (1, 2, 3)], axis=2).reshape(-1, 9)
    beyond = [through(side * a, side * b) for side in (-1, 1) for a, b in ((1, 2), (1, 3), (2, 3))]
    outer = np.stack(beyond, axis=2).reshape(-1, 6)
    nearest = np.fmax(*(np.where(beside[side][1], ends[:, beside[side][0]], np.nan) for side in (-1, 1))).ravel()
    known = np.isfinite(between).sum(axis=1)
    # Beyond the median, and the more so the likelier it is that the neighbours are short too.
    rank = (known * np.interp(lines.miss_rate(spacing), [0.15, 0.4], [0.375, 0.12])).astype(int)
    inner = -np.sort(-between, axis=1)[np.arange(len(known)), rank]
    edge = np.where(known > 0, inner, np.minimum(masked_median(outer, np.isfinite(outer)), nearest))
    short = (edge.reshape(2, -1) - ends) / spacing[lines.ends]
    return np.nan_to_num(short)


def _whole_places(short: np.ndarray, miss_rate: float) -> np.ndarray:
    """Round shortfalls, which are in spacings. A small one may be chance, the more so if other rows overshoot."""
    overshoot = np.sort(-short[short < 0])
    error = 1.6 * overshoot[len(overshoot) // 2] if len(overshoot) > 3 else 0
    least = 0.62 + error**2 * np.log(1 / np.clip(miss_rate, 0.02, 0.5) - 1)
    return np.where(short >= min(least, 0.62 + 4.5 * error), np.rint(short), 0).astype(int)


def _lowest_mode(values: np.ndarray, width: float) -> float:
    """The middle of the lowest group of values that lie within a width, and are nearly as many as in any other."""
    ordered = np.sort(values)
    sizes = np.searchsorted(ordered, ordered + width / 2) - np.searchsorted(ordered, ordered - width / 2)
    mode = ordered[np.argmax(sizes >= 0.25 * sizes.max())]
    for _ in range(20):
        mode = ordered[np.abs(ordered - mode) <= width / 2].mean()
    return float(mode)
