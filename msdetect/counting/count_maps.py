"""From a regressor's window counts to a map of plants per 8 px cell."""

import math

import cv2
import numpy as np

from msdetect.core.cells import STRIDE, WINDOW
from msdetect.core.grid import Window
from msdetect.counting.tiles import aligned_up

_SPAN = WINDOW // STRIDE  # How many windows, each way, hold any one pixel.
# Padding that lets every window which sees a plant on the edge exist, and centres window i + _SPAN on cell i.
_PADDING = WINDOW + (WINDOW - STRIDE) // 2


def padded_extent(image: Window, border: str) -> Window:
    """What the regressor must see to count an image."""
    margin = _PADDING if border == "padded" else 0
    width, height = (max(WINDOW, aligned_up(side + 2 * margin)) for side in (image.width, image.height))
    return Window(-margin, -margin, width - margin, height - margin)


def near_ground(windows: np.ndarray, valid: np.ndarray | None) -> np.ndarray:
    """The counts, with none in windows over a cell away from any valid pixel, whatever the network made of them."""
    if valid is None:
        return windows
    rows = len(valid) // STRIDE
    cells = valid.reshape(rows, STRIDE, -1).max(axis=1).reshape(rows, -1, STRIDE).max(axis=2).astype(np.uint8)
    is_near = cv2.dilate(cells, np.ones((_SPAN + 2, _SPAN + 2), np.uint8), anchor=(1, 1))
    return windows * is_near[: windows.shape[-2], : windows.shape[-1]]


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
