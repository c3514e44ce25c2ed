"""Listening: on loopback, or elsewhere behind a token."""

import os
import secrets
import socket
from pathlib import Path

import uvicorn
from platformdirs import user_config_path

from msdetect.core.errors import InputError
from msdetect.web.app import create_app
from msdetect.web.assistant import Endpoint
from msdetect.web.guard import is_loopback

_SHORTEST_TOKEN = 16


def token_for(host: str, chosen: str | None) -> str | None:
    """The user's own; else a new one, unless only this machine can connect."""
    if chosen and (len(chosen) < _SHORTEST_TOKEN or not (chosen.isascii() and chosen.replace("-", "").isalnum())):
        raise InputError(f"MSDETECT_TOKEN is unfit. Give it {_SHORTEST_TOKEN} or more letters and digits, or unset it.")
    return chosen or (None if is_loopback(host) else secrets.token_hex(24))


class Server:
    """It accepts connections from the start, and answers them once it is `run`."""

    def __init__(self, root: Path, host: str, port: int, upload_bytes: int, endpoint: Endpoint | None) -> None:
        token = token_for(host, os.environ.get("MSDETECT_TOKEN"))
        assistant_file = user_config_path("msdetect", appauthor=False) / "assistant.json"
        self._app = create_app(
            root,
            token=token,
            upload_bytes=upload_bytes,
            endpoint=endpoint,
            assistant_file=assistant_file,
            warms_up=True,
        )
        try:
            self._socket = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --port.") from error
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each small answer waits 40 ms.
        name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        self.url = f"http://{name}:{self._socket.getsockname()[1]}/{f'?token={token}' if token else ''}"

    def run(self) -> None:
        config = uvicorn.Config(
            self._app,
            log_level="warning",
            access_log=False,  # It would record the token.
            proxy_headers=False,
            ws="none",
            timeout_graceful_shutdown=2,
        )
        uvicorn.Server(config).run([self._socket])
