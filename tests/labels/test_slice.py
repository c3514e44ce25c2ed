import subprocess
import sys

import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image

from msdetect.core.errors import InputError
from msdetect.core.grid import Window
from msdetect.core.plants import Plants
from msdetect.formats.vectors import write_features
from msdetect.imagery.pictures import picture, write_picture
from msdetect.imagery.sources import open_scene
from msdetect.labels.dataset import NoLabels, find_labelled
from msdetect.labels.folders import own_split
from msdetect.labels.formats import FORMATS
from msdetect.workflows.info import info
from msdetect.workflows.slice import slice
from tests.labels.ground import UTM, assert_same, lattice, layer, raster

BANDS = ("R", "G", "B", "RE", "NIR")
BOXES = Plants.from_centres(lattice(11, 6, 18), 12).boxes


@pytest.fixture
def scene(tmp_path):
    raster(tmp_path / "field.tif", bands=BANDS, dtype="uint16")
    return open_scene(tmp_path / "field.tif")


def label(scene, *complete):
    classes = ["tobacco"] * len(BOXES) + ["complete"] * len(complete)
    layer(scene.path.with_suffix(".gpkg"), scene.grid, [*shapely.box(*BOXES.T), *complete], classes)


@pytest.mark.parametrize("format", FORMATS)
def test_slices_train_on_the_full_depth_source(scene, tmp_path, format):
    label(scene)
    result = slice(scene.path, output=tmp_path / "out", tile=40, format=format)
    assert (result["train"], result["val"]) == (12, 3)
    (found,) = find_labelled([tmp_path / "out"])
    assert (found.scene.bands, found.labels.complete) == (BANDS, None)
    assert_same(found.labels.plants.boxes, BOXES)
    train, val = (find_labelled(part)[0].labels.complete.union() for part in own_split([tmp_path / "out"]))
    assert (train.bounds, val.bounds) == ((0, 0, 160, 120), (160, 0, 200, 120))


@pytest.mark.parametrize("format", [*FORMATS, "ultralytics"])
def test_slices_never_make_unlabelled_ground_complete(scene, tmp_path, format):
    label(scene, ground := shapely.box(0, 0, 90, 54))
    slice(scene.path, output=tmp_path / "out", tile=64, format=format, bands="RGN")
    (found,) = find_labelled([tmp_path / "out"])
    assert (found.labels.complete.union() ^ ground).area < 0.1
    assert len(found.labels.plants) == 15
    assert [len(find_labelled(part)) for part in own_split([tmp_path / "out"])] == [1, 1]


def test_labelling_a_slice_in_any_program(scene, tmp_path):
    slice(scene.path, output=tmp_path / "out", tile=100)
    with pytest.raises(NoLabels, match="have been checked"):
        find_labelled([tmp_path / "out"])
    (patch,) = (tmp_path / "out").rglob("*_100_0.png")
    patch.with_suffix(".txt").write_text("0 0.5 0.5 0.2 0.2\n")
    (found,) = find_labelled([tmp_path])
    assert (found.scene.bands, found.labels.complete.union().bounds) == (BANDS, (100, 0, 200, 100))
    assert_same(found.labels.plants.boxes, [[140, 40, 160, 60]])


def test_slicing_again_needs_force_and_keeps_other_files(scene, tmp_path):
    raster(tmp_path / "july/field.tif")
    for source in (scene.path, tmp_path / "july/field.tif"):
        slice(source, output=tmp_path / "out", tile=100)
    (tmp_path / "out/train/notes.md").write_text("mine")
    with pytest.raises(InputError, match="--force"):
        slice(scene.path, output=tmp_path / "out", tile=640)
    slice(scene.path, output=tmp_path / "out", tile=640, force=True)
    assert len(list((tmp_path / "out").rglob("*.png"))) == 4 + 1
    assert (tmp_path / "out/train/notes.md").exists()


def test_plot_images(scene, tmp_path, cli):
    label(scene)
    plots = [shapely.box(0, 0, 54, 36), shapely.Polygon([(90, 0), (180, 0), (90, 80)]), shapely.box(0, 72, 18, 90)]
    names = {"code": ["007", "../烟田/一", "..:烟田:一"]}
    write_features(tmp_path / "plots.gpkg", shapely.transform(np.array(plots), scene.grid.to_map), names, UTM)
    assert cli("slice", "field.tif", "--plots", "plots.gpkg", "--plot-id", "code", "-o", "out")["images"] == 3
    assert {path.name for path in (tmp_path / "out").glob("*.png")} == {"007.png", "_烟田_一(2).png", "_烟田_一(3).png"}
    assert info(tmp_path / "out/007.json")["count"] == 6
    triangle = np.asarray(Image.open(tmp_path / "out/_烟田_一(2).png"))
    assert triangle.shape == (80, 90, 3)
    assert triangle[70:, 80:].min() == 255 > triangle[:10, :10].mean()
    assert (find_labelled([tmp_path / "out"])[0].labels.complete.union() ^ shapely.union_all(plots)).area < 0.1


