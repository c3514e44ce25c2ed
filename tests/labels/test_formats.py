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
from tests.labels.ground import assert_same, lattice, raster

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
        ("a.csv", 'x,y,rows\n10.500,20.000,"1,2"\n30.000,40.250,3\n'),
        ("a.csv", "x,y\n500000.21,2699999.6\n500000.6,2699999.195\n"),
    ],
)
def test_points_as_people_save_them(tmp_path, name, text):
    assert_same(labels_of(tmp_path, name, text).plants.boxes, [[10.5, 20] * 2, [30, 40.25] * 2])


BOX = [85, 54, 115, 66]
SHADED = [[[85, 54], [100, 54], [100, 66]], [[104, 58], [115, 58], [115, 62]]]  # One plant in two parts.
VOC = "<annotation><object><name>corn</name>{}</object></annotation>"
CVAT = '<annotations><image name="a.tif" width="200" height="120">{}</image></annotations>'


def labelme(*shapes):
    keys = ("label", "shape_type", "points", "group_id")
    return json.dumps({"shapes": [dict(zip(keys, shape)) for shape in shapes]})


def coco(**annotation):
    images, categories = [{"id": 1, "file_name": "a.tif"}], [{"id": 1, "name": "corn"}]
    annotations = [{"image_id": 1, "category_id": 1, **annotation}]
    return json.dumps({"images": images, "categories": categories, "annotations": annotations})


ONE_BOX = {
    "pose": ("a.txt", "0 0.5 0.5 0.15 0.1 0.5 0.5 2\n"),
    "pose, a keypoint not labelled": ("a.txt", "0 0.5 0.5 0.15 0.1 0.52 0.48 1 0 0 0\n"),
    "pose without flags": ("a.txt", "0 0.5 0.5 0.15 0.1 0.52 0.48 0.47 0.53\n"),
    "YOLO OBB": ("a.txt", "0 0.425 0.5 0.5 0.45 0.575 0.5 0.5 0.55\n"),
    "YOLO with decimal commas": ("a.txt", "0 0,5 0,5 0,15 0,1\n"),
    "make-sense": ("all.csv", "label_name,x,y,width,height,image_name\ncorn,85,54,30,12,a.tif\n"),
    "make-sense, newer": ("a.csv", "label_name,bbox_x,bbox_y,bbox_width,bbox_height\ncorn,85,54,30,12\n"),
    "make-sense, no header": ("all.csv", "corn,85,54,30,12,a.tif,200,120\n"),
    "retinanet": ("all.csv", "a.tif,85,54,115,66,corn\n"),
    "retinanet as text": ("all.txt", "a.tif,85,54,115,66,corn\n"),
    "centres": ("a.csv", "x,y,width,height\n100,60,30,12\n"),
    "fractions": ("a.csv", "x_center,y_center,w,h\n0.5,0.5,0.15,0.1\n"),
    "Chinese": ("a.csv", "类别,X坐标（像素）,Y坐标（像素）,宽度,高度\ncorn,100,60,30,12\n"),
    "degrees": ("a.csv", "cx,cy,w,h,angle\n100,60,12,30,90\n"),
    "radians": ("a.csv", "cx,cy,w,h,angle\n100,60,12,30,1.5707963\n"),
    "four corners": ("a.csv", "x1,y1,x2,y2,x3,y3,x4,y4\n85,60,100,54,115,60,100,66\n"),
    "WKT": ("all.csv", 'image_path,label,geometry\na.tif,corn,"POLYGON ((85 54, 115 54, 100 66, 85 54))"\n'),
    "WKT in parts": ("a.csv", f'WKT\n"{shapely.multipolygons(SHADED).wkt}"\n'),
    "QGIS pixels": ("a.csv", "xmin,ymin,xmax,ymax\n85,-66,115,-54\n"),
    "GeoJSON in parts": ("a.geojson", shapely.to_geojson(shapely.multipolygons(SHADED))),
    "Labelme group": ("a.json", labelme(*(("corn", "polygon", part, 1) for part in SHADED))),
    "Labelme pose": ("a.json", labelme(("corn", "rectangle", [BOX[:2], BOX[2:]], 0), ("stem", "point", [[99, 60]], 0))),
    "CVAT group": (
        "a.xml",
        CVAT.format(
            '<polygon label="corn" points="85,54;100,54;100,66" group_id="1"/>'
            '<box label="corn" xtl="104" ytl="58" xbr="115" ybr="62" group_id="1"/>'
        ),
    ),
    "CVAT's COCO": ("a.json", coco(bbox=[94, 45, 12, 30], attributes={"rotation": 90})),
    "CVAT's VOC": (
        "a.xml",
        VOC.format(
            "<bndbox><xmin>94</xmin><ymin>45</ymin><xmax>106</xmax><ymax>75</ymax></bndbox>"
            "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>"
        ),
    ),
    "roLabelImg": (
        "a.xml",
        VOC.format("<robndbox><cx>100</cx><cy>60</cy><w>12</w><h>30</h><angle>1.5707963</angle></robndbox>"),
    ),
}


@pytest.mark.parametrize("kind", ONE_BOX)
def test_one_box_as_each_program_writes_it(tmp_path, kind):
    assert_same(labels_of(tmp_path, *ONE_BOX[kind]).plants.boxes, [BOX])


