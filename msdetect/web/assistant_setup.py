"""Which assistant is in use. One that is set up in the page is kept with the user's settings, not in the project."""

import json
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from msdetect.core.files import atomic
from msdetect.web.assistant import Endpoint


class AssistantSetup:
    def __init__(self, given: Endpoint | None, file: Path | None) -> None:
        """An endpoint that is `given` comes before the stored one."""
        self.endpoint, self._file = given, file
        if file and not given:
            with suppress(OSError, ValueError, TypeError):
                self.endpoint = Endpoint(**json.loads(file.read_bytes()))

    def described(self) -> dict[str, str | bool] | None:
        """Without the key, and without the parts of the address that may hold one."""
        if endpoint := self.endpoint:
            shown = {"model": endpoint.model, "host": endpoint.host, "url": endpoint.public_url}
            return shown | {"has_key": bool(endpoint.key)}
        return None

    def change(self, url: str, model: str, key: str) -> None:
        """An empty key keeps the earlier one, but only for the same address, so that no other host is sent it."""
        earlier = self.endpoint
        if earlier and url == earlier.public_url:
            endpoint = replace(earlier, model=model, key=key or earlier.key)
        else:
            endpoint = Endpoint(url, model, key)
        if self._file:
            with atomic(self._file) as draft:
                draft.touch(mode=0o600)
                draft.write_text(json.dumps(asdict(endpoint)), encoding="ascii")
        self.endpoint = endpoint

    def clear(self) -> None:
        if self._file:
            self._file.unlink(missing_ok=True)
        self.endpoint = None