LOAD = """
import sys
from msdetect.core.offline import offline_import
with offline_import():
    from ultralytics.cfg import get_cfg
    from ultralytics.data import build_yolo_dataset
    from ultralytics.utils import YAML
data = YAML.load(sys.argv[1] + "/data.yaml")
data["names"] = dict(enumerate(data["names"]))
images = build_yolo_dataset(get_cfg(overrides={"imgsz": 64}), sys.argv[1] + "/" + data["val"], 1, data, "val")
print(len(images), images[0]["img"].shape[0], len(images[0]["cls"]))
"""


def test_ultralytics_loads_every_band(scene, tmp_path):
    np.savetxt(scene.path.with_suffix(".txt"), lattice(10, 6), delimiter=",")
    slice(scene.path, output=tmp_path / "out", tile=40, format="ultralytics")
    loaded = subprocess.run([sys.executable, "-c", LOAD, tmp_path / "out"], capture_output=True, check=True)
    assert loaded.stdout.split()[-3:] == [b"3", b"5", b"4"]


def test_empty_patches_are_skipped_and_geojson_ones_are_placed(scene, tmp_path):
    with rasterio.open(scene.path, "r+") as file:
        file.nodata = 0
        file.write(np.zeros((5, 120, 100), "uint16"), window=((0, 120), (0, 100)))
    assert slice(scene.path, output=tmp_path / "out", tile=100, format="geojson")["images"] == 2
    with rasterio.open(next((tmp_path / "out").rglob("*_100_0.png"))) as patch:
        assert (patch.crs, patch.transform) == (UTM, scene.grid.crop(Window(100, 0, 200, 100)).transform)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"format": "pdf"}, "not a label format"),
        ({"tile": 3}, "--tile cannot be 3"),
        ({"bands": "NG"}, "lacks NG"),
        ({"format": "ultralytics"}, "No labels"),
    ],
)
def test_bad_options_leave_nothing(scene, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        slice(scene.path, output=tmp_path / "out", **options)
    assert [path.name for path in tmp_path.iterdir()] == ["field.tif"]


@pytest.mark.parametrize("bands", [None, ["NIR"], ["NDVI"], ["R", "G", "NIR"]])
def test_windows_of_a_scene_share_one_stretch(scene, bands):
    whole = picture(scene, scene.grid.window, bands=bands)
    assert (whole.shape, whole.dtype, np.ptp(whole) > 150) == ((120, 200, 3), np.uint8, True)
    np.testing.assert_array_equal(picture(scene, Window(10, 20, 30, 50), bands=bands), whole[20:50, 10:30])


def test_8_bit_colour_is_shown_and_saved_as_it_is(tmp_path):
    grid = raster(tmp_path / "a.tif", bands=["B", "G", "R"])
    write_picture(tmp_path / "烟田/a.png", picture(open_scene(tmp_path / "a.tif"), grid.window))
    with rasterio.open(tmp_path / "a.tif") as file:
        np.testing.assert_array_equal(Image.open(tmp_path / "烟田/a.png"), np.dstack(file.read()[::-1]))


def test_info(scene, cli):
    label(scene, shapely.box(0, 0, 36, 18))
    described = cli("info", "field.tif")
    assert (described["bands"], described["width"], described["type"]) == (list(BANDS), 200, "uint16")
    assert (described["crs"], described["pixel_metres"]) == (UTM, pytest.approx([0.02, 0.02], rel=1e-3))
    in_file, in_folder = info(scene.path.with_suffix(".gpkg")), info(scene.path.parent)
    assert (in_file["count"], in_file["classes"], in_file["complete_areas"]) == (66, {"tobacco": 66}, 1)
    assert (in_folder["bands"], in_folder["labelled"], in_folder["count"]) == (list(BANDS), 1, 2)
    assert "does not exist" in cli("info", "missing.tif", fails=True)


def test_the_complete_areas_of_a_layer_leave_out_a_white_border(scene, tmp_path):
    with rasterio.open(scene.path, "r+") as file:
        file.write(np.full((5, 120, 56), 65535, "uint16"), window=((0, 120), (144, 200)))
    label(scene, shapely.box(0, 0, 200, 120))
    slice(scene.path, output=tmp_path / "out", tile=100, format="geojson")
    (found,) = find_labelled([tmp_path / "out"])
    assert found.ground.area == pytest.approx(144 * 120, rel=0.01)
