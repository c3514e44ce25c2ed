import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from msdetect.field.gaps import find_gaps, spacing_indices
from msdetect.field.plane import as_points
from msdetect.field.rows import find_rows
from tools.point_patterns import CROPS, LAYOUTS, found_missing, planted, right_row_share


def lattice(row_spacing, spacing, rows, places, noise=0.0):
    x, y = np.meshgrid(np.arange(places) * spacing, np.arange(rows) * row_spacing)
    return np.column_stack([x.ravel(), y.ravel()]) + np.random.default_rng(0).normal(0, noise, (x.size, 2))


@pytest.mark.parametrize("crop", ["tobacco", "maize"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_rows_and_missing_plants_are_found(layout, crop):
    pattern = planted(11, layout, CROPS[crop], missing=0.15)
    rows = find_rows(pattern.points)
    gaps = find_gaps(rows)
    assert right_row_share(pattern.row, rows.of_each(len(pattern.row))) >= 0.99
    assert len(rows) == pattern.row.max() + 1
    assert found_missing(pattern, gaps.replant) >= 0.95 * max(len(gaps.replant), len(pattern.missing))
    assert (rows.spacing, gaps.plant_spacing) == pytest.approx(CROPS[crop], rel=0.02)
    assert np.mean(rows.of_each(len(pattern.row))[pattern.row < 0] < 0) > 0.6


def test_a_gap_has_its_length_and_a_point_for_each_missing_plant():
    gaps = find_gaps(find_rows(np.delete(lattice(1, 0.5, 4, 20), [25, 26, 27], axis=0)))
    assert as_points(gaps.replant) == pytest.approx(np.array([[2.5, 1], [3, 1], [3.5, 1]]))
    assert np.abs(gaps.end - gaps.start) == pytest.approx([1.5])


def test_a_short_row_between_long_ones_has_a_gap_at_its_end():
    gaps = find_gaps(find_rows(np.delete(lattice(1, 0.5, 5, 20), [58, 59], axis=0)))
    assert as_points(gaps.replant) == pytest.approx(np.array([[9, 2], [9.5, 2]]))


def test_lanes_are_not_gaps_but_a_dead_patch_is():
    points = lattice(1.1, 0.5, 30, 80, 0.03)
    x, y = points.T
    is_lane, is_dead = (np.abs(x - 8) < 1.3) | (np.abs(x - 16 - 0.3 * y) < 1.2), np.hypot(x - 33, y - 15) < 4
    rows = find_rows(points[~is_lane & ~is_dead])
    replant = find_gaps(rows).replant
    assert (len(rows), len(replant)) == (30, is_dead.sum())
    assert np.abs(replant - (33 + 15j)).max() < 4.2


def test_a_block_across_the_rows_is_no_gap_in_them():
    block = lattice(1.1, 0.5, 20, 50, 0.03)
    headland = lattice(1.1, 0.5, 5, 43, 0.03)[:, ::-1] + (25.6, 0)
    rows = find_rows(np.vstack([block, headland, block + np.array([31.1, 0])]))
    assert len(find_gaps(rows).replant) < 10  # Bridging it would give 240; a few corner plants are ambiguous.


def test_ground_that_was_not_seen_has_no_gaps():
    points = lattice(1, 0.5, 10, 40)

    def parcels(places):
        return np.where(np.hypot(*(places - (10, 5)).T) < 1.8, -1, 0)

    rows = find_rows(points[parcels(points) == 0])
    assert len(find_gaps(rows).replant) > 0
    assert len(find_gaps(rows, parcels=parcels).replant) == 0


def test_a_gap_is_cut_where_plots_meet_and_where_an_alley_parts_them():
    rows = find_rows(np.delete(lattice(1, 0.5, 4, 40), np.r_[48:52, 108:113], axis=0))
    gaps = find_gaps(rows, parcels=lambda places: np.array([0, 1, -1, 2])[np.digitize(places[:, 0], [4.7, 14.7, 15.3])])
    assert gaps.missing.tolist() == [2, 2, 2, 2]
    assert gaps.row_length == pytest.approx(4 * 39 * 0.5)


def test_rings_under_a_centre_pivot_are_rows():
    rings = [r * np.exp(2j * np.pi * np.arange(13 * r) / (13 * r)) for r in range(12, 20)]
    rows = find_rows(as_points(np.concatenate(rings)))
    assert (len(rows), rows.weed_share, len(find_gaps(rows).replant)) == (8, 0, 0)


def test_an_orchard_on_a_square_grid_is_called_ambiguous():
    rows = find_rows(np.delete(lattice(5, 5, 15, 15, 0.2), [50, 100, 160], axis=0))
    assert (rows.is_grid, len(rows), len(find_gaps(rows).replant)) == (True, 15, 3)
    assert not find_rows(lattice(5, 4, 15, 15, 0.2)).is_grid


@pytest.mark.parametrize("plants", [0, 1, 9, 40, 300, 3000])
def test_scattered_plants_have_no_rows(plants):
    assert find_rows(np.random.default_rng(plants).random((plants, 2))) is None


def test_a_single_row_with_double_detections():
    points = np.delete(lattice(1, 0.5, 1, 40), 20, axis=0)
    rows = find_rows(np.vstack([points, points[[3, 9]]]))
    gaps = find_gaps(rows)
    assert (len(rows), len(rows.plant), len(gaps.replant), gaps.plant_spacing) == (1, 41, 1, pytest.approx(0.5))


@settings(max_examples=60)
@given(st.integers(1, 5), st.integers(2, 25), st.sampled_from([0, 0.02, 0.2]), st.integers(0, 99))
def test_any_small_plot_gives_each_plant_one_row_at_most(rows, places, noise, seed):
    points = lattice(1, 0.4, rows, places, noise)
    points = points[np.random.default_rng(seed).integers(0, len(points), len(points))]
    if found := find_rows(points):
        gaps = find_gaps(found)
        assert len(set(found.plant)) == len(found.plant)
        assert gaps.missing.sum() == np.isfinite(gaps.replant).sum()


def test_kachman_and_smith_indices():
    indices = spacing_indices(np.array([0.5, 0.9, 1.1, 1.0, 3.0, np.nan]), 1.0)
    assert list(indices.values()) == pytest.approx([20, 60, 20, 10])


def test_real_maize_plots_have_two_rows(shared):
    for path in sorted((shared / "data/maize/train").glob("*.txt"))[:25]:
        rows = find_rows(np.loadtxt(path, delimiter=","))
        assert (len(rows), rows.weed_share < 0.03) == (2, True)
