"""Rasters and counts whose contents are known."""

import io

import cv2
import numpy as np
import shapely
from affine import Affine
from PIL import Image

from msdetect.core.areas import Areas
from msdetect.core.count import Count
from msdetect.core.plants import Plants
from msdetect.imagery.sources import open_scene
from msdetect.rasters.datasets import writable
from msdetect.reporting.results import write_count


def write_raster(path, pixels, **options):
    bands, height, width = pixels.shape
    with writable(
        path, "w", driver="GTiff", width=width, height=height, count=bands, dtype=pixels.dtype, **options
    ) as f:
        f.write(pixels)
    return path


def lattice(width, height, step=40):
    return [(x, y) for y in range(step // 2, height, step) for x in range(step // 2, width, step)]


def write_field(path, centres, size, seed, *, is_placed=False):
    """Green discs on soil whose grain follows `seed`. A placed field has 2.5 cm pixels."""
    pixels = np.full((size[1], size[0], 3), (140, 110, 85), np.uint8)
    for x, y in centres:
        cv2.circle(pixels, (round(x), round(y)), 9, (50, 130, 45), cv2.FILLED, cv2.LINE_AA)
    pixels = pixels + np.random.default_rng(seed).integers(0, 25, (*pixels.shape[:2], 1), np.uint8)
    place = {"crs": "EPSG:32650", "transform": Affine(0.025, 0, 500_000, 0, -0.025, 4_000_000)} if is_placed else {}
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_raster(path, pixels.transpose(2, 0, 1), **place)


def write_known_count(project, scene, centres, *, doubts=(), **parts):
    """A count of plants 20 pixels wide at `centres`. Returns its name in the project."""
    opened = open_scene(project / scene)
    parts = parts or {"plants": Plants.from_centres(centres, 20.0)}
    covered = Areas.of([shapely.box(*opened.grid.window)])
    about = {"bands": opened.bands, "signature": opened.signature, "model": {"name": "known"}, "doubts": doubts}
    count = Count(opened.path, opened.grid, covered, **about, **parts)
    write_count(count, project / "counts" / opened.path.stem)
    return f"counts/{opened.path.stem}"


def rgba(response):
    assert response.status_code == 200, response.text
    return np.array(Image.open(io.BytesIO(response.content)).convert("RGBA")).astype(int)
