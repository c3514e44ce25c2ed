import pytest

import msdetect
from tests.rasters import dotted, write_points, write_raster


@pytest.fixture(scope="session")
def plots(tmp_path_factory):
    """Six labelled images of green discs."""
    folder = tmp_path_factory.mktemp("plots")
    for seed in range(6):
        data, points = dotted(seed)
        write_points(write_raster(folder / f"plot{seed}.tif", data, corner=(500_000 + 20 * seed, 2_770_000)), points)
    return folder


@pytest.fixture(scope="session")
def model(plots, tmp_path_factory):
    """A real detector, briefly trained on them."""
    return msdetect.train(plots, epochs=6, batch=8, output=tmp_path_factory.mktemp("models") / "discs.msd")["model"]
