"""Shapes in a grid's pixels, put where a GIS will show them over the imagery."""

from functools import partial

import numpy as np
import shapely

from msdetect.core.grid import Grid


def map_points(grid: Grid, pixels: np.ndarray) -> np.ndarray:
    """Map coordinates. QGIS hangs an image with no georeference below the x axis, and `read_layers` undoes that."""
    return grid.to_map(pixels) if grid.crs else pixels * (1, -1)


def map_shapes(grid: Grid, shapes: np.ndarray) -> np.ndarray:
    return shapely.transform(shapes, partial(map_points, grid))
