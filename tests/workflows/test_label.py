import json
import os
import sys
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import rasterio
import shapely
from rasterio.windows import Window as RasterWindow

import msdetect
from msdetect.core.grid import Window
from msdetect.core.metrics import match_points
from msdetect.core.model import Card, Model
from msdetect.core.plants import Plants
from msdetect.formats.vectors import write_features
from msdetect.imagery.scene import Scene
from msdetect.imagery.sources import open_scene
from msdetect.labels.dataset import find_labelled
from msdetect.labels.patches import list_patches, read_patch, save_patch
from msdetect.simulation.tobacco import TobaccoField
from msdetect.workflows import label as workflow
from msdetect.workflows.models import choose_models
from tests.rasters import dotted, write_raster

SIZE = 22


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    """A simulated colour mosaic, its plants in its pixels, and the flight's folder."""
    folder = tmp_path_factory.mktemp("flight")
    mosaic = Path(msdetect.simulate(folder, stage=2, seed=1, size=SIZE)["mosaics"][0])
    (folder / "labels/field.geojson").unlink()
    scale = open_scene(mosaic).grid.width / SIZE
    return mosaic, TobaccoField(1, 2, SIZE).plants.moved(scale=(scale, scale))


def f1_in_patches(truth, radius):
    patches = list_patches("labels")
    ground = shapely.union_all([shapely.box(*patch.link.window) for patch in patches])
    found, true = Plants.join([p.plants for p in patches]).centres, truth[shapely.intersects_xy(ground, truth)]
    return 2 * len(match_points(found, true, radius)) / (len(found) + len(true))


def assert_apart():
    windows = [patch.link.window for patch in list_patches("labels")]
    assert all(first.intersection(second).is_empty for first, second in combinations(windows, 2))


def test_label_correct_train_count_and_label_again(flight):
    mosaic, truth = flight
    first = msdetect.label(mosaic, patches=3, minutes=0.1)
    assert first["count"] == sum(len(patch.plants) for patch in list_patches("labels"))
    assert 20 <= np.median([patch["count"] for patch in first["patches"]]) <= 80
    assert f1_in_patches(truth.centres, 14) > 0.85
    with pytest.raises(msdetect.InputError, match="have been checked"):
        msdetect.train()

    *corrected, untouched = (read_patch(patch["path"]) for patch in first["patches"])
    for patch in corrected:
        save_patch(patch.path, truth)
    (labelled,) = find_labelled(["."])
    assert labelled.labels.complete.union().intersection(shapely.box(*untouched.link.window)).area == 0
    model = Path(msdetect.train(minutes=0.1)["model"])
    assert msdetect.count(mosaic)["count"] == pytest.approx(len(truth), rel=0.15)

    before = {path: path.read_bytes() for path in Path("labels").iterdir()}
    second = msdetect.label(mosaic, patches=2)
    assert (second["model"], len(second["patches"]), second["unchecked"]) == (model.name, 2, 3)
    assert all(path.read_bytes() == content for path, content in before.items())
    assert_apart()


@pytest.mark.parametrize("radius", [5, 12, 40])
def test_plants_of_any_size_are_found(radius):
    data, points = dotted(radius, 30 * radius, 22 * radius, spacing=3.6 * radius, radius=radius)
    msdetect.label(write_raster(Path("a.tif"), data), model="starter")
    assert f1_in_patches(points, radius) > 0.9


def test_a_full_scene_gets_no_more_patches_and_keeps_its_corrections(cli):
    scene = write_raster(Path("a.tif"), dotted(0)[0])
    first = cli("label", scene, "--model", "starter")
    path = Path(first["patches"][0]["path"])
    path.write_text(edited := json.dumps(json.loads(path.read_bytes()) | {"shapes": []}), encoding="utf-8")
    again = msdetect.label(scene, model="starter", seed=1)
    assert (again["count"], again["unchecked"]) == (0, len(first["patches"]) - 1)
    assert path.read_text(encoding="utf-8") == edited


def test_a_stack_avoids_the_patches_of_its_flight(flight):
    mosaic, _ = flight
    msdetect.label(mosaic, model="starter", patches=3)
    stack = msdetect.stack(mosaic.parent, bands="RGB", resolution=0.025, output="stack.tif")["path"]
    assert msdetect.label(stack, model="starter", patches=50)["patches"]
    frames = [shapely.transform(shapely.box(*p.link.window), p.link.grid.to_map) for p in list_patches("labels")]
    assert shapely.union_all(frames).area == pytest.approx(shapely.area(frames).sum(), rel=0.005)


