import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from msdetect.field.blocks import find_row_spacing
from msdetect.field.plane import as_points
from msdetect.field.stand import find_stand
from msdetect.field.stand_map import OFF_ROW, spacing_indices
from msdetect.reporting.inputs import read_result
from tests.field.patterns import boxes, codes, lattice, stand_in
from tools.point_patterns import CROPS, LAYOUTS, found_missing, planted, right_row_share, stand_of


@pytest.mark.parametrize("crop", ["tobacco", "maize"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_rows_and_missing_plants_are_found(layout, crop):
    pattern = planted(11, layout, CROPS[crop], missing=0.15)
    stand, replant = stand_of(pattern)
    assert right_row_share(pattern.row, stand.row_of_plant) >= 0.99
    assert len(stand.rows) == pattern.row.max() + 1
    assert found_missing(pattern, replant) >= 0.95 * max(len(replant), len(pattern.missing))
    assert (stand.row_spacing, stand.plant_spacing) == pytest.approx(CROPS[crop], rel=0.02)
    assert np.mean(stand.row_of_plant[pattern.row < 0] == OFF_ROW) > 0.5


def test_each_block_has_its_own_direction_and_spacings():
    turn = np.array([[np.cos(0.5), np.sin(0.5)], [-np.sin(0.5), np.cos(0.5)]])
    parts = (
        lattice(1, 0.3, 20, 60),
        lattice(1.4, 0.5, 14, 40) + np.array([22, 0]),
        lattice(0.8, 0.4, 12, 30) @ turn + (5, 24),
    )
    stand = stand_in(np.vstack(parts))
    assert stand.missing == 0
    assert stand.blocks.row_spacing == pytest.approx([1, 1.4, 0.8], rel=0.02)
    assert stand.blocks.plant_spacing == pytest.approx([0.3, 0.5, 0.4], rel=0.02)
    assert stand.blocks.direction == pytest.approx([90, 90, 90 - np.degrees(0.5)], abs=0.5)


@pytest.mark.parametrize("start", [18.3, 22])
def test_a_change_of_plant_spacing_along_the_rows_is_no_gap(start):
    stand = stand_in(np.vstack([lattice(1, 0.3, 15, 60), lattice(1, 0.6, 15, 30) + np.array([start, 0])]))
    assert (stand.missing, len(stand.uncertain)) == (0, 0)
    assert stand.blocks.plant_spacing == pytest.approx([0.3, 0.6], rel=0.02)


@pytest.mark.parametrize(("row_spacing", "spacing"), [(0.75, 0.02), (0.5, 0.05), (6, 5)])
def test_row_spacing_of_dense_and_open_crops(row_spacing, spacing):
    points = lattice(row_spacing, spacing, 8, int(12 * row_spacing / spacing), 0.1 * spacing)
    assert find_row_spacing(points) == pytest.approx(row_spacing, rel=0.05)
    assert len(stand_in(points).rows) == 8


def test_short_rows_in_a_corner_are_rows():
    points = lattice(6, 5, 14, 14, 0.3)
    stand = stand_in(points[points[:, 0] / 5 + points[:, 1] / 6 < 13.5])
    assert (stand.off_row, stand.missing, len(stand.uncertain)) == (0, 0, 0)


def test_rings_under_a_centre_pivot_are_rows():
    rings = [r * np.exp(2j * np.pi * np.arange(13 * r) / (13 * r)) for r in range(12, 20)]
    stand = stand_in(as_points(np.concatenate(rings)))
    assert (len(stand.rows), stand.off_row, stand.missing) == (8, 0, 0)


def test_an_orchard_on_a_square_grid_is_called_ambiguous():
    stand = stand_in(np.delete(lattice(5, 5, 15, 15, 0.2), [50, 100, 160], axis=0))
    assert (codes(stand), len(stand.rows), stand.missing) == ({"grid-planting"}, 15, 3)
    assert not codes(stand_in(lattice(6, 4, 15, 15, 0.2)))


@pytest.mark.parametrize("plants", [1, 9, 40, 300, 3000])
def test_scattered_plants_have_no_rows(plants):
    stand = stand_in(30 * np.random.default_rng(plants).random((plants, 2)))
    assert (stand.missing, stand.off_row, codes(stand)) == (None, plants, {"no-rows"})


def test_a_single_row_with_double_detections():
    points = np.delete(lattice(1, 0.5, 1, 40, 0), 20, axis=0)
    stand = stand_in(np.vstack([points, points[[3, 9]]]))
    assert (len(stand.rows), stand.standing, stand.missing, stand.row_spacing) == (1, 41, 1, None)
    assert stand.plant_spacing == pytest.approx(0.5, rel=0.01)


@settings(max_examples=60)
@given(st.integers(1, 6), st.integers(2, 25), st.sampled_from([0, 0.02, 0.2]), st.integers(0, 99), st.integers(0, 2))
def test_the_tables_of_any_small_plot_agree(rows, places, noise, seed, given_as):
    points = lattice(1, 0.4, rows, places, noise)
    points = points[np.random.default_rng(seed).integers(0, len(points), len(points))]
    shapes = boxes((-1, -1, 4, 7), (4, -1, 11, 7))
    stand = stand_in(points, shapes if given_as == 1 else None, sown=shapes if given_as == 2 else None)
    assert stand.standing + stand.off_row == len(points)
    assert stand.blocks.plants.sum() == stand.standing
    assert stand.gaps.missing.sum() == stand.rows.missing.sum() == np.isfinite(stand.replant[:, 0]).sum()


def test_kachman_and_smith_indices():
    indices = spacing_indices(np.array([0.5, 0.9, 1.1, 1.0, 3.0, np.nan]))
    assert list(indices.values()) == pytest.approx([20, 60, 20, 10])


def test_real_maize_plots_have_two_rows(shared):
    for path in sorted((shared / "data/maize/train").glob("*.txt"))[:10]:
        stand = find_stand(read_result(path), imagery=False)
        assert (len(stand.rows), stand.off_row <= 1) == (2, True)
