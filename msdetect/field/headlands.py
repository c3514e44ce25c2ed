"""Bare ground that can be reached from outside the crop without passing between its rows: headlands and lanes."""

import cv2
import numpy as np

from msdetect.field.plane import as_points

_CELLS_PER_CLEARANCE = 8
_MOST_CELLS = 40e6


def on_open_ground(planted: np.ndarray, places: np.ndarray, clearance: float) -> np.ndarray:
    """Which places a disc of radius `clearance` can roll to from outside without touching a plant. Both are complex."""
    points = as_points(np.r_[planted, places])
    low, span = points.min(axis=0) - 2 * clearance, np.ptp(points, axis=0) + 4 * clearance
    cell = max(clearance / _CELLS_PER_CLEARANCE, float(np.sqrt(span.prod() / _MOST_CELLS)))
    (x, y), (width, height) = ((points - low) / cell).astype(int).T, (span / cell).astype(int) + 1
    bare = np.ones((height, width), np.uint8)
    bare[y[: len(planted)], x[: len(planted)]] = 0
    clear = (cv2.distanceTransform(bare, cv2.DIST_L2, 5) * cell > clearance).view(np.uint8)
    cv2.floodFill(clear, None, (0, 0), 2, flags=8)
    return clear[y[len(planted) :], x[len(planted) :]] == 2
