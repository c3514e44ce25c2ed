"""COCO's JSON: one file for a folder of images."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import shapely

from msdetect.core.grid import Grid
from msdetect.core.labels import Labels
from msdetect.labels.drawing import COMPLETE, Drawing, check_label_count, named_shapes, outline


def read_coco(document: dict[str, Any], path: Path) -> list[Drawing]:
    check_label_count(path, len(document["annotations"]))
    names = {category["id"]: str(category["name"]) for category in document.get("categories", [])}
    marks: dict[Any, list[tuple[shapely.Geometry, str]]] = {image["id"]: [] for image in document["images"]}
    for annotation in document["annotations"]:
        name = names.get(annotation.get("category_id"), str(annotation.get("category_id", "")))
        marks[annotation["image_id"]].append((_geometry(annotation, name), name))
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


def _geometry(annotation: dict[str, Any], name: str) -> shapely.Geometry:
    rings = annotation.get("segmentation")
    if rings and isinstance(rings, list) and (name.casefold() == COMPLETE or not annotation.get("bbox")):
        return shapely.MultiPolygon([outline(ring) for ring in rings])
    left, top, width, height = map(float, annotation.get("bbox") or [*annotation["keypoints"][:2], 0, 0])
    return shapely.box(left, top, left + width, top + height) if width or height else shapely.Point(left, top)
