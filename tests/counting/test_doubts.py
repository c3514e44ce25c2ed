import numpy as np
import pytest
import shapely

from msdetect.core.count import CountMap
from msdetect.core.model import Card
from msdetect.core.plants import Plants
from msdetect.counting.doubts import doubts_of_model, doubts_of_plants
from msdetect.counting.foliage_check import doubts_of_count_map, learn_foliage
from tests.rasters import dotted

GROUND = shapely.box(0, 0, 900, 800)
CARD = Card(arch="yolov8n", bands=("R", "G", "B"), typical_score=0.8, plant_pixels=(15, 17))


def codes(doubts):
    return [doubt.code for doubt in doubts]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"validation": {"accuracy": 0.9, "f1": 0.9}}, []),
        ({"validation": {"accuracy": 1.0, "f1": 0.6}}, ["model-poor"]),
        ({}, ["model-uncalibrated"]),
        ({"is_auto": True}, ["model-unchecked"]),
        ({"is_auto": True, "typical_score": None}, ["crop-not-recognised"]),
    ],
)
def test_a_model_says_how_far_it_was_checked(changes, expected):
    assert codes(doubts_of_model(CARD.with_changes(**changes))) == expected


@pytest.mark.parametrize(
    ("plants", "size", "score", "nearly_counted", "expected"),
    [
        (200, 18, 0.7, 30, []),
        (200, 16, 0.55, 0, ["plants-unsure"]),
        (200, 16, 0.8, 70, ["plants-unsure"]),
        (200, 26, 0.8, 0, ["plants-differ-in-size"]),
        (3, 16, 0.8, 0, ["few-plants-found"]),
    ],
)
def test_a_detector_is_judged_by_its_own_detections(plants, size, score, nearly_counted, expected):
    found = Plants.from_centres(np.zeros((plants, 2)), size, scores=np.full(plants, score))
    assert codes(doubts_of_plants(CARD, found, nearly_counted, GROUND)) == expected


def field(seed, **options):
    data, points = dotted(seed, 900, 800, **options)
    return np.ascontiguousarray(data.transpose(1, 2, 0)), points


@pytest.fixture(scope="module")
def foliage():
    pictures, points = zip(*map(field, range(3)))
    return learn_foliage(pictures, [Plants.from_centres(each) for each in points])


def regressors_doubts(foliage, picture, points, shrinkage=1):
    found = CountMap(np.histogram2d(*points.T[::-1], [np.arange(0, 808, 8), np.arange(0, 912, 8)])[0], (8, 8))
    small = np.ascontiguousarray(picture[::shrinkage, ::shrinkage])
    return doubts_of_count_map(foliage, found, small, shrinkage, GROUND)


def test_the_learnt_colour_measures_a_plant(foliage):
    assert foliage.pixels_per_plant == pytest.approx((np.pi * 8**2,) * 2, rel=0.03)


@pytest.mark.parametrize("shrinkage", [1, 3, 7])
def test_a_right_count_raises_no_doubt_even_of_a_thin_stand_beside_a_wood(foliage, shrinkage):
    picture, points = field(9, spacing=55)
    picture[:, :250] = 50, 125, 40
    assert regressors_doubts(foliage, picture, points[points[:, 0] > 250], shrinkage) == []


def test_a_regressor_is_judged_by_the_foliage_that_its_count_explains(foliage):
    picture, points = field(9)
    (missed,) = regressors_doubts(foliage, picture, points[::3])
    assert (missed.code, missed.figures["times"]) == ("foliage-differs", pytest.approx(3, rel=0.1))
    assert codes(regressors_doubts(foliage, picture, points[:0])) == ["few-plants-found"]
    assert codes(regressors_doubts(foliage, *field(9, radius=0))) == ["foliage-differs"]
