"""Patches that are cut and corrected on the map. They are ordinary Labelme files."""

import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from msdetect.core.corrections import clipped, without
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
    patches_of,
    read_patch,
    save_patch,
    write_patch,
    write_patch_labels,
)
from msdetect.web.project import ServedProject
from msdetect.web.schemas import listed_plants
from msdetect.workflows.corrections import overrule_marks

FOLDER = Path(LABELS, "corrections")  # Apart from the suggestions of `msdetect label`, which it may replace.
_PLANTS_IN_A_PATCH = 60
_USUAL_SIDE, _SMALLEST_SIDE, _LARGEST_SIDE = 384, 128, 1536

_cutting, _writing = threading.Lock(), threading.Lock()


class Conflict(InputError):
    """The patch has changed since the page read it."""


def patches_on(project: ServedProject, scene: Scene) -> list[Patch]:
    """Those of a flight's other files are left out, since their pixels are not the map's."""
    return [patch for patch in patches_of(scene, project.labels) if patch.link.grid.window == scene.grid.window]


def start_patch(
    project: ServedProject, scene: Scene, x: float, y: float, count: Count | None, suggest: Callable[[Window], Plants]
) -> Patch:
    """The patch that holds a point: the one that is there, or a new one with the count's plants.

    `suggest` finds the plants of a window that reaches beyond the part of the scene that was counted.
    """
    point = shapely.Point(x, y)
    if not shapely.box(*scene.grid.window).intersects(point):
        raise InputError("That point is outside the picture. Click on the field.")
    if count and count.signature != scene.signature:
        raise InputError(f"That count is not of {scene.path}. Choose one of its own counts.")
    with _cutting:
        patches = patches_on(project, scene)
        if found := [patch for patch in patches if shapely.box(*patch.link.window).intersects(point)]:
            return found[0]
        window = _free_window(scene, int(x), int(y), _side(count), [patch.link.window for patch in patches])
        plants = count.plants if count and count.plants else Plants.from_boxes()
        if count and count.plants is not None and not _has_looked_at(count, window):
            elsewhere = suggest(window)
            plants = Plants.join([plants, elsewhere[count.covered.locate(elsewhere.centres) < 0]])
        return read_patch(write_patch(scene, window, plants, project.inside(project.root / FOLDER), accepted=False))


def _has_looked_at(count: Count, window: Window) -> bool:
    limits = [areas.union() for areas in (count.boundary, count.plots) if areas is not None]
    return all(limit.covers(shapely.box(*window)) for limit in limits)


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
    """Replace a patch's plants, unless it has changed since that `revision`."""
    with _writing:
        return _save(project, _unchanged(project, path, revision), plants, is_complete)


def edit_patch(project: ServedProject, path: Path, added: Plants, removed: Plants, is_complete: bool | None) -> Patch:
    """Add and remove plants in the patch as it is now, so that the edits of several windows are all kept."""
    with _writing:
        patch = _read(project, path)
        added, removed = (clipped(plants, patch.link.window) for plants in (added, removed))
        plants = Plants.join([without(without(patch.plants, removed), added), added])
        return _save(project, patch, plants, patch.is_checked if is_complete is None else is_complete)


def _save(project: ServedProject, patch: Patch, plants: Plants, is_complete: bool) -> Patch:
    """Until a patch is complete it is not trained on, since its unmarked plants would be learnt as soil."""
    path = patch.path
    is_suggestion = path.is_relative_to(project.labels) and not path.is_relative_to(project.root / FOLDER)
    if is_complete or is_suggestion:  # `msdetect label` may replace a suggestion until it is complete.
        save_patch(path, plants)
        if path.is_relative_to(project.labels):
            overrule_marks(project, read_patch(path))
    else:
        labels = replace(cropped(Labels(plants), patch.link.window), complete=patch.drawing.labels().complete)
        write_patch_labels(path, labels, patch.link.record(path), accepted=False)
    return read_patch(path)


def delete_patch(project: ServedProject, path: Path, revision: str) -> None:
    with _writing:
        patch = _unchanged(project, path, revision)
        patch.path.unlink()
        patch.picture.unlink(missing_ok=True)


def _read(project: ServedProject, path: Path) -> Patch:
    if not any(map(path.is_relative_to, (project.labels, project.reports))) or path.suffix != ".json":
        raise InputError(f"{path} is not a patch in {LABELS}/. Choose one on the map.")
    return read_patch(path)


def _unchanged(project: ServedProject, path: Path, revision: str) -> Patch:
    patch = _read(project, path)
    if revision != _revision(patch):
        raise Conflict(f"{path.name} was changed in another window or program. It is now shown as it was saved there.")
    return patch


def _revision(patch: Patch) -> str:
    plants = patch.plants
    return fingerprint(plants.boxes.tobytes(), plants.classes.tobytes(), plants.names, patch.is_checked)


def describe_patch(project: ServedProject, patch: Patch) -> dict[str, Any]:
    return {
        "patch": project.name(patch.path),
        "revision": _revision(patch),
        "window": patch.link.window,
        "complete": patch.is_checked,
        "plants": listed_plants(patch.plants),
    }
