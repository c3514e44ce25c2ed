"""The rows and columns of a trial, on a cover map that is turned to its directions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import correlate, find_peaks

from msdetect.trials.choice import Candidates
from msdetect.trials.cover import CoverMap, foliage_share
from msdetect.trials.divisions import Division, best_of, find_divisions, rivals, span_means

# The product of both axes' certainties. Less than this arises by chance in fields that have no plots.
_LEAST_CERTAINTY, _LEAST_IF_COUNTED = 0.38, 0.2
_VERGE = np.array([0.2, 0.4])  # Shares of the usual two figures of `_contrast`, below which a strip holds no plots.


@dataclass(frozen=True, eq=False)
class Lattice:
    divisions: tuple[Division, Division]  # Along x and along y.
    boxes: np.ndarray  # (along y, along x, 2 axes, start and stop): where each plot is expected.
    row_gaps: tuple[float, float]  # On each axis, the bare width between crop rows; 0 where no rows show.
    is_single_rows: bool  # Whether each crop row was taken for a plot, without being told so.
    quality: float  # For comparing lattices from one survey.

    def __len__(self) -> int:
        return len(self.divisions[0]) * len(self.divisions[1])

    @property
    def evidence(self) -> float:
        """For comparing lattices from different views of a scene: many clear plots are no accident."""
        return len(self) * (self.divisions[0].certainty * self.divisions[1].certainty) ** 2


@dataclass(frozen=True, eq=False)
class Survey:
    """What the foliage shows: divisions of both axes, and how far the strips along one of them are staggered."""

    candidates: Candidates
    strip_axis: int
    strip_centres: np.ndarray
    shifts: np.ndarray

    def lattice(self, along_x: int | None = None, along_y: int | None = None) -> Lattice | None:
        """The plots, in these numbers where they are given. None if the foliage shows no such plots."""
        found, counts = self.candidates, (along_x, along_y)
        x, y = (found.counted(axis, count) if count else found.plots(axis) for axis, count in enumerate(counts))
        if x is None or y is None:
            return None
        if x.certainty * y.certainty < (_LEAST_IF_COUNTED if any(counts) else _LEAST_CERTAINTY):
            return None
        if not any(counts) and found.has_few_rows():
            return None
        is_row = [not counts[axis] and found.is_crop_row(axis, part) for axis, part in enumerate((x, y))]
        if not any(counts) and all(row or len(part) == 1 for row, part in zip(is_row, (x, y))):
            return None  # One block of crop, an orchard, or rows that no alley crosses.
        boxes = np.stack(np.broadcast_arrays(x.spans[None], y.spans[:, None]), axis=2)
        shifts = np.interp(boxes[:, :, self.strip_axis].mean(axis=2), self.strip_centres, self.shifts)
        boxes[:, :, 1 - self.strip_axis] += shifts[..., None]
        agreements = sum(len(part) == len(found.plots(axis)) for axis, part in enumerate((x, y)))
        quality = x.quality * y.quality * 1.5**agreements  # Numbers that the foliage gives by itself are likelier.
        return Lattice((x, y), boxes, (found.row_gap(0), found.row_gap(1)), any(is_row), quality)


def survey_trial(cover: CoverMap) -> Survey | None:
    """Look for equal parts along both axes. None if there are none."""
    extents = _extents(cover.without_surroundings(least_length=0.4))
    sums = [cover.sums(axis, extents[1 - axis]) for axis in (0, 1)]
    divisions = [_divide(sums[axis], extents[axis]) for axis in (0, 1)]
    if not all(divisions):
        return None
    first = _without_verges(Candidates(cover, sums, divisions))

    # Beds are often staggered. So cut strips along the widest alleys, line their plots up, and look again.
    axis, strips = max(((axis, first.plots(axis)) for axis in (0, 1)), key=lambda pair: pair[1].gap * pair[1].certainty)
    shifts, lined_up = _line_up([cover.sums(1 - axis, span[None]) for span in strips.spans], strips.size / 2)
    if again := _divide(lined_up, extents[1 - axis]):
        sums[1 - axis], divisions[1 - axis] = lined_up, again
    candidates = _without_verges(Candidates(cover, sums, divisions))
    return Survey(candidates, axis, strips.spans.mean(axis=1), shifts * bool(again))


def _extents(cover: CoverMap) -> list[np.ndarray]:
    """Where the trial lies on each axis. Each is looked at within the other, with less of the surroundings."""
    extents = [np.array([[0, length]]) for length in cover.foliage.shape[::-1]]
    for axis in (0, 1, 0):
        sums = cover.sums(axis, extents[1 - axis])
        profile = (foliage_share(sums) - _background(sums)).clip(0)
        if found := [division for division in find_divisions(profile) if len(division) > 1]:
            extents[axis] = best_of(found).extent
    return extents


def _divide(sums: np.ndarray, extent: np.ndarray) -> list[Division]:
    profile = foliage_share(sums)
    highest = profile[slice(*extent[0].clip(0).astype(int))].max(initial=0)
    return find_divisions(profile.clip(max=highest), _background(sums))  # Dense verges must not hide thin seedlings.


def _background(sums: np.ndarray) -> float:
    """The share of foliage that weeds and verges add all along a profile."""
    smooth = uniform_filter1d(foliage_share(sums), 1 + sums.shape[1] // 100)
    return float(np.quantile(smooth[sums[1] >= 0.5 * sums[1].max()], 0.1))


def _without_verges(candidates: Candidates) -> Candidates:
    """Without the outer parts that no alley crosses: grass, hedges, guard strips and weeds."""
    divisions = list(candidates.divisions)
    for axis in (0, 1):
        if len(across := candidates.plots(1 - axis)) > 1:
            contrast = cache(partial(_contrast, candidates.cover, 1 - axis, across))
            profile = foliage_share(candidates.sums[axis])
            divisions[axis] = [_trimmed(division, contrast).rated(profile) for division in rivals(divisions[axis], 0.1)]
    return replace(candidates, divisions=divisions)


def _contrast(cover: CoverMap, axis: int, plots: Division, start: float, stop: float) -> np.ndarray:
    """How much more foliage a strip has in its plots than in its alleys: as a difference, and as a share."""
    profile = foliage_share(cover.sums(axis, np.array([[start, stop]])))
    shifts = np.linspace(-0.5, 0.5, 21)[:, None, None] * (plots.size + plots.gap)  # It may be staggered.
    inside, between = (span_means(profile, spans + shifts).mean(axis=1) for spans in (plots.spans, plots.gaps))
    best = np.argmax(inside - between)
    return (inside[best] - between[best]) / np.array([1, max(inside[best], 1e-6)])


def _trimmed(division: Division, contrast: Callable[[float, float], np.ndarray]) -> Division:
    spans = division.spans
    least = _VERGE * np.median([contrast(*span) for span in spans[:: 1 + len(spans) // 7]], axis=0)
    start, stop = 0, len(spans)
    while stop - start > 1 and (contrast(*spans[start]) < least).any():
        start += 1
    while stop - start > 1 and (contrast(*spans[stop - 1]) < least).any():
        stop -= 1
    return division[start:stop]


def _line_up(strips: list[np.ndarray], reach: float) -> tuple[np.ndarray, np.ndarray]:
    """How far each strip lies beyond the others, and the strips' sums added together once they are moved back."""
    total, shifts = np.sum(strips, axis=0), [0]
    for sums in strips:
        others = total - sums
        shift = _shift(foliage_share(others), foliage_share(sums), shifts[-1], reach)
        padded = np.pad(sums, ((0, 0), (abs(shift), abs(shift))))
        total = others + padded[:, abs(shift) + shift :][:, : sums.shape[1]]
        shifts.append(shift)
    return np.array(shifts[1:]), total


def _shift(reference: np.ndarray, profile: np.ndarray, expected: int, reach: float) -> int:
    """How far a profile lies beyond the reference. Of several good matches, that nearest to the expected one."""
    match = correlate(profile - profile.mean(), reference - reference.mean())
    shifts = np.arange(len(match)) - (len(reference) - 1)
    peaks = find_peaks(match)[0]
    peaks = peaks[(np.abs(shifts[peaks] - expected) <= reach) & (match[peaks] > 0)]
    good = shifts[peaks[match[peaks] >= 0.8 * match[peaks].max(initial=0)]]
    return int(min(good, key=lambda shift: abs(shift - expected), default=expected))
