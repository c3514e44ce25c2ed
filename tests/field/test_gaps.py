from dataclasses import replace

import numpy as np
import pytest
import shapely

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError
from msdetect.core.plants import Plants
from msdetect.field.ground import with_boundary
from msdetect.field.stand import find_stand
from msdetect.field.stand_map import LEFT_OUT
from msdetect.simulation.tobacco import TobaccoField
from tests.field.patterns import boxes, codes, lattice, metres, stand_in
from tools.point_patterns import CROPS, FAILURES, as_count, failed, found_missing, stand_of

FIELD, OUTLINE = lattice(1, 0.5, 20, 60), boxes((-0.25, -0.5, 29.75, 19.5))
X, Y = FIELD.T
BARE = {
    "row": np.abs(Y - 7) < 0.5,
    "side": (np.abs(X - 14.75) < 4) & (Y < 4.5),
    "end": (X < 9.75) & (np.abs(Y - 9.5) < 5),
}


def trial(alley=2.0, shift=0.0):
    """Nine plots of 4 rows of 25 places, with each plant's plot, and outlines that take in `alley` metres."""
    starts = [(7 * i, 3.75 * j) for j in range(3) for i in range(3)]
    outlines = [(x - 0.1 - alley / 2 + shift, y - 0.375, x + 4.9 + alley / 2 + shift, y + 2.625) for x, y in starts]
    return np.vstack([lattice(0.75, 0.2, 4, 25) + start for start in starts]), np.arange(900) // 100, boxes(*outlines)


def missing_by_plot(stand):
    return np.bincount(stand.rows.plot, stand.rows.missing).tolist()


def test_a_gap_has_its_length_and_a_point_for_each_missing_plant():
    stand = stand_in(np.delete(lattice(1, 0.5, 4, 20, 0), [25, 26, 27], axis=0))
    assert metres(stand, stand.replant) == pytest.approx(np.array([[2.5, 1], [3, 1], [3.5, 1]]), abs=0.01)
    assert stand.gaps.length == pytest.approx([1.5], rel=0.01)
    assert stand.rows.length == pytest.approx([10] * 4, rel=0.01)
    assert stand.to_geodataframe()[["gap", "row"]].values.tolist() == [[1, 3]] * 3


def test_a_short_row_between_long_ones_has_a_gap_at_its_end():
    stand = stand_in(np.delete(lattice(1, 0.5, 5, 20, 0), [58, 59], axis=0))
    assert metres(stand, stand.replant) == pytest.approx(np.array([[9, 2], [9.5, 2]]), abs=0.01)


def test_lanes_are_not_gaps_but_a_dead_patch_is():
    points = lattice(1.1, 0.5, 30, 80, 0.03)
    x, y = points.T
    is_lane, is_dead = (np.abs(x - 8) < 1.3) | (np.abs(x - 16 - 0.3 * y) < 1.2), np.hypot(x - 33, y - 15) < 4
    stand = stand_in(points[~is_lane & ~is_dead])
    assert (len(stand.rows), stand.missing, len(stand.uncertain)) == (30, pytest.approx(is_dead.sum(), abs=1), 0)
    assert np.sum(np.hypot(*(metres(stand, stand.replant) - (33, 15)).T) < 4.2) == is_dead.sum()


@pytest.mark.parametrize(("seed", "size"), [(0, 30), (1, 54), (2, 54), (3, 40), (4, 30), (5, 54)])
def test_lanes_between_blocks_of_slanting_rows_are_not_gaps(seed, size):
    plants = TobaccoField(seed, 1, size).plants.centres
    stand = stand_in(plants)
    for along, places in zip(plants.T, metres(stand, stand.replant).T):
        ordered = np.sort(along)
        widest = np.diff(ordered).argmax()  # A lane crosses the field each way.
        assert ordered[widest + 1] - ordered[widest] > 2
        assert not ((places > ordered[widest] + 0.5) & (places < ordered[widest + 1] - 0.5)).any()
    assert stand.missing > 0.02 * len(plants)


def test_a_block_across_the_rows_is_no_gap_in_them():
    block = lattice(1.1, 0.5, 20, 50, 0.03)
    headland = lattice(1.1, 0.5, 5, 43, 0.03)[:, ::-1] + np.array([25.6, 0])
    assert stand_in(np.vstack([block, headland, block + np.array([31.1, 0])])).missing < 5


