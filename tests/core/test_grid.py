import numpy as np
import pytest
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st

from msdetect.core.grid import Grid, Window

PLACES = [("EPSG:32648", 500_000, 2_770_000, 1), ("EPSG:4326", -93.2, 36.1, 1e-5), ("EPSG:2229", 6.5e6, 1.9e6, 3.28)]


@given(st.sampled_from(PLACES), st.floats(0.002, 1), st.floats(-180, 180), st.sampled_from([None, "EPSG:4326"]))
def test_pixels_come_back_from_any_map_and_a_crop_stays_in_place(place, pixel, angle, other):
    crs, x, y, unit = place
    transform = Affine.translation(x, y) @ Affine.rotation(angle) @ Affine.scale(pixel * unit, -pixel * unit)
    grid, points = Grid(900, 700, transform, crs), np.random.default_rng(0).uniform(0, 700, (20, 2))
    assert grid.to_pixels(grid.to_map(points, other), other) == pytest.approx(points, abs=0.01)
    inside = grid.crop(Window(30, 40, 200, 300)).to_pixels(grid.to_map(points))
    assert inside == pytest.approx(points - (30, 40), abs=0.01)
    assert grid.pixel_metres == pytest.approx((pixel, pixel), rel=0.12)  # A degree is only roughly 100 km.
