"""Rasters and counts whose contents are known."""

import io

import numpy as np
import shapely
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


def write_known_count(project, scene, centres, **parts):
    """A count of plants 20 pixels wide at `centres`. Returns its name in the project."""
    opened = open_scene(project / scene)
    parts = parts or {"plants": Plants.from_centres(centres, 20.0)}
    covered = Areas.of([shapely.box(*opened.grid.window)])
    count = Count(opened.path, opened.grid, covered, bands=opened.bands, model={"name": "known"}, **parts)
    write_count(count, project / "counts" / opened.path.stem)
    return f"counts/{opened.path.stem}"


def rgba(response):
    assert response.status_code == 200, response.text
    return np.array(Image.open(io.BytesIO(response.content)).convert("RGBA")).astype(int)
