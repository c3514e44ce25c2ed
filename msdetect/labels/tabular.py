"""Points and boxes in CSV files and spreadsheets, and the features of GIS layers."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import shapely

from msdetect.core.classes import is_weed
from msdetect.core.errors import InputError
from msdetect.core.grid import LONGITUDE_LATITUDE
from msdetect.core.notes import warn
from msdetect.formats.tables import (
    GEOMETRY_COLUMNS,
    NO_VALUE,
    Row,
    Table,
    find_heading,
    folded,
    is_number,
    matching_headings,
    table_of,
)
from msdetect.formats.vectors import Features, looks_like_degrees, without_empty_shapes
from msdetect.labels.drawing import COMPLETE, Drawing, NotLabels, box_shapes, note_skipped, plants_of_parts, turned

_CLASS = (
    *("label", "label_name", "class", "class_name", "category", "species"),
    *("类别", "标签", "种类", "分类", "klasse", "classe", "clase"),
)
# These are often an identifier or a kind of shape, so they are the class only if they name weeds.
_CLASS_IF_WEEDS = ("type", "kind", "name", "plant", "plant_type", "art", "typ", "tipo", "类型", "名称")
IMAGE_COLUMNS = (
    *("image_path", "image", "image_name", "image_file", "img", "filename", "file", "photo", "image_id"),
    *("图像", "图片", "图像名", "图片名", "影像", "照片", "文件名", "文件"),
)
_FOUR_CORNERS = (tuple(f"{axis}{corner}" for corner in "1234" for axis in "xy"),)
_TWO_CORNERS = (
    *(("xmin", "ymin", "xmax", "ymax"), ("x1", "y1", "x2", "y2"), ("x0", "y0", "x1", "y1")),
    ("left", "top", "right", "bottom"),
)
_TOP_LEFT = (("bbox_x", "bbox_y"), ("xmin", "ymin"), ("left", "top"), ("bx", "by"))
_CENTRES = (
    *(("x", "y"), ("cx", "cy"), ("x_center", "y_center"), ("center_x", "center_y"), ("point_x", "point_y")),
    *(("easting", "northing"), ("x坐标", "y坐标"), ("横坐标", "纵坐标")),
)
_DEGREES = (("longitude", "latitude"), ("lon", "lat"), ("long", "lat"), ("lng", "lat"), ("经度", "纬度"))
_SIZES = (
    *(("bbox_width", "bbox_height"), ("w", "h"), ("width", "height"), ("宽度", "高度"), ("宽", "高")),
    *(("size", "size"), ("diameter", "diameter"), ("直径", "直径"), ("冠幅", "冠幅")),
)
POSITION_COLUMNS = (*(names[0] for names in _TWO_CORNERS + _TOP_LEFT + _CENTRES + _DEGREES), *GEOMETRY_COLUMNS)

# Programs that write no header, by the kinds of cell in a row: a word, a number or an image's name.
_UNHEADED = {
    "wnnnninn": ["label", "bbox_x", "bbox_y", "bbox_width", "bbox_height", "image", "image_width", "image_height"],
    "wnninn": ["label", "x", "y", "image", "image_width", "image_height"],  # Both are make-sense's.
    "innnnw": ["image", "xmin", "ymin", "xmax", "ymax", "label"],  # keras-retinanet's.
    "nnnnnnnnwn": [*_FOUR_CORNERS[0], "label", "difficult"],  # DOTA's.
}
_IMAGE_NAME = re.compile(r".+\.(jpe?g|png|tiff?|bmp|webp|jp2)", re.IGNORECASE)


def read_label_table(rows: list[Row], path: Path) -> list[Drawing]:
    """One drawing, or one for each image if a column names them. A row with no position marks a bare image."""
    if not rows:  # YOLO's way to say that there are no plants.
        return [Drawing.of(path, [], [], is_accepted=True)]
    table = table_of(_with_header(rows), path, expect=POSITION_COLUMNS)
    shapes, crs = _shapes(table)
    is_plant = ~(shapely.is_missing(shapes) | shapely.is_empty(shapes))
    classes = np.array(_classes(table) or [""] * len(table), object)
    column = None if crs else _image_column(table)

    in_fractions = crs is None and _are_fractions(shapely.get_coordinates(shapes))

    def drawing(rows: np.ndarray, image: str | None) -> Drawing:
        rows = rows[is_plant[rows]]
        plants, owners = plants_of_parts(shapes[rows])
        names, is_bare = classes[rows[owners]].tolist(), not len(rows)
        return Drawing.of(path, plants, names, crs=crs, image=image, in_fractions=in_fractions, is_accepted=is_bare)

    if column is None:
        if is_plant.any() and not is_plant.all():
            raise InputError(f"{path}, line {table.lines[is_plant.argmin()]}: there is no position. Correct that line.")
        return [drawing(np.arange(len(table)), None)]
    by_image = defaultdict(list)
    for index, image in enumerate(table.columns[column]):
        if not image:
            raise InputError(f"{path}, line {table.lines[index]}: no image is named. Fill in the column {column}.")
        by_image[image].append(index)
    return [drawing(np.array(at), image) for image, at in by_image.items()]


def read_label_layer(layer: Features, path: Path) -> Drawing:
    """A layer named `complete` or `NAME_complete` holds complete areas, whatever its attributes."""
    layer = without_empty_shapes(layer)
    if re.search(rf"(^|[\W_]){COMPLETE}$", layer.name, re.IGNORECASE):
        classes = [COMPLETE] * len(layer)
    elif not (classes := _classes(Table(path, layer.attributes, list(range(len(layer)))))):
        # A name is usually an identifier, but it is all that Google Earth offers.
        names = layer.attributes.get(find_heading(list(layer.attributes), "name") or "", [""] * len(layer))
        classes = [name if folded(name) == COMPLETE else "" for name in names]
    shapes, owners = plants_of_parts(layer.shapes)
    is_line = shapely.get_dimensions(shapes) == 1
    note_skipped(path, ["line"] * is_line.sum())
    return Drawing.of(path, shapes[~is_line], [classes[owner] for owner in owners[~is_line]], crs=layer.crs)


def _with_header(rows: list[Row]) -> list[Row]:
    def kinds(cells: list[str]) -> str:
        return "".join("n" if is_number(cell) else "i" if _IMAGE_NAME.fullmatch(cell) else "w" for cell in cells)

    first = next((kind for _, cells in rows if (kind := kinds(cells)) != "i"), "")
    return [(0, _UNHEADED[first]), *rows] if first in _UNHEADED else rows


def _classes(table: Table) -> list[str]:
    """Each row's class. Columns that divide the rows alike, such as a class's number and its name, are one."""
    headings = [h for h in matching_headings(list(table.columns), *_CLASS) if any(table.columns[h])]
    headings = [heading for heading in headings if not _IMAGE_NAME.match(table.columns[heading][0])]  # As ImageJ's.
    named = [heading for heading in headings if not all(map(is_number, set(table.columns[heading])))]
    others = matching_headings(list(table.columns), *_CLASS_IF_WEEDS)
    named = named or [heading for heading in others if any(map(is_weed, set(table.columns[heading])))] or headings
    divisions: dict[tuple[int, ...], str] = {}
    for heading in named:
        numbers: dict[str, int] = {}
        divisions.setdefault(tuple(numbers.setdefault(cell, len(numbers)) for cell in table.columns[heading]), heading)
    return table.columns[column] if (column := table.only(list(divisions.values()))) else []


def _image_column(table: Table) -> str | None:
    """Of several, such as a path and a name, the first that holds file names."""
    headings = [h for h in matching_headings(list(table.columns), *IMAGE_COLUMNS) if any(table.columns[h])]
    files = [heading for heading in headings if _IMAGE_NAME.fullmatch(max(table.columns[heading]))]
    return files[0] if files else table.only(headings)


def _shapes(table: Table) -> tuple[np.ndarray, str | None]:
    """Each row's shape, or None where it has no position, and the CRS if they are in degrees."""

    def find(choices: tuple[tuple[str, ...], ...]) -> list[str]:
        names = next((names for names in choices if all(map(table.find, names))), ())
        return [table.heading(name) for name in names]

    sizes, has_pixels = find(_SIZES), table.find("x") or table.find("xmin")
    is_make_sense = matching_headings(list(table.columns), "label_name", "image_width")  # Its x and y are a corner.
    if not has_pixels and (degrees := find(_DEGREES)):
        values, is_given = _numbers(table, degrees)
        return _only_given(shapely.points(values), is_given), LONGITUDE_LATITUDE
    if corners := find(_FOUR_CORNERS):
        values, is_given = _numbers(table, corners)
        shapes = shapely.polygons(values.reshape(-1, 4, 2))
    elif corners := find(_TWO_CORNERS):
        values, is_given = _numbers(table, corners)
        shapes = _turned(box_shapes(values), table)
    elif sizes and (corner := find(_TOP_LEFT) or (is_make_sense and find(_CENTRES[:1]))):
        values, is_given = _numbers(table, corner + sizes)
        shapes = _turned(box_shapes(np.hstack([values[:, :2], values[:, :2] + values[:, 2:]])), table)
    elif column := table.find(*GEOMETRY_COLUMNS):
        shapes, is_given = table.shapes(column), np.ones(len(table), bool)
    elif centre := find(_CENTRES if table.has_header or len(table.columns) != 2 else (("1", "2"),)):
        shapes, is_given = _around_centres(table, centre, sizes)
    else:
        raise NotLabels(
            f"{table.path} has no columns of positions; its columns are {', '.join(table.columns) or 'empty'}. "
            "Head them x and y, or xmin, ymin, xmax and ymax, or longitude and latitude."
        )
    shapes = _only_given(shapes, is_given)
    xy = shapely.get_coordinates(shapes)
    return shapes, LONGITUDE_LATITUDE if looks_like_degrees(xy) and not _are_fractions(xy) else None


