"""Splits, samples and crops: what the network is shown, and what it is told is there."""

from dataclasses import replace

import numpy as np
import pytest
import shapely

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError
from msdetect.core.labels import Labels
from msdetect.core.model import Card
from msdetect.core.plants import Plants
from msdetect.imagery.brightness import FILL
from msdetect.imagery.sources import open_scene
from msdetect.labels.dataset import LabelledScene
from msdetect.training.augment import Augmenter, dropout_subsets
from msdetect.training.crops import Cropper
from msdetect.training.recipe import Recipe
from msdetect.training.samples import load_samples
from msdetect.training.sizing import choose_sizing
from msdetect.training.splits import apart_from, hold_out
from tests.rasters import dotted, write_raster

RGB = ("R", "G", "B")


def labelled(path, seed=0, pixel=None, box=0, complete=None, **field):
    data, points = dotted(seed, **field)
    labels = Labels(Plants.from_centres(points, box), complete and Areas.of([complete]))
    return LabelledScene(open_scene(write_raster(path, data, pixel)), labels, ())


def plants_in(part):
    return sum(len(item.labels.plants) for item in part)


@pytest.mark.parametrize("scenes", [1, 3, 20])
def test_a_fifth_is_held_out_and_shares_no_ground_with_the_rest(tmp_path, scenes):
    everything = [labelled(tmp_path / f"{seed}.tif", seed) for seed in range(scenes)]
    training, validation = hold_out(everything)
    assert plants_in(training) + plants_in(validation) == plants_in(everything)
    assert 0.2 <= plants_in(validation) / plants_in(everything) < 0.32
    for held in validation:
        assert all((held.ground & t.ground).area == 0 for t in training if t.scene is held.scene)
    assert (len(training) + len(validation) == scenes) == (scenes == 20)


def test_every_date_is_trained_on_and_holds_out_the_same_ground(tmp_path):
    dates = [labelled(tmp_path / f"{day}.tif", day, pixel=0.02) for day in range(4)]
    training, validation = hold_out(dates)
    assert len(training) == len(validation) == 4
    assert all((validation[0].ground & item.ground).area < 1 for item in training)


def test_strata_are_held_out_in_proportion(tmp_path):
    plots = [labelled(tmp_path / f"{seed}.tif", 0, width=120, height=90) for seed in range(20)]
    for seed in range(5):
        _, validation = hold_out(plots, seed, ["a"] * 10 + ["b"] * 10)
        assert sum(int(item.scene.path.stem) < 10 for item in validation) == 2


def test_validating_on_the_training_ground_is_refused(tmp_path):
    item = labelled(tmp_path / "a.tif")
    with pytest.raises(InputError, match="--val"):
        apart_from([item], [replace(item, scene=open_scene(tmp_path / "a.tif"))])


def test_the_scale_follows_boxes_in_metres_and_small_plants_far_apart(tmp_path):
    large = labelled(tmp_path / "a.tif", pixel=0.01, box=64, width=900, height=900, spacing=100, radius=32)
    sizing = choose_sizing([large], RGB, Recipe(plant_pixels=16))
    assert (sizing.scale, sizing.pixel_metres) == pytest.approx((0.25, 0.04), rel=0.01)
    sparse = labelled(tmp_path / "b.tif", width=1200, height=1200, spacing=200, radius=6)
    assert 12 * choose_sizing([sparse], RGB, Recipe()).scale >= 4


def test_unlabelled_ground_is_never_shown(tmp_path):
    triangle = shapely.Polygon([(0, 0), (300, 0), (0, 300)])
    item = labelled(tmp_path / "a.tif", complete=triangle)
    (sample,) = load_samples([item], Card(arch="yolov8n", bands=RGB), 16)
    assert sample.valid.sum() == pytest.approx(triangle.area, rel=0.01)
    assert (sample.data[:, ~sample.valid] == FILL).all()
    assert len(sample.plants) == pytest.approx(shapely.contains_xy(triangle, item.labels.plants.centres).sum(), abs=1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("progress", "count", "side"), [(0.5, 8, 128), (0.9, 2, 256)])
def test_labels_turn_and_zoom_with_their_plants(tmp_path, seed, progress, count, side):
    samples = load_samples([labelled(tmp_path / "a.tif", box=16)], Card(arch="yolov8n", bands=RGB, scale=1.25), 16)
    crops = Cropper(samples, Recipe(batch=8, crop=128), Augmenter(RGB, 0, [RGB], "cpu"), "cpu")
    batch = crops.batch(np.random.default_rng(seed), progress)
    assert batch.images.shape == (count, 3, side, side)
    y, x = np.mgrid[0.5:side, 0.5:side]
    for image, centres, sizes, classes in zip(
        *(t.numpy() for t in (batch.images, batch.centres, batch.sizes, batch.classes))
    ):
        drawn = np.zeros((side, side), bool)
        for (cx, cy), (width, _) in zip(centres[classes >= 0], sizes[classes >= 0]):
            drawn |= np.hypot(x - cx, y - cy) < width / 2
        green = image[1] > 1.35 * image[0]
        assert (drawn & green).sum() / (drawn | green).sum() > 0.88


def test_band_dropout_copies_the_nearest_band_and_spares_small_sets():
    import torch

    bands, images = ("R", "G", "NR", "NIR"), torch.rand(4, 4, 8, 8)
    dropped = Augmenter(bands, 0, [("R", "G", "NIR")] * 2, "cpu")(images, np.random.default_rng(0))
    assert dropped.equal(images[:, [0, 1, 0, 3]])
    assert dropout_subsets(RGB, 0.5) == [RGB]
