"""A really trained detector, on fields whose light, surroundings and border differ."""

import numpy as np
import pytest
import shapely

import msdetect
from tests.rasters import dotted

FIELD, POINTS = dotted(7, 600, 600)
BOUNDARY = shapely.box(0, 0, 600, 600)


def count(data, model, **options):
    return msdetect.count_scene(np.dstack(data.astype(np.uint8)), model, **options)


def test_a_shadow_hides_no_plants(model):
    shaded = FIELD * np.interp(np.arange(600), (130, 230), (1, 0.25))
    assert count(shaded, model).total == pytest.approx(len(POINTS), rel=0.02)


@pytest.mark.parametrize("colour", [(12, 24, 10), (230, 225, 215)])
def test_what_lies_outside_the_boundary_hides_no_plants(model, colour):
    scene = np.random.default_rng(0).normal(np.reshape(colour, (3, 1, 1)), 3, (3, 1200, 1200)).clip(3, 250)
    scene[:, :600, :600] = FIELD
    assert count(scene, model, boundary=BOUNDARY).total == pytest.approx(len(POINTS), rel=0.02)


def test_a_white_border_is_not_covered_ground(model):
    counted = count(np.pad(FIELD, ((0, 0), (0, 0), (0, 600)), constant_values=255), model)
    assert counted.total == pytest.approx(len(POINTS), rel=0.02)
    assert counted.covered.union().area == pytest.approx(BOUNDARY.area, rel=0.01)
