"""API: the assistant. These are the only routes that reach beyond the server."""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

import anyio.from_thread
import pydantic
from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import StreamingResponse

from msdetect.imagery.scene import Scene
from msdetect.web.api_jobs import result_details
from msdetect.web.assistant import Endpoint, reply
from msdetect.web.assistant_setup import AssistantSetup
from msdetect.web.dependencies import TheAssistant, TheFields, TheProject
from msdetect.web.field_state import StoredTurn
from msdetect.web.field_view import described_result
from msdetect.web.guard import is_loopback
from msdetect.web.project import ServedProject
from msdetect.web.prompt import conversation, picture_for_model, report_for_model
from msdetect.web.schemas import InView, Question, Strict

router = APIRouter(prefix="/api")

_STOPPED = "The reply was stopped before its end."


class Setup(Strict):
    url: str
    model: str
    key: str = pydantic.Field("", description="Empty keeps the key of the same address.")


class NextQuestion(InView):
    content: str = pydantic.Field(min_length=1)


@router.put("/assistant/setup", status_code=204)
def set_up(assistant: TheAssistant, request: Request, asked: Setup) -> None:
    """Choose the assistant's endpoint. Its key is never given back."""
    _refuse_other_machines(request)
    assistant.change(asked.url.strip(), asked.model.strip(), asked.key.strip())


@router.delete("/assistant/setup", status_code=204)
def forget_setup(assistant: TheAssistant, request: Request) -> None:
    """Forget the endpoint and its key."""
    _refuse_other_machines(request)
    assistant.clear()


def _refuse_other_machines(request: Request) -> None:
    if not (request.client and is_loopback(request.client.host)):
        raise HTTPException(403, "The assistant can be set up only on the computer that runs msdetect.")


@router.post("/assistant")
def ask(project: TheProject, assistant: TheAssistant, asked: Question) -> StreamingResponse:
    """Send the picture, the report and the chat to the model.

    Each line is JSON: `text`, which may come with a `notice`; or `error`. Those two have a `code`.
    """
    endpoint, scene = _endpoint(assistant), project.scene(asked.scene, asked.source_bands)
    described = result_details(project, asked.about) if asked.about else None
    messages = _messages(project, scene, described, [dict(turn) for turn in asked.messages], asked)

    async def lines() -> AsyncIterator[str]:
        async for event in reply(endpoint, messages, asked.max_tokens):
            yield json.dumps(event | {"text": ""} if "notice" in event else event) + "\n"

    return StreamingResponse(lines(), media_type="application/x-ndjson")


@router.post("/field/chat", status_code=202)
def ask_about_field(fields: TheFields, assistant: TheAssistant, name: str, asked: NextQuestion) -> None:
    """Add a question to the field's `chat`. The reply grows there, whether or not the page stays open."""
    endpoint = _endpoint(assistant)
    with fields.open(name) as field:
        if field.is_answering:
            raise HTTPException(409, "The assistant is still answering. Wait for it, or stop it.")
        chat, question = field.state.chat, StoredTurn(role="user", content=asked.content)
        answered = [turn for pair in zip(chat[::2], chat[1::2]) if pair[1].content for turn in pair]
        turns = [turn.model_dump(include={"role", "content"}) for turn in (*answered, question)]
        messages = _messages(field.project, field.scene, described_result(field), turns, asked)
        chat += [question, StoredTurn(role="assistant", notice=_STOPPED)]
        loop = anyio.from_thread.run_sync(asyncio.get_running_loop)
        field.reply = asyncio.run_coroutine_threadsafe(_write_reply(chat[-1], endpoint, messages), loop)
        field.reply.add_done_callback(lambda _: field.note_change())


async def _write_reply(turn: StoredTurn, endpoint: Endpoint, messages: list[dict[str, Any]]) -> None:
    """If it is cancelled, the turn keeps its notice that the reply was stopped."""
    notices = []
    async for event in reply(endpoint, messages):
        turn.content += event.get("text", "")
        notices += [event[kind] for kind in ("notice", "error") if kind in event]
    turn.notice = " ".join(notices) or None


@router.delete("/field/chat", status_code=204)
def stop_reply(fields: TheFields, name: str, clear: bool = False) -> None:
    """Stop the reply. With `clear`, also start a new chat."""
    with fields.open(name) as field:
        if field.reply:
            field.reply.cancel()
        if clear:
            field.state.chat = []


def _endpoint(assistant: AssistantSetup) -> Endpoint:
    if assistant.endpoint is None:
        raise HTTPException(503, "No assistant is set up. Start msdetect with --assistant-url and --assistant-model.")
    return assistant.endpoint


def _messages(
    project: ServedProject,
    scene: Scene,
    described: Mapping[str, Any] | None,
    turns: Sequence[Mapping[str, str]],
    asked: InView,
) -> list[dict[str, Any]]:
    report = project.relative(report_for_model(described)) | ({"picture_shows": asked.view} if asked.view else {})
    return conversation(turns, picture_for_model(scene, asked.view, asked.area), report, asked.language)