def test_only_ground_inside_the_boundary_is_suggested_and_trained_on():
    data, points = dotted(1, 600, 500)
    triangle = shapely.Polygon([(40, 40), (560, 60), (80, 460)])
    write_features(Path("edge.geojson"), np.array([triangle]), {}, None)
    scene = write_raster(Path("a.tif"), data, pixel=None)
    result = msdetect.label(scene, model="starter", boundary="edge.geojson", patches=30)
    assert result["count"] == pytest.approx(shapely.intersects_xy(triangle, points).sum(), abs=5)
    for patch in list_patches("labels"):
        save_patch(patch.path, patch.plants)
    assert find_labelled(["."])[0].labels.complete.union().symmetric_difference(triangle).area < 5


def test_a_trained_model_is_given_the_ground_where_it_is_unsure():
    data, _ = dotted(2, 960, 720)
    soil = np.array([105, 85, 65])[:, None, None]
    data[:, :, 480:] = soil + 0.2 * (data[:, :, 480:] - soil) + np.random.default_rng(0).normal(0, 6, (3, 720, 480))
    scene = write_raster(Path("a.tif"), data.clip(0, 255))
    model = replace(choose_models("starter", [open_scene(scene)], None)[0], name="mine.msd")
    model = model.with_changes(pixel_metres=0.02, scales={}, validation={"mae": 0})
    assert all(patch["window"][2] > 520 for patch in msdetect.label(scene, model=model, patches=3)["patches"])


def test_a_gigapixel_mosaic_is_sampled_and_its_empty_ground_avoided(monkeypatch):
    data, _ = dotted(3, 512, 512, spacing=32)
    layout = {"tiled": True, "sparse_ok": True, "nodata": 0, "transform": rasterio.Affine.scale(2)}
    with rasterio.open("a.tif", "w", "GTiff", 32768, 32768, 3, dtype="uint8", **layout) as raster:
        for block in Window(8192, 8192, 12288, 12288).blocks(512, 512):
            raster.write(data, window=RasterWindow(*block[:2], 512, 512))
    read, pixels = Scene.read, []
    monkeypatch.setattr(Scene, "read", lambda s, w, *a, **k: pixels.append(w.width * w.height) or read(s, w, *a, **k))
    patches = msdetect.label("a.tif", model="starter")["patches"]
    assert len(patches) == 6
    assert all(patch["count"] > 20 for patch in patches)
    assert sum(pixels) < 0.6 * 32768**2  # Nearly all of it in the search for the 2% that is not empty.


def test_bad_input_gives_one_message_and_no_patches():
    scene = write_raster(Path("a.tif"), dotted(0)[0])
    regressor = Model("r.msd", Card(arch="plotcounter", bands=("R", "G", "B")), {})
    for path, options, cause in (
        ("missing.tif", {}, "missing.tif"),
        (scene, {"patches": 0}, "--patches"),
        (scene, {"model": "missing.msd"}, "no model"),
        (scene, {"model": regressor}, "detector"),
        (write_raster(Path("flat.tif"), np.full((3, 200, 200), 90, np.uint8)), {}, "No ground"),
    ):
        with pytest.raises(msdetect.InputError, match=cause):
            msdetect.label(path, **options)
    assert not Path("labels").exists()


@pytest.mark.parametrize(("status", "opens"), [(0, True), (1, False)])
def test_labelme_starts_without_telemetry_and_only_on_a_display(monkeypatch, status, opens):
    """A stand-in for Labelme notes how it was started."""
    note = "import os, sys; open('started', 'w').write(os.environ['ORT_DISABLE_TELEMETRY'] + sys.argv[1])"
    Path("stand-in").mkdir()
    Path("stand-in/labelme.py").write_text(f"{note}; sys.exit({status})", encoding="utf-8")
    monkeypatch.syspath_prepend("stand-in")
    monkeypatch.setenv("PYTHONPATH", "stand-in", prepend=os.pathsep)
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "ORT_DISABLE_TELEMETRY"):
        monkeypatch.delenv(name, raising=False)
    if sys.platform == "linux":
        assert not workflow.open_in_labelme("labels")
        assert not Path("started").exists()
    monkeypatch.setenv("DISPLAY", "stand-in")
    assert workflow.open_in_labelme("labels") == opens
    assert Path("started").read_text() == f"1{Path('labels').resolve()}"
