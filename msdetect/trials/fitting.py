"""Fitting each plot of a lattice to its own plants."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from msdetect.trials.cover import FULL, CoverMap
from msdetect.trials.divisions import best_stretch
from msdetect.trials.lattice import Lattice

_EDGE = 0.25  # Foliage belongs to a plot while it is this dense, from the alleys' weeds (0) to the plot's own (1).
_FAILED = 0.12  # On the same scale up to the usual plot's foliage, a plot with less has failed.
_BORDER = 0.04  # Bare ground left round a plot's foliage, as a share of its size.


def fit_plots(cover: CoverMap, lattice: Lattice) -> tuple[np.ndarray, np.ndarray]:
    """Each plot's box, in the shape of the lattice's boxes, and whether it failed and so kept its expected place.

    A plot grows to hold its plants, but is never smaller than the usual one: plants missing at its end are its loss.
    """
    boxes = lattice.boxes.copy()
    cells = np.stack([_halfway(lattice, axis) for axis in (0, 1)], axis=2)
    (inside, _), (overall, _) = (cover.means(part.reshape(-1, 2, 2)) for part in (boxes, cells))
    share = np.diff(boxes).prod(axis=(2, 3)).ravel() / np.diff(cells).prod(axis=(2, 3)).ravel()
    weeds = np.median((overall - share * inside) / (1 - share).clip(0.01)).clip(0, 0.5 * np.median(inside))
    has_failed = (inside - weeds < _FAILED * (np.median(inside) - weeds)).reshape(boxes.shape[:2])
    for axis in sorted((0, 1), key=lambda axis: lattice.divisions[axis].size):
        # In these views, plots that are neighbours along the axis follow each other.
        lines, limits, failed = (a.swapaxes(0, 1) if axis else a for a in (boxes, cells, has_failed))
        plane = cover.foliage.T if axis else cover.foliage
        division = lattice.divisions[axis]
        border = max(lattice.row_gaps[axis] / 2, _BORDER * division.size, 1)
        for line, limit, is_bare in zip(lines, limits, failed):
            profiles = _line_profile(plane, line[:, 1 - axis], limit[:, axis]) - weeds
            dividers = _dividers(profiles, line[:, axis], limit[:, axis])
            for plot in np.flatnonzero(~is_bare):
                line[plot, axis] = _fitted(profiles, line[plot, axis], dividers[plot : plot + 2], division.size)
            line[:, axis] = (line[:, axis] + [-border, border]).clip(dividers[:-1, None], dividers[1:, None])
    return boxes, has_failed


def _halfway(lattice: Lattice, axis: int) -> np.ndarray:
    """(along y, along x, 2) spans that reach halfway to each plot's neighbours, and as far outwards."""
    division = lattice.divisions[axis]
    outer = max(division.gap / 2, lattice.row_gaps[axis] / 2, 0.1 * division.size)
    halves = np.r_[outer, np.diff(division.gaps)[:, 0] / 2, outer]
    reach = np.column_stack([-halves[:-1], halves[1:]])
    return lattice.boxes[:, :, axis] + (reach[:, None] if axis else reach)


def _line_profile(plane: np.ndarray, breadths: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """The share of foliage along a line of plots, each taken over its own breadth."""
    profile = np.zeros(plane.shape[1])
    for (top, bottom), (start, stop) in zip(*(np.rint(spans).clip(0).astype(int) for spans in (breadths, limits))):
        profile[start:stop] = plane[top:bottom, start:stop].sum(axis=0) / (FULL * max(bottom - top, 1))
    return profile


def _dividers(profile: np.ndarray, spans: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """The n + 1 places that part n plots: the barest one near the middle of each alley."""
    dividers = np.r_[limits[:, 0], limits[-1, 1]]
    widths = (spans[1:, 0] - spans[:-1, 1]).clip(0)
    if not len(widths):
        return dividers
    smooth = uniform_filter1d(profile, max(1, round(0.6 * widths.min())))
    pull = 0.2 * max(profile.mean(), 1e-3)
    for alley, width in enumerate(widths, 1):
        reach = min(0.7 * width, 0.3 * (spans[0, 1] - spans[0, 0]) + width / 2)
        offsets = np.arange(-int(reach), int(reach) + 1)
        foliage = smooth.take(int(dividers[alley]) + offsets, mode="clip")
        dividers[alley] += offsets[np.argmin(foliage + pull * (offsets / max(reach, 1)) ** 2)]
    return dividers


def _fitted(profile: np.ndarray, expected: np.ndarray, limits: np.ndarray, size: float) -> tuple[float, float]:
    """The plot's stretch of foliage between the limits, lengthened to `size` towards where it was expected."""
    low, high = np.rint(limits).clip(0, len(profile)).astype(int)
    own = profile[low:high]
    start, stop = (low + end for end in best_stretch(own - _EDGE * max(own.sum(), 0) / size))
    if start == stop:
        return expected[0], expected[1]
    if stop - start >= size:
        return start, stop
    first = min(max(expected.mean() - size / 2, stop - size), start)
    return first, first + size
