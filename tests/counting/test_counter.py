"""The whole counting path for detectors, with a stand-in network that boxes green blobs."""

import cv2
import numpy as np
import pytest
import shapely

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError
from msdetect.core.metrics import match_points
from msdetect.core.model import Card, Model
from msdetect.counting import resume
from msdetect.counting.boxes import suppress_overlaps
from msdetect.counting.counter import count_tiles
from msdetect.counting.detections import Detections
from msdetect.imagery.sources import open_scene
from tests.rasters import dotted, write_raster

FIELD, POINTS = dotted(0, 1500, 1100)


class BlobFinder:
    batch, workers = 3, 2

    def __init__(self, fail_after=None):
        self.tiles, self.fail_after = 0, fail_after

    def detect(self, images, card):
        self.tiles += len(images)
        if self.fail_after and self.tiles > self.fail_after:
            raise KeyboardInterrupt
        return [self.blobs(image) for image in images]

    @staticmethod
    def blobs(image):
        x, y, w, h, _ = cv2.connectedComponentsWithStats((image[1] > 1.6 * image[0]).astype(np.uint8))[2][1:].T
        return Detections.of(np.column_stack([x, y, x + w, y + h]), np.full(len(x), 0.9))


def model(**card):
    return Model("blobs", Card(arch="yolov8n", bands=("R", "G", "B"), validation={"mae": 0}, **card), {})


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return open_scene(write_raster(tmp_path_factory.mktemp("field") / "field.tif", FIELD, tiled=True))


@pytest.mark.parametrize(
    ("tile", "overlap", "scale"), [(640, 60, 1), (384, 40, 0.7), (256, 100, 1.3), (1024, 160, 0.5)]
)
def test_every_plant_is_found_once_in_source_pixels(scene, tile, overlap, scale):
    counted = count_tiles(scene, model(scale=scale), tile=tile, overlap=overlap, runtime=BlobFinder())
    assert len(counted.count.plants) == len(match_points(counted.count.plants.centres, POINTS, 2)) == len(POINTS)
    assert counted.count.covered.union().equals(shapely.box(0, 0, 1500, 1100))


def test_ground_resolution_decides_the_scale_where_both_are_known(scene):
    counted = count_tiles(scene, model(scale=3, pixel_metres=0.04), runtime=BlobFinder())
    assert counted.image.scale.tolist() == [0.5, 0.5]
    with pytest.raises(InputError, match="georeference"):
        count_tiles(scene, model(pixel_metres=0.0001), runtime=BlobFinder())


@pytest.mark.parametrize(("expected", "scale"), [(16, 1), (8, 0.5), (24, 1.5)])
def test_plant_size_decides_the_scale_where_the_resolution_is_unknown(scene, expected, scale):
    counted = count_tiles(scene, model(plant_pixels=(expected, expected)), runtime=BlobFinder())
    assert counted.image.scale == pytest.approx([scale, scale], rel=0.13)
    assert counted.count.doubts == ()


def test_plants_just_under_the_threshold_are_not_counted_but_raise_a_doubt(scene):
    class HalfSure(BlobFinder):
        def detect(self, images, card):
            found = super().detect(images, card)
            for one in found:
                one.scores[::2] = one.merits[::2] = 0.3
            return [one[one.reach(card.confidence)] for one in found]

    count = count_tiles(scene, model(typical_score=0.9, confidence=0.5), runtime=HalfSure()).count
    assert count.total == pytest.approx(len(POINTS) / 2, rel=0.1)
    assert [doubt.code for doubt in count.doubts] == ["plants-unsure"]


def test_only_tiles_that_touch_the_areas_run_and_holes_are_left_out(scene):
    area, network = shapely.box(0, 0, 300, 300) - shapely.box(90, 90, 210, 210), BlobFinder()
    count = count_tiles(scene, model(), within=Areas.of([area]), runtime=network).count
    assert (count.total, network.tiles) == (shapely.contains_xy(area, POINTS).sum(), 1)
    assert count.covered.union().equals(area)
    with pytest.raises(InputError, match="outside"):
        count_tiles(scene, model(), within=Areas.of([shapely.box(-99, -99, -9, -9)]), runtime=network)


def test_nodata_tiles_are_skipped_and_are_not_covered_ground(tmp_path):
    bordered, network = np.pad(FIELD[:, :300, :300], ((0, 0), (1300, 900), (1300, 900))), BlobFinder()
    count = count_tiles(
        open_scene(write_raster(tmp_path / "a.tif", bordered, nodata=0)), model(), runtime=network
    ).count
    assert (count.total, network.tiles) == ((POINTS < 300).all(axis=1).sum(), 1)
    assert count.covered.union().equals(shapely.box(1300, 1300, 1600, 1600))


def test_an_interrupted_count_resumes_with_the_same_result(scene, monkeypatch):
    monkeypatch.setattr(resume, "_TILES_PER_FILE", 10)
    whole, again = BlobFinder(), BlobFinder()
    expected = count_tiles(scene, model(), tile=256, runtime=whole)
    with pytest.raises(KeyboardInterrupt):
        count_tiles(scene, model(), tile=256, runtime=BlobFinder(fail_after=36), resume=resume.Resumable(model()))
    resumed = count_tiles(scene, model(), tile=256, runtime=again, resume=resume.Resumable(model()))
    assert again.tiles <= whole.tiles - 20
    assert np.array_equal(resumed.count.plants.boxes, expected.count.plants.boxes)
    assert np.array_equal(resumed.count.overview.pixels, expected.count.overview.pixels)


def test_suppression_has_no_cap():
    corners = np.stack(np.meshgrid(np.arange(50), np.arange(50)), axis=-1).reshape(-1, 2) * 12.0
    boxes = np.hstack([corners, corners + 10])
    kept = suppress_overlaps(Detections.of(np.vstack([boxes + 1, boxes]), np.repeat([0.5, 0.9], 2500)), 0.5)
    assert kept.scores.tolist() == [0.9] * 2500


def test_what_grows_outside_the_areas_has_no_say_in_the_scale(tmp_path):
    data = dotted(1, 1500, 1100, spacing=12, radius=4)[0]
    data[:, 400:700, 600:900] = FIELD[:, 400:700, 600:900]
    scene, field = open_scene(write_raster(tmp_path / "a.tif", data)), Areas.of([shapely.box(600, 400, 900, 700)])
    counted = count_tiles(scene, model(plant_pixels=(32, 32)), within=field, runtime=BlobFinder())
    assert counted.image.scale == pytest.approx([2, 2], rel=0.13)