@pytest.mark.parametrize("spacings", [(0.33, 0.27), (0.27, 0.33)], ids=["rows across the beds", "rows along them"])
def test_walkways_between_small_beds_are_neither_missing_nor_uncertain(spacings):
    beds = [
        lattice(*spacings, 4, 4, 0.015) + np.array([2 * i, 1.9 * j + 0.3 * (i == 2)])
        for i in range(3)
        for j in range(2)
    ]
    stand = stand_in(np.delete(np.vstack(beds), [4, 8, 13, 93], axis=0))
    assert (stand.missing, len(stand.uncertain)) == (4, 0)


@pytest.mark.parametrize("bare", BARE)
def test_bare_ground_is_uncertain_until_it_is_settled(bare):
    points, lost = FIELD[~BARE[bare]], BARE[bare].sum()
    stand = stand_in(points)
    assert (stand.missing, len(stand.uncertain)) == (0, lost)
    assert codes(stand) == {"uncertain-ground"}
    assert shapely.intersects_xy(shapely.union_all(stand.uncertain_ground), stand.uncertain).all()
    drawn = boxes((*(FIELD[BARE[bare]].min(axis=0) - 0.2), *(FIELD[BARE[bare]].max(axis=0) + 0.2)))
    for word in ({"plots": OUTLINE}, {"sown": OUTLINE}, {"sown": drawn}, {"bare_ground": "failed"}, {"planted": 1200}):
        settled = stand_in(points, **word)
        assert (settled.missing, len(settled.uncertain), codes(settled)) == (lost, 0, set())
    unsown = stand_in(points, bare_ground="unsown")
    assert (unsown.missing, len(unsown.uncertain)) == (0, 0)


@pytest.mark.parametrize("word", ["plots", "sown"])
def test_sown_ground_beyond_the_last_plants_is_missing(word):
    is_lost = (X > 19.75) | (Y < 2.5)
    assert stand_in(FIELD[~is_lost], **{word: OUTLINE}).missing == is_lost.sum()


def test_bare_ground_in_a_boundary_is_uncertain_but_a_headland_is_not():
    boundary = boxes((-3.25, -3.5, 32.75, 22.5))
    assert not codes(find_stand(with_boundary(as_count(FIELD, margin=5), boundary)))
    stand = find_stand(with_boundary(as_count(FIELD[X < 19.75], margin=20), boundary))
    assert (stand.missing, len(stand.uncertain)) == (0, pytest.approx(400, rel=0.1))


def test_plots_sown_in_different_directions():
    plot = np.delete(lattice(0.75, 0.25, 8, 24), [30, 31, 100], axis=0)
    points = np.vstack([plot, plot[24:, ::-1] + np.array([8.25, -0.25])])
    stand = stand_in(points, boxes((-0.125, -0.375, 5.875, 5.625), (7.875, -0.375, 13.875, 5.625)))
    assert missing_by_plot(stand) == [3, 27]


def test_a_row_that_two_plots_share_has_no_gaps():
    assert stand_in(FIELD, boxes((-0.25, -0.5, 29.75, 9), (-0.25, 9, 29.75, 19.5))).missing == 0


def test_a_row_with_three_plants_is_a_row():
    stand = stand_in(FIELD[~BARE["row"] | np.isin(np.arange(1200) % 60, [9, 30, 44])])
    assert (len(stand.rows), stand.off_row, stand.missing) == (20, 0, 57)


@pytest.mark.parametrize(("alley", "shift"), [(0, 0), (2, 0), (1, 0.4)])
def test_plots_are_sown_throughout_less_their_alleys(alley, shift):
    points, plot, outlines = trial(alley, shift)
    rank = np.arange(900) % 100
    is_lost = (plot == 2) | ((plot == 4) & (rank < 25)) | ((plot == 8) & (rank % 25 > 11))
    stand = stand_in(points[~is_lost], outlines)
    assert missing_by_plot(stand) == [0, 0, 100, 0, 25, 0, 0, 0, 52]
    assert np.bincount(stand.rows.number).tolist() == [0, 9, 9, 9, 9]