def test_data_yaml_says_that_lines_have_keypoints(tmp_path):
    (tmp_path / "data.yaml").write_text("kpt_shape: [1, 2]\nnames: [corn]\n")
    assert_same(labels_of(tmp_path, "a.txt", "0 0.5 0.5 0.15 0.1 0.9 0.9\n").plants.boxes, [BOX])


def test_a_dissolved_layer_and_a_group_of_points_are_many_plants(tmp_path):
    dissolved = shapely.union_all(shapely.buffer(shapely.points(lattice(10, 6)), 6))
    assert len(labels_of(tmp_path, "a.csv", f'wkt\n"{dissolved.wkt}"\n').plants) == 60
    (tmp_path / "a.csv").unlink()
    assert len(labels_of(tmp_path, "a.json", labelme(*(("corn", "point", [[x, 60]], 1) for x in (50, 70)))).plants) == 2


TABLE = "image_path,xmin,ymin,xmax,ymax,label\nb.tif,10,10,40,40,corn\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *(
            ("all.csv", f"{TABLE}a.tif{row}\n")
            for row in (",,,,,", ",0,0,0,0,corn", ",-1,-1,-1,-1,", ",NA,NA,NA,NA,NA")
        ),
        ("all.csv", "a.tif,,,,,\nb.tif,10,10,40,40,corn\n"),
        ("all.csv", "image,geometry\na.tif,POINT EMPTY\nb.tif,POINT (9 9)\n"),
        ("a.csv", "x,y\n"),
        ("a.txt", "\n"),
        ("a.txt", "0 0 0 0 0\n"),
        ("a.xml", VOC.format("<bndbox><xmin>0</xmin><ymin>0</ymin><xmax>0</xmax><ymax>0</ymax></bndbox>")),
        ("a.json", coco(bbox=[0, 0, 0, 0])),
        ("a.json", coco(bbox=[])),
    ],
)
def test_markers_of_a_bare_image(tmp_path, name, text):
    raster(tmp_path / "a.tif"), raster(tmp_path / "b.tif")
    (tmp_path / name).write_text(text)
    found = {item.scene.path.stem: (len(item.labels.plants), item.labels.complete) for item in find_labelled(tmp_path)}
    assert found == {"a": (0, None)} | ({"b": (1, None)} if name == "all.csv" else {})


@pytest.mark.parametrize("text", ["filename,region\nplot.tif,1 2\n", 'image_id,bbox\nplot,"[1, 2, 9, 9]"\n'])
def test_a_table_in_an_unknown_layout_is_named(tmp_path, text):
    raster(tmp_path / "plot.tif")
    (tmp_path / "train.csv").write_text(text)
    assert [note.code for note in info(tmp_path)["notes"]] == ["label-files-unused"]


@pytest.mark.parametrize("row", ["Label,X,Y\na.tif:{0},{0},20", "filename,width,height,x,y\na.tif,200,120,{0},20"])
def test_columns_that_describe_the_image_are_not_a_class_or_a_size(tmp_path, row):
    header, row = row.split("\n")
    plants = labels_of(tmp_path, "a.csv", "\n".join([header, *map(row.format, (30, 60, 90))])).plants
    assert (plants.per_class(), plants.boxes.tolist()) == ({"plant": 3}, [[x, 20] * 2 for x in (30, 60, 90)])


@pytest.mark.parametrize("size", [(300, 200), (4000, 3000)])
def test_points_in_inches_are_refused(tmp_path, size):
    Image.new("RGB", size).save(tmp_path / "a.png")
    np.savetxt(tmp_path / "a.csv", np.random.default_rng(0).random((30, 2)) * size / 72, "%.3f", ",", header="X,Y")
    with pytest.raises(InputError, match=r"cover only (4 × 3|5\d × 4\d) pixels"):
        find_labelled(tmp_path)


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
        ("a.txt", "0 0.5 0.5 0.1 0.1 45\n", "may be an angle"),
        ("all.csv", "image,x,y\na.tif,1,2\na.tif,3,oops\n", "line 3, column y"),
        ("a.csv", "x,y\n10,20\n,\n30,\n", "line 4, column y"),
        ("a.csv", "x,y,label,species\n10,20,a,c\n50,60,b,c\n", "could be meant: 'label', 'species'"),
        ("a.csv", "geometry\nPOINT (1\n", "line 2, column geometry"),
        ("a.txt", "10,5,20,5\n", "no columns of positions"),
        ("a.csv", "lon,lat\n10.1,50.1\n", "its labels lie outside it"),
        ("a.json", '{"shapes": [{"label": "a"', "not valid JSON"),
        ("a.json", '{"shapes": [{"label": "a"}]}', "'points' is missing"),
        ("a.json", '{"shapes": [{"shape_type": "point", "points": [[NaN, 1]]}]}', "not a number"),
        ("a.json", coco(bbox=[float("nan"), 1, 5, 5]), "damaged entry"),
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


def test_real_labelme_shapes(shared, tmp_path):
    path = shutil.copy(shared / "data/label-formats/labelme-shapes/primitives.json", tmp_path)
    result = info(path)
    assert result["classes"] == {"rectangle": 2, "circle": 1, "polygon": 1, "point": 1, "octagon": 1}
    assert [note.figures["shapes"] for note in result["notes"]] == ["1 line, 1 linestrip"]
    radius = np.hypot(30, 41)
    circle = read_drawings(path)[0].labels().plants.boxes[1]
    np.testing.assert_allclose(circle, [195 - radius, 84 - radius, 195 + radius, 84 + radius])
