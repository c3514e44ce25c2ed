"""Talking to whichever OpenAI-compatible endpoint the user has chosen."""

import json
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

import httpx2

from msdetect.core.errors import InputError
from msdetect.web.guard import is_loopback

Message = dict[str, Any]
Event = dict[str, str]

_MAX_REPLY_CHARACTERS = 100_000
_MAX_REASON_BYTES = 4096
_CONNECT_SECONDS = 10
_ABOUT_PICTURES = re.compile(r"image|multi-?modal|support vision", re.IGNORECASE)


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
                "The assistant needs a web address and a model's name. Give them as in "
                "--assistant-url http://localhost:11434/v1 --assistant-model gemma3:4b"
            )
        if self.key and not (self.key.isascii() and self.key.isprintable()):
            raise InputError("The assistant's key holds a character that no key has. Copy it again.")

    @property
    def host(self) -> str:
        return httpx2.URL(self.url).host

    @property
    def public_url(self) -> str:
        return str(httpx2.URL(self.url).copy_with(userinfo=b"", query=None, fragment=None))

    def without_secrets(self, text: str) -> str:
        url = httpx2.URL(self.url)
        for secret in filter(None, (self.key, url.password, *url.params.values())):
            text = text.replace(secret, "…")
        return text


class AssistantError(Exception):
    """`code` names the kind of failure, and `reason` is the endpoint's own, where it refused the request."""

    def __init__(self, code: str, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.code, self.reason = code, reason


async def reply(endpoint: Endpoint, messages: list[Message], max_tokens: int | None = None) -> AsyncIterator[Event]:
    """The model's answer as it comes: pieces of `text`, any `notice`, and at the end any `error`."""
    body = {"model": endpoint.model, "messages": messages, "stream": True}
    try:
        async for event in _answer(endpoint, body | ({"max_tokens": max_tokens} if max_tokens else {})):
            yield {key: endpoint.without_secrets(text) for key, text in event.items()}
    except AssistantError as error:
        yield {"error": endpoint.without_secrets(str(error)), "code": error.code}


async def _answer(endpoint: Endpoint, body: dict[str, Any]) -> AsyncIterator[Event]:
    """A request that is refused for one of its parts is sent again without that part."""
    try:
        async for event in _post(endpoint, body):
            yield event
        return
    except AssistantError as error:
        *earlier, question = body["messages"]
        if "max_tokens" in body and "max_completion_tokens" in error.reason:  # OpenAI's reasoning models.
            body["max_completion_tokens"] = body.pop("max_tokens")
        elif isinstance(question["content"], list) and _ABOUT_PICTURES.search(error.reason):
            body["messages"] = [*earlier, question | {"content": question["content"][-1]["text"]}]
            yield {"notice": "This model takes no pictures, so it was sent only the report.", "code": "no-picture"}
        else:
            raise
    async for event in _answer(endpoint, body):
        yield event


async def _post(endpoint: Endpoint, body: dict[str, Any]) -> AsyncIterator[Event]:
    base = httpx2.URL(endpoint.url)
    url = base.copy_with(path=f"{base.path.rstrip('/').removesuffix('/chat/completions')}/chat/completions")
    headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
    timeout = httpx2.Timeout(endpoint.timeout, connect=_CONNECT_SECONDS)
    try:
        async with (
            httpx2.AsyncClient(timeout=timeout, trust_env=not is_loopback(endpoint.host)) as client,
            client.stream("POST", url, json=body, headers=headers) as response,
        ):
            if not response.is_success:
                raise await _refusal(response)
            async for event in _events(response):
                yield event
    except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
        message = f"Nothing answers at {endpoint.host}. Start the model's server, or check its address."
        raise AssistantError("unreachable", message) from error
    except httpx2.TimeoutException as error:
        message = f"The model was silent for {endpoint.timeout:g} s. Ask again. --assistant-timeout gives it longer."
        raise AssistantError("slow", message) from error
    except httpx2.HTTPError as error:
        raise AssistantError("broken", "The connection to the model broke. Ask again.") from error


async def _events(response: httpx2.Response) -> AsyncIterator[Event]:
    """A stream that ends with neither a reason nor [DONE] has been cut off."""
    length, ending = 0, None
    async for line in response.aiter_lines():
        kind, _, data = line.partition(":")
        if kind != "data" or not data.strip():
            continue
        text, reason = ("", "stop") if data.strip() == "[DONE]" else _delta(data)
        length += len(text)
        ending = ending or reason or ("length" if length > _MAX_REPLY_CHARACTERS else None)
        if text:
            yield {"text": text}
        if ending:
            break
    if not length and ending == "length":
        raise AssistantError("empty", "The model ran out of room before it began to answer. Start a new chat.")
    if not length:
        raise AssistantError("empty", "The model gave no answer. Check that its address ends in the API's base.")
    if ending in (None, "length", "content_filter"):
        yield {"notice": "The reply was cut short. Ask the model to go on.", "code": "cut-short"}


def _delta(data: str) -> tuple[str, str | None]:
    """The text in one of the stream's events, and why the reply ends there, if it does."""
    try:
        event = json.loads(data)
        if event.get("error"):
            raise AssistantError("failed", f"The model failed: {_reason(data)}")
        choice: dict[str, Any] = next(iter(event.get("choices") or ()), {})
        delta = choice.get("delta") or {}
        return "" + (delta.get("content") or delta.get("refusal") or ""), choice.get("finish_reason")
    except (ValueError, AttributeError, TypeError) as error:
        raise AssistantError("broken", "The answer is not in OpenAI's format. Check the model's address.") from error


async def _refusal(response: httpx2.Response) -> AssistantError:
    status = response.status_code
    if status in (401, 403):  # The reason is left out, since it often quotes part of the key.
        return AssistantError("key", f"The endpoint refused the key ({status}). Check the key.")
    if status == 429:
        wait = response.headers.get("retry-after", "")
        when = f"in {wait} s" if wait.isdecimal() else "in a minute"
        return AssistantError("limit", f"The endpoint's rate limit or quota is used up. Ask again {when}.")
    start = await anext(response.aiter_bytes(_MAX_REASON_BYTES), b"")
    reason = _reason(start.decode(errors="replace")) or response.reason_phrase
    return AssistantError(
        "failed",
        f"The endpoint answered {status}: {reason.rstrip('.')}. Check the address and the model's name.",
        reason,
    )


def _reason(body: str) -> str:
    try:
        document = json.loads(body)
        error = (document[0] if isinstance(document, list) else document)["error"]
        return str(error["message"] if isinstance(error, dict) else error)
    except (ValueError, LookupError, TypeError):
        return ""
