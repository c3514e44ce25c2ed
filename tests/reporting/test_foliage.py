import cv2
import numpy as np
import pytest

from msdetect.core.plants import Plants
from msdetect.imagery.foliage import find_foliage
from msdetect.imagery.sources import open_scene

CENTRES = np.array([(x, y) for x in range(20, 300, 40) for y in range(20, 200, 40)])
PLANTS = Plants.from_centres(CENTRES + 0.5, 21)
DISC = 317  # The pixels that OpenCV fills for a radius of 10.
SOIL, PALE_SOIL, LEAF = (120, 95, 70), (200, 192, 185), (50, 120, 45)


def scene_of(tmp_path, soil, leaf, shadow=None, radius=10):
    pixels = np.full((200, 320, 3), soil, np.uint8)
    for centre in CENTRES:
        if shadow:
            cv2.circle(pixels, (centre + 9).tolist(), radius, shadow, -1)
        cv2.circle(pixels, centre.tolist(), radius, leaf, -1)
    noisy = (pixels + np.random.default_rng(0).normal(0, 1, pixels.shape)).clip(0, 255).astype(np.uint8)
    cv2.imwrite(str(tmp_path / "field.png"), noisy[..., ::-1])
    return open_scene(tmp_path / "field.png")


@pytest.mark.parametrize("plants", [None, PLANTS])
@pytest.mark.parametrize(
    ("soil", "leaf", "shadow"),
    [
        (SOIL, LEAF, None),
        (SOIL, LEAF, (2, 0, 1)),
        (PALE_SOIL, LEAF, (60, 70, 90)),
        ((60, 45, 40), (120, 140, 146), None),  # Blue-grey brassicas.
        ((160, 80, 120), (90, 95, 100), None),  # A magenta cast.
    ],
)
def test_leaves_are_told_from_soil_and_shadow(tmp_path, soil, leaf, shadow, plants):
    foliage = find_foliage(scene_of(tmp_path, soil, leaf, shadow), plants)
    assert foliage.in_boxes(PLANTS.boxes)[0] == pytest.approx(DISC / 21**2, abs=0.05)
    assert foliage.read(foliage.scene.grid.window)[0].mean() == pytest.approx(len(PLANTS) * DISC / 64_000, rel=0.02)


def test_a_closed_canopy_is_all_foliage(tmp_path):
    foliage = find_foliage(scene_of(tmp_path, (40, 110, 50), (30, 160, 30)))
    assert foliage.read(foliage.scene.grid.window)[0].all()


@pytest.mark.parametrize("plants", [None, PLANTS])
def test_grey_trees_on_pale_soil_get_no_threshold(tmp_path, plants):
    assert find_foliage(scene_of(tmp_path, PALE_SOIL, (80, 82, 86), (60, 70, 90)), plants) is None


def test_green_ground_between_plants_that_are_not_green_gets_no_threshold(tmp_path):
    assert find_foliage(scene_of(tmp_path, LEAF, (110, 50, 70)), PLANTS) is None


def test_real_eucalyptus_soil_is_not_canopy(shared):
    assert find_foliage(open_scene(shared / "data/mosaics/eucalyptus/sample2.tif")) is None
