"""API: the project's scenes, uploads, map tiles and drawn shapes."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Depends, Request, Response
from fastapi import Path as InPath
from starlette.concurrency import run_in_threadpool

from msdetect.core.errors import InputError
from msdetect.core.files import fingerprint
from msdetect.imagery.sources import scene_paths
from msdetect.web import drawn
from msdetect.web.overlays import Layer, result_overlay, shapes_overlay
from msdetect.web.overviews import needs_overviews
from msdetect.web.project import ServedProject
from msdetect.web.results import results_of
from msdetect.web.schemas import BoundaryRequest, OfScene, PlotsRequest, TheJobs, TheProject
from msdetect.web.tiles import Tile, encode_tile, scene_tile, views
from msdetect.web.uploads import ACCEPTED, receive_upload

router = APIRouter(prefix="/api")

_FILES = {"type": "array", "items": {"type": "string", "format": "binary"}}
_KEPT_BY_BROWSER = {"Cache-Control": "private, max-age=3600"}


def multipart_form(**fields: Any) -> dict[str, Any]:
    """The OpenAPI description of a form that a route streams itself."""
    schema = {"type": "object", "required": ["file"], "properties": {"file": _FILES, **fields}}
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}


async def _tile(
    zoom: Annotated[int, InPath(ge=-16, le=6)],
    x: Annotated[int, InPath(ge=-(2**20), le=2**20)],
    y: Annotated[int, InPath(ge=-(2**20), le=2**20)],
) -> Tile:
    return Tile(zoom, x, y)


TheTile = Annotated[Tile, Depends(_tile)]


@router.get("/project")
def project_contents(project: TheProject, request: Request) -> dict[str, Any]:
    """The scenes, shapes, tables and models in the project folder, the upload limit, and the assistant's model."""
    endpoint = request.app.state.endpoint
    assistant = endpoint and {"model": endpoint.model, "host": endpoint.host}
    uploads = {"bytes": request.app.state.upload_bytes, "suffixes": ACCEPTED}
    return project.contents() | {"uploads": uploads, "assistant": assistant}


@router.post("/uploads", openapi_extra=multipart_form())
async def upload(project: TheProject, request: Request) -> dict[str, list[str]]:
    """Store files in a new folder under uploads/. Band files sent together become one scene."""
    folder = (await receive_upload(request, project)).folder
    return {"scenes": await run_in_threadpool(scenes_in, project, folder)} | project.files_in(folder)


def scenes_in(project: ServedProject, folder: Path) -> list[str]:
    return [project.name(path) for path in scene_paths(folder)]


@router.get("/scene")
def scene_details(project: TheProject, scene: str, source_bands: str | None = None) -> dict[str, Any]:
    """A scene's size, bands, views and counts. Until it is `ready`, post to /api/jobs/overviews."""
    opened = project.scene(scene, source_bands)
    return {
        "width": opened.grid.width,
        "height": opened.grid.height,
        "pixel_metres": opened.grid.pixel_metres,
        "bands": opened.bands,
        "date": opened.date,
        "views": list(views(opened)),
        "version": fingerprint(*opened.files),
        "ready": not needs_overviews(opened),
        "results": results_of(project, opened.path),
    }


@router.post("/jobs/overviews", status_code=202)
def start_overviews(project: TheProject, jobs: TheJobs, asked: OfScene) -> dict[str, Any]:
    """Build a large scene's overviews in the cache."""
    project.scene(asked.scene, asked.source_bands)
    return jobs.submit("overviews", dict(asked), shared=True).summary()


@router.get("/tiles/{zoom}/{x}/{y}")
def tile_of_scene(
    project: TheProject,
    tile: TheTile,
    scene: str,
    source_bands: str | None = None,
    view: str | None = None,
    version: str | None = None,
) -> Response:
    """256 × 256 pixels of a scene. Zoom 0 is full size, and -1 half. With the scene's `version`, it may be cached."""
    opened = project.scene(scene, source_bands)
    if tile.zoom < -2 and needs_overviews(opened):
        raise InputError(f"{opened.path} has no overviews yet. Open it again, or post to /api/jobs/overviews.")
    return _as_response(scene_tile(opened, view, tile), _KEPT_BY_BROWSER if version else None)


@router.get("/layers/shapes/{zoom}/{x}/{y}")
def tile_of_shapes(
    project: TheProject, tile: TheTile, shapes: str, scene: str, source_bands: str | None = None
) -> Response:
    """The outlines of a file's polygons on a scene."""
    return _as_response(shapes_overlay(project.path(shapes), project.scene(scene, source_bands).grid)(tile))


@router.get("/layers/{layer}/{zoom}/{x}/{y}")
def tile_of_result(
    project: TheProject, layer: Layer, tile: TheTile, result: str, report: str | None = None
) -> Response:
    """One layer of a count. Rows, gaps and plots come from its `report`."""
    return _as_response(result_overlay(layer, project.path(result), project.path(report) if report else None)(tile))


def _as_response(rgba: np.ndarray, headers: dict[str, str] | None = None) -> Response:
    content, media_type = encode_tile(rgba)
    return Response(content, headers=headers, media_type=media_type)


@router.post("/shapes/boundary", status_code=201)
def draw_boundary(project: TheProject, asked: BoundaryRequest) -> dict[str, str]:
    """Save a polygon in shapes/."""
    scene = project.scene(asked.scene, asked.source_bands)
    return {"shapes": project.name(drawn.save_boundary(project, scene, np.array(asked.corners)))}


@router.post("/shapes/plots", status_code=201)
def draw_plots(project: TheProject, asked: PlotsRequest) -> dict[str, str]:
    """Save a grid of plots in shapes/, as `msdetect plots` does."""
    scene, layout = project.scene(asked.scene, asked.source_bands), (asked.rows, asked.columns, asked.alley)
    return {
        "shapes": project.name(drawn.save_plots(project, scene, np.array(asked.corners), *layout, asked.serpentine))
    }
