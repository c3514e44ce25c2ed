import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
import shapely
from PIL import Image, ImageOps
from pycocotools.coco import COCO

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError
from msdetect.core.grid import Window
from msdetect.core.labels import Labels
from msdetect.core.plants import Plants
from msdetect.formats import documents
from msdetect.imagery.sources import open_scene
from msdetect.labels.dataset import convert_labels, find_labelled
from msdetect.labels.formats import FORMATS, read_drawings, write_labels
from msdetect.labels.patches import read_patch, write_patch
from msdetect.workflows.info import info
from tests.labels.ground import assert_same, raster

PLANTS = Plants.from_boxes(
    [[10.25, 20.5, 30, 44.125], [50, 60, 50, 60], [150, 5, 190, 30]], classes=[0, 1, 0], names=["烟草", "weed"]
)
GROUND = shapely.box(0, 0, 195, 100) - shapely.box(100, 40, 120, 60)


def labels_of(tmp_path, name, text):
    raster(tmp_path / "a.tif")
    (tmp_path / name).write_text(text, encoding="utf-8")
    (found,) = find_labelled([tmp_path])
    return found.labels


@pytest.mark.parametrize("complete", [None, Areas.of([GROUND])])
@pytest.mark.parametrize("format", FORMATS)
def test_round_trip(tmp_path, format, complete):
    grid = raster(tmp_path / "a.tif")
    write_labels(tmp_path / f"a{FORMATS[format]}", Labels(PLANTS, complete), grid, "a.tif", format)
    labels = find_labelled([tmp_path])[0].labels
    np.testing.assert_allclose(labels.plants.boxes, PLANTS.boxes, atol=1e-4)
    assert [labels.plants.names[index] for index in labels.plants.classes] == ["烟草", "weed", "烟草"]
    assert labels.plants.is_point.tolist() == [False, True, False]
    assert labels.complete is None if complete is None else (labels.complete.union() ^ GROUND).area < 0.1


@pytest.mark.parametrize("format", FORMATS)
def test_convert(tmp_path, format):
    for name in "ab":
        write_labels(tmp_path / f"{name}.json", Labels(PLANTS), raster(tmp_path / f"{name}.tif"), "", "labelme")
    convert_labels([tmp_path], tmp_path / "labels", format, classes="WEED")
    assert [entry.labels.plants.per_class() for entry in find_labelled([tmp_path / "labels"])] == [{"weed": 1}] * 2


def test_pycocotools_reads_our_coco(tmp_path):
    write_labels(tmp_path / "a.json", Labels(PLANTS), raster(tmp_path / "a.tif"), "a.tif", "coco")
    coco = COCO(tmp_path / "a.json")
    found = coco.loadAnns(coco.getAnnIds(imgIds=[1], catIds=coco.getCatIds(catNms=["烟草"])))
    assert [entry["bbox"] for entry in found] == [[10.25, 20.5, 19.75, 23.625], [150, 5, 40, 25]]


RESAVE = """
import sys
from labelme import LabelFile
file = LabelFile(sys.argv[1])
shapes = [{key: shape[key] for key in ("label", "points", "shape_type")} for shape in file.shapes]
file.save(sys.argv[1], shapes, file.image_path, 100, 195, other_data=file.other_data, flags=file.flags)
"""


def test_labelme_loads_and_saves_a_patch(tmp_path):
    python = os.environ.get("LABELME_PYTHON") or (find_spec("labelme") and sys.executable)
    if not python:
        pytest.skip("needs Labelme, or LABELME_PYTHON set to an interpreter that has it")
    raster(tmp_path / "a.tif")
    path = write_patch(open_scene(tmp_path / "a.tif"), Window(5, 0, 200, 100), PLANTS, tmp_path, accepted=False)
    assert not read_patch(path).is_checked
    subprocess.run([python, "-c", RESAVE, path], check=True, env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"})
    patch = read_patch(path)
    assert patch.is_checked
    assert patch.link.source == (tmp_path / "a.tif").resolve()
    assert patch.plants.boxes.tolist() == PLANTS.boxes.tolist()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "10.5,20\n\n30,40.25\n\n\n"),
        ("a.txt", "10.5  20\n30 40.25\n"),
        ("a.txt", "Plot 5\n10,5;20\n30;40,25\n"),
        ("a.csv", "Counted by Li, 2 May\n\nID;Y;X\n1;20;10,5\n;;\n2;40,25;30\n"),
        ("a_points.tsv", "x (px)\ty (px)\n10,5\t20\n30\t40,25\n"),
        ("all.csv", "image,x,y\nC:\\photos\\A.TIF,10.5,20\nC:\\photos\\A.TIF,30,40.25\n"),
        ("a.csv", "x,y\n500000.21,2699999.6\n500000.6,2699999.195\n"),
    ],
)
def test_points_as_people_save_them(tmp_path, name, text):
    assert_same(labels_of(tmp_path, name, text).plants.boxes, [[10.5, 20] * 2, [30, 40.25] * 2])


def test_points_in_degrees(tmp_path):
    longitude, latitude = raster(tmp_path / "a.tif").to_map(np.array([[30, 40]]), "EPSG:4326")[0]
    assert_same(labels_of(tmp_path, "a.csv", f"Lat,Lon\n{latitude},{longitude}\n").plants.boxes, [[30, 40] * 2])


def test_yolo_boxes_polygons_and_names(tmp_path):
    (tmp_path / "data.yaml").write_text("names:\n  0: no\n  1: maize\n")
    plants = labels_of(tmp_path, "a.txt", "1 0.5 0.5 0.1 0.5 0.9\n0 0.1 0.1 0.2 0.1 0.2 0.5\n").plants
    assert_same(plants.boxes, [[90, 30, 110, 90], [20, 12, 40, 60]])
    assert plants.per_class() == {"maize": 1, "no": 1}


