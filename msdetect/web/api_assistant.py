"""API: the assistant. This is the only route that reaches beyond the server."""

import json
from collections.abc import AsyncIterator
from typing import Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import StreamingResponse

from msdetect.core.grid import Window
from msdetect.web.api_jobs import result_details
from msdetect.web.assistant import PICTURE_SIDE, AssistantError, Endpoint, conversation, reply, report_for_model
from msdetect.web.schemas import Question, TheProject
from msdetect.web.tiles import view_picture

router = APIRouter(prefix="/api")


@router.post("/assistant")
def ask(project: TheProject, request: Request, asked: Question) -> StreamingResponse:
    """Send the picture, the report and the chat to the model. Each line is JSON: `text`, or `error` and `code`."""
    endpoint = request.app.state.endpoint
    if endpoint is None:
        raise HTTPException(503, "No assistant is set up. Start msdetect with --assistant-url and --assistant-model.")
    scene = project.scene(asked.scene, asked.source_bands)
    whole = scene.grid.window
    window = Window(*map(round, asked.area or whole)).intersection(whole)
    window = whole if window.is_empty else window
    rgba = view_picture(scene, asked.view, window, min(1, PICTURE_SIDE / max(window.width, window.height)))
    report = report_for_model(result_details(project, asked.about) if asked.about else None)
    if "notes" in report:
        report["notes"] = [project.tidy(note) for note in report["notes"]]
    report |= {"picture_shows": asked.view} if asked.view else {}
    messages = conversation([dict(turn) for turn in asked.messages], rgba[..., :3], report, asked.language)
    return StreamingResponse(_lines(endpoint, messages, asked.max_tokens), media_type="application/x-ndjson")


async def _lines(endpoint: Endpoint, messages: list[dict[str, Any]], max_tokens: int | None) -> AsyncIterator[str]:
    try:
        async for piece in reply(endpoint, messages, max_tokens):
            yield json.dumps({"text": endpoint.without_secrets(piece)}) + "\n"
    except AssistantError as error:
        yield json.dumps({"error": endpoint.without_secrets(str(error)), "code": error.code}) + "\n"
