"""Between polygons and the pixels of a window. GDAL does both, and warns that the pixels are not on a map."""

import numpy as np
import rasterio.features
import shapely
from affine import Affine

from msdetect.core.grid import Window
from msdetect.rasters.datasets import quietly


def mask_of(shape: shapely.Geometry, window: Window) -> np.ndarray:
    """Which of the window's pixels are centred in the shape."""
    place = Affine.translation(window.left, window.top)
    with quietly():
        return rasterio.features.geometry_mask([shape], (window.height, window.width), place, invert=True)


def outline_of(mask: np.ndarray, window: Window, step: int) -> shapely.Geometry:
    """The true part of a mask that has one value for every `step` pixels of a window."""
    coarse = np.ascontiguousarray(mask)
    place = Affine.translation(window.left, window.top) @ Affine.scale(step)
    with quietly():
        outlines = list(rasterio.features.shapes(coarse.view(np.uint8), coarse, transform=place))
    return shapely.MultiPolygon([shapely.geometry.shape(outline) for outline, _ in outlines]) & shapely.box(*window)
