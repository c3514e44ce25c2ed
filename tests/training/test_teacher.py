import numpy as np
import pytest

from msdetect.core.metrics import match_points
from msdetect.core.model import Card
from msdetect.core.plants import Plants
from msdetect.training.pairs import with_pairs
from msdetect.training.samples import Sample
from msdetect.training.spacing import distances_to_surer, is_crop
from msdetect.training.teacher import WIDE_VIEWS, consensus, teach
from tests.counting.test_counter import BlobFinder
from tests.rasters import dotted

LATTICE = np.stack(np.meshgrid(np.arange(15), np.arange(12)), axis=-1).reshape(-1, 2) * 50.0


def sample_of(data, points=()):
    return Sample(data, np.ones(data.shape[1:], bool), Plants.from_centres(points, 16))


@pytest.mark.parametrize("seed", range(5))
def test_spacing_parts_plants_from_leaves_better_than_any_threshold(seed):
    rng = np.random.default_rng(seed)
    plants = Plants.from_centres(LATTICE + rng.normal(0, 2, LATTICE.shape), scores=rng.uniform(0.15, 0.7, len(LATTICE)))
    hosts = np.repeat(np.arange(len(plants)), 2)
    offsets = rng.uniform(8, 18, len(hosts)) * np.exp(1j * rng.uniform(0, 7, len(hosts)))
    places = plants.centres[hosts] + np.column_stack([offsets.real, offsets.imag])
    leaves = Plants.from_centres(places, scores=plants.scores[hosts] * rng.uniform(0.2, 0.55, len(hosts)))
    found = Plants.join([plants, leaves])
    is_plant, (kept,) = np.arange(len(found)) < len(plants), is_crop([found])
    by_the_best_threshold = min(np.sum((found.scores >= score) != is_plant) for score in found.scores)
    assert np.sum(kept != is_plant) < 0.5 * by_the_best_threshold


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("is_broadcast", "best"), [(False, 0.8), (False, 0.3), (True, 0.8), (True, 0.5)])
def test_a_clean_crop_is_not_split_in_two(seed, is_broadcast, best):
    rng = np.random.default_rng(seed)
    places = rng.uniform(0, 700, LATTICE.shape) if is_broadcast else LATTICE + rng.normal(0, 2, LATTICE.shape)
    (kept,) = is_crop([Plants.from_centres(places, scores=rng.uniform(0.2, best, len(places)))])
    assert kept.mean() > 0.95


def test_few_detections_go_by_their_scores():
    found = [Plants.from_boxes(), Plants.from_centres(LATTICE[:3], scores=[0.1, 0.5, 0.3])]
    assert [kept.tolist() for kept in is_crop(found)] == [[], [False, True, True]]
    assert distances_to_surer(found[1]).tolist() == [50, np.inf, 50]


def test_a_view_that_misses_a_plant_scores_it_zero_and_neighbours_stay_apart():
    first = Plants.from_centres([(10, 10), (17, 10), (80, 80)], 16, scores=[0.8, 0.6, 0.1])
    second = Plants.from_centres([(12, 10)], 16, scores=[0.8])
    merged = consensus([first, second])
    assert merged.centres == pytest.approx(np.array([[11, 10], [17, 10]]))
    assert merged.scores.tolist() == pytest.approx([0.8, 0.3])
    assert len(consensus([Plants.from_boxes()] * 2)) == 0


@pytest.mark.parametrize("view", WIDE_VIEWS)
def test_every_view_leads_back_to_the_plants(view):
    data, points = dotted(0, 330, 210)
    card = Card(arch="yolov8n", bands=("R", "G", "B"))
    (taught,) = teach([sample_of(data)], card, BlobFinder(), [view])
    assert len(taught.plants) == len(match_points(taught.plants.centres, points, 2)) == len(points)


def test_pairs_are_pasted_into_an_uneven_crop_only():
    rng = np.random.default_rng(0)
    uneven = np.array([(x, y) for y in (40, 120, 200) for x in 20 + np.cumsum(rng.uniform(18, 70, 10))])
    for points, extra in ((uneven, range(4, 9)), (LATTICE[:30] + 40, [0])):
        rows, columns = np.indices((240, 800))
        is_leaf = (np.hypot(columns[..., None] - points[:, 0], rows[..., None] - points[:, 1]) < 6).any(axis=2)
        data = np.where(is_leaf, np.reshape([50, 125, 40], (3, 1, 1)), rng.integers(85, 105, (3, 240, 800)))
        (paired,) = with_pairs([sample_of(data.astype(np.uint8), points)], seed=0)
        assert len(paired.plants) - len(points) in extra
        x, y = paired.plants.centres.astype(int).T
        assert (paired.data[:, y, x].T == (50, 125, 40)).all()
