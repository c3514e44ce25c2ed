"""The whole counting path for regressors, with a stand-in network whose window counts are perfect."""

import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

from msdetect.core.areas import Areas
from msdetect.core.grid import Window
from msdetect.core.model import Card, Model
from msdetect.counting.count_maps import cell_counts, near_ground, padded_extent
from msdetect.counting.counter import count_tiles
from msdetect.imagery.sources import open_scene
from tests.rasters import write_raster


def perfect_windows(extent, x, y, sigma=8):
    starts = (np.arange(low, high - 63, 8) for low, high in zip(extent[:2], extent[2:]))
    across, down = (ndtr((edge + 64 - at) / sigma) - ndtr((edge - at) / sigma) for edge, at in zip(starts, (x, y)))
    return np.outer(down, across)


@given(st.integers(1, 400), st.integers(1, 400), st.floats(0, 1), st.floats(0, 1))
def test_a_plant_counts_one_wherever_it_stands(width, height, across, down):
    image = Window(0, 0, width, height)
    cells = cell_counts(perfect_windows(padded_extent(image, "padded"), across * width, down * height), image, "padded")
    assert cells.sum() == pytest.approx(1, abs=1e-3)
    assert cells.shape == (-(-height // 8), -(-width // 8))


def test_the_papers_border_keeps_its_published_weights():
    image, corner = Window(0, 0, 256, 256), np.zeros((25, 25))
    corner[0, 0] = 1
    assert cell_counts(corner, image, "paper").sum() == pytest.approx(0.3397**2, abs=1e-4)
    assert cell_counts(perfect_windows(image, 128, 128, 2), image, "paper").sum() == pytest.approx(1, abs=1e-3)


class WhitePixelCounter:
    batch, workers = 2, 2

    def infer(self, images):
        sums = (cv2.integral((image[0] == 255).astype(np.uint8))[::8, ::8] for image in images)
        return [[(s[8:, 8:] - s[:-8, 8:] - s[8:, :-8] + s[:-8, :-8])[None].astype(np.float32)] for s in sums]


@pytest.mark.parametrize("tile", [256, 416, None])
def test_tiles_add_up_to_the_count_and_plants_stay_in_their_half(tmp_path, tile):
    rng = np.random.default_rng(1)
    data = np.where(rng.random((700, 1100)) < 2e-4, 255, rng.integers(0, 99, (700, 1100))).astype(np.uint8)
    data[:, 510:590] %= 99
    data[[0, -1], [0, -1]] = 255
    scene = open_scene(write_raster(tmp_path / "a.tif", np.stack([data] * 3)))
    model = Model("perfect", Card(arch="tasselnetv2plus", bands=("R",), brightness="8-bit"), {})
    whole = count_tiles(scene, model, tile=tile, runtime=WhitePixelCounter()).count
    left = count_tiles(
        scene, model, tile=tile, runtime=WhitePixelCounter(), within=Areas.of([shapely.box(0, 0, 550, 700)])
    )
    assert whole.total == pytest.approx((data == 255).sum(), abs=1e-3)
    assert left.count.total == pytest.approx((data[:, :550] == 255).sum(), abs=1e-3)
    assert whole.covered.union().area == 700 * 1100


def test_windows_far_from_valid_ground_count_nothing():
    valid = np.zeros((192, 256), bool)
    valid[100, 130] = True
    rows, columns = np.nonzero(near_ground(np.ones((17, 25)), valid))
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (4, 13, 8, 17)
