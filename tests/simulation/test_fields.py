import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree

from msdetect.core.grid import Window
from msdetect.simulation.crops import KINDS, grow_crop, random_crop
from msdetect.simulation.facets import Blade, blades
from msdetect.simulation.render import Light, render
from msdetect.simulation.rows import Rows, off_line
from msdetect.simulation.soybean import soybean_plot
from msdetect.simulation.spectra import LOAM, STONE
from msdetect.simulation.surface import Surface
from msdetect.simulation.tobacco import STAGES, TobaccoField
from msdetect.simulation.variety import random_scene
from msdetect.simulation.weeds import thick_weeds


def at(band, points):
    x, y = points.astype(int).T
    return band[y, x]


@settings(max_examples=25)
@given(st.integers(0, 2**40), st.integers(48, 160))
def test_a_random_scene_is_well_formed_and_repeatable(seed, side):
    pixels, plants = random_scene(seed, side)
    assert pixels.shape == (8, side, side)
    assert pixels.dtype == np.float32
    assert 0 <= pixels.min() < pixels.max() <= 1
    assert ((plants.centres >= 0) & (plants.centres < side)).all()
    assert (plants.sizes > 2).all()
    again, same = random_scene(seed, side)
    assert np.array_equal(pixels, again)
    assert np.array_equal(plants.boxes, same.boxes)


def test_random_scenes_have_vegetation_at_their_labels():
    gains, widths = [], []
    for seed in range(30):
        pixels, plants = random_scene(seed, 192)
        ndvi = (pixels[7] - pixels[5]) / (pixels[7] + pixels[5])
        if len(plants):
            gains.append(at(ndvi, plants.centres).mean() - np.percentile(ndvi, 10))
            widths.append(np.median(plants.sizes))
    assert min(gains) > 0.05
    assert 14 < np.median(widths) < 26


def test_zoom_makes_the_same_crop_larger():
    usual, close = (np.median(random_scene(2, 320, zoom)[1].sizes) for zoom in (1, 3))
    assert close / usual == pytest.approx(3, rel=0.2)


def crops_of_every_kind(side):
    crops = (random_crop(np.random.default_rng(seed), side, LOAM) for seed in range(400))
    by_kind = {crop.kind: crop for crop in crops}
    assert len(by_kind) == len(KINDS)
    return by_kind.values()


def test_the_boxes_of_neighbours_overlap_little_even_in_a_closed_canopy():
    for crop in crops_of_every_kind(200):
        if not crop.kind.doubles:
            stems = crop.rows.to_ground(crop.step * np.arange(30), np.zeros(30))
            plants = grow_crop(np.random.default_rng(0), crop, stems)[1]
            assert plants.centres == pytest.approx(stems, abs=1e-3)
            assert np.median(plants.sizes) < 1.6 * crop.step


def test_thick_weeds_grow_in_the_rows_of_transplants_but_spare_those_of_seedlings():
    for crop in crops_of_every_kind(200):
        if crop.rows.spacing > 3 * crop.box:
            shares = []
            for seed in range(12):
                leaves = thick_weeds(np.random.default_rng(seed), Surface(Window(0, 0, 200, 200), 1, seed, LOAM), crop)
                across = crop.rows.from_ground(*leaves.outlines.mean(axis=1).T)[1]
                shares.append((off_line(across, crop.rows.spacing) < crop.rows.spacing / 4).mean())
            assert (np.median(shares) > 0.6) == (not crop.kind.doubles)


def test_random_scenes_need_no_gis_library():
    block = "import sys; sys.modules.update(dict.fromkeys(['rasterio', 'pyproj', 'shapely', 'scipy']))"
    subprocess.run([sys.executable, "-c", f"{block}; import msdetect.simulation.variety"], check=True)


@given(st.floats(0, 7), st.floats(0, 30), st.floats(-500, 500), st.floats(-500, 500))
def test_row_coordinates_round_trip(angle, sway, along, across):
    rows = Rows(10, angle, (3, 4), sway, 700)
    back = rows.from_ground(*rows.to_ground(np.array([along]), np.array([across])).T)
    assert np.ravel(back) == pytest.approx([along, across], abs=1e-6)


def test_a_raised_tile_is_drawn_in_place_and_shades_the_side_away_from_the_sun():
    one, flat = np.ones(1), Blade(taper=0, crinkle=0)
    place, size = np.array([[40.0, 30.0]]), np.array([[10.0, 10.0]])
    tile = blades(np.random.default_rng(0), flat, place, 0 * one, size, 0 * one, 12 * one, STONE[None])
    green = render(Surface(Window(0, 0, 80, 60), 1.0, 0, LOAM), tile, Light(0, 1, 0.8, 12, 5))[1]
    rows, columns = np.nonzero(green > (STONE[1] + LOAM[1]) / 2)
    assert (columns.mean() + 0.5, rows.mean() + 0.5) == pytest.approx((45, 30), abs=0.6)
    assert green[30, 32] < 0.4 * LOAM[1]
    assert green[30, 60] == pytest.approx(LOAM[1])


def test_every_stage_is_the_same_field_with_larger_and_slightly_fewer_plants():
    stages = [TobaccoField(3, stage, 30).plants for stage in STAGES]
    for earlier, later in pairwise(stages):
        assert KDTree(earlier.centres).query(later.centres)[0].max() < 1e-6
        assert 0.97 * len(earlier) < len(later) <= len(earlier)
    assert len(stages[-1]) < len(stages[0])
    assert np.argsort([plants.sizes.mean() for plants in stages]).tolist() == [0, 1, 2, 4, 3]
    assert KDTree(stages[0].centres).query(stages[0].centres, 2)[0][:, 1].min() > 0.3


@pytest.mark.parametrize("stage", STAGES)
def test_every_tobacco_plant_shows_at_its_label(stage):
    (_, green, red, _, infrared), plants = TobaccoField(1, stage, 15).view(Window(0, 0, 750, 750), 0.02)
    assert len(plants) > 50
    assert (at(infrared / red, plants.centres) > 2.5).all()
    if stage == 4:  # In a closed canopy, a pale heart tells each plant from the leaves around it.
        around = np.mean([at(green, plants.centres + step) for step in ((10, 0), (-10, 0), (0, 10), (0, -10))], axis=0)
        assert (at(green, plants.centres) > around).mean() > 0.97


def test_windows_of_a_field_join_without_a_seam():
    field, whole, part = TobaccoField(0, 3, 20), Window(300, 300, 700, 700), Window(520, 510, 640, 690)
    expected = field.reflectance(whole, 0.02)[:, *part.slices_in(whole)]
    assert np.percentile(np.abs(field.reflectance(part, 0.02) / expected - 1), 99) < 0.03


@pytest.mark.parametrize(("number", "per_hole", "sown"), [(0, 2, 66), (11, 3, 225)])
def test_soybean_seedlings_touch_and_number_no_more_than_the_seeds(number, per_hole, sown):
    pixels, plants, traits = soybean_plot(0, number)
    assert (traits.seeds_per_hole, traits.seeds_sown) == (per_hole, sown)
    assert plants.sizes.mean() == pytest.approx(30, abs=4)
    assert 55 <= len(plants) <= min(211, sown)
    assert np.median(KDTree(plants.centres).query(plants.centres, 2)[0][:, 1]) < 0.9 * plants.sizes.mean()
    assert np.median(at(pixels[1] / pixels[0].clip(1), plants.centres)) > 1.15
