"""Which way the rows run at each plant, how far apart they are, and whether there are any."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from msdetect.field.plane import Finder, chunks, masked_median, sample, unit

_NEIGHBOURS = 12
_BINS = 18
_AXES = np.exp(2j * np.pi * np.arange(_BINS) / _BINS)  # Doubled angles, so that a direction equals its opposite.
_BLUR = np.exp(5 * (np.real(_AXES[:, None] / _AXES) - 1)).astype(np.float32)
_GRID_RIVALRY = 0.8  # A second direction with this share of the first's votes makes a grid.
_ROW_CONTRAST = 2.5  # Rows hold this many times the plants of the strips between them.


@dataclass(frozen=True, eq=False)
class Directions:
    along: np.ndarray  # A unit vector for each plant, pointing either way along its row.
    neighbours: np.ndarray  # (n, k) indices, nearest first.
    step: float  # The usual distance to a neighbour in the row.
    row_spacing: float
    is_grid: bool  # Rows could as well be drawn in another direction.


def find_directions(positions: np.ndarray, row_spacing: float | None = None) -> Directions | None:
    """None where the plants do not stand in rows."""
    if len(positions) < 10:
        return None
    finder = Finder(positions)
    neighbours = finder.several(positions, _NEIGHBOURS + 1)[:, 1:]
    step = float(np.quantile(np.abs(positions[neighbours[:, 1]] - positions), 0.4))
    if step == 0:
        return None
    along, is_grid = _vote(positions, neighbours, step)
    along = _refine(positions, neighbours, along, 0.5 * step)

    probes = sample(len(positions), 2000)
    others = finder.several(positions[probes], 81)[:, 1:]
    # A chord of a bend runs midway between the directions at its ends.
    chords = np.sqrt(unit(along[others] ** 2 + along[probes, None] ** 2))
    is_parallel = np.abs((along[others] / along[probes, None]).real) > 0.8
    around = (positions[others] - positions[probes, None]) / np.where(is_parallel, chords, along[probes, None])
    row_spacing = row_spacing or _row_spacing(around, step)
    if not _has_rows(around, row_spacing):
        return None
    return Directions(_refine(positions, neighbours, along, 0.3 * row_spacing), neighbours, step, row_spacing, is_grid)


def _vote(positions: np.ndarray, neighbours: np.ndarray, step: float) -> tuple[np.ndarray, bool]:
    """Near neighbours vote for a direction. A tally, unlike a mean, stays sharp where two blocks meet."""
    votes = np.empty((len(positions), _BINS), np.float32)
    for part in chunks(len(positions)):
        offsets = (positions[neighbours[part, :8]] - positions[part, None]).astype(np.complex64) / step
        length = np.abs(offsets)
        weights = np.minimum(length / 0.7, 0.7 / np.maximum(length, 0.7)) ** 2  # Doubles point anywhere.
        bins = np.rint(np.angle(offsets) * (_BINS / np.pi)).astype(int) % _BINS
        bins += _BINS * np.arange(len(bins))[:, None]
        votes[part] = np.bincount(bins.ravel(), weights.ravel(), _BINS * len(bins)).reshape(-1, _BINS) @ _BLUR
    everyone, closest = _averager(neighbours), _averager(neighbours[:, :3])
    district = everyone @ (everyone @ (everyone @ votes))

    tallies = district[sample(len(positions), 2000)]
    turned = np.real(_AXES / _AXES[tallies.argmax(axis=1), None]) < 0
    rivalry = (tallies * turned).max(axis=1) / tallies.max(axis=1).clip(1e-9)
    is_grid = bool(np.median(rivalry) > _GRID_RIVALRY)
    if is_grid:
        district *= _BLUR[tallies.sum(axis=0).argmax()]
    else:
        # Where plants are few, a direction that wins clearly somewhere else is the likelier.
        winners = np.bincount(tallies[rivalry <= np.quantile(rivalry, 0.7)].argmax(axis=1), minlength=_BINS)
        district *= (closest @ (closest @ votes)) * (winners @ _BLUR / 10).clip(0.1, 1)
    return np.sqrt(_AXES)[district.argmax(axis=1)], is_grid


def _averager(neighbours: np.ndarray) -> csr_array:
    n, k = neighbours.shape
    starts = np.arange(0, n * k + 1, k, dtype=np.int32)
    return csr_array((np.full(n * k, 1 / k, np.float32), neighbours.ravel(), starts), (n, n))


def _refine(positions: np.ndarray, neighbours: np.ndarray, along: np.ndarray, strip: float) -> np.ndarray:
    """Fit each direction to the neighbours in its strip, then share the fits among plants that roughly agree."""
    axes = (along**2).astype(np.complex64)
    fits = np.empty_like(axes)
    agree = np.empty(neighbours.shape, np.float32)
    for part in chunks(len(positions)):
        offsets = (positions[neighbours[part]] - positions[part, None]).astype(np.complex64)
        across = (offsets * along[part, None].conj().astype(np.complex64)).imag
        agree[part] = (axes[neighbours[part]] * axes[part, None].conj()).real > 0.6
        fits[part] = (offsets**2 * (agree[part] * (np.abs(across) < strip))).sum(axis=1)
    share = _averager(neighbours)
    share.data = agree.ravel()
    for _ in range(2):
        fits += share @ fits.real + 1j * (share @ fits.imag)
    return np.where(fits == 0, along, np.sqrt(unit(fits)))


def _row_spacing(around: np.ndarray, step: float) -> float:
    """From offsets to many neighbours, along and across: how far across the nearest ones abreast are."""
    across = np.abs(around.imag)
    abreast = (across > 0.7 * step) & (across > 0.8 * np.abs(around.real))
    spacings = masked_median(across, abreast & (abreast.cumsum(axis=1) <= 3))
    rough = np.quantile(spacings, 0.5, method="lower")
    if not np.isfinite(rough):  # A single row.
        return 4 * step
    return float(np.median(across[abreast & (np.abs(across / rough - 1) < 0.35)]))


def _has_rows(around: np.ndarray, row_spacing: float) -> bool:
    """Judged on neighbours too far away to have chosen the direction, since near ones line up by chance."""
    far = around[:, min(_NEIGHBOURS, around.shape[1] // 3) : 48]
    across = np.abs(far.imag) / row_spacing
    in_row, between = np.sum(across < 0.18), np.sum(np.abs(across - 0.5) < 0.09)
    return bool(in_row > (_ROW_CONTRAST + 100 / len(around)) * between and in_row > 0.7 * len(around))
