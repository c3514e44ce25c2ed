import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from msdetect.core.errors import InputError
from msdetect.core.grid import Window
from msdetect.core.plants import Plants
from msdetect.counting.seams import merge_seams
from msdetect.counting.tiles import Tiling

sides, tiles, overlaps = st.integers(1, 3000), st.integers(384, 1024), st.integers(40, 160)


def fragments(boxes, tiling):
    """What a perfect detector reports: every visible piece of every plant, in every tile."""
    low, high = np.tile(tiling.boxes[:, None, :2], 2), np.tile(tiling.boxes[:, None, 2:], 2)
    clipped = boxes.clip(low, high)
    tile, plant = np.nonzero((clipped[..., 2:] > clipped[..., :2]).all(axis=2))
    return Plants.from_boxes(clipped[tile, plant]), tile


def touching_plants(size, side, seed):
    rng = np.random.default_rng(seed)
    line = np.arange(size * rng.uniform(0.6, 1.5), side - 0.6 * size, 0.95 * size)
    centres = np.stack(np.meshgrid(line, line), axis=-1).reshape(-1, 2)
    centres += rng.uniform(-0.05, 0.05, centres.shape) * size
    return Plants.from_centres(centres, size * rng.uniform(0.9, 1.1, centres.shape))


@given(sides, sides, tiles, overlaps)
def test_tiles_overlap_enough_and_own_each_pixel_once(width, height, tile, overlap):
    tiling = Tiling.of(Window(0, 0, width, height), tile, overlap)
    owned = [tiling.owned(index) for index in range(len(tiling))]
    assert sum(window.width * window.height for window in owned) == width * height
    assert tiling.side - tiling.step >= overlap
    for index, window in enumerate(owned):
        assert tiling.window(index).intersection(window) == window
        assert not any(edge % 32 for edge in tiling.window(index))
        corners = np.array([window[:2], np.array(window[2:]) - 0.01])
        assert tiling.owner(corners).tolist() == [index, index]


@given(st.integers(20, 200), tiles, overlaps, st.integers(0, 10_000))
def test_touching_plants_are_each_counted_once(size, tile, overlap, seed):
    truth = touching_plants(size, 2000, seed)
    tiling = Tiling.of(Window(0, 0, 2000, 2000), tile, overlap)
    merged = merge_seams(*fragments(truth.boxes, tiling), tiling)
    assert sorted(merged.plants.boxes.tolist()) == sorted(truth.boxes.tolist())


def test_the_papers_rule_fuses_touching_plants_but_not_separate_ones():
    tiling = Tiling.of(Window(0, 0, 1800, 1800), 640, 60, aligned=False)
    touching = touching_plants(70, 1800, 0)
    separate = Plants.from_centres(touching.centres, 30)
    assert len(tiling) == 9
    assert len(merge_seams(*fragments(separate.boxes, tiling), tiling, "paper").plants) == len(separate)
    assert len(merge_seams(*fragments(touching.boxes, tiling), tiling, "paper").plants) < 0.9 * len(touching)


def test_a_plant_counts_only_if_its_owner_saw_it():
    tiling = Tiling.of(Window(0, 0, 1216, 640), 640, 60)
    seen_by_the_left_tile = Plants.from_centres([(590, 100), (630, 200)], 16)
    merged = merge_seams(seen_by_the_left_tile, np.array([0, 0]), tiling)
    assert merged.plants.centres.tolist() == [[590, 100]]


@pytest.mark.parametrize("rule", ["strip", "paper"])
def test_no_boxes_merge_to_no_plants(rule):
    tiling = Tiling.of(Window(0, 0, 2000, 2000), 640, 60)
    assert len(merge_seams(Plants.from_boxes(), np.empty(0, int), tiling, rule).plants) == 0


@pytest.mark.parametrize(
    ("tile", "overlap", "option"), [(640, 640, "--overlap"), (640, -1, "--overlap"), (8, 0, "--tile")]
)
def test_impossible_tilings_name_the_option(tile, overlap, option):
    with pytest.raises(InputError, match=option):
        Tiling.of(Window(0, 0, 2000, 2000), tile, overlap)
