"""A person's corrections on disk: in a JSON file, or as edits to a count's plants.gpkg."""

import json
from pathlib import Path
from typing import Literal

import numpy as np
import shapely
from numpy.typing import ArrayLike
from pydantic import BaseModel, FiniteFloat, ValidationError

from msdetect.core.classes import crop_classes
from msdetect.core.corrections import Corrections
from msdetect.core.errors import InputError
from msdetect.core.files import atomic
from msdetect.core.grid import Grid
from msdetect.core.plants import Plants
from msdetect.formats.vectors import read_layers

_Marks = list[tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat, str]]  # A box and its class.


class _Stored(BaseModel):
    format_version: Literal[1]
    added: _Marks
    removed: _Marks
    neighbours: _Marks


def read_corrections(path: Path) -> Corrections:
    """None are made if there is no such file."""
    if not path.is_file():
        return Corrections()
    try:
        stored = _Stored.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise InputError(
            f"The corrections in {path} are damaged, or from a newer msdetect. Restore the file, or move it away."
        ) from error
    kinds = (stored.added, stored.removed, stored.neighbours)
    return Corrections(*(_named([mark[:4] for mark in marks], [mark[4] for mark in marks]) for marks in kinds))


def write_corrections(path: Path, corrections: Corrections) -> None:
    marks = {
        kind: [[*box, name] for box, name in zip(plants.boxes.round(3).tolist(), plants.class_names)]
        for kind, plants in vars(corrections).items()
    }
    content = json.dumps({"format_version": 1, **marks}).encode()
    if not (path.is_file() and path.read_bytes() == content):  # A new time of change would set work going.
        with atomic(path) as draft:
            draft.write_bytes(content)


def edits_in_layer(path: Path, written: Plants, grid: Grid) -> Corrections:
    """What was added, moved, renamed or deleted in a layer of these plants. A new point gets the usual size."""
    layer = next((layer for layer in read_layers(path) if layer.name == path.stem), None)
    if layer is None:
        raise InputError(f"{path} no longer has its layer {path.stem!r}. Restore it, or move the file away.")
    centres = grid.to_pixels(shapely.get_coordinates(shapely.centroid(layer.shapes)), layer.crs)
    usual = crop_classes(written.names)[0]
    spelling = {name.casefold(): name for name in written.names} | {"": usual}
    names = [spelling.get(name.strip().casefold(), name) for name in layer.attributes.get("class", [""] * len(layer))]
    size = np.median(written.sizes) if len(written) else 0
    return Corrections.between(written, _named(Plants.from_centres(centres, size).boxes, names))


def _named(boxes: ArrayLike, names: list[str]) -> Plants:
    distinct, classes = np.unique(np.array(names, object), return_inverse=True)
    return Plants.from_boxes(boxes, classes=classes, names=distinct.tolist())
