"""From a regressor's window counts to a map of plants per 8 px cell."""

import math

import cv2
import numpy as np

from msdetect.core.grid import Window
from msdetect.core.windows import STRIDE, WINDOW
from msdetect.counting.tiles import aligned_up

_SPAN = WINDOW // STRIDE  # How many windows, each way, hold any one pixel.
# Padding that lets every window which sees a plant on the edge exist, and centres window i + _SPAN on cell i.
_PADDING = WINDOW + (WINDOW - STRIDE) // 2


def padded_extent(image: Window, border: str) -> Window:
    """What the regressor must see to count an image."""
    margin = _PADDING if border == "padded" else 0
    width, height = (max(WINDOW, aligned_up(side + 2 * margin)) for side in (image.width, image.height))
    return Window(-margin, -margin, width - margin, height - margin)


def cell_counts(windows: np.ndarray, image: Window, border: str) -> np.ndarray:
    """Plants per cell of the image, from the counts in all the windows of its padded extent.

    "padded" gives every window the same weight, so a plant counts 1 wherever it stands. "paper" weighs a window by
    how rarely its pixels are covered, which counts 0.41 in a corner and 1.18 a window's width inside.
    """
    counts = np.maximum(windows, 0)
    if border == "padded":
        cells, first = counts / _SPAN**2, _SPAN
    else:
        cells, first = _spread(counts) / _spread(np.ones_like(counts)) / _SPAN**2, 0
    for side in (image.height, image.width):
        cells = _folded(cells, first, math.ceil(side / STRIDE)).T
    return np.ascontiguousarray(cells, np.float32)


def _folded(cells: np.ndarray, first: int, rows: int) -> np.ndarray:
    """That many rows from `first` on, with what lies beyond each edge mirrored back in."""
    mirrored = np.pad(np.arange(rows), (first, len(cells) - first - rows), mode="symmetric")
    inside, outside = cells[first : first + rows].copy(), np.r_[:first, first + rows : len(cells)]
    np.add.at(inside, mirrored[outside], cells[outside])
    return inside


def _spread(windows: np.ndarray) -> np.ndarray:
    """For each cell, the sum over the windows that hold it."""
    padded = np.pad(windows, (_SPAN - 1, 0))
    return cv2.boxFilter(padded, -1, (_SPAN, _SPAN), anchor=(0, 0), normalize=False, borderType=cv2.BORDER_CONSTANT)
