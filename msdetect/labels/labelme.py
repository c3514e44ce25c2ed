"""Labelme's JSON, of every version, and X-AnyLabeling's dialect of it."""

import base64
import json
import math
from pathlib import Path
from typing import Any

import shapely
from PIL import ImageFile

from msdetect.core.files import atomic
from msdetect.core.labels import Labels
from msdetect.labels.drawing import COMPLETE, Drawing, join_groups, named_shapes, note_skipped, outline

ACCEPTED = "accepted"  # The flag by which a person accepts a picture's labels without changing them.
LINK = "msdetect"  # Labelme keeps keys that it does not know when it saves.
UNSAVED_VERSION = "0.0.0"  # Labelme puts its own here when it saves.


def read_labelme(document: dict[str, Any], path: Path) -> Drawing:
    marks, skipped = [], []
    for shape in document["shapes"]:
        kind = shape.get("shape_type") or "polygon"
        points = [[float(x), float(y)] for x, y in shape["points"]]
        if not all(math.isfinite(x + y) for x, y in points):
            raise ValueError("a coordinate is not a number")
        found = _geometries(kind, points)
        marks += [(part, str(shape.get("label") or ""), shape.get("group_id")) for part in found]
        skipped += [] if found else [kind]
    note_skipped(path, skipped)
    flags = {name.casefold() for name, is_set in (document.get("flags") or {}).items() if is_set}
    return Drawing.of(
        path,
        *join_groups(marks),
        image=str(document.get("imagePath") or "") or None,
        size=_size(document),
        is_accepted=bool(flags & {ACCEPTED, COMPLETE}),
        is_saved=document.get("version") != UNSAVED_VERSION,
        link=document.get(LINK),
    )


def labelme_document(labels: Labels, image: str, size: tuple[int, int], accepted: bool) -> dict[str, Any]:
    """`image` is the picture's path from the label file's folder."""
    shapes = []
    for shape, name in zip(*named_shapes(labels)):
        points = shapely.get_coordinates(shape).tolist()
        if name == COMPLETE:
            kind, points = "polygon", points[:-1]
        elif len(points) == 1:
            kind = "point"
        else:
            kind, points = "rectangle", [list(shape.bounds[:2]), list(shape.bounds[2:])]
        shapes.append({"label": name, "points": points, "group_id": None, "shape_type": kind, "flags": {}})
    return {
        "version": UNSAVED_VERSION,
        "flags": {ACCEPTED: accepted},
        "shapes": shapes,
        "imagePath": image,
        "imageData": None,
        "imageHeight": size[1],
        "imageWidth": size[0],
    }


def write_json(path: Path, document: dict[str, Any]) -> None:
    with atomic(path) as draft:  # Escaped to ASCII, because some readers take the system's encoding.
        draft.write_text(json.dumps(document), encoding="ascii")


def _geometries(kind: str, points: list[list[float]]) -> list[shapely.Geometry]:
    if kind in ("line", "linestrip") or not points:
        return []
    if kind in ("point", "points"):
        return list(shapely.points(points))
    if kind == "circle":
        radius = math.dist(*points)
        return [shapely.Point(points[0]).buffer(radius)] if radius else []
    if kind in ("rectangle", "mask") and len(points) == 2:
        return [shapely.box(*points[0], *points[1])]
    return [outline(points)]


def _size(document: dict[str, Any]) -> tuple[int, int] | None:
    if document.get("imageWidth") and document.get("imageHeight"):
        return int(document["imageWidth"]), int(document["imageHeight"])
    header = ImageFile.Parser()  # Old versions record no size, but embed the picture.
    header.feed(base64.b64decode((document.get("imageData") or "")[:200_000]))
    return header.image.size if header.image else None
