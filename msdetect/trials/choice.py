"""Telling which division of each axis is the plots, and which are plants, crop rows or blocks."""

from dataclasses import dataclass

import numpy as np

from msdetect.trials.cover import CoverMap, foliage_share
from msdetect.trials.divisions import Division, best_of, rivals, span_means

_SEVERAL = 1.8  # A part that is this many plants wide holds several.
_WIDEST_CROP_ROW = 0.9  # Metres.
_SLIMMEST_PLOT = 4  # Length over width, for imagery with no scale. A slimmer strip of foliage is one crop row.


@dataclass(frozen=True, eq=False)
class Candidates:
    """The divisions that the foliage shows along x and along y. Each axis has at least one."""

    cover: CoverMap
    sums: list[np.ndarray]  # For each axis, the foliage and seen ground in which they were found.
    divisions: list[list[Division]]

    def plots(self, axis: int) -> Division:
        """The finest division whose parts are more than single plants or crop rows, if there is one."""
        finest = self._finest(axis)
        if wide := [division for division in self._wide(axis) if _are_groups(division, finest)]:
            return max(rivals(wide, 0.75), key=len)
        is_long = len(finest) > 1 and self._finest(1 - axis).size > _SEVERAL * finest.size
        if is_long or not self._wide(1 - axis):
            return finest
        return Division(best_of(self.divisions[axis]).extent)  # Plants along the rows of a single range.

    def counted(self, axis: int, count: int) -> Division | None:
        """The division into this many plots: seen as such, or else made of equal groups or shares of what is seen."""
        seen = rivals(self.divisions[axis], 0.3)
        seen += [_without_cut_ends(division, self.sums[axis][1]) for division in seen]
        seen += [division.with_empty_parts() for division in seen]
        options = [division for division in seen if len(division) == count]
        options += [division.grouped(count) for division in rivals(seen, 0.6) if len(division) % count == 0]
        if options:
            return best_of(options)
        blocks = self.plots(axis)
        can_split = count % len(blocks) == 0 and not self.is_crop_row(axis, blocks)
        return blocks.split(count // len(blocks)) if can_split else None

    def is_crop_row(self, axis: int, division: Division) -> bool:
        """Whether the parts are only one plant wide."""
        size, length = division.size, self._finest(1 - axis).size
        if size > _SEVERAL * min(self._finest(axis).size, length):
            return False
        if length < _SEVERAL * size:
            return self._is_round()
        metres = self.cover.cell_metres
        return size * metres < _WIDEST_CROP_ROW if metres else length > _SLIMMEST_PLOT * size

    def has_few_rows(self) -> bool:
        """Whether only two thin lines of plants show. Gaps in so few line up by chance, and look like alleys."""
        lines = [self._finest(axis) for axis in (0, 1)]
        return any(len(line) == 2 and line.gap > line.size for line in lines)

    def row_gap(self, axis: int) -> float:
        """The bare width between crop rows, or 0 if none show along this axis."""
        finest = self._finest(axis)
        shows_rows = len(finest) > 1 and self.is_crop_row(axis, finest)
        return float(np.quantile(np.diff(finest.gaps), 0.3)) if shows_rows else 0.0

    def _finest(self, axis: int) -> Division:
        """The crop rows or plants, if they show along this axis; or else the plots."""
        return max(rivals(self.divisions[axis], 0.5), key=len)

    def _wide(self, axis: int) -> list[Division]:
        good = rivals(self.divisions[axis], 0.4)
        return [division for division in good if len(division) > 1 and not self.is_crop_row(axis, division)]

    def _is_round(self) -> bool:
        """Whether the smallest parts have bare corners, as plants have and plots have not."""

        def foliage(x: np.ndarray, y: np.ndarray) -> float:
            return float(span_means(foliage_share(self.cover.sums(0, y)), x).mean())

        spans = [self._finest(axis).spans for axis in (0, 1)]
        ends = [np.vstack([part @ [[1, 0.8], [0, 0.2]], part @ [[0.2, 0], [0.8, 1]]]) for part in spans]
        return foliage(*ends) < 0.75 * foliage(*spans)


def _are_groups(plots: Division, rows: Division) -> bool:
    """Whether the plots hold most of the crop rows, and their alleys are clearly wider than the gaps inside them."""
    if np.mean(np.searchsorted(plots.spans.ravel(), rows.spans.mean(axis=1)) % 2) < 0.7:
        return False
    inner = rows.gaps[np.searchsorted(plots.spans.ravel(), rows.gaps.mean(axis=1)) % 2 == 1]
    if len(inner) < len(plots) / 2:
        return True
    return bool(np.quantile(np.diff(plots.gaps), 0.25) > 1 + 1.15 * np.quantile(np.diff(inner), 0.75))


def _without_cut_ends(division: Division, seen: np.ndarray) -> Division:
    shares = span_means(seen, division.spans)
    whole = np.flatnonzero(shares >= 0.9 * np.median(shares))
    return division[whole[0] : whole[-1] + 1]
