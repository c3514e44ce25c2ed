"""`msdetect label`: a few patches of a scene, filled with suggested plants for a person to correct."""

import os
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from shutil import which
from typing import Any

import shapely

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError, how_to_install
from msdetect.core.files import PathLike
from msdetect.core.labels import Labels
from msdetect.core.model import Model
from msdetect.core.notes import inform, warn
from msdetect.core.project import Project
from msdetect.field.ground import on_grid
from msdetect.formats.shapes import ShapeSource, as_areas
from msdetect.imagery.scene import Scene
from msdetect.imagery.sources import open_scene
from msdetect.labels.links import Link
from msdetect.labels.patches import areas_of, cropped, patches_of, write_patch, write_patch_labels
from msdetect.options.label import LabelOptions
from msdetect.suggesting.patch_choice import choose_patches
from msdetect.suggesting.suggestions import Suggester, Suggestion
from msdetect.workflows.models import choose_models, trained_models, with_overrides
from msdetect.workflows.running import workflow

_START_SECONDS = 3  # Labelme has started if it is still running after this long.


@workflow(LabelOptions)
def label(options: LabelOptions) -> dict[str, Any]:
    """Add patches with suggested plants to `labels/`, on ground that no patch there shows yet.

    `count` is the plants suggested in the new patches; `unchecked` is the scene's patches that await a person.
    """
    project = Project(options.project)
    opened = open_scene(options.scene, options.source_bands)
    region = None if options.boundary is None else _region(options.boundary, opened)
    earlier = patches_of(opened, project.labels)
    detector = with_overrides(_detector(options, opened, project), None, None, options.conf)
    taken = shapely.union_all([shapely.Polygon(), *(_outline(patch.link, opened) for patch in earlier)])
    is_trained = bool(detector.card.validation or detector.card.labelled_ground)
    chosen = choose_patches(
        Suggester.of(opened, detector, region), options.patches, taken, by_doubt=is_trained, seed=options.seed
    )
    if not chosen and not earlier:
        raise InputError(f"No ground was found in {opened.path}. Check the file, or outline the field with --boundary.")
    if not chosen:
        inform(
            "no-room-for-patches",
            "The patches in {folder}/ leave no room for more. Delete any that you want suggested afresh.",
            folder=project.labels,
        )
    written = [
        {
            "path": str(_write(opened, patch, region, project.labels)),
            "window": list(patch.window),
            "count": len(patch.plants),
        }
        for patch in chosen
    ]
    return {
        "count": sum(len(patch.plants) for patch in chosen),
        "model": detector.name,
        "folder": str(project.labels),
        "patches": written,
        "unchecked": len(written) + sum(not patch.is_checked for patch in earlier),
    }


def open_in_labelme(folder: PathLike) -> bool:
    """Start Labelme on a folder and leave it running. False, with a remark, where that cannot be done."""
    program = [sys.executable, "-P", "-m", "labelme"] if find_spec("labelme") else [which("labelme") or ""]
    if not program[0]:
        inform("no-labelme", "{advice}", advice=how_to_install("labelme"))
        return False
    if sys.platform not in ("win32", "darwin") and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
        inform("no-display", "There is no display on which to open Labelme.")
        return False
    quiet, command = subprocess.DEVNULL, [*program, str(Path(folder).resolve())]
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    process = subprocess.Popen(
        command, stdin=quiet, stdout=quiet, stderr=quiet, env=environment, start_new_session=True
    )
    with suppress(subprocess.TimeoutExpired):
        if process.wait(_START_SECONDS):
            warn("labelme-stopped", "Labelme stopped as it started. Run `labelme {folder}` to see why.", folder=folder)
            return False
    return True


def _region(boundary: ShapeSource, scene: Scene) -> shapely.Geometry:
    region = on_grid(as_areas(boundary), scene.grid, "boundary").union() & shapely.box(*scene.grid.window)
    if not region.area:
        raise InputError(f"The boundary holds none of {scene.path}. Check that it is of this field.")
    shapely.prepare(region)
    return region


def _detector(options: LabelOptions, scene: Scene, project: Project) -> Model:
    """The model asked for; else the project's, if it can mark this scene's plants; else one that learns the scene."""
    try:
        (model,) = choose_models(options.model, [scene], project, options, [options.boundary])
        if not model.card.is_detector:
            raise InputError(f"{model.name} counts plants without finding them. Give a detector with --model.")
    except InputError as error:
        if options.model is not None or not trained_models(project):
            raise
        warn("suggested-by-auto", "The suggestions are learnt from the imagery alone. {cause}", cause=error)
        (model,) = choose_models("auto", [scene], project, options, [options.boundary])
    return model


def _outline(link: Link, scene: Scene) -> shapely.Geometry:
    frame = Areas.of([shapely.box(*link.window)])
    return (frame.on_map(link.grid).in_pixels(scene.grid) if scene.grid.crs else frame).union()


def _write(scene: Scene, patch: Suggestion, region: shapely.Geometry | None, folder: Path) -> Path:
    """Where a boundary cuts the patch, only the part inside is marked as labelled."""
    path = write_patch(scene, patch.window, patch.plants, folder, accepted=False)
    if region is not None and not region.covers(shapely.box(*patch.window)):
        labels = cropped(Labels(patch.plants, areas_of(region)), patch.window)
        write_patch_labels(path, labels, Link.to(scene, patch.window).record(path), accepted=False)
    return path