def test_cvat_turns_boxes(tmp_path):
    marks = '<box label="a" xtl="10" ytl="40" xbr="70" ybr="60" rotation="90"/><points label="a" points="1,2;3,4"/>'
    text = f'<annotations><image name="x/a.tif" width="200" height="120">{marks}</image></annotations>'
    assert_same(labels_of(tmp_path, "annotations.xml", text).plants.boxes, [[30, 20, 50, 80], [1, 2] * 2, [3, 4] * 2])


@pytest.mark.parametrize(("orientation", "is_turned"), [(3, True), (6, True), *((turn, False) for turn in range(5, 9))])
def test_labels_on_a_turned_photograph(tmp_path, orientation, is_turned):
    pixels, exif = np.zeros((48, 80, 3), np.uint8), Image.Exif()
    pixels[8:16, 16:32], exif[0x0112] = 255, orientation
    Image.fromarray(pixels).save(tmp_path / "a.jpg", exif=exif)
    with Image.open(tmp_path / "a.jpg") as stored:
        pictures = [
            picture.convert("L").point(lambda v: v > 128) for picture in (stored, ImageOps.exif_transpose(stored))
        ]
    seen = pictures[is_turned]
    shape = {"label": "a", "shape_type": "rectangle", "points": [seen.getbbox()[2:], seen.getbbox()[:2]]}
    (tmp_path / "a.json").write_text(
        json.dumps({"shapes": [shape], "imageWidth": seen.width, "imageHeight": seen.height})
    )
    assert_same(find_labelled([tmp_path])[0].labels.plants.boxes, [pictures[1].getbbox()])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", "10,20\n900,20\n", r"1 of 2 labels lie outside .*a\.tif, which is 200 × 120"),
        ("a.txt", "0 100 60 20 20\n", "lie outside"),
        ("a.txt", "0 0.5 0.5 0.1 0.1\n0 0.5 0.5\n", "line 2: expected a class number"),
        ("a.txt", "10,20\n30,abc\n", "line 2, column 2: 'abc' is not a number"),
        ("a.txt", ",20\n30,40\n50,60\n", "line 1, column 1"),
        ("a.txt", "10,5,20,5\n", "no columns of positions"),
        ("a.csv", "lon,lat\n10.1,50.1\n", "its labels lie outside it"),
        ("a.json", '{"shapes": [{"label": "a"', "not valid JSON"),
        ("a.json", '{"shapes": [{"label": "a"}]}', "'points' is missing"),
        ("a.json", '{"shapes": [{"shape_type": "point", "points": [[NaN, 1]]}]}', "not a number"),
        ("a.json", '{"shapes": [], "imageWidth": 100, "imageHeight": 60}', "drawn on an image of 100 × 60"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotation>&b;</annotation>', "not plain, valid XML"),
        ("a.xml", "<annotations><track/></annotations>", "video tracks"),
    ],
)
def test_bad_labels_name_their_cause(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=cause) as caught:
        labels_of(tmp_path, name, text)
    assert name in str(caught.value)


def test_too_many_labels(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "MAX_SHAPES", 2)
    with pytest.raises(InputError, match="the limit is 2"):
        labels_of(tmp_path, "a.txt", "1,2\n" * 3)


@pytest.mark.parametrize(
    ("folder", "scenes", "count"),
    [
        ("oilpalm", 51, 6817),
        ("tobacco-closeups/tiles", 62, 111),
        ("label-formats/voc", 2, 61 + 7),
        ("label-formats/labelme-shapes", 1, 6),
    ],
)
def test_real_sets_give_their_published_counts(shared, folder, scenes, count):
    found = find_labelled([shared / "data" / folder])
    assert (len(found), sum(len(entry.labels.plants) for entry in found)) == (scenes, count)


@pytest.mark.parametrize(
    ("folder", "pattern", "mark"),
    [
        ("maize/val", "*.txt", ","),
        ("seedlings/val", "labels/*.txt", "0 0."),
        ("trees-rgbn/val", "*.geojson", '"Point"'),
        ("label-formats/xanylabeling", "*.json", '"shape_type"'),
        ("label-formats/labelme-old", "*.json", '"shape_type"'),
    ],
)
def test_real_sets_lose_no_label(shared, folder, pattern, mark):
    files = (shared / "data" / folder).glob(pattern)
    expected = {file: sum(mark in line for line in file.read_text().splitlines()) for file in files}
    assert {entry.files[0]: len(entry.labels.plants) for entry in find_labelled([shared / "data" / folder])} == expected


def test_real_voc_and_csv_agree(shared):
    xml, csv = (read_drawings(shared / f"data/label-formats/voc/OSBS_029.{kind}")[0] for kind in ("xml", "csv"))
    assert_same(xml.labels().plants.boxes, csv.labels().plants.boxes)
    (swapped,) = read_drawings(next(shared.glob("data/label-formats/voc/*_truth.csv")))
    assert swapped.labels().plants.boxes[0].tolist() == [1, 103, 82, 235]


def test_real_labelme_shapes(shared, tmp_path, caplog):
    path = shutil.copy(shared / "data/label-formats/labelme-shapes/primitives.json", tmp_path)
    assert info(path)["classes"] == {"rectangle": 2, "circle": 1, "polygon": 1, "point": 1, "octagon": 1}
    assert "1 line, 1 linestrip" in caplog.text
    radius = np.hypot(30, 41)
    circle = read_drawings(path)[0].labels().plants.boxes[1]
    np.testing.assert_allclose(circle, [195 - radius, 84 - radius, 195 + radius, 84 + radius])
