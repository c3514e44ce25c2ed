"""API: corrections to a count, and patches."""

from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, HTTPException, Query

from msdetect.core.corrections import Corrections, touching
from msdetect.core.errors import InputError
from msdetect.core.grid import Window
from msdetect.core.plants import Plants
from msdetect.labels.patches import Patch, list_patches
from msdetect.web.dependencies import TheFields, TheJobs, TheProject
from msdetect.web.field import Field
from msdetect.web.field_report import rewrite_count
from msdetect.web.patches import delete_patch, describe_patch, edit_patch, patches_on, save_corrections, start_patch
from msdetect.web.project import ServedProject
from msdetect.web.results import CHECK, kept_count, model_of, results_of
from msdetect.web.schemas import Coordinate, Edit, NewPatch, PatchEdit, Plant, as_plants, listed_plants
from msdetect.web.steps import CORRECTIONS_TO_LEARN
from msdetect.workflows.corrections import add_corrections, marks_file

router = APIRouter(prefix="/api")

_MOST_LISTED_PLANTS = 5000  # More cannot be told apart on a screen.


@router.get("/field/plants")
def plants_in_area(
    fields: TheFields, name: str, area: Annotated[list[Coordinate], Query(min_length=4, max_length=4)]
) -> list[dict[str, Any]] | None:
    """The corrected count's plants in a rectangle of left, top, right and bottom; null if they are too many."""
    with fields.open(name) as field:
        plants = field.count().plants or Plants.from_boxes()
    plants = touching(plants, Window(*map(round, area)))
    return listed_plants(plants) if len(plants) <= _MOST_LISTED_PLANTS else None


@router.post("/field/edits", status_code=204)
def edit(project: TheProject, fields: TheFields, name: str, asked: Edit) -> None:
    """Add and remove plants. The edit is on disk when this answers, and holds for every later count."""
    added, removed = as_plants(asked.added), as_plants(asked.removed)
    with fields.open(name) as field:
        if asked.patch is None:
            _correct_count(field, added, removed)
            field.state.unlearnt += len(added) + len(removed)
        else:
            patch = edit_patch(project, project.path(asked.patch), added, removed, asked.complete)
            if patch.is_checked and patch.path.is_relative_to(project.labels):
                field.state.unlearnt += CORRECTIONS_TO_LEARN if asked.complete else len(added) + len(removed)
        field.note_change()


def _correct_count(field: Field, added: Plants, removed: Plants) -> None:
    count = field.count()
    if count.plants is None:
        raise HTTPException(422, "This model counts plants without finding them, so there are none to correct.")
    if np.any(count.covered.locate(added.centres) < 0):
        raise HTTPException(422, "That point is outside the ground that was counted.")
    add_corrections(field.project, field.scene.signature, Corrections.among(count.plants, added, removed))


@router.delete("/field/edits", status_code=204)
def forget_edits(project: TheProject, fields: TheFields, name: str) -> None:
    """Take every click out of all the field's counts. Its patches stay."""
    fields.refuse_if_busy(name)
    with fields.open(name) as field:
        for one in results_of(project, field.scene):
            rewrite_count(project, project.path(one["result"]), field.scene, Corrections())
        marks_file(project, field.scene.signature).unlink(missing_ok=True)
        field.state.unlearnt = 0
        field.note_change()


@router.get("/field/patches")
def numbered_patches(project: TheProject, fields: TheFields, name: str) -> list[dict[str, Any]]:
    """The field's patches, each with a `number` that it keeps. Those of the error bar have `check`."""
    with fields.open(name) as field:
        state, scene = field.state, field.scene
        drawn = list_patches(project.root / state.report / CHECK) if state.report else []
        own = _numbered(project, patches_on(project, scene), state.patches)
        checks = _numbered(project, [patch for patch in drawn if patch.shows(scene)], state.checks)
    return [one | {"check": False} for one in own] + [one | {"check": True} for one in checks]


def _numbered(project: ServedProject, patches: list[Patch], order: list[str]) -> list[dict[str, Any]]:
    """New patches are added to the end of `order`."""
    found = {project.name(patch.path): patch for patch in patches}
    order += [path for path in found if path not in order]
    numbered = [(number, found[path]) for number, path in enumerate(order, 1) if path in found]
    return [describe_patch(project, patch) | {"number": number} for number, patch in numbered]


@router.get("/patches")
def patches(project: TheProject, scene: str, source_bands: str | None = None) -> list[dict[str, Any]]:
    """A scene's patches in labels/, with their plants."""
    return [describe_patch(project, patch) for patch in patches_on(project, project.scene(scene, source_bands))]


@router.post("/patches")
def patch_at(project: TheProject, jobs: TheJobs, asked: NewPatch) -> dict[str, Any]:
    """The patch at a point, which is cut if there is none."""
    count = kept_count(project, project.path(asked.result)) if asked.result else None
    scene = project.scene(asked.scene, asked.source_bands)

    def suggest(window: Window) -> Plants:
        assert count is not None
        options = {"model": project.model(model_of(project, count)), "window": window}
        job = jobs.submit("suggest", options | {"scene": asked.scene, "source_bands": asked.source_bands})
        job.ended.result()
        if job.state != "done":
            raise InputError(job.error or "The job was cancelled.")
        return as_plants([Plant(**plant) for plant in job.result])

    return describe_patch(project, start_patch(project, scene, *asked.point, count, suggest))


@router.put("/patches")
def save(project: TheProject, asked: PatchEdit) -> dict[str, Any]:
    """Replace a patch's plants. They are on disk when this answers."""
    path, plants = project.path(asked.patch), as_plants(asked.plants)
    return describe_patch(project, save_corrections(project, path, asked.revision, plants, asked.complete))


@router.delete("/patches", status_code=204)
def delete(project: TheProject, patch: str, revision: str) -> None:
    """Delete a patch's label file and picture."""
    delete_patch(project, project.path(patch), revision)
