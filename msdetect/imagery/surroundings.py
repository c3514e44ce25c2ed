"""Keeping the vegetation around a field from changing its count.

A network sees some plant widths around each point, and misses plants beside a forest or a meadow. Blanking what lies
outside a boundary would cut the plants on it. So the outside keeps its detail, and takes the colour of the inside.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from msdetect.imagery.local_means import at_pixels, local_log_mean
from msdetect.rasters.pixels import Pixels

_LEAF_BANDS, _SOIL_BANDS = ("NIR", "RE", "G", "NG"), ("R", "NR", "B", "NB")
_GREENER = (0.1, 0.2)  # In the logarithm of leaf over soil band: where the change begins, and where it is complete.


def with_outside_like_inside(pixels: Pixels, bands: Sequence[str], inside: np.ndarray) -> np.ndarray:
    """The 8-bit data, in which any ground outside the mask that is greener than the inside nearby has its colour."""
    leaf, soil = ([bands.index(band) for band in kind if band in bands][:1] for kind in (_LEAF_BANDS, _SOIL_BANDS))
    if not (leaf and soil):
        return pixels.data
    valid = True if pixels.valid is None else pixels.valid
    inside, outside = inside & valid, ~inside & valid

    def excess(plane: np.ndarray) -> np.ndarray:
        return np.nan_to_num(local_log_mean([plane], outside) - local_log_mean([plane], inside))

    share = np.interp(excess(pixels.data[leaf[0]]) - excess(pixels.data[soil[0]]), _GREENER, (0, 1))
    if not share.any():
        return pixels.data
    data, whole = pixels.data.copy(), (slice(0, inside.shape[0]), slice(0, inside.shape[1]))
    for plane in data:
        gain = at_pixels(np.exp(-share * excess(plane)), whole)
        np.copyto(plane, cv2.multiply(plane, gain, dtype=cv2.CV_8U), where=outside)
    return data
