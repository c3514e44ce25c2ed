from dataclasses import replace

import cv2
import numpy as np
import pytest
import rasterio

from msdetect.field.stand import find_stand
from msdetect.reporting.inputs import read_result
from tests.field.patterns import boxes, lattice, metres
from tools.point_patterns import CRS, ORIGIN, as_count

SOIL, LEAF, FILM, TRACK = (130, 100, 70), (50, 110, 40), (35, 35, 40), (200, 190, 165)
PLACES = lattice(1, 0.8, 10, 20)
GONE, UNCOUNTED = [25, 68, 112, 155], [47, 133]


def photograph(folder, paint=lambda line: None, width=0.3):
    """A count that lacks the GONE and UNCOUNTED plants, with imagery that shows the second kind."""
    count = as_count(np.delete(PLACES, GONE + UNCOUNTED, axis=0), widths=width)
    grid, pixels = count.grid, np.full((count.grid.height, count.grid.width, 3), SOIL, np.uint8)

    def line(start, end, colour, metres_wide):
        ends = np.rint(grid.to_pixels(np.array([start, end]) + ORIGIN)).astype(int).tolist()
        cv2.line(pixels, *ends, colour, round(metres_wide / 0.02))

    paint(line)
    for place in np.delete(PLACES, GONE, axis=0):
        line(place, place, LEAF, width)
    noisy = (pixels + np.random.default_rng(0).normal(0, 6, pixels.shape)).clip(1, 254).astype(np.uint8)
    with rasterio.open(
        folder / "a.tif", "w", "GTiff", grid.width, grid.height, 3, CRS, grid.transform, "uint8"
    ) as file:
        file.write(noisy.transpose(2, 0, 1))
    return replace(count, source=folder / "a.tif", bands=("R", "G", "B"))


def numbers(stand, points):
    return sorted(np.abs(metres(stand, points)[:, None] - PLACES).sum(axis=2).argmin(axis=1).tolist())


def film(line):
    for row in range(10):
        line((-1, row), (17, row), FILM, 0.5)


@pytest.mark.parametrize("looks", [{}, {"paint": film}, {"width": 1.1}], ids=["soil", "film", "closed canopy"])
def test_a_plant_that_the_count_missed_gets_no_replant_point(tmp_path, looks):
    count = photograph(tmp_path, **looks)
    stand = find_stand(count)
    assert (numbers(stand, stand.replant), numbers(stand, stand.overgrown)) == (GONE, UNCOUNTED)
    assert find_stand(count, imagery=False).missing == 6
    count.source.unlink()
    assert find_stand(count).missing == 6


def test_a_place_on_a_track_gets_no_replant_point_unless_it_was_sown(tmp_path):
    count = photograph(tmp_path, lambda line: line(PLACES[68] - (0.5, 2), PLACES[68] + (0.5, 2), TRACK, 0.3))
    stand = find_stand(count)
    assert numbers(stand, stand.replant) == [25, 112, 155]
    assert find_stand(count, sown=boxes((-0.4, -0.5, 15.6, 9.5))).missing == 4


@pytest.mark.parametrize("parcel", ["152", "32", "356", "413", "592"])
def test_real_orchards_have_rows_and_no_replant_point_under_a_crown(shared, parcel):
    count = read_result(shared / f"data/olive/val/{parcel}.txt")
    stand = find_stand(count)
    assert stand.off_row <= 0.025 * count.total
    trees = count.plants[count.plants.sizes.max(axis=1) < 200]  # One label in parcel 413 spans half of it.
    offsets = (stand.replant[:, None] - trees.centres) / (trees.sizes / 2)
    assert not np.any(np.hypot(*offsets.T) < 0.9)
