"""Following the rows of one block, in coordinates where they run nearly straight along x."""

import cv2
import numpy as np

from msdetect.field.plane import Finder, masked_median, nearest_in_sorted

_BINS = 16  # To a row spacing.
_CLOSEST_ROWS = 0.38, 0.65  # In row spacings: two full rows, and a thin row beside a full one.
_LARGEST_JUMP = 0.4  # In row spacings, as is the next.
_NARROWEST_ROW = 0.13  # Half its width.
_FIRM_RIDGE = 3.0  # Plants.
_FEWEST_ALONE = 4  # Plants, in a row that has no row beside it at the row spacing.


def trace_rows(plants: np.ndarray, radii: np.ndarray, row_spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """Each plant's row (or -1), and the y of that row's centre line there. `radii` are those of the plants' crowns."""
    step = _typical_step(plants, row_spacing)
    length = max(2 * step, np.ptp(plants.real) / 1000)
    slab = ((plants.real - plants.real.min()) / length).astype(int)
    ridges = _ridges(slab, plants.imag / row_spacing)
    row, centre, support = _follow(ridges, slab, plants.imag / row_spacing)
    centre = _steadied(centre, support < _FIRM_RIDGE, row, plants.real)
    offset = plants.imag / row_spacing - centre
    is_near = np.abs(offset) < 0.5
    if not is_near.any():
        return np.full(len(plants), -1), plants.imag
    width = np.clip(5.5 * np.median(np.abs(offset[is_near])), _NARROWEST_ROW, 0.5)
    touching = (radii + np.median(radii)) / row_spacing  # A crown that touches the row's crowns is in the row.
    row[np.abs(offset) > np.maximum(width + 0.05, touching).clip(max=_CLOSEST_ROWS[1])] = -1
    return _without_chance_rows(row, plants.real, centre * row_spacing, row_spacing), centre * row_spacing


def _typical_step(plants: np.ndarray, row_spacing: float) -> float:
    """Roughly the mean distance between neighbours in a row, from strips that are one row wide."""
    strip = np.floor(plants.imag / row_spacing)
    order = np.lexsort((plants.real, strip))
    along, strip = plants.real[order], strip[order]
    spans = (along[3:] - along[:-3])[strip[3:] == strip[:-3]]
    return max(float(np.median(spans)) / 3, 0.02 * row_spacing) if len(spans) else row_spacing


def _ridges(slab: np.ndarray, across: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each slab across the rows, where the plants in and near it crowd into lines, and how many do."""
    low = across.min() - 1
    bins, share = np.divmod((across - low) * _BINS, 1)
    shape = slab.max() + 1, int(bins.max()) + _BINS
    cells = slab * shape[1] + bins.astype(int)
    tally = np.bincount(np.r_[cells, cells + 1], np.r_[1 - share, share], shape[0] * shape[1]).reshape(shape)
    bell_across, bell_along = (np.exp(-0.5 * (np.arange(-n, n + 1) / w) ** 2) for n, w in ((6, 0.12 * _BINS), (4, 1.7)))
    crowd = cv2.sepFilter2D(tally.astype(np.float32), -1, bell_across, bell_along, borderType=cv2.BORDER_CONSTANT)
    near, far = (cv2.dilate(crowd, np.ones((1, 2 * int(reach * _BINS) + 1), np.uint8)) for reach in _CLOSEST_ROWS)
    is_ridge = ((crowd == far) & (crowd > 0.7)) | ((crowd == near) & (crowd > np.maximum(2, 0.5 * far)))
    at, peak = np.nonzero(is_ridge & (crowd > np.roll(crowd, 1, axis=1)))
    before, height, after = (crowd[at, peak + side].astype(float) for side in (-1, 0, 1))
    place = low + (peak + (after - before) / (2 * (2 * height - before - after))) / _BINS
    cuts = np.searchsorted(at, np.arange(1, shape[0]))
    return list(zip(np.split(place, cuts), np.split(height, cuts)))


def _follow(
    ridges: list[tuple[np.ndarray, np.ndarray]], slab: np.ndarray, across: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Join the ridges into rows, slab by slab. Gives each plant's nearest row, and that ridge's place and height."""
    row, centre, support = np.full(len(slab), -1), across.copy(), np.zeros(len(slab))
    order = np.argsort(slab, kind="stable")
    by_slab = np.split(order, np.searchsorted(slab[order], np.arange(1, len(ridges))))
    lines, weights = np.empty(0), np.empty(0)  # Where each row was last seen, and on how many plants that rests.
    for (places, heights), members in zip(ridges, by_slab):
        if not len(places):
            continue
        rows = _continued(lines, weights, places)
        is_new = rows < 0
        rows[is_new] = len(lines) + np.arange(is_new.sum())
        lines, weights = np.r_[lines, places[is_new]], np.r_[weights, np.zeros(is_new.sum())]
        weights[rows] = 0.5 * weights[rows] + heights
        lines[rows] += (places - lines[rows]) * heights / weights[rows]
        ridge = nearest_in_sorted(places, across[members])
        row[members], centre[members], support[members] = rows[ridge], places[ridge], heights[ridge]
    return row, centre, support


def _steadied(centre: np.ndarray, is_weak: np.ndarray, row: np.ndarray, along: np.ndarray) -> np.ndarray:
    """Where a ridge rests on a plant or two, which may be weeds, take the median of the row's nearest plants."""
    order = np.argsort(row * (np.ptp(along) + 1) + along)
    weak, ordered = np.flatnonzero(is_weak[order]), row[order]
    start, stop = (np.searchsorted(ordered, ordered[weak], side) for side in ("left", "right"))
    window = np.maximum(np.minimum(weak - 5, stop - 11), start)[:, None] + np.arange(11)
    steadied = centre.copy()
    steadied[order[weak]] = masked_median(centre[order[window.clip(max=len(row) - 1)]], window < stop[:, None])
    return steadied


def _continued(lines: np.ndarray, weights: np.ndarray, places: np.ndarray) -> np.ndarray:
    """For each ridge, the row that it continues, or -1. A row waits through any length of bare ground."""
    rows = np.full(len(places), -1)
    ridge = nearest_in_sorted(places, lines)
    jump = np.abs(places[ridge] - lines)
    ranked = np.argsort((jump + 0.2) / np.sqrt(weights))
    ranked = ranked[jump[ranked] < _LARGEST_JUMP]
    taken, best = np.unique(ridge[ranked], return_index=True)
    rows[taken] = ranked[best]
    return rows


def _without_chance_rows(row: np.ndarray, along: np.ndarray, centre: np.ndarray, row_spacing: float) -> np.ndarray:
    """A few plants make a row only if they stand one row spacing from a longer row, as in the corner of a field."""
    is_firm = (np.bincount(row + 1)[row + 1] >= _FEWEST_ALONE) & (row >= 0)
    squeezed = along / 6 + 1j * centre  # So that a search reaches farther along the rows than across.
    for _ in range(_FEWEST_ALONE - 1):
        few = np.flatnonzero(~is_firm & (row >= 0))
        if not (len(few) and is_firm.any()):
            break
        probes = (squeezed[few] + np.array([[1j], [-1j]]) * row_spacing).ravel()
        is_near = np.isin(np.rint(centre / row_spacing), np.rint(probes.imag / row_spacing)[:, None] + (-1, 0, 1))
        if not (is_firm & is_near).any():
            break
        is_beside = Finder(squeezed[is_firm & is_near]).nearest(probes, 0.35 * row_spacing) >= 0
        is_firm[few] = np.isin(row[few], np.tile(row[few], 2)[is_beside])
    return np.where(is_firm, row, -1)
