from dataclasses import replace

import numpy as np
import pytest
import shapely

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError
from msdetect.core.grid import Grid
from msdetect.field.ground import within
from msdetect.field.survival import follow, pair
from tools.point_patterns import CROPS, as_count, flown_again, planted


@pytest.mark.parametrize(("crop", "layout"), [("tobacco", "straight"), ("maize", "curved")])
def test_flights_more_than_a_spacing_apart_are_matched(crop, layout):
    points = planted(3, layout, CROPS[crop], shape=(20, 60)).points
    later, origin = flown_again(points, 3)
    fates = follow(pair(as_count(points), as_count(later, widths=0.3)))
    assert np.mean(origin[fates.survived[:, 1]] == fates.survived[:, 0]) >= 0.99
    assert len(fates.lost) == pytest.approx(len(points) - np.sum(origin >= 0), abs=5)
    assert fates.growth == pytest.approx(50, abs=0.1)


def test_the_shift_is_reported_east_north_and_clockwise():
    points = planted(4, shape=(15, 40)).points
    middle, angle = points.mean(axis=0), np.radians(0.4)
    turned = (points - middle) @ np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) + middle
    offset = pair(as_count(points), as_count(turned + np.array([0.8, -0.6]))).offset()
    assert offset == pytest.approx({"distance": 1, "east": 0.8, "north": -0.6, "degrees": 0.4}, abs=0.02)


def test_late_emergence_and_a_warped_mosaic():
    points = planted(5).points
    early = points[: len(points) // 3]
    warped = points + 0.7 + 0.1 * np.sin(points[:, ::-1] / 12)
    fates = follow(pair(as_count(early), as_count(warped)))
    assert np.sum(fates.survived[:, 0] == fates.survived[:, 1]) >= 0.99 * len(early)


def test_ground_that_one_flight_missed_loses_no_plants():
    count = as_count(planted(6, shape=(20, 60)).points)
    half = within(count, Areas.of([shapely.box(0, 0, count.grid.width / 2, count.grid.height)]))
    for fates in (follow(pair(count, half)), follow(pair(half, count))):
        assert (len(fates.survived), len(fates.lost), len(fates.new)) == (half.total, 0, 0)


def test_a_pattern_too_regular_to_tell_is_not_matched():
    points = planted(7, missing=0, noise=0, weeds=0, shape=(40, 80)).points
    flights = [p[(np.abs(p - points.mean(axis=0)) < 10).all(axis=1)] for p in (points, flown_again(points, 7)[0])]
    assert follow(pair(*(as_count(flight, margin=0) for flight in flights))) is None


def test_unrelated_plants_on_the_same_ground_are_not_matched():
    first, second = np.random.default_rng(0).random((2, 1000, 2)) * 30
    assert follow(pair(as_count(first), as_count(second))) is None


def test_other_fields_are_refused():
    points = planted(8, shape=(5, 20)).points
    with pytest.raises(InputError, match="share no ground"):
        pair(as_count(points), as_count(points + 500))
    with pytest.raises(InputError, match="Only one of"):
        pair(as_count(points), replace(as_count(points), grid=Grid(100, 100)))
