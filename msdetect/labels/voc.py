"""Pascal VOC, and CVAT's XML for images."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
import shapely
from shapely.affinity import scale

from msdetect.core.errors import InputError
from msdetect.labels.drawing import Drawing, NotLabels, join_groups, note_skipped, outline, turned


def read_xml(root: Element, path: Path) -> list[Drawing]:
    if root.tag == "annotation":
        return [_read_voc(root, path)]
    if root.tag != "annotations":
        raise NotLabels(f"{path} is neither Pascal VOC nor CVAT XML. Export the labels in one of those formats.")
    if root.find("track") is not None:
        raise InputError(f"{path} holds video tracks. Export it from CVAT as 'CVAT for images'.")
    return [_read_cvat_image(image, path) for image in root.findall("image")]


def _read_voc(root: Element, path: Path) -> Drawing:
    objects = [entry for entry in root.findall("object") if entry.findtext("deleted", "0").strip() != "1"]
    marks = [(shape, entry.findtext("name", "")) for entry in objects if (shape := _voc_shape(entry))]
    width, height = (int(float(root.findtext(f"size/{side}") or 0)) for side in ("width", "height"))
    return Drawing.of(
        path,
        [shape for shape, _ in marks],
        [name for _, name in marks],
        image=root.findtext("filename", "").strip() or None,
        size=(width, height) if width and height else None,
        is_accepted=not marks,
    )


def _voc_shape(entry: Element) -> shapely.Geometry | None:
    """None for an empty object or a box of zeros, which some programs give to a bare image."""
    if corners := entry.findall("polygon/pt"):  # The LabelMe web tool's XML, which CVAT also writes.
        return outline([_numbers(corner, "x", "y") for corner in corners])
    if (box := entry.find("robndbox")) is not None:  # roLabelImg's.
        x, y, width, height, radians = _numbers(box, "cx", "cy", "w", "h", "angle")
        return turned(shapely.box(x - width / 2, y - height / 2, x + width / 2, y + height / 2), math.degrees(radians))
    if not "".join(entry.itertext()).strip():
        return None
    bounds = _numbers(entry, "bndbox/xmin", "bndbox/ymin", "bndbox/xmax", "bndbox/ymax")
    degrees = float(entry.findtext("attributes/attribute[name='rotation']/value") or 0)  # CVAT's.
    return None if set(bounds) in ({0}, {-1}) else turned(shapely.box(*bounds), degrees)


def _numbers(element: Element, *children: str) -> list[float]:
    return np.asarray_chkfinite([float(element.findtext(child, "").replace(",", ".")) for child in children]).tolist()


def _read_cvat_image(image: Element, path: Path) -> Drawing:
    marks = [(shape, mark.get("label", ""), mark.get("group_id")) for mark in image for shape in _cvat_shapes(mark)]
    note_skipped(path, [element.tag for element in image if element.tag in ("polyline", "cuboid", "skeleton")])
    return Drawing.of(
        path,
        *join_groups(marks),
        image=image.attrib["name"],
        size=(int(image.attrib["width"]), int(image.attrib["height"])),
    )


def _cvat_shapes(element: Element) -> list[shapely.Geometry]:
    def numbers(*names: str) -> list[float]:
        return [float(element.attrib[name]) for name in names]

    if element.tag in ("points", "polygon"):
        points = [[float(value) for value in pair.split(",")] for pair in element.attrib["points"].split(";")]
        return list(shapely.points(points)) if element.tag == "points" else [outline(points)]
    if element.tag == "box":
        shape = shapely.box(*numbers("xtl", "ytl", "xbr", "ybr"))
    elif element.tag == "ellipse":
        shape = scale(shapely.Point(numbers("cx", "cy")).buffer(1), *numbers("rx", "ry"))
    elif element.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        shape = shapely.box(left, top, left + width, top + height)
    else:
        return []
    return [turned(shape, float(element.get("rotation", 0)))]
