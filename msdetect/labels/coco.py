"""COCO's JSON: one file for a folder of images."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from msdetect.core.grid import Grid
from msdetect.core.labels import Labels
from msdetect.labels.drawing import COMPLETE, Drawing, named_shapes, outline, turned


def read_coco(document: dict[str, Any], path: Path) -> list[Drawing]:
    names = {category["id"]: str(category["name"]) for category in document.get("categories", [])}
    marks: dict[Any, list[tuple[shapely.Geometry, str]]] = {image["id"]: [] for image in document["images"]}
    for annotation in document["annotations"]:
        name = names.get(annotation.get("category_id"), str(annotation.get("category_id", "")))
        if shape := _geometry(annotation, name):
            marks[annotation["image_id"]].append((shape, name))
    return [
        Drawing.of(
            path,
            [shape for shape, _ in marks[image["id"]]],
            [name for _, name in marks[image["id"]]],
            image=str(image["file_name"]),
            size=(int(image["width"]), int(image["height"])) if image.get("width") else None,
            is_accepted=bool(image.get(COMPLETE)),
        )
        for image in document["images"]
    ]


def coco_document(images: Sequence[tuple[str, Grid, Labels]]) -> dict[str, Any]:
    """From each image's file name, its grid and its labels."""
    names = [name for _, _, labels in images for name in labels.plants.names]
    names += [COMPLETE for _, _, labels in images if labels.complete is not None]
    categories = {name: number for number, name in enumerate(dict.fromkeys(names), 1)}
    entries: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, (file_name, grid, labels) in enumerate(images, 1):
        width, height, is_whole = grid.width, grid.height, labels.complete is None
        entries.append({"id": number, "file_name": file_name, "width": width, "height": height, COMPLETE: is_whole})
        for shape, name in zip(*named_shapes(labels)):
            left, top, right, bottom = shape.bounds
            ring = shapely.get_coordinates(shape)[:-1].ravel().tolist()
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": categories[name],
                    "bbox": [left, top, right - left, bottom - top],
                    "area": shape.area,
                    "segmentation": [ring] if name == COMPLETE else [],
                    "iscrowd": 0,
                }
            )
    return {
        "info": {},
        "images": entries,
        "annotations": annotations,
        "categories": [{"id": number, "name": name} for name, number in categories.items()],
    }


def _geometry(annotation: dict[str, Any], name: str) -> shapely.Geometry | None:
    """None for an annotation with no position, which some programs give to a bare image."""
    rings, box = annotation.get("segmentation"), annotation.get("bbox") or ()
    has_box = set(box) not in (set(), {0}, {-1})
    # A box with a fifth number is rotated, and programs differ on how.
    if rings and isinstance(rings, list) and (name.casefold() == COMPLETE or not has_box or len(box) == 5):
        return shapely.MultiPolygon([outline(ring) for ring in rings])
    if not has_box:
        if isinstance(rings, dict):
            raise ValueError("a mask has no bbox")
        return shapely.Point(points[:2]) if (points := annotation.get("keypoints")) else None
    if len(box) != 4:
        raise ValueError(f"a bbox has {len(box)} numbers instead of 4")
    left, top, width, height = np.asarray_chkfinite([float(value) for value in box])
    shape = shapely.box(left, top, left + width, top + height) if width or height else shapely.Point(left, top)
    attributes = annotation.get("attributes")
    return turned(shape, float(attributes.get("rotation") or 0)) if isinstance(attributes, dict) else shape  # CVAT's.
