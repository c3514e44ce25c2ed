"""The application: routes, the page's files, and one clear message for each failure."""

import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from xstatic.pkg import leaflet

from msdetect import __version__
from msdetect.core.errors import InputError
from msdetect.imagery.naming import UnknownBandsError
from msdetect.web import api_assistant, api_fields, api_files, api_jobs, api_maps, api_patches, api_shapes
from msdetect.web.assistant import Endpoint
from msdetect.web.assistant_setup import AssistantSetup
from msdetect.web.fields import Fields
from msdetect.web.guard import Guard
from msdetect.web.jobs import Busy, Jobs
from msdetect.web.patches import Conflict
from msdetect.web.project import NotFound, ServedProject
from msdetect.web.wording import WordedResponse

UPLOAD_BYTES = 20 << 30
STATIC = Path(__file__).with_name("static")
_STATUSES = {NotFound: 404, Conflict: 409, InputError: 400, ClientDisconnect: 400, Busy: 429, OSError: 500}


def create_app(
    root: Path,
    *,
    token: str | None = None,
    upload_bytes: int = UPLOAD_BYTES,
    endpoint: Endpoint | None = None,
    assistant_file: Path | None = None,
    warms_up: bool = False,
) -> FastAPI:
    """Without a `token`, it answers only requests from this machine to a loopback name.

    An assistant that is set up in the page is kept in `assistant_file`. `warms_up` prepares the first count at once.
    """
    app = FastAPI(
        title="msdetect",
        version=__version__,
        openapi_url="/api/openapi.json",
        docs_url=None,  # FastAPI's own pages load their scripts from a CDN.
        redoc_url=None,
        lifespan=_with_jobs,
        default_response_class=WordedResponse,
    )
    app.state.project, app.state.upload_bytes, app.state.warms_up = ServedProject(root), upload_bytes, warms_up
    app.state.assistant = AssistantSetup(endpoint, assistant_file)
    app.add_middleware(Guard, token=token, upload_bytes=upload_bytes)
    for kind in _STATUSES:
        app.add_exception_handler(kind, _failure)
    for invalid in (RequestValidationError, ValidationError):
        app.add_exception_handler(invalid, _invalid)
    app.add_exception_handler(HTTPException, _refusal)
    for module in (api_files, api_maps, api_shapes, api_jobs, api_patches, api_fields, api_assistant):
        app.include_router(module.router)
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise, and modules then do not run.
    app.add_api_route("/", _page, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=STATIC))
    app.mount("/leaflet", StaticFiles(directory=leaflet.BASE_DIR))
    return app


@asynccontextmanager
async def _with_jobs(app: FastAPI) -> AsyncIterator[None]:
    app.state.jobs = Jobs(app.state.project)
    app.state.fields = Fields(app.state.project, app.state.jobs)
    if app.state.warms_up:
        app.state.jobs.submit("warm_up", {})
    try:
        yield
    finally:
        app.state.fields.close()
        app.state.jobs.close()


async def _page() -> FileResponse:
    return FileResponse(STATIC / "index.html")


async def _failure(request: Request, error: Exception) -> JSONResponse:
    status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
    remedy = {"needs": "source_bands"} if isinstance(error, UnknownBandsError) else {}
    return WordedResponse({"detail": request.app.state.project.tidy(error)} | remedy, status)


async def _refusal(request: Request, error: Exception) -> JSONResponse:
    assert isinstance(error, HTTPException)
    return WordedResponse({"detail": error.detail}, error.status_code, error.headers)


async def _invalid(request: Request, error: Exception) -> JSONResponse:
    assert isinstance(error, RequestValidationError | ValidationError)
    problem = error.errors()[0]
    name = ".".join(str(part) for part in problem["loc"] if part not in ("body", "query", "path")) or "the request"
    return WordedResponse({"detail": f"The value of {name} cannot be used. Check it.", "rule": problem["msg"]}, 422)
