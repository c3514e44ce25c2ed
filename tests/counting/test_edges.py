import numpy as np
import pytest

from msdetect.core.grid import Window
from msdetect.counting.edges import is_centred_on_ground

TILE = Window(100, 100, 200, 200)


@pytest.mark.parametrize("edge", ["image", "nodata"])
@pytest.mark.parametrize("is_turned", [False, True])
def test_a_cut_plant_is_counted_only_if_its_centre_is_inside(edge, is_turned):
    """Round plants, 20 px wide, whose boxes hold only what shows of them before x = 160."""
    centres = np.array([140, 152, 158, 162, 165, 168])
    half_chords = np.sqrt(100 - (centres - 160).clip(0) ** 2)
    boxes = np.column_stack([centres - 10, 150 - half_chords, (centres + 10).clip(0, 160), 150 + half_chords])
    valid, image = np.tile(np.arange(100) < 60, (100, 1)), Window(0, 0, 160, 999)
    if is_turned:
        boxes, valid, image = boxes[:, [1, 0, 3, 2]], valid.T.copy(), Window(0, 0, 999, 160)
    ground = (None, image) if edge == "image" else (valid, Window(0, 0, 999, 999))
    np.testing.assert_array_equal(is_centred_on_ground(boxes, TILE, *ground), centres < 160)


def test_a_whole_box_centred_on_the_very_edge_is_not_counted():
    boxes = np.array([[94.5, 140, 110.5, 156], [96, 140, 112, 156]])
    assert is_centred_on_ground(boxes, TILE, None, TILE).tolist() == [False, True]


def test_neither_a_seam_between_tiles_nor_a_speck_of_nodata_is_an_edge():
    valid = np.ones((100, 100), bool)
    valid[49:52, 49:52] = False
    boxes = np.array([[100, 140, 104, 160], [140, 140, 160, 160]])
    assert is_centred_on_ground(boxes, TILE, valid, Window(0, 0, 999, 999)).all()
