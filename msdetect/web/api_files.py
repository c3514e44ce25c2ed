"""API: what the project holds; uploading, downloading, renaming and deleting."""

from itertools import chain
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import FileResponse
from starlette.concurrency import run_in_threadpool

from msdetect.imagery.sources import scene_paths
from msdetect.labels.dataset import find_imagery
from msdetect.web import housekeeping
from msdetect.web.dependencies import TheAssistant, TheFields, TheProject
from msdetect.web.downloads import output_file
from msdetect.web.project import KINDS, ServedProject
from msdetect.web.results import results_of
from msdetect.web.schemas import Strict
from msdetect.web.uploads import ACCEPTED, receive_upload

router = APIRouter(prefix="/api")

_FILES = {"type": "array", "items": {"type": "string", "format": "binary"}}


class NewName(Strict):
    path: str
    name: str


def multipart_form(**fields: Any) -> dict[str, Any]:
    """The OpenAPI description of a form that a route streams itself."""
    schema = {"type": "object", "required": ["file"], "properties": {"file": _FILES, **fields}}
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}


@router.get("/project")
def project_contents(
    project: TheProject, fields: TheFields, assistant: TheAssistant, request: Request
) -> dict[str, Any]:
    """The scenes, shapes, tables, models and counts in the project, the upload limit, and the assistant's model."""
    return project.contents() | {
        "counts": results_of(project),
        "latest_field": fields.latest(),
        "uploads": {"bytes": request.app.state.upload_bytes, "suffixes": ACCEPTED},
        "assistant": assistant.described(),
    }


@router.get("/labelled")
def labelled_scenes(project: TheProject, source_bands: str | None = None) -> list[dict[str, Any]]:
    """The scenes that have labels to train on."""
    found = {item.scene.path.resolve(): item.labels for item in find_imagery([project.root], source_bands).labelled}
    return [{"scene": project.name(path), "plants": len(found[path].plants)} for path in filter(project.holds, found)]


@router.get("/stray-patches")
def stray_patches(project: TheProject) -> list[str]:
    """The patches whose image is gone, or has been replaced."""
    return housekeeping.stray_patches(project)


@router.post("/uploads", openapi_extra=multipart_form())
async def upload(project: TheProject, request: Request) -> dict[str, list[str]]:
    """Store files under uploads/. A flight's band files become one scene, and several images one of the `fields`."""
    folders = (await receive_upload(request, project)).folders
    scenes = [await run_in_threadpool(scenes_in, project, [folder]) for folder in folders]
    fields = [found[0] if len(found) == 1 else project.name(folder) for folder, found in zip(folders, scenes) if found]
    others = {kind: [name for folder in folders for name in project.files_in(folder)[kind]] for kind in KINDS}
    return {"scenes": list(chain(*scenes)), "fields": fields} | others


def scenes_in(project: ServedProject, folders: list[Path]) -> list[str]:
    return [project.name(path) for folder in folders for path in scene_paths(folder)]


@router.get("/file")
def download(project: TheProject, path: str) -> FileResponse:
    """A file in counts/, labels/, models/, reports/, shapes/ or stacks/."""
    return output_file(project, path)


@router.patch("/file")
def rename(project: TheProject, fields: TheFields, asked: NewName) -> dict[str, str]:
    """Rename a scene, folder, model, table or file of shapes. Fields that use it go on using it."""
    fields.refuse_if_busy(asked.path)
    renamed = housekeeping.rename(project, asked.path, asked.name)
    fields.follow(asked.path, renamed)
    return {"path": renamed}


@router.delete("/file", status_code=204)
def delete(project: TheProject, fields: TheFields, path: str) -> None:
    """Move one of those, a count or a stray patch to the system's recycle bin."""
    fields.refuse_if_busy(path)
    housekeeping.delete(project, path)
    fields.follow(path, None)
