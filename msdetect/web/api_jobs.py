"""API: counting, reporting and training, and what they write."""

import asyncio
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, StreamingResponse
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool

from msdetect.core.errors import InputError
from msdetect.core.project import COUNTS, LABELS, MODELS, STACKS
from msdetect.options.count import CountOptions
from msdetect.options.report import ReportOptions
from msdetect.web.api_maps import multipart_form, scenes_in
from msdetect.web.jobs import Job, Jobs
from msdetect.web.project import SHAPES, NotFound, ServedProject
from msdetect.web.results import REPORTS, describe, kept_count, latest_report
from msdetect.web.schemas import (
    CountFields,
    CountRequest,
    OfResult,
    OfScene,
    ReportRequest,
    TheJobs,
    TheProject,
    TrainRequest,
    checked_options,
)
from msdetect.web.uploads import receive_upload
from msdetect.workflows.report import SUMMARY

router = APIRouter(prefix="/api")

_OUTPUTS = (COUNTS, LABELS, MODELS, SHAPES, STACKS)


@router.post("/count", openapi_extra=multipart_form(**CountFields.model_json_schema()["properties"]))
async def count_upload(project: TheProject, jobs: TheJobs, request: Request) -> dict[str, Any]:
    """Upload a scene, count it, and answer with the JSON of `msdetect count --json`."""
    upload = await receive_upload(request, project)
    try:
        options = CountFields.model_validate({**request.query_params, **upload.fields})
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from error
    scenes = await run_in_threadpool(scenes_in, project, upload.folder)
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
    if asked.area and min(asked.area[2] - asked.area[0], asked.area[3] - asked.area[1]) < 8:
        raise InputError("The area to try is too small, or off the picture. Move the map to the field.")
    return _start_count(project, jobs, [asked.scene], asked).summary()


def _start_count(project: ServedProject, jobs: Jobs, scenes: list[str], asked: Any) -> Job:
    paths = [project.scene(name, asked.source_bands).path for name in scenes]
    options = checked_options(project, asked, CountOptions)
    return jobs.submit("count", options | {"scenes": paths, "area": getattr(asked, "area", None)})


@router.post("/jobs/report", status_code=202)
def start_report(project: TheProject, jobs: TheJobs, asked: ReportRequest) -> dict[str, Any]:
    """Find rows and gaps, and write a count's report into a new folder inside the count's."""
    count = kept_count(project.path(asked.result))
    project.scene(project.name(project.inside(count.source)), ",".join(count.bands))
    options = checked_options(project, asked, ReportOptions)
    return jobs.submit("report", options | {"result": project.path(asked.result)}).summary()


@router.post("/jobs/train", status_code=202)
def start_training(project: TheProject, jobs: TheJobs, asked: TrainRequest) -> dict[str, Any]:
    """Train on the project's labels, and score the new model and the `old` one on the same held-out ground."""
    return jobs.submit("train", dict(asked) | {"old": project.model(asked.old)}).summary()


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


@router.get("/file")
def download(project: TheProject, path: str) -> FileResponse:
    """A file in counts/, labels/, models/, shapes/ or stacks/."""
    file = _output(project, path)
    return FileResponse(file, filename=file.name)


@router.get("/archive")
def download_all(project: TheProject, asked: Annotated[OfResult, Query()]) -> StreamingResponse:
    """Every file of a count and its report, as a zip."""
    described = result_details(project, asked)
    files = [_output(project, name) for name in described["files"]]
    scratch = tempfile.TemporaryFile()  # noqa: SIM115  # Closed once it is sent.
    with zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for file in files:
            archive.write(
                file, f"{'count' if project.name(file.parent) == described['result'] else 'report'}/{file.name}"
            )
    headers = {"Content-Disposition": 'attachment; filename="msdetect-results.zip"'}
    return StreamingResponse(_chunks(scratch), headers=headers, media_type="application/zip")


def _output(project: ServedProject, name: str) -> Path:
    file = project.path(name)
    if not file.is_file() or file.relative_to(project.root).parts[0] not in _OUTPUTS:
        raise NotFound(f"{name} is not a file that msdetect wrote. Choose one in {', '.join(_OUTPUTS)}.")
    return file


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(1 << 20):
            yield chunk
