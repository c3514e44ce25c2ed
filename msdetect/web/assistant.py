"""A chat about the picture and its report, with whichever OpenAI-compatible endpoint the user has configured."""

import base64
import json
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import httpx2
import numpy as np

from msdetect.core.errors import InputError
from msdetect.imagery.pictures import encode_picture
from msdetect.web.guard import is_loopback

LANGUAGES = {"en": "English", "zh": "Simplified Chinese"}
PICTURE_SIDE = 1024
MAX_PLOTS = 60  # A local model's context is small.
_MAX_REPLY_CHARACTERS = 100_000
_MAX_REASON_BYTES = 4096
_CONNECT_SECONDS = 10
_PRIVATE = ("source", "folder", "report", "files", "dates", "check")
_BRIEF = (
    "You advise an agronomist. The picture is a drone view of a field or a part of it. The report is of the whole "
    "counted area, and was computed by a plant-counting program: quote its figures, do not count plants yourself, and "
    "say so if a figure that you need is not in it. Lengths are in the report's unit. Answer in {language}, in plain "
    "text without Markdown.\n\nReport: {report}"
)


@dataclass(frozen=True)
class Endpoint:
    url: str = field(repr=False)  # The base, to which /chat/completions is added.
    model: str
    key: str | None = field(default=None, repr=False)
    timeout: float = 120  # The longest silence, in seconds.

    def __post_init__(self) -> None:
        try:
            is_web = httpx2.URL(self.url).scheme in ("http", "https") and self.host
        except httpx2.InvalidURL:
            is_web = False
        if not is_web or not self.model:
            raise InputError(
                "The assistant needs a web address and a model's name, such as "
                "--assistant-url http://localhost:11434/v1 --assistant-model gemma3:4b"
            )
        if self.key and not (self.key.isascii() and self.key.isprintable()):
            raise InputError("The assistant's key holds a character that no key has. Copy it again.")

    @property
    def host(self) -> str:
        return httpx2.URL(self.url).host

    def without_secrets(self, text: str) -> str:
        url = httpx2.URL(self.url)
        for secret in filter(None, (self.key, url.password, *url.params.values())):
            text = text.replace(secret, "…")
        return text


class AssistantError(Exception):
    """`code` lets the page say it in the user's language."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def report_for_model(described: Mapping[str, Any] | None) -> dict[str, Any]:
    """A count's figures, without any path on this machine."""
    if described is None:
        return {"count": "not counted yet"}
    summary = {key: value for key, value in (described["summary"] or {}).items() if key not in _PRIVATE}
    if len(plots := summary.get("plots") or ()) > MAX_PLOTS:
        summary |= {"plots": plots[:MAX_PLOTS], "plots_left_out": len(plots) - MAX_PLOTS}
    figures = dict(described["figures"])
    figures[figures.pop("trait_name")] = figures.pop("trait") or "unknown"
    known = summary | figures | {"warnings": described["doubts"], "only_a_small_trial_area": described["trial"]}
    return {key: value for key, value in known.items() if value is not None and value != []}


def conversation(
    turns: Sequence[Mapping[str, str]], rgb: np.ndarray, report: Mapping[str, Any], language: str
) -> list[dict[str, Any]]:
    """The picture and report go with the latest question, since both may have changed and some models lack a
    system role."""
    picture = f"data:image/jpeg;base64,{base64.b64encode(encode_picture(rgb, '.jpg')).decode()}"
    brief = _BRIEF.format(language=LANGUAGES[language], report=json.dumps(report, ensure_ascii=False))
    parts = [
        {"type": "image_url", "image_url": {"url": picture}},
        {"type": "text", "text": f"{brief}\n\nQuestion: {turns[-1]['content']}"},
    ]
    return [*map(dict, turns[:-1]), {"role": "user", "content": parts}]


async def reply(endpoint: Endpoint, messages: list[dict[str, Any]], max_tokens: int | None) -> AsyncIterator[str]:
    """The model's answer, piece by piece."""
    base = httpx2.URL(endpoint.url)
    url = base.copy_with(path=f"{base.path.rstrip('/').removesuffix('/chat/completions')}/chat/completions")
    body = {"model": endpoint.model, "messages": messages, "stream": True}
    body |= {"max_tokens": max_tokens} if max_tokens else {}
    headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
    timeout = httpx2.Timeout(endpoint.timeout, connect=_CONNECT_SECONDS)
    length = 0
    try:
        async with (
            httpx2.AsyncClient(timeout=timeout, trust_env=not is_loopback(endpoint.host)) as client,
            client.stream("POST", url, json=body, headers=headers) as response,
        ):
            if not response.is_success:
                raise await _refusal(response)
            async for piece in _pieces(response):
                length += len(piece)
                yield piece
                if length > _MAX_REPLY_CHARACTERS:
                    return
    except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
        message = f"Nothing answers at {endpoint.host}. Start the model's server, or check --assistant-url."
        raise AssistantError("unreachable", message) from error
    except httpx2.TimeoutException as error:
        message = f"The model was silent for {endpoint.timeout:g} s. Try again, or raise --assistant-timeout."
        raise AssistantError("slow", message) from error
    except httpx2.HTTPError as error:
        raise AssistantError("broken", "The connection to the model broke. Ask again.") from error
    if not length:
        raise AssistantError("empty", "The model gave no answer. Check that --assistant-url ends in the API's base.")


async def _pieces(response: httpx2.Response) -> AsyncIterator[str]:
    async for line in response.aiter_lines():
        kind, _, data = line.partition(":")
        if kind != "data" or not data.strip():
            continue
        if data.strip() == "[DONE]":
            return
        try:
            event = json.loads(data)
            if event.get("error"):
                raise AssistantError("failed", f"The model failed: {_reason(data)}")
            deltas = [choice.get("delta") or {} for choice in event.get("choices") or ()]
            text = "".join(delta.get("content") or delta.get("refusal") or "" for delta in deltas)
        except (ValueError, AttributeError, TypeError) as error:
            raise AssistantError("broken", "The answer is not in OpenAI's format. Check --assistant-url.") from error
        if text:
            yield text


async def _refusal(response: httpx2.Response) -> AssistantError:
    status = response.status_code
    if status in (401, 403):  # The reason is left out, since it often quotes part of the key.
        return AssistantError("key", f"The endpoint refused the key ({status}). Check MSDETECT_ASSISTANT_KEY.")
    if status == 429:
        wait = response.headers.get("retry-after", "")
        when = f"in {wait} s" if wait.isdecimal() else "in a minute"
        return AssistantError("limit", f"The endpoint's rate limit or quota is used up. Ask again {when}.")
    start = await anext(response.aiter_bytes(_MAX_REASON_BYTES), b"")
    reason = _reason(start.decode(errors="replace")) or response.reason_phrase
    remedy = "Check the address, the model's name, and that the model takes pictures."
    return AssistantError("failed", f"The endpoint answered {status}: {reason.rstrip('.')}. {remedy}")


def _reason(body: str) -> str:
    try:
        document = json.loads(body)
        error = (document[0] if isinstance(document, list) else document)["error"]
        return str(error["message"] if isinstance(error, dict) else error)
    except (ValueError, LookupError, TypeError):
        return ""
