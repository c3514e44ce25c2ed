"""Any label file in, and Labelme, YOLO, COCO or a GIS layer out."""

import re
from dataclasses import replace
from pathlib import Path

import shapely

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError
from msdetect.core.files import PathLike, atomic
from msdetect.core.grid import Grid
from msdetect.core.labels import Labels
from msdetect.formats.documents import check_shape_count, parse_xml, read_bytes, read_json, read_text
from msdetect.formats.tables import TABLES, read_rows
from msdetect.formats.vectors import parse_geojson, read_layers, write_features
from msdetect.labels.coco import coco_document, read_coco
from msdetect.labels.drawing import COMPLETE, Drawing, NotLabels, named_shapes
from msdetect.labels.labelme import labelme_document, read_labelme, write_json
from msdetect.labels.tabular import POSITION_COLUMNS, read_label_layer, read_label_table
from msdetect.labels.voc import read_xml
from msdetect.labels.yolo import CLASS_LISTS, is_yolo, read_yolo, yolo_text

LAYERS = (".geojson", ".gpkg", ".shp", ".kml", ".kmz", ".gpx")
SUFFIXES = (".json", ".xml", *TABLES, *LAYERS)
FORMATS = {"labelme": ".json", "yolo": ".txt", "coco": ".json", "geojson": ".geojson"}
_DOTA = re.compile(r"(-?[\d.]+ ){8}\S+ \d")  # Four corners, a class and a difficulty.

# What each label has once, in the text of each kind of file.
_ONE_LABEL = {
    **dict.fromkeys((".txt", ".csv", ".tsv"), rb'\d[\0 \t,;|"]+-?\d[^\r\n]*'),
    **dict.fromkeys((".json", ".geojson"), rb'"(?:points|category_id|coordinates)"'),
    ".xml": rb"<(?:object|box|points|ellipse|mask|polygon )",
}


def read_drawings(path: PathLike) -> list[Drawing]:
    """What a label file says about each image that it covers, or in each of its layers."""
    path = Path(path)
    try:
        return _read(path)
    except InputError:
        raise
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError, shapely.errors.ShapelyError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path} has a damaged entry ({cause}). Export it again from its program.") from error


def write_labels(path: PathLike, labels: Labels, grid: Grid, image: str, format: str) -> None:
    """Write the labels of one image in one of `FORMATS`. `image` is its path from the label file's folder."""
    check_format(format)
    path, size = Path(path), (grid.width, grid.height)
    if format == "labelme":
        write_json(path, labelme_document(labels, image, size, accepted=labels.complete is None))
    elif format == "coco":
        write_json(path, coco_document([(image, grid, labels)]))
    elif format == "yolo":
        _write_yolo(path, labels, size)
    else:
        whole = Areas.of([shapely.box(*grid.window)])  # A layer has no edge of its own.
        shapes, classes = named_shapes(replace(labels, complete=whole) if labels.complete is None else labels)
        write_features(
            path, shapely.transform(shapes, grid.to_map) if grid.crs else shapes, {"label": classes}, grid.crs
        )


def check_format(format: str, *others: str) -> None:
    if format not in (*FORMATS, *others):
        raise InputError(f"{format!r} is not a label format. Choose one of {', '.join([*FORMATS, *others])}.")


def _read(path: Path) -> list[Drawing]:
    suffix = path.suffix.lower()
    if suffix in _ONE_LABEL:
        _check_limit(path, _ONE_LABEL[suffix])
    if suffix in (*LAYERS, ".zip"):
        return [read_label_layer(layer, path) for layer in read_layers(path)]
    if suffix in TABLES:
        rows = read_rows(path, POSITION_COLUMNS)
        if suffix == ".txt" and (dota := [(n, cells[0].split()) for n, cells in rows if _DOTA.fullmatch(cells[0])]):
            rows = dota
        return [read_yolo(rows, path)] if suffix == ".txt" and is_yolo(rows) else read_label_table(rows, path)
    if suffix == ".xml":
        return read_xml(parse_xml(read_text(path), path), path)
    if suffix == ".json" and isinstance(document := read_json(path), dict):
        if "shapes" in document:
            return [read_labelme(document, path)]
        if "annotations" in document and "images" in document:
            return read_coco(document, path)
        if "features" in document or document.get("type") == "Feature":
            return [read_label_layer(parse_geojson(document, path), path)]
    raise NotLabels(f"{path} is not a label file that msdetect reads. Export the labels as COCO, YOLO or Pascal VOC.")


def _check_limit(path: Path, pattern: bytes) -> None:
    """Count the labels without parsing them, which would take many times the file's size in memory."""
    check_shape_count(path, sum(1 for _ in re.finditer(pattern, read_bytes(path))))


def _write_yolo(path: Path, labels: Labels, size: tuple[int, int]) -> None:
    """New classes are added to the end of the folder's list, so that its other files keep their meaning."""
    class_list = path.with_name(CLASS_LISTS[0])
    known = [line for line in read_text(class_list).splitlines() if line.strip()] if class_list.exists() else []
    names = list(dict.fromkeys([*known, *labels.plants.names, *([] if labels.complete is None else [COMPLETE])]))
    for target, text in ((class_list, "".join(f"{name}\n" for name in names)), (path, yolo_text(labels, size, names))):
        with atomic(target) as draft:
            draft.write_text(text, encoding="utf-8")
