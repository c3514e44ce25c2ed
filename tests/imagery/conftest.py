import warnings

import numpy as np
import pytest
import rasterio

from tools.benchmark_stack import TRANSFORM, row_crop, write_flight


@pytest.fixture
def write(tmp_path):
    """Write (bands, height, width) values as a GeoTIFF, or as whatever `profile` asks for."""

    def write_raster(name, data, descriptions=None, **profile):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        data = np.asarray(data)
        size = dict(zip(("count", "height", "width"), data.shape), dtype=data.dtype)
        with warnings.catch_warnings(action="ignore"):
            file = rasterio.open(path, "w", **{"crs": "EPSG:32617", "transform": TRANSFORM} | size | profile)
        with file:
            file.write(data)
            if descriptions:
                file.descriptions = descriptions
        return path

    return write_raster


@pytest.fixture(scope="session")
def ground():
    return row_crop(800, 0)


@pytest.fixture(scope="session")
def flight(tmp_path_factory, ground):
    """Simulated DJI Terra mosaics whose narrow bands lie up to 40 px from the colour one. Do not write here."""
    folder = tmp_path_factory.mktemp("flight")
    write_flight(folder, ground, 700)
    return folder
