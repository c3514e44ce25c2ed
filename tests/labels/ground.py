"""Small rasters and label files for the tests."""

import json

import cv2
import numpy as np
import rasterio
import shapely
from affine import Affine

from msdetect.core.grid import Grid
from msdetect.formats.vectors import write_features

UTM = "EPSG:32648"


def raster(path, size=(200, 120), bands=("R", "G", "B"), pixel=0.02, east=0.0, dtype="uint8", nodata=None, seed=0):
    """A GeoTIFF of smooth noise, which is the same on the same ground at any pixel size."""
    grid = Grid(*size, Affine(pixel, 0, 500_000 + east, 0, -pixel, 2_700_000), UTM)
    noise = np.random.default_rng(seed).uniform(20, 220, (24, 40)).astype(np.float32)
    data = np.stack([cv2.resize(noise, size) * (1 - 0.1 * index) for index in range(len(bands))])
    path.parent.mkdir(parents=True, exist_ok=True)
    profile = {"width": size[0], "height": size[1], "count": len(bands), "dtype": dtype, "nodata": nodata}
    with rasterio.open(path, "w", "GTiff", crs=UTM, transform=grid.transform, **profile) as out:
        out.write((data * (200 if dtype == "uint16" else 1)).astype(dtype))
        out.descriptions = bands
    return grid


def layer(path, grid, shapes, classes):
    """A GIS file of shapes given in the grid's pixels."""
    write_features(path, shapely.transform(np.array(shapes), grid.to_map), {"label": classes}, UTM)


def lattice(columns, rows, step=20.0):
    return np.dstack(np.meshgrid(np.arange(columns), np.arange(rows))).reshape(-1, 2) * step + step / 2


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def in_order(boxes):
    boxes = np.asarray(boxes, float)
    return boxes[np.lexsort(boxes.round(2).T)]


def assert_same(boxes, expected, within=1e-3):
    np.testing.assert_allclose(in_order(boxes), in_order(expected), atol=within, rtol=0)
