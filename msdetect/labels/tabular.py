"""Points and boxes in CSV files and spreadsheets, and the features of GIS layers."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import shapely

from msdetect.core.errors import InputError
from msdetect.core.grid import LONGITUDE_LATITUDE
from msdetect.formats.tables import Row, Table, find_heading, table_of
from msdetect.formats.vectors import Features, looks_like_degrees
from msdetect.labels.drawing import COMPLETE, Drawing, NotLabels, box_shapes, mention_skipped

_CLASS = ("label", "class", "class_name", "category", "species")
_IMAGE = ("image_path", "image", "image_name", "filename", "file")
_CORNERS = (("xmin", "ymin", "xmax", "ymax"), ("x1", "y1", "x2", "y2"), ("left", "top", "right", "bottom"))
_CENTRES = (("x", "y"), ("cx", "cy"), ("x_center", "y_center"), ("center_x", "center_y"), ("easting", "northing"))
_DEGREES = (("longitude", "latitude"), ("lon", "lat"), ("long", "lat"), ("lng", "lat"))


def read_label_table(rows: list[Row], path: Path) -> list[Drawing]:
    """One drawing, or one for each image if a column names them."""
    table = table_of(rows, path, expect=[names[0] for names in _CORNERS + _CENTRES + _DEGREES])
    boxes, crs = _boxes(table)
    column = table.find(*_CLASS)
    drawing = Drawing.of(path, box_shapes(boxes), table.columns[column] if column else [""] * len(table), crs=crs)
    if crs or not (column := table.find(*_IMAGE)) or not len(table):
        return [drawing]
    by_image = defaultdict(list)
    for index, image in enumerate(table.columns[column]):
        if not image:
            raise InputError(f"{path}, line {table.lines[index]}: no image is named. Fill in the column {column}.")
        by_image[image].append(index)
    return [Drawing(path, drawing.shapes[at], drawing.classes[at], image=image) for image, at in by_image.items()]


def read_label_layer(layer: Features, path: Path) -> Drawing:
    """A layer named `complete` or `NAME_complete` holds complete areas, whatever its attributes."""
    if re.search(rf"(^|[\W_]){COMPLETE}$", layer.name, re.IGNORECASE):
        classes = [COMPLETE] * len(layer)
    elif column := find_heading(list(layer.attributes), *_CLASS):
        classes = layer.attributes[column]
    else:  # A name is usually an identifier, but it is all that Google Earth offers.
        names = layer.attributes.get(find_heading(list(layer.attributes), "name") or "", [""] * len(layer))
        classes = [name if name.strip().casefold() == COMPLETE else "" for name in names]
    shapes, owners = shapely.get_parts(layer.shapes, return_index=True)
    is_line = shapely.get_dimensions(shapes) == 1
    mention_skipped(path, ["line"] * is_line.sum())
    return Drawing.of(path, shapes[~is_line], [classes[owner] for owner in owners[~is_line]], crs=layer.crs)


def _boxes(table: Table) -> tuple[np.ndarray, str | None]:
    def first_of(choices: tuple[tuple[str, ...], ...]) -> np.ndarray | None:
        names = next((names for names in choices if all(map(table.find, names))), None)
        return np.column_stack([table.numbers(name) for name in names]) if names else None

    if not table.columns and table.path.suffix.lower() == ".txt":  # YOLO's way to say that there are no plants.
        return np.empty((0, 4)), None
    if (degrees := first_of(_DEGREES) if not table.find("x", "xmin") else None) is not None:
        return np.tile(degrees, 2), LONGITUDE_LATITUDE
    if (boxes := first_of(_CORNERS)) is None:
        centres = first_of(_CENTRES if table.has_header or len(table.columns) != 2 else (("1", "2"),))
        if centres is None:
            raise NotLabels(
                f"{table.path} has no columns of positions; its columns are {', '.join(table.columns) or 'empty'}. "
                "Head them x and y, or xmin, ymin, xmax and ymax, or longitude and latitude."
            )
        sizes = first_of((("width", "height"), ("w", "h"), ("size", "size"), ("diameter", "diameter")))
        half = 0 if sizes is None else sizes / 2
        boxes = np.hstack([centres - half, centres + half])
    return boxes, LONGITUDE_LATITUDE if len(boxes) and looks_like_degrees(boxes[:, :2]) else None