@pytest.mark.parametrize("is_trial", [False, True])
@pytest.mark.parametrize("failure", FAILURES)
def test_the_worse_the_stand_the_more_is_missing(failure, is_trial):
    for missing in (0.25, 0.65):
        pattern = failed(7, failure, missing, CROPS["tobacco"], is_trial)
        replant = stand_of(pattern)[1]
        assert len(replant) == pytest.approx(len(pattern.missing), rel=0.05)
        assert found_missing(pattern, replant) > 0.93 * len(replant)


def test_the_number_sown_settles_uneven_gaps():
    rng = np.random.default_rng(0)
    points, plot, outlines = trial(0)
    points[:, 0] += rng.uniform(-0.07, 0.07, 900)
    stands = rng.random(900) > 0.3
    stand = stand_in(points[stands], outlines, planted=np.full(9, 100))
    assert missing_by_plot(stand) == pytest.approx(np.bincount(plot[~stands]), abs=1)
    assert stand.planted == 900
    assert missing_by_plot(stand_in(points[stands], outlines)) != missing_by_plot(stand)
    assert "planted-differs" in codes(stand_in(points[stands], outlines, planted=np.full(9, 300)))


@pytest.mark.parametrize("given", [{"plant_spacing": 0.25}, {"plant_spacing": "12.5px"}, {"density": 40_000}])
def test_gaps_are_counted_at_the_spacing_given(given):
    stand = stand_in(FIELD, **given)
    assert (stand.missing, codes(stand)) == (20 * 59, {"spacing-differs"})


@pytest.mark.parametrize(
    "bad",
    [
        {"plant_spacing": 76},
        {"plant_spacing": "5mm"},
        {"row_spacing": 0.01},
        {"density": 3},
        {"planted": [1, 2]},
        {"bare_ground": "dead"},
    ],
)
def test_impossible_options_are_refused(bad):
    with pytest.raises(InputError):
        stand_in(FIELD, **bad)


def test_a_row_spacing_that_the_plants_contradict_is_noted():
    assert not codes(stand_in(FIELD, row_spacing=1))
    assert "row-spacing-differs" in codes(stand_in(FIELD, row_spacing=0.5))


def test_weeds_of_their_own_class_fill_no_gaps():
    rng = np.random.default_rng(0)
    count = as_count(np.vstack([FIELD[rng.permutation(1200)[:960]], rng.random((500, 2)) * (29.5, 19)]))
    plants = replace(count.plants, classes=(np.arange(1460) >= 960).astype(int), names=("tobacco", "weed"))
    stand = find_stand(replace(count, plants=plants), OUTLINE)
    assert (stand.missing, stand.off_row, np.sum(stand.row_of_plant == LEFT_OUT)) == (240, 0, 500)


@pytest.mark.parametrize("plots", [None, OUTLINE])
def test_ground_that_was_not_seen_has_no_gaps(plots):
    count = as_count(FIELD[np.hypot(X - 10, Y - 5) > 1.8])
    hole = boxes((8, 3, 12, 7)).in_pixels(count.grid).union()
    assert find_stand(count, plots).missing > 15
    assert find_stand(replace(count, covered=Areas.of([count.covered.union() - hole])), plots).missing == 0


def test_a_place_under_a_crown_has_no_replant_point():
    count = as_count(np.delete(lattice(6, 5, 10, 12, 0.1), [30, 65], axis=0), widths=3)
    sizes = count.plants.sizes * np.where(np.arange(118) == 30, 4, 1)[:, None]
    stand = find_stand(replace(count, plants=Plants.from_centres(count.plants.centres, sizes)))
    assert metres(stand, np.vstack([stand.overgrown, stand.replant])) == pytest.approx(
        np.array([[30, 12], [25, 30]]), abs=0.3
    )


def test_zones_outline_the_poor_ground():
    is_thinned = (np.abs(X - 14.75) < 5) & (np.abs(Y - 9.5) < 4) & (np.random.default_rng(0).random(1200) < 0.7)
    stand = stand_in(FIELD[~is_thinned], OUTLINE)
    zones = stand.zones_below(65)
    assert zones.area == pytest.approx([80], rel=0.2)
    assert zones.missing[0] > 0.85 * is_thinned.sum()
    assert not len(stand.zones_below(5))
