"""API: a field's stored state, from which the page draws every screen, and the jobs that change it."""

import json
import time
from pathlib import Path
from typing import Any

import pydantic
from fastapi import APIRouter, Response

from msdetect.core.errors import InputError
from msdetect.web.api_jobs import checked_area, training_options
from msdetect.web.dependencies import TheFields, TheJobs, TheProject
from msdetect.web.downloads import archive, output_file
from msdetect.web.field import Field
from msdetect.web.field_state import is_within
from msdetect.web.field_view import described_files, field_view
from msdetect.web.fields import Fields
from msdetect.web.results import model_of
from msdetect.web.schemas import Box, Strict, TrainRequest
from msdetect.web.steps import Step, learning_step

router = APIRouter(prefix="/api/field")

_MOST_PAGE_BYTES = 1 << 20
_WRITING_FILES = {"count", "update_report"}


class Changes(Strict):
    settings: dict[str, Any] = pydantic.Field({}, description="Options of the count and the report. Null resets one.")
    page: dict[str, Any] = pydantic.Field({}, description="Anything that the page wants back after a reload.")
    result: str | None = pydantic.Field(None, description="One of the field's counts, to show from now on.")


class CountArea(Strict):
    area: Box | None = pydantic.Field(None, description="Try only this rectangle.")


@router.get("")
def view(fields: TheFields, name: str) -> dict[str, Any]:
    """A scene, or a folder of scenes, with its settings, jobs, count and report. Ask again while it is `busy`."""
    with fields.open(name) as field:
        fields.advance(field)
        return field_view(field)


@router.patch("", status_code=204)
def change(project: TheProject, fields: TheFields, name: str, asked: Changes) -> None:
    """Store settings. The count and the report follow them."""
    with fields.open(name) as field:
        page = field.state.page | asked.page
        if len(json.dumps(page)) > _MOST_PAGE_BYTES:
            raise InputError("That is too much text to keep. Shorten it.")
        if asked.settings:
            field.change_settings(asked.settings)
        if asked.result and asked.result != field.state.result:
            field.state.result, field.state.run = project.name(project.path(asked.result)), None
        field.state.page = page


@router.post("/count", status_code=202)
def count(fields: TheFields, jobs: TheJobs, name: str, asked: CountArea) -> None:
    """Count the field. With the model "auto", the starter counts it first, and the field is then learnt."""
    with fields.open(name) as field:
        area = checked_area(asked.area)
        is_under_way = field.state.run and not is_within(field.state.result, field.state.run)
        if is_under_way and area == field.state.area and not field.state.failures:
            return
        if running := field.jobs.get("count"):
            jobs.cancel(running)
            fields.advance(field)
        field.ask_for_count(area)
        fields.advance(field)


@router.post("/learn", status_code=202)
def learn(fields: TheFields, name: str) -> None:
    """Go on training the count's model on its corrections for a few seconds, and count again."""
    with fields.open(name) as field:
        field.count()
        fields.start(field, "learn_corrections", learning_step(field))


@router.post("/train", status_code=202)
def train(project: TheProject, fields: TheFields, name: str, asked: TrainRequest) -> None:
    """Train a new model, compare it with the count's, and count with it."""
    with fields.open(name) as field:
        old = asked.old or (model_of(project, field.count()) if field.result else None)
        options = training_options(project, asked) | {"old": old, "source_bands": field.settings.source_bands}
        fields.start(field, "train", Step(options))


@router.post("/label", status_code=202)
def suggest_patches(project: TheProject, fields: TheFields, name: str) -> None:
    """Add the patches that would teach the count's model most."""
    with fields.open(name) as field:
        model, settings = model_of(project, field.count()) if field.result else "starter", field.settings
        options = {"model": project.model(model), "boundary": settings.boundary and project.path(settings.boundary)}
        fields.start(field, "label", Step(options | {"scene": field.scene.path, "source_bands": settings.source_bands}))


@router.post("/stack", status_code=202)
def stack(fields: TheFields, name: str) -> None:
    """Write a flight's aligned bands as one GeoTIFF."""
    with fields.open(name) as field:
        fields.start(field, "stack", Step({"scene": field.name, "source_bands": field.settings.source_bands}))


@router.post("/retry", status_code=202)
def retry(fields: TheFields, name: str) -> None:
    """Clear the field's failures, and run its count and report again if they were among them."""
    with fields.open(name) as field:
        field.try_again()
        fields.advance(field)


@router.get("/download")
def download(project: TheProject, fields: TheFields, name: str, file: str | None = None) -> Response:
    """One file of the count or its report, or else all as a zip. It waits until they hold the latest changes."""
    while True:
        with fields.open(name) as field:
            if _is_up_to_date(fields, field):
                described = described_files(field)
                if file is None:
                    return archive(project, described, field.title)
                paths = [path for path in described["files"] if Path(path).name == file]
                return output_file(project, next(iter(paths), file), field.title)
        time.sleep(0.1)


def _is_up_to_date(fields: Fields, field: Field) -> bool:
    field.changed_at = None
    fields.advance(field)
    return _WRITING_FILES.isdisjoint(field.jobs)
