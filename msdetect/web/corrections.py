"""Corrections made on the map, kept as ordinary Labelme patches."""

import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from msdetect.core.count import Count
from msdetect.core.errors import InputError
from msdetect.core.files import fingerprint
from msdetect.core.grid import Window
from msdetect.core.labels import Labels
from msdetect.core.plants import Plants
from msdetect.core.project import LABELS
from msdetect.imagery.scene import Scene
from msdetect.labels.patches import (
    Patch,
    cropped,
    list_patches,
    read_patch,
    save_patch,
    write_patch,
    write_patch_labels,
)
from msdetect.web.project import ServedProject

FOLDER = Path(LABELS, "corrections")  # Apart from the suggestions of `msdetect label`, which it may replace.
_PLANTS_IN_A_PATCH = 60
_USUAL_SIDE, _SMALLEST_SIDE, _LARGEST_SIDE = 384, 128, 1536

_writing = threading.Lock()


class Conflict(InputError):
    """The patch has changed since the page read it."""


def patches_of(project: ServedProject, scene: Scene) -> list[Patch]:
    patches = list_patches(project.root / LABELS)
    return [
        patch for patch in patches if patch.link.source == scene.path and patch.link.grid.window == scene.grid.window
    ]


def start_patch(project: ServedProject, scene: Scene, x: float, y: float, count: Count | None) -> Patch:
    """The patch that holds a point: the one that is there, or a new one with the count's plants."""
    point = shapely.Point(x, y)
    if not shapely.box(*scene.grid.window).intersects(point):
        raise InputError("That point is outside the picture. Click on the field.")
    if count and count.source != scene.path:
        raise InputError(f"That count is not of {scene.path}. Choose one of its own counts.")
    with _writing:
        patches = patches_of(project, scene)
        if found := [patch for patch in patches if shapely.box(*patch.link.window).intersects(point)]:
            return found[0]
        window = _free_window(scene, int(x), int(y), _side(count), [patch.link.window for patch in patches])
        plants = count.plants if count and count.plants else Plants.from_boxes()
        return read_patch(write_patch(scene, window, plants, project.inside(project.root / FOLDER), accepted=False))


def _side(count: Count | None) -> int:
    if not count or count.total < 1:
        return _USUAL_SIDE
    side = np.sqrt(_PLANTS_IN_A_PATCH * shapely.area(count.covered.shapes).sum() / count.total)
    return int(np.clip(side, _SMALLEST_SIDE, _LARGEST_SIDE))


def _free_window(scene: Scene, x: int, y: int, side: int, taken: list[Window]) -> Window:
    """A square round the point, cut back where it would overlap another patch."""
    left, top = (max(0, min(at - side // 2, end - side)) for at, end in zip((x, y), scene.grid.window[2:]))
    window = Window(left, top, left + side, top + side).intersection(scene.grid.window)
    for other in taken:
        if not window.intersection(other).is_empty:
            edges = {"left": other.right, "top": other.bottom, "right": other.left, "bottom": other.top}
            cuts = [window._replace(**{name: edge}) for name, edge in edges.items()]
            holding = [cut for cut in cuts if cut.left <= x <= cut.right and cut.top <= y <= cut.bottom]
            window = max(holding, key=lambda cut: cut.width * cut.height)
    if min(window.width, window.height) < min(_SMALLEST_SIDE // 2, *scene.grid.window[2:]):
        raise InputError("There is no room for a patch there. Click further from the other patches.")
    return window


def save_corrections(project: ServedProject, path: Path, revision: str, plants: Plants, is_complete: bool) -> Patch:
    """Until a patch is complete it is not trained on, since its unmarked plants would be learnt as soil."""
    with _writing:
        patch = _unchanged(project, path, revision)
        if is_complete or not path.is_relative_to(project.root / FOLDER):  # Other patches follow Labelme's rule.
            save_patch(path, plants)
        else:
            labels = replace(cropped(Labels(plants), patch.link.window), complete=patch.drawing.labels().complete)
            write_patch_labels(path, labels, patch.link.record(path), accepted=False)
        return read_patch(path)


def delete_patch(project: ServedProject, path: Path, revision: str) -> None:
    with _writing:
        patch = _unchanged(project, path, revision)
        patch.path.unlink()
        patch.picture.unlink(missing_ok=True)


def _unchanged(project: ServedProject, path: Path, revision: str) -> Patch:
    if not path.is_relative_to(project.root / LABELS) or path.suffix != ".json":
        raise InputError(f"{path} is not a patch in {LABELS}/. Choose one on the map.")
    patch = read_patch(path)
    if revision != _revision(patch):
        raise Conflict(f"{path.name} was changed in another window or program. It is now shown as it was saved there.")
    return patch


def _revision(patch: Patch) -> str:
    plants = patch.plants
    return fingerprint(plants.boxes.tobytes(), plants.classes.tobytes(), plants.names, patch.is_checked)


def describe_patch(project: ServedProject, patch: Patch) -> dict[str, Any]:
    plants = patch.plants
    return {
        "patch": project.name(patch.path),
        "revision": _revision(patch),
        "window": patch.link.window,
        "complete": patch.is_checked,
        "plants": [
            {"box": box, "name": plants.names[kind]} for box, kind in zip(plants.boxes.tolist(), plants.classes)
        ],
    }
