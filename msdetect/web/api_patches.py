"""API: corrections."""

from typing import Any

import numpy as np
from fastapi import APIRouter

from msdetect.core.plants import ONE_CLASS, Plants
from msdetect.web.corrections import delete_patch, describe_patch, patches_of, save_corrections, start_patch
from msdetect.web.results import kept_count
from msdetect.web.schemas import NewPatch, PatchEdit, TheProject

router = APIRouter(prefix="/api/patches")


@router.get("")
def patches(project: TheProject, scene: str, source_bands: str | None = None) -> list[dict[str, Any]]:
    """A scene's patches in labels/, with their plants."""
    return [describe_patch(project, patch) for patch in patches_of(project, project.scene(scene, source_bands))]


@router.post("")
def patch_at(project: TheProject, asked: NewPatch) -> dict[str, Any]:
    """The patch at a point, which is cut if there is none."""
    count = kept_count(project.path(asked.result)) if asked.result else None
    scene = project.scene(asked.scene, asked.source_bands)
    return describe_patch(project, start_patch(project, scene, *asked.point, count))


@router.put("")
def save(project: TheProject, asked: PatchEdit) -> dict[str, Any]:
    """Replace a patch's plants. They are on disk when this answers."""
    names = tuple(dict.fromkeys(plant.name for plant in asked.plants)) or ONE_CLASS
    corners = np.sort(np.reshape([plant.box for plant in asked.plants], (-1, 2, 2)), axis=1)
    plants = Plants.from_boxes(corners, classes=[names.index(plant.name) for plant in asked.plants], names=names)
    saved = save_corrections(project, project.path(asked.patch), asked.revision, plants, asked.complete)
    return describe_patch(project, saved)


@router.delete("", status_code=204)
def delete(project: TheProject, patch: str, revision: str) -> None:
    """Delete a patch's label file and picture."""
    delete_patch(project, project.path(patch), revision)
