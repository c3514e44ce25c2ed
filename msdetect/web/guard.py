"""Who may use the app: its own page and programs on this machine, or else whoever holds the token."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from msdetect.web.wording import WordedResponse

MAX_JSON_BYTES = 4 << 20
_UPLOAD_PATHS = ("/api/uploads", "/api/count")
_COOKIE = "msdetect-token"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Guard:
    """Refuses other sites and oversized bodies, and tells the browser to run nothing but the app's own files."""

    def __init__(self, app: ASGIApp, token: str | None, upload_bytes: int) -> None:
        self._app, self._token, self._upload_bytes = app, token, upload_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope)
        limit = self._upload_bytes if scope["path"] in _UPLOAD_PATHS else MAX_JSON_BYTES
        left = limit

        async def counted_receive() -> Message:
            nonlocal left
            message = await receive()
            left -= len(message.get("body", b""))
            if left < 0:
                raise HTTPException(413, _too_large(limit))
            return message

        async def hardened_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        return await (self._answer_instead(request, limit) or self._app)(scope, counted_receive, hardened_send)

    def _answer_instead(self, request: Request, limit: int) -> Response | None:
        headers = request.headers
        host = headers.get("host", "")
        # A site that points its own name at this machine still sends that name.
        if not self._token and not (is_loopback(_name_in(host)) and request.client and is_loopback(request.client[0])):
            return _refusal(403, "msdetect answers only at localhost. For another address, start it with --host.")
        is_visit = request.method == "GET" and request.scope["path"] == "/"
        is_foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if not is_visit and (is_foreign or headers.get("origin", f"//{host}").partition("//")[2] != host):
            return _refusal(403, "Another site may not use msdetect. Open its own page.")
        if self._token and is_visit and self._is_token(request.query_params.get("token")):
            response = RedirectResponse("/", 303)  # Takes the token out of the address bar.
            response.set_cookie(_COOKIE, self._token, httponly=True, samesite="lax")
            return response
        offered = (request.cookies.get(_COOKIE), headers.get("authorization", "").removeprefix("Bearer "))
        if self._token and not any(map(self._is_token, offered)):
            return _refusal(401, "This needs a token. Open the whole address that `msdetect serve` printed.")
        length = headers.get("content-length", "")
        return _refusal(413, _too_large(limit)) if length.isdecimal() and int(length) > limit else None

    def _is_token(self, offered: str | None) -> bool:
        return bool(offered) and secrets.compare_digest(str(offered).encode(), str(self._token).encode())


def _name_in(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None


def _too_large(limit: int) -> str:
    return f"The request is over the limit of {limit / 2**20:,.0f} MB. Copy large files into the project folder."


def _refusal(status: int, message: str) -> Response:
    return WordedResponse({"detail": message}, status)
