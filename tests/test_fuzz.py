"""Whatever happens to a file, our parsers read it or refuse it with a message."""

import json
import re
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import shapely
from PIL import Image

import msdetect
from msdetect.core.areas import Areas
from msdetect.core.bands import band_set
from msdetect.core.errors import InputError
from msdetect.core.grid import Grid
from msdetect.core.labels import Labels
from msdetect.core.model import load_model
from msdetect.core.plants import Plants
from msdetect.formats.tables import read_table, write_table
from msdetect.formats.vectors import read_areas, write_features
from msdetect.imagery.sources import open_scene
from msdetect.labels.dataset import find_labelled
from msdetect.labels.formats import write_labels
from msdetect.labels.patches import write_patch
from msdetect.reporting.results import read_count
from tests.rasters import dotted, write_raster
from tools.damage import KINDS, damaged

STORED = Path(__file__).with_name("stored") / "1"
DATA, POINTS = dotted(0, 120, 90)
LABELS = Labels(Plants.from_centres(POINTS, 14), Areas.of([shapely.box(0, 0, 120, 80)]))
VOC = (
    "<annotation><filename>a.tif</filename><size><width>120</width><height>90</height></size><object><name>a</name>"
    "<bndbox><xmin>5</xmin><ymin>5</ymin><xmax>20</xmax><ymax>25</ymax></bndbox></object></annotation>"
)
CVAT = (
    '<annotations><image name="a.tif" width="120" height="90"><points label="a" points="5,5;40,30"/>'
    '<box label="a" xtl="5" ytl="5" xbr="20" ybr="25" rotation="10"/></image></annotations>'
)


def survives(file, read, rounds=10):
    content, refused, rng = file.read_bytes(), 0, np.random.default_rng(0)
    read()
    for kind in KINDS * rounds:
        file.write_bytes(damaged(content, kind, rng))
        refused += 1
        with suppress(InputError):
            read()
            refused -= 1
    assert refused


@pytest.fixture
def image(tmp_path):
    return write_raster(tmp_path / "a.tif", DATA)


@pytest.mark.parametrize("name", ["labelme.json", "coco.json", "yolo.txt", "geojson.geojson"])
def test_labels_that_we_write(image, name):
    format, suffix = name.split(".")
    write_labels(file := image.with_suffix(f".{suffix}"), LABELS, open_scene(image).grid, image.name, format)
    survives(file, lambda: find_labelled([image]))


@pytest.mark.parametrize(("suffix", "text"), [(".xml", VOC), (".xml", CVAT), (".csv", "x;y;size\n5,5;7;9\n30;40;9\n")])
def test_labels_that_others_write(image, suffix, text):
    image.with_suffix(suffix).write_text(text)
    survives(image.with_suffix(suffix), lambda: find_labelled([image]))


def test_a_patch_and_its_link(image, tmp_path):
    scene = open_scene(image)
    patch = write_patch(scene, scene.grid.window, LABELS.plants, tmp_path / "labels", accepted=True)
    survives(patch, lambda: find_labelled([tmp_path]), rounds=40)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_tables(tmp_path, suffix):
    write_table(file := tmp_path / f"a{suffix}", {"plot": ["007", "烟"], "seeds": [120, 1.5]})
    survives(file, lambda: read_table(file).numbers("seeds"))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["a.geojson", "a.gpkg", "a.kml", "a.shp", "a.dbf", "a.prj"])
def test_shapes(tmp_path, name):
    file = tmp_path / name
    whole = file.with_suffix(".shp") if file.suffix in (".dbf", ".prj") else file
    write_features(whole, shapely.box([5e5, 5.1e5], 277e4, [5.05e5, 5.2e5], 278e4), {"plot": ["1", "2"]}, "EPSG:32648")
    survives(file, lambda: read_areas(whole).in_pixels(Grid(9, 9, crs="EPSG:32648")))


def test_a_band_set(tmp_path):
    (file := tmp_path / "mine.toml").write_text('bands = ["R", "G", "NDVI"]\n')
    survives(file, lambda: band_set(str(file)))


def test_a_stack_and_its_record_of_sources(image, tmp_path):
    stack = Path(msdetect.stack(image, output=tmp_path / "out/RGB.tif")["path"])
    survives(stack, lambda: (scene := open_scene(stack)).read(scene.grid.window), rounds=20)


def test_a_model(tmp_path):
    survives(file := Path(shutil.copy(STORED / "detector.msd", tmp_path)), lambda: load_model(file))


@pytest.mark.parametrize("name", ["result.json", "arrays.npz"])
def test_a_result(tmp_path, name):
    folder = shutil.copytree(STORED / "detector", tmp_path / "result")
    survives(folder / name, lambda: json.dumps((count := read_count(folder)).grid.pixel_metres) and count.total)


@pytest.mark.parametrize("name", ["a.tif", "a.jpg", "a.png"])
def test_an_image_with_a_stretch_lost_is_refused(tmp_path, name):
    data, file, rng = dotted(0)[0], tmp_path / name, np.random.default_rng(0)
    if name == "a.tif":
        write_raster(file, data, tiled=True, compress="deflate")
    else:
        Image.fromarray(np.dstack(data)).save(file, quality=95)
    content = file.read_bytes()
    for start in rng.integers(len(content) // 10, len(content) * 0.9, 12):
        file.write_bytes(content[:start] + bytes(len(content) // 20) + content[start + len(content) // 20 :])
        with pytest.raises(InputError, match=name):
            (scene := open_scene(file)).read(scene.grid.window)


@pytest.mark.parametrize("figure", ["NaN", "1e999", "[]"])
def test_a_result_whose_validation_figure_is_no_number_is_refused(tmp_path, figure):
    record = shutil.copytree(STORED / "detector", tmp_path / "result") / "result.json"
    record.write_text(re.sub(r'"plants": [\d.]+', f'"plants": {figure}', record.read_text()))
    with pytest.raises(InputError, match="damaged"):
        read_count(record)


def test_metadata_that_is_not_text_prints_no_traceback(cli, tmp_path):
    file = write_raster(tmp_path / "a.tif", DATA, names=("R", "G", "B"))
    file.write_bytes(file.read_bytes().replace(b"<Item name", b"<It\xbem name", 1))
    assert cli("info", file)["width"] == 120


@pytest.mark.parametrize("parameter", ["scale_factor", "false_easting", "false_northing"])
def test_a_result_whose_crs_gives_its_pixels_no_size_is_reported_in_pixels(tmp_path, caplog, parameter):
    record = shutil.copytree(STORED / "detector", tmp_path / "result") / "result.json"
    record.write_text(re.sub(rf'({parameter}\\",)[\d.]+', rf"\g<1>{'9' * 20}", record.read_text()))
    assert msdetect.report(record.parent, output=tmp_path / "report")["count"] == read_count(record).total
    assert "no place on Earth" in caplog.text
