"""Small real rasters for tests."""

import numpy as np
import rasterio
from affine import Affine


def write_raster(path, data, pixel=0.02, corner=(500_000, 2_770_000), names=None, **options):
    """(bands, height, width) as a GeoTIFF in UTM; with `pixel` None, without a georeference."""
    if pixel:
        options |= {"crs": "EPSG:32648", "transform": Affine(pixel, 0, corner[0], 0, -pixel, corner[1])}
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(path, "w", "GTiff", *data.shape[:0:-1], len(data), dtype=data.dtype, **options) as raster:
        raster.write(data)
        if names:
            raster.descriptions = names
    return path


def write_points(image, points):
    np.savetxt(image.with_suffix(".txt"), points, "%.2f", ",")


def dotted(seed, width=400, height=300, spacing=30, radius=8):
    """Green discs on noisy soil, as uint8 RGB, and their centres."""
    rng = np.random.default_rng(seed)
    lattice = np.meshgrid(*(np.arange(spacing / 2, side - spacing / 3, spacing) for side in (width, height)))
    points = np.stack(lattice, axis=-1).reshape(-1, 2)
    points = points[rng.random(len(points)) < 0.8]
    points += rng.uniform(-3, 3, points.shape)
    data = rng.normal([[[105]], [[85]], [[65]]], 6, (3, height, width))
    y, x = np.ogrid[0.5:height, 0.5:width]
    for px, py in points:
        near = np.s_[max(0, int(py - radius)) : int(py + radius) + 1, max(0, int(px - radius)) : int(px + radius) + 1]
        data[:, *near][:, np.hypot(x[:, near[1]] - px, y[near[0]] - py) < radius] = [[50], [125], [40]]
    return data.clip(0, 255).astype(np.uint8), points
