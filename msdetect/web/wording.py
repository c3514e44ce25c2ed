"""The server's messages as the page shows them: in its language, and without options or commands."""

from typing import Any

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from msdetect.core.language import translate
from msdetect.options.report import LANGUAGES

_HEADER = "x-page-language"
_MESSAGES = frozenset({"detail", "doubts", "error", "notes", "notice", "problems", "reason", "stage"})


class WordedResponse(JSONResponse):
    """JSON whose messages are reworded if the page asked for it. Programs get them as the command line does."""

    def render(self, content: Any) -> bytes:
        self._content = content
        return super().render(content)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        language = Headers(scope=scope).get(_HEADER, "")
        if language in LANGUAGES and "content-length" in self.headers:
            self.body = self.render(_worded(self._content, language))
            self.headers["content-length"] = str(len(self.body))
        await super().__call__(scope, receive, send)


def _worded(value: Any, language: str, is_message: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _worded(item, language, key in _MESSAGES) for key, item in value.items()}
    if isinstance(value, list):
        return [_worded(item, language, is_message) for item in value]
    return translate(value, language, in_page=True) if is_message and isinstance(value, str) else value
