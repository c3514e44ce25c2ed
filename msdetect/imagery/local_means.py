"""The typical value of an image around each point, on a coarse grid of cells."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

CELL = 16  # Pixels.
_SPAN = 15  # Cells: a dozen plants at a model's scale, so that no plant is evened out.
REACH = (_SPAN // 2 + 1) * CELL  # Nothing further from a pixel has any effect on it.
_SAMPLE_STEP = 4


def local_log_mean(planes: Sequence[np.ndarray], valid: np.ndarray | None) -> np.ndarray:
    """For each cell, the logarithm of the typical value of these planes around it; NaN where none is valid.

    It is the mean of the middle half of the cells' logarithms, along rows and then along columns. That ignores small
    bright or dark objects, and follows the edge of a shadow more closely than a blur does.
    """
    samples = (slice(_SAMPLE_STEP // 2, None, _SAMPLE_STEP),) * 2
    if min(planes[0].shape) < _SAMPLE_STEP:
        samples = (slice(None, None, _SAMPLE_STEP),) * 2
    values = sum(plane[samples].astype(np.float32) for plane in planes) / np.float32(len(planes))
    weights = np.ones_like(values) if valid is None else valid[samples].astype(np.float32)
    cells = tuple(-(-side // CELL) for side in planes[0].shape)
    totals, counts = _cell_means(values * weights, cells), _cell_means(weights, cells)
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(np.where(totals > 0, totals / counts, np.nan))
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
    padded = cv2.copyMakeBorder(cells, 0, 0, _SPAN // 2, _SPAN // 2, cv2.BORDER_CONSTANT, value=np.nan)
    ordered = np.sort(sliding_window_view(padded, _SPAN, axis=1))  # NaN comes last.
    known = (np.isfinite(ordered).view(np.uint8) @ np.ones(_SPAN, np.uint8)).astype(np.intp)
    return np.einsum("ijk,ijk->ij", np.fmin(ordered, np.float32(1e30)), _MIDDLE_WEIGHTS[known])


def _middle_weights(known: int) -> np.ndarray:
    """The weights of sorted cells, of which this many are known, in the mean of the middle half."""
    is_middle = (np.arange(_SPAN) >= known // 4) & (np.arange(_SPAN) < known - known // 4)
    return is_middle / is_middle.sum() if known else np.full(_SPAN, np.nan)


_MIDDLE_WEIGHTS = np.array([_middle_weights(known) for known in range(_SPAN + 1)], np.float32)
