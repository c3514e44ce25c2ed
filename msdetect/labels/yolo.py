"""YOLO text: a class number, then a box or a polygon in fractions of the image."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import shapely

from msdetect.core.errors import InputError
from msdetect.core.labels import Labels
from msdetect.formats.tables import Row, is_number, read_text
from msdetect.labels.drawing import COMPLETE, Drawing, named_shapes, outline

CLASS_LISTS = ("classes.txt", "obj.names", "data.yaml", "dataset.yaml", "data.yml")


def is_yolo(rows: list[Row]) -> bool:
    return bool(rows) and len(rows[0][1]) >= 5 and all(map(is_number, rows[0][1]))


def read_yolo(rows: list[Row], path: Path) -> Drawing:
    names = _class_names(path)
    shapes, classes = [], []
    for line, cells in rows:
        try:
            number, *values = (float(cell.replace(",", ".")) for cell in cells)
            if len(values) < 4 or number < 0 or not number.is_integer() or not np.isfinite(values).all():
                raise ValueError(cells)
        except ValueError as error:
            raise InputError(
                f"{path}, line {line}: expected a class number and then a box or polygon, such as "
                "'0 0.5 0.5 0.1 0.1'. Correct or delete that line."
            ) from error
        values = values[: len(values) // 2 * 2]  # An odd last value is a confidence.
        shapes.append(outline(values) if len(values) > 4 else _box(*values))
        classes.append(names.get(int(number), str(int(number))))
    return Drawing.of(path, shapes, classes, in_fractions=True)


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


def _class_names(path: Path) -> dict[int, str]:
    """From the nearest list of classes in the data set, which is at most as far up as `labels/train/../..`."""
    for folder in path.absolute().parents[:3]:
        for name in CLASS_LISTS:
            if (folder / name).is_file():
                return _read_class_list(folder / name, (folder / name).stat().st_mtime_ns)
    return {}


@lru_cache(maxsize=8)
def _read_class_list(path: Path, _changed: int) -> dict[int, str]:
    if path.suffix in (".txt", ".names"):
        return dict(enumerate(line for line in read_text(path).splitlines() if line.strip()))
    import yaml

    try:
        names = yaml.load(read_text(path), yaml.BaseLoader).get("names", [])  # This loader builds only text.
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(number): name.strip() for number, name in pairs}
    except (yaml.YAMLError, AttributeError, ValueError) as error:
        raise InputError(f"{path} has no readable list of class names. Correct its `names` entry.") from error
