"""API: a scene and its map tiles."""

from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Depends, Response
from fastapi import Path as InPath

from msdetect.core.errors import InputError
from msdetect.web.dependencies import TheJobs, TheProject
from msdetect.web.field_view import colour_scale, scene_details
from msdetect.web.overlays import Layer, result_overlay, shapes_overlay
from msdetect.web.overviews import needs_overviews
from msdetect.web.results import kept_count
from msdetect.web.schemas import OfScene
from msdetect.web.tiles import Tile, encode_tile, scene_tile

router = APIRouter(prefix="/api")

_KEPT_BY_BROWSER = {"Cache-Control": "private, max-age=3600"}


async def _tile(
    zoom: Annotated[int, InPath(ge=-16, le=6)],
    x: Annotated[int, InPath(ge=-(2**20), le=2**20)],
    y: Annotated[int, InPath(ge=-(2**20), le=2**20)],
) -> Tile:
    return Tile(zoom, x, y)


TheTile = Annotated[Tile, Depends(_tile)]


@router.get("/scene")
def describe_scene(project: TheProject, scene: str, source_bands: str | None = None) -> dict[str, Any]:
    """A scene's size, bands, views and counts. Until it is `ready`, post to /api/jobs/overviews."""
    return scene_details(project, project.scene(scene, source_bands))


@router.get("/scale")
def scale_of_view(project: TheProject, scene: str, view: str, source_bands: str | None = None) -> dict[str, Any] | None:
    """The colour scale of a view that shows a vegetation index."""
    return colour_scale(project.scene(scene, source_bands), view)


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
    """One layer of a count. All but `plants`, `density` and `covered` come from its `report`."""
    count = kept_count(project, project.path(result))
    return _as_response(result_overlay(layer, count, project.path(report) if report else None)(tile))


def _as_response(rgba: np.ndarray, headers: dict[str, str] | None = None) -> Response:
    content, media_type = encode_tile(rgba)
    return Response(content, headers=headers, media_type=media_type)
