"""API: counting, reporting and training."""

import asyncio
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import StreamingResponse
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool

from msdetect.core.errors import InputError
from msdetect.options.count import CountOptions
from msdetect.options.report import ReportOptions
from msdetect.options.train import ModelOptions
from msdetect.reporting.report_folder import SUMMARY
from msdetect.web.api_files import multipart_form, scenes_in
from msdetect.web.dependencies import TheJobs, TheProject
from msdetect.web.downloads import archive
from msdetect.web.jobs import Job, Jobs
from msdetect.web.project import NotFound, ServedProject
from msdetect.web.results import REPORTS, describe, kept_count, latest_report
from msdetect.web.schemas import (
    Box,
    CountFields,
    CountRequest,
    OfResult,
    OfScene,
    ReportRequest,
    TrainRequest,
    checked_options,
)
from msdetect.web.uploads import receive_upload

router = APIRouter(prefix="/api")


@router.post("/count", openapi_extra=multipart_form(**CountFields.model_json_schema()["properties"]))
async def count_upload(project: TheProject, jobs: TheJobs, request: Request) -> dict[str, Any]:
    """Upload a scene, count it, and answer with the JSON of `msdetect count --json`."""
    upload = await receive_upload(request, project)
    try:
        options = CountFields.model_validate({**request.query_params, **upload.fields})
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from error
    scenes = await run_in_threadpool(scenes_in, project, upload.folders)
    if not scenes:
        raise InputError("The upload holds no imagery. Send a GeoTIFF, PNG or JPEG, or a flight's band files.")
    job = await run_in_threadpool(_start_count, project, jobs, scenes, options)
    await asyncio.wrap_future(job.ended)
    if job.state != "done":
        raise HTTPException(400 if job.is_bad_input else 500, job.error or "The count was cancelled.")
    return job.result


@router.post("/jobs/count", status_code=202)
def start_count(project: TheProject, jobs: TheJobs, asked: CountRequest) -> dict[str, Any]:
    """Count a scene into a new folder under counts/."""
    checked_area(asked.area)
    return _start_count(project, jobs, [asked.scene], asked).summary()


def checked_area(area: Box | None) -> Box | None:
    if area and min(area[2] - area[0], area[3] - area[1]) < 8:
        raise InputError("The area to try is too small, or off the picture. Move the map to the field.")
    return area


def _start_count(project: ServedProject, jobs: Jobs, scenes: list[str], asked: Any) -> Job:
    paths = [project.scene(name, asked.source_bands).path for name in scenes]
    options = checked_options(project, asked, CountOptions)
    return jobs.submit("count", options | {"scenes": paths, "area": getattr(asked, "area", None)})


@router.post("/jobs/report", status_code=202)
def start_report(project: TheProject, jobs: TheJobs, asked: ReportRequest) -> dict[str, Any]:
    """Find rows and gaps, and write a count's report into a new folder inside the count's."""
    count = kept_count(project, project.path(asked.result))
    project.scene(project.name(project.inside(count.source)), ",".join(count.bands))
    options = checked_options(project, asked, ReportOptions)
    return jobs.submit("report", options | {"result": project.path(asked.result)}).summary()


@router.post("/jobs/train", status_code=202)
def start_training(project: TheProject, jobs: TheJobs, asked: TrainRequest) -> dict[str, Any]:
    """Train on the project's labels, and score the new model and the `old` one on the same held-out ground."""
    return jobs.submit("train", training_options(project, asked)).summary()


def training_options(project: ServedProject, asked: TrainRequest) -> dict[str, Any]:
    project.model(asked.old)
    scenes = None if asked.scenes is None else [project.path(name) for name in asked.scenes]
    return checked_options(project, asked, ModelOptions) | {"old": asked.old, "scenes": scenes}


@router.post("/jobs/stack", status_code=202)
def start_stack(project: TheProject, jobs: TheJobs, asked: OfScene) -> dict[str, Any]:
    """Write a flight's aligned bands as one GeoTIFF in stacks/."""
    scene = project.scene(asked.scene, asked.source_bands)
    return jobs.submit("stack", dict(asked) | {"scene": project.name(scene.path)}).summary()


@router.get("/jobs/{id}")
async def job_state(jobs: TheJobs, id: str) -> dict[str, Any]:
    """`state` is waiting, running, done (with the command's JSON as `result`), failed (with `error`) or cancelled."""
    return jobs.get(id).summary()


@router.delete("/jobs/{id}")
def cancel_job(jobs: TheJobs, id: str) -> dict[str, Any]:
    """Stop a job."""
    jobs.cancel(jobs.get(id))
    return jobs.get(id).summary()


@router.get("/result")
def result_details(project: TheProject, asked: Annotated[OfResult, Query()]) -> dict[str, Any]:
    """A count's figures, emergence, report and files."""
    folder = project.path(asked.result)
    report = project.path(asked.report) if asked.report else latest_report(folder)
    if report and not (report.parent == folder / REPORTS and (report / SUMMARY).is_file()):
        raise NotFound(f"{report} is not a report of that count. Leave it out to get the latest.")
    return describe(project, folder, report, asked.seeds, asked.manual)


@router.get("/archive")
def download_all(project: TheProject, asked: Annotated[OfResult, Query()]) -> StreamingResponse:
    """Every file of a count and its report, as a zip."""
    return archive(project, result_details(project, asked), Path(asked.result).name)
