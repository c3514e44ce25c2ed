"""The typical value of an image around each point, on a coarse grid of cells."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

CELL = 16  # Pixels.
_SPAN = 15  # Cells: a dozen plants at a model's scale, so that no plant is evened out.
REACH = (_SPAN // 2 + 1) * CELL  # Nothing further from a pixel has any effect on it.
_SAMPLE_STEP = 4
_UNKNOWN = 1e30  # Sorts last, as NaN would, but vanishes when its weight is 0.


def local_log_mean(planes: Sequence[np.ndarray], valid: np.ndarray | None) -> np.ndarray:
    """For each cell, the logarithm of the typical value of these planes around it; NaN where none is valid.

    It is the mean of the middle half of the cells' logarithms, along rows and then along columns. That ignores small
    bright or dark objects, and follows the edge of a shadow more closely than a blur does.
    """
    samples = tuple(slice(min(_SAMPLE_STEP // 2, side - 1), None, _SAMPLE_STEP) for side in planes[0].shape)
    values = planes[0][samples].astype(np.float32)
    for plane in planes[1:]:
        values += plane[samples]
    weights = np.ones_like(values) if valid is None else valid[samples].astype(np.float32)
    cells = tuple(-(-side // CELL) for side in planes[0].shape)
    totals, counts = _cell_means(values * weights, cells), _cell_means(weights, cells)
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(np.where(totals > 0, totals / counts / len(planes), np.nan))
    return _middle_means(_middle_means(logs).T).T


def at_pixels(cells: np.ndarray, part: tuple[slice, slice]) -> np.ndarray:
    """The cells' values, interpolated to these rows and columns of pixels."""
    rows, columns = (slice(max(0, axis.start // CELL - 1), axis.stop // CELL + 2) for axis in part)
    spread = cv2.resize(np.ascontiguousarray(cells[rows, columns], np.float32), None, fx=CELL, fy=CELL)
    top, left = rows.start * CELL, columns.start * CELL
    return spread[part[0].start - top : part[0].stop - top, part[1].start - left : part[1].stop - left]


def _cell_means(samples: np.ndarray, cells: tuple[int, ...]) -> np.ndarray:
    below, beside = (count * CELL // _SAMPLE_STEP - side for count, side in zip(cells, samples.shape))
    padded = cv2.copyMakeBorder(samples, 0, below, 0, beside, cv2.BORDER_CONSTANT, value=0)
    return cv2.resize(padded, cells[::-1], interpolation=cv2.INTER_AREA)


def _middle_means(cells: np.ndarray) -> np.ndarray:
    """Along each row, the mean of the middle half of the known cells around each cell."""
    is_known = np.isfinite(cells)
    known = cv2.boxFilter(is_known.view(np.uint8), -1, (_SPAN, 1), normalize=False, borderType=cv2.BORDER_CONSTANT)
    padded = np.full((cells.shape[0], cells.shape[1] + _SPAN - 1), _UNKNOWN, np.float32)
    np.copyto(padded[:, _SPAN // 2 : -(_SPAN // 2)], cells, where=is_known)
    ordered = np.sort(sliding_window_view(padded, _SPAN, axis=1))
    return np.einsum("ijk,ijk->ij", ordered, _MIDDLE_WEIGHTS.take(known, axis=0))


def _middle_weights(known: int) -> np.ndarray:
    """The weights of sorted cells, of which this many are known, in the mean of the middle half."""
    is_middle = (np.arange(_SPAN) >= known // 4) & (np.arange(_SPAN) < known - known // 4)
    return is_middle / is_middle.sum() if known else np.full(_SPAN, np.nan)


_MIDDLE_WEIGHTS = np.array([_middle_weights(known) for known in range(_SPAN + 1)], np.float32)
