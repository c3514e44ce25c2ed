"""YOLO text: a class number, then a box, a polygon, or a box with keypoints, in fractions of the image."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np
import shapely

from msdetect.core.errors import InputError
from msdetect.core.labels import Labels
from msdetect.formats.documents import read_text
from msdetect.formats.tables import Row, is_number
from msdetect.labels.drawing import COMPLETE, Drawing, named_shapes, outline

CLASS_LISTS = ("classes.txt", "obj.names", "_darknet.labels", "data.yaml", "dataset.yaml", "data.yml")


def is_yolo(rows: list[Row]) -> bool:
    return bool(rows) and len(rows[0][1]) >= 5 and all(map(is_number, rows[0][1]))


def read_yolo(rows: list[Row], path: Path) -> Drawing:
    names, has_keypoints = _description(path)
    lines = [_numbers(row, path) for row in rows]
    lines = [(number, values) for number, values in lines if any(values[:4])]  # Zeros mark a bare image.
    is_pose = has_keypoints or _looks_like_pose([values for _, values in lines])
    shapes = []
    for _, values in lines:
        if len(values) == 5 and not 0 <= values[4] <= 1:
            raise InputError(
                f"{path} has {values[4]:g} after a box, which may be an angle. Export rotated boxes as YOLO OBB, "
                "which gives their four corners."
            )
        pairs = values[: len(values) // 2 * 2]  # An odd last value is a confidence.
        shapes.append(_box(*values[:4]) if is_pose or len(pairs) == 4 else outline(pairs))
    classes = [names.get(number, str(number)) for number, _ in lines]
    return Drawing.of(path, shapes, classes, in_fractions=True, is_accepted=not lines)


def yolo_text(labels: Labels, size: tuple[int, int], names: Sequence[str]) -> str:
    """Classes are numbered by their place in `names`, which needs `COMPLETE` if there are complete areas."""
    lines = []
    for shape, name in zip(*named_shapes(labels)):
        low, high = np.reshape(shape.bounds, (2, 2))
        pairs = shapely.get_coordinates(shape)[:-1] if name == COMPLETE else np.array([(low + high) / 2, high - low])
        lines.append(" ".join([str(names.index(name)), *(f"{value:.10f}" for value in (pairs / size).ravel())]))
    return "".join(f"{line}\n" for line in lines)


def _box(x: float, y: float, width: float, height: float) -> shapely.Geometry:
    return shapely.box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)


def _numbers(row: Row, path: Path) -> tuple[int, list[float]]:
    line, cells = row
    try:
        number, *values = (float(cell.replace(",", ".")) for cell in cells)
        if len(values) < 4 or number < 0 or not number.is_integer() or not np.isfinite(values).all():
            raise ValueError(cells)
    except ValueError as error:
        raise InputError(
            f"{path}, line {line}: expected a class number and then a box or polygon, such as "
            "'0 0.5 0.5 0.1 0.1'. Correct or delete that line."
        ) from error
    return int(number), values


def _looks_like_pose(lines: list[list[float]]) -> bool:
    """Whether every line is a box and keypoints near it, which as a polygon would be larger than that box."""
    if len(set(map(len, lines))) != 1 or len(lines[0]) < 6:
        return False
    boxes, rest = np.hsplit(np.array(lines), [4])
    if rest.shape[1] % 3 == 0 and (rest[:, 2::3] == 2).any():  # The flag of a visible keypoint.
        return True
    for step in (3, 2):
        if rest.shape[1] % step == 0:
            points = rest.reshape(len(rest), -1, step)[..., :2]
            points = np.where(points.any(axis=2, keepdims=True), points, boxes[:, None, :2])  # Zeros are not labelled.
            as_polygon = np.ptp(np.hstack([boxes.reshape(-1, 2, 2), points]), axis=1).prod(axis=1)
            is_near = np.abs(points - boxes[:, None, :2]) <= 0.6 * boxes[:, None, 2:]
            if is_near.all() and np.median(as_polygon - boxes[:, 2:].prod(axis=1)) > 0:
                return True
    return False


def _description(path: Path) -> tuple[dict[int, str], bool]:
    """Class names, and whether there are keypoints, from files at most as far up as `labels/train/../..`."""
    folders = path.absolute().parents[:3]
    files = (folder / name for folder in folders for name in CLASS_LISTS if (folder / name).is_file())
    # A data set's description may have any name, so it must show what it is.
    others = (file for folder in folders if folder.name == "labels" for file in sorted(folder.parent.glob("*.y*ml")))
    nearest = next(chain(files, (file for file in others if re.search(r"(?m)^names:", read_text(file)))), None)
    return _read_description(nearest, read_text(nearest)) if nearest else ({}, False)


@lru_cache(maxsize=8)
def _read_description(path: Path, text: str) -> tuple[dict[int, str], bool]:
    if path.suffix not in (".yaml", ".yml"):
        return dict(enumerate(line for line in text.splitlines() if line.strip())), False
    import yaml

    try:
        document = yaml.load(text, yaml.BaseLoader)  # This loader builds only text.
        names = document.get("names", [])
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(number): name.strip() for number, name in pairs}, "kpt_shape" in document
    except (yaml.YAMLError, AttributeError, ValueError) as error:
        raise InputError(f"{path} has no readable list of class names. Correct its `names` entry.") from error
