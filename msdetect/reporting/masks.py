"""Polygons as the pixels of a window."""

import numpy as np
from affine import Affine
from rasterio.features import rasterize

from msdetect.core.grid import Window
from msdetect.rasters.datasets import quietly


def numbers_of(shapes: np.ndarray, window: Window, shape: tuple[int, int]) -> np.ndarray:
    """For each pixel of the window resampled to `shape`, the number from 1 of the polygon that holds it, or 0."""
    place = Affine.translation(window.left, window.top) @ Affine.scale(
        window.width / shape[1], window.height / shape[0]
    )
    with quietly():
        return rasterize(zip(shapes, range(1, len(shapes) + 1)), shape, transform=place, dtype="int32")
