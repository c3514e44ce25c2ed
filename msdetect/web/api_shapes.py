"""API: boundaries and plots."""

from pathlib import Path
from typing import Any

import numpy as np
import pydantic
from fastapi import APIRouter

from msdetect.options.plots import PlotsOptions
from msdetect.web import drawn
from msdetect.web.dependencies import TheFields, TheProject
from msdetect.web.field import Field
from msdetect.web.schemas import BoundaryRequest, PlotsFields, PlotsRequest, Point, Strict, checked_options
from msdetect.web.steps import Step

router = APIRouter(prefix="/api")


class Move(Strict):
    shapes: str
    offset: Point
    plot: int | None = pydantic.Field(None, ge=0, description="Its place in the file, from 0. Default: all the plots.")


@router.post("/shapes/boundary", status_code=201)
def draw_boundary(project: TheProject, asked: BoundaryRequest) -> dict[str, str]:
    """Save a polygon in shapes/."""
    scene = project.scene(asked.scene, asked.source_bands)
    return {"shapes": project.name(drawn.save_boundary(project, scene, np.array(asked.corners)))}


@router.post("/shapes/plots", status_code=201)
def draw_plots(project: TheProject, asked: PlotsRequest) -> dict[str, str]:
    """Save a grid of plots in shapes/, as `msdetect plots` does."""
    scene, options = project.scene(asked.scene, asked.source_bands), checked_options(project, asked, PlotsOptions)
    layout = {name: value for name, value in options.items() if name not in ("scene", "source_bands")}
    return {"shapes": project.name(drawn.save_plots(project, scene, np.array(asked.corners), **layout))}


@router.get("/shapes/plots")
def plot_outlines(
    project: TheProject, shapes: str, scene: str, source_bands: str | None = None, plot_id: str | None = None
) -> list[dict[str, Any]]:
    """The name and the outline of each plot in a file."""
    return drawn.named_outlines(project.path(shapes), project.scene(scene, source_bands), plot_id)


@router.post("/field/plots", status_code=202)
def find_plots(project: TheProject, fields: TheFields, name: str, asked: PlotsFields) -> None:
    """Find a field's plots, or move those of `nudge` onto its crop. They become its `draft_plots`."""
    with fields.open(name) as field:
        options = checked_options(project, asked, PlotsOptions) | {"source_bands": field.settings.source_bands}
        fields.start(field, "plots", Step(options | {"scene": field.scene.path, "output": _draft(field, asked.nudge)}))


@router.post("/field/plots/move", status_code=204)
def move_plots(project: TheProject, fields: TheFields, name: str, asked: Move) -> None:
    """The moved plots become the field's `draft_plots`. Any other file stays as it is."""
    with fields.open(name) as field:
        draft = _draft(field)
        drawn.move_plots(project.path(asked.shapes), draft, field.scene, asked.offset, asked.plot)
        field.settings.draft_plots = project.name(draft)


def _draft(field: Field, source: str | None = None) -> Path:
    """Where to write plots that are not yet used: over the earlier draft, unless the new ones are made from it."""
    project, draft = field.project, field.settings.draft_plots
    is_own = draft and draft.startswith(f"{project.name(project.shapes)}/") and draft != field.settings.plots
    return (
        project.path(draft)
        if draft and is_own and draft != source
        else drawn.unused_shapes(project, field.scene, "plots")
    )
