"""Telling foliage from ground in a working image."""

import cv2
import numpy as np

from msdetect.core.bands import COLOUR, compute_index
from msdetect.imagery.scene import Pixels

_INDICES = (("NDVI", ("NIR", "NR")), ("NDVI", ("NIR", "R")), ("EXG", COLOUR), ("GNDVI", ("NIR", "NG")))
_SOIL_PERCENTILE, _LEAF_PERCENTILE = 30, 80  # Of the image, and of a box.


def greenness(pixels: Pixels, bands: tuple[str, ...], boxes: np.ndarray) -> np.ndarray:
    """How far a vegetation index in each box rises above the soil's; zeros if the bands give no index.

    Working bands have gains of their own, so values compare only within one scene.
    """
    for name, inputs in _INDICES:
        if set(inputs) <= set(bands):
            index = compute_index(name, [cv2.blur(pixels.data[bands.index(band)], (3, 3)) for band in inputs])
            soil = np.percentile(index if pixels.valid is None else index[pixels.valid], _SOIL_PERCENTILE)
            insides = (
                index[top : bottom + 1, left : right + 1] for left, top, right, bottom in boxes.clip(0).astype(int)
            )
            return np.array([np.percentile(inside, _LEAF_PERCENTILE) for inside in insides]) - soil
    return np.zeros(len(boxes))
