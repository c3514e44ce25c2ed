import numpy as np
import pytest
import shapely

from msdetect.core.count import CountMap
from msdetect.core.model import Card
from msdetect.core.plants import Plants
from msdetect.counting.doubts import doubts_about, learn_foliage
from tests.rasters import dotted


def field(seed, **options):
    data, points = dotted(seed, 900, 800, **options)
    return np.ascontiguousarray(data.transpose(1, 2, 0)), points


@pytest.fixture(scope="module")
def card():
    pictures, points = zip(*map(field, range(3)))
    foliage = learn_foliage(pictures, [Plants.from_centres(each) for each in points])
    return Card(arch="yolov8n", bands=("R", "G", "B"), validation={"mae": 0}, foliage=foliage)


def as_map(points):
    return CountMap(np.histogram2d(*points.T[::-1], [np.arange(0, 808, 8), np.arange(0, 912, 8)])[0], (8, 8))


@pytest.fixture(params=[Plants.from_centres, as_map], ids=["detector", "regressor"])
def doubts(request, card):
    def about(picture, points, shrinkage=1):
        small = np.ascontiguousarray(picture[::shrinkage, ::shrinkage])
        return " ".join(doubts_about(card, request.param(points), small, shrinkage, shapely.box(0, 0, 900, 800)))

    return about


def test_the_learnt_colour_measures_a_plant(card):
    assert card.foliage.pixels_per_plant == pytest.approx((np.pi * 8**2,) * 2, rel=0.03)


@pytest.mark.parametrize("shrinkage", [1, 3, 7])
def test_a_right_count_raises_no_doubt_even_of_a_thin_stand_beside_a_wood(doubts, shrinkage):
    picture, points = field(9, spacing=55)
    picture[:, :250] = 50, 125, 40
    assert doubts(picture, points[points[:, 0] > 250], shrinkage) == ""


def test_plants_that_are_missed_altogether_raise_one(doubts):
    picture, points = field(9)
    assert "more foliage" in doubts(picture, points[::3])
    assert "hardly any" in doubts(picture, points[:0])


def test_so_does_a_paler_crop(doubts):
    picture, points = field(9)
    picture[(picture == (50, 125, 40)).all(axis=2)] = 68, 112, 48
    assert "another colour" in doubts(picture, points)


def test_so_do_a_later_date_and_plants_counted_on_bare_soil(doubts):
    assert "more foliage" in doubts(*field(9, radius=14))
    assert "less foliage" in doubts(*field(9, radius=0))
