"""Ways to divide a profile of foliage into equal parts with bare gaps between them.

A trial has several: its plants or crop rows, its plots, and perhaps its blocks.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

_PROMINENCES = (0.08, 0.22, 0.5)  # How far a peak must rise, as shares of the profile's usual height.
_EDGE = 0.35  # A part ends at this share of the way from the gap's floor to its own peak.
_TOLERANCE = 0.15  # How much parts may differ in size, as a share of the distance from one to the next.
_WEEDS = 0.25  # A part with less than this share of the usual foliage is only weeds.
_NO_GAPS = 0.5  # The contrast of a single part, which is no evidence for plots or against them.
_LEAST_CONTRAST = 0.15


@dataclass(frozen=True, eq=False)
class Division:
    spans: np.ndarray  # (n, 2) starts and stops, in order.
    contrast: float = _NO_GAPS  # From 0 to 1: how bare the gaps are.
    regularity: float = 1.0  # From 0 to 1: how far the parts were seen to be equal, and not only taken to be.
    is_seen: bool = True  # False if it was made to fit a number, where no alleys show.

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, parts: slice) -> "Division":
        return replace(self, spans=self.spans[parts])

    @cached_property
    def size(self) -> float:
        return float(np.median(np.diff(self.spans)))

    @property
    def gaps(self) -> np.ndarray:
        """(n - 1, 2) starts and stops."""
        return self.spans.ravel()[1:-1].reshape(-1, 2)

    @cached_property
    def gap(self) -> float:
        return float(np.median(np.diff(self.gaps))) if len(self) > 1 else 0.0

    @property
    def extent(self) -> np.ndarray:
        return self.spans.ravel()[None, [0, -1]]

    @property
    def certainty(self) -> float:
        return self.contrast * self.regularity

    @cached_property
    def quality(self) -> float:
        """The length that it explains; less if it is uncertain, or has few parts, which may be equal by chance."""
        length = len(self) * self.size + np.diff(self.gaps).clip(max=2 * self.size).sum()
        return float(length) * self.certainty * (1 - 0.8 / len(self))

    def rated(self, profile: np.ndarray) -> "Division":
        """With its contrast: how much barer the gaps are than the parts, and than any stretch as wide inside them."""
        if len(self) < 2:
            return replace(self, contrast=_NO_GAPS)
        inside = span_means(profile, self.spans).clip(1e-6)
        middles = self.gaps @ np.array([[0.8, 0.2], [0.2, 0.8]])
        in_gaps = (span_means(profile, middles) / ((inside[1:] + inside[:-1]) / 2)).clip(max=1).mean()
        width = np.clip(np.quantile(np.diff(self.gaps), 0.25), 1, self.size)
        starts = np.linspace(self.spans[:, 0], self.spans[:, 1] - width, 30)
        barest = np.mean(span_means(profile, np.stack([starts, starts + width], axis=2)).min(axis=0) / inside)
        return replace(self, contrast=float(1 - in_gaps + np.clip(barest - in_gaps, 0, 1)) / 2)

    def grouped(self, groups: int) -> "Division":
        spans = self.spans.reshape(groups, -1)[:, [0, -1]]
        return Division(spans, self.contrast, 0.6 * self.regularity, is_seen=False)

    def split(self, pieces: int) -> "Division":
        edges = np.linspace(self.spans[:, 0], self.spans[:, 1], pieces + 1, axis=1)
        spans = np.stack([edges[:, :-1], edges[:, 1:]], axis=2).reshape(-1, 2)
        return Division(spans, self.contrast, 0.5 * self.regularity, is_seen=False)

    def with_empty_parts(self) -> "Division":
        """As if every gap with room for parts held some that failed."""
        return replace(self, spans=_filled(self, True), regularity=0.8 * self.regularity)


def find_divisions(profile: np.ndarray, weeds: float = 0.0) -> list[Division]:
    """The divisions that a profile shows above the level of its weeds: the best one for each number of parts."""
    crop = (profile - weeds).clip(0)
    best: dict[int, Division] = {}
    tried: set[bytes] = set()
    for blur in 2.0 ** np.arange(np.log2(max(2, len(profile) / 30))):
        smooth = gaussian_filter1d(crop, blur, mode="nearest")
        for prominence in _PROMINENCES:
            for spans in _joinings(_humps(crop, smooth, prominence)):
                found = None if spans.tobytes() in tried else _equal_parts(spans, profile)
                tried.add(spans.tobytes())
                # A blurred one must be clearly better to replace a sharp one.
                if found and (len(found) not in best or found.quality > 1.03 * best[len(found)].quality):
                    best[len(found)] = found
    return list(best.values())


def best_of(divisions: list[Division]) -> Division:
    return max(divisions, key=lambda division: division.quality)


def rivals(divisions: list[Division], share: float) -> list[Division]:
    """Those with at least this share of the best one's quality."""
    least = share * best_of(divisions).quality
    return [division for division in divisions if division.quality >= least]