def _around_centres(table: Table, centre: list[str], sizes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    values, is_given = _numbers(table, centre + sizes)
    centres, sides = values[:, :2], values[:, 2:]
    if not sizes or (len(values) > 2 and (centres <= sides).all()):  # Such sizes are those of the images.
        return shapely.points(centres), is_given
    if centre[0].casefold() == "x" and sizes[0] != sizes[1] and not table.find("size"):  # plants.csv has `size` too.
        warn(
            "xy-are-centres",
            "In {file}, x and y are taken as the centres of the boxes. If they are corners, head them left and top.",
            file=table.path.name,
        )
    return _turned(box_shapes(np.hstack([centres - sides / 2, centres + sides / 2])), table), is_given


def _numbers(table: Table, headings: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The columns' values, and which rows have any. Programs give a bare image empty cells, or a box of 0 or -1."""
    is_given = np.ones(len(table), bool)
    for row, cell in enumerate(table.columns[headings[0]]):
        if cell.casefold() in NO_VALUE:
            is_given[row] = any(table.columns[heading][row].casefold() not in NO_VALUE for heading in headings[:2])
    values = np.zeros((len(table), len(headings)))
    values[is_given] = (table if is_given.all() else table.select(np.flatnonzero(is_given).tolist())).number_columns(
        headings
    )
    if len(headings) > 2:
        is_given &= ~((values == 0).all(axis=1) | (values == -1).all(axis=1))
    return values, is_given


def _only_given(shapes: np.ndarray, is_given: np.ndarray) -> np.ndarray:
    shapes[~is_given] = None
    return shapes


def _turned(boxes: np.ndarray, table: Table) -> np.ndarray:
    """Rotated by the table's angles. These are radians only if they are all small, and not whole numbers."""
    if (column := table.find("angle", "rotation", "theta", "角度")) is None:
        return boxes
    angles = np.nan_to_num(table.numbers(column, allow_blank=True))
    is_radians = "deg" not in column.casefold() and (np.abs(angles) <= 2 * np.pi).all() and (angles % 1).any()
    return np.array([turned(*pair) for pair in zip(boxes, np.degrees(angles) if is_radians else angles)], object)


def _are_fractions(xy: np.ndarray) -> bool:
    """Of an image's width and height. A box may reach a little beyond its edge."""
    return bool(len(xy) and (np.abs(xy - 0.5) <= 0.6).all() and (xy % 1).any())