def span_means(profile: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """The profile's mean in each of (..., 2) spans."""
    totals = np.interp(spans, np.arange(len(profile) + 1), np.append(0, profile.cumsum()))
    return (np.diff(totals) / np.diff(spans).clip(1e-6))[..., 0]


def best_stretch(gains: np.ndarray) -> tuple[int, int]:
    """The start and stop of the slice with the largest sum."""
    totals = np.append(0, gains.cumsum())
    stop = int((totals - np.minimum.accumulate(totals)).argmax())
    return int(totals[: stop + 1].argmin()), stop


def _humps(profile: np.ndarray, smooth: np.ndarray, prominence: float) -> np.ndarray:
    """(n, 2) spans of the smoothed profile's humps, with the edges that the profile itself gives them.

    Each is measured from its own valleys, so that weak plots count like strong ones.
    """
    padded = np.r_[0, smooth * np.linspace(1, 1.0001, len(smooth)), 0]  # The slope breaks ties between peaks.
    height = np.quantile(smooth, 0.5, weights=smooth, method="inverted_cdf") if smooth.any() else 1
    peaks = find_peaks(padded, height=0.7 * _WEEDS * height, prominence=prominence * height)[0]
    valleys = [start + int(padded[start:stop].argmin()) for start, stop in pairwise([0, *peaks, len(padded)])]
    spans = []
    for peak, (left, right) in zip(peaks, pairwise(valleys)):
        floors = np.repeat(padded[[left, right]], [peak - left, right - 1 - peak])
        start, stop = best_stretch(profile[left : right - 1] - floors - _EDGE * (padded[peak] - floors))
        if stop > start:
            spans.append((left + start, left + stop))
    return np.array(spans, float).reshape(-1, 2)


def _joinings(spans: np.ndarray) -> Iterator[np.ndarray]:
    """The spans, then the same joined across ever wider gaps."""
    if not len(spans):
        return
    yield spans
    gaps = spans[1:, 0] - spans[:-1, 1]
    last = 0.0
    for width, wider in pairwise([*np.unique(gaps), np.inf]):
        if wider > 1.1 * last:
            last, is_kept = wider, gaps > width
            yield np.column_stack([spans[np.append(True, is_kept), 0], spans[np.append(is_kept, True), 1]])


def _equal_parts(spans: np.ndarray, profile: np.ndarray) -> Division | None:
    """The longest stretch of spans that are mostly of one size. Verges and trees fall outside it."""
    sizes, gap = np.diff(spans)[:, 0], Division(spans).gap
    slack = 1 + _TOLERANCE * (sizes + gap).clip(max=2 * sizes)
    is_alike = np.abs(sizes[:, None] - sizes) <= slack[:, None]
    usual = np.argmax((is_alike.sum(axis=1) - 0.9) * sizes)  # One large span alone does not set the size.
    size, heights = np.median(sizes[is_alike[usual]]), span_means(profile, spans)
    is_crop = heights >= _WEEDS * np.quantile(heights[is_alike[usual]], 0.75)
    is_regular = is_crop & (np.abs(sizes - size) <= slack[usual])
    # A road may cross a trial, but what lies beyond a far wider gap is something else.
    is_far = spans[1:, 0] - spans[:-1, 1] > 8 * size + 4 * gap
    gains = np.insert(np.where(is_regular, 1, -0.9), range(1, len(spans)), -3 * is_far)  # Spans and gaps in turn.
    start, stop = ((end + 1) // 2 for end in best_stretch(gains))
    regular = start + np.flatnonzero(is_regular[start:stop])
    if len(regular) < 2:
        return Division(spans[regular]) if len(regular) else None
    inner = Division(_filled(Division(spans[regular]), np.diff(is_crop.cumsum()[regular]) > 1))
    ends = [_end_part(inner, spans[end], profile) for end in (start - 1, stop) if 0 <= end < len(spans)]
    regularity = (len(regular) / max(len(inner), stop - start)) ** 2
    found = Division(np.sort(np.vstack([inner.spans, *ends]), axis=0), regularity=regularity).rated(profile)
    return found if found.contrast >= _LEAST_CONTRAST else None


def _filled(division: Division, wanted: np.ndarray | bool) -> np.ndarray:
    """The spans, and as many more as there is room for in the `wanted` gaps."""
    size, widths = division.size, np.diff(division.gaps)[:, 0]
    alley = np.quantile(widths, 0.5, method="lower") if len(widths) else 0
    room = np.minimum(np.rint((widths - alley) / (size + alley)), widths // size) * wanted
    spans = [division.spans]
    for (start, stop), count in zip(division.gaps[room > 0], room[room > 0].astype(int)):
        centres = np.linspace(start - size / 2, stop + size / 2, count + 2)[1:-1]
        spans.append(centres[:, None] + [-size / 2, size / 2])
    return np.sort(np.vstack(spans), axis=0)


def _end_part(division: Division, span: np.ndarray, profile: np.ndarray) -> np.ndarray:
    """(1, 2) a part at an odd span beside a division, if that may be a poor or weedy plot; otherwise (0, 2)."""
    first, last = division.extent[0]
    size, gap = division.size, max(first - span[1], span[0] - last)
    part = np.array([[span[1] - size, span[1]] if span[0] < first else [span[0], span[0] + size]])
    is_crop = span_means(profile, part)[0] > _WEEDS * np.median(span_means(profile, division.spans))
    return part if is_crop and 0.5 < np.ptp(span) / size < 1.6 and gap < 2.5 * division.gap else part[:0]
