"""What a job's process does: run tasks for a project, and tell the server how they go."""

import logging
import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from msdetect.core.errors import explained, is_expected
from msdetect.core.progress import listen

_NICENESS = 5  # Map tiles come first.
_PROGRESS_SECONDS = 0.1


def work(pipe: Any, root: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the server, which then ends this process.
    threading.Thread(target=_end_with_server, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    sender = _Sender(pipe.send)
    logger = logging.getLogger("msdetect")
    logger.setLevel(logging.INFO)
    logger.addHandler(sender)
    with listen(sender.advance), suppress(EOFError):
        while True:
            sender.send(*_outcome(root, *pipe.recv()))


def _outcome(root: Path, kind: str, options: dict[str, Any]) -> tuple[Any, ...]:
    try:
        from msdetect.web import tasks

        return "done", getattr(tasks, kind)(tasks.ServedProject(root), **options)
    except Exception as error:
        if not is_expected(error):
            traceback.print_exc()
        return "failed", explained(error), is_expected(error)


def _end_with_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)


class _Sender(logging.Handler):
    def __init__(self, send: Callable[[Any], None]) -> None:
        super().__init__()
        self._send, self._sending, self._last_sent = send, threading.Lock(), 0.0

    def send(self, *message: Any) -> None:
        with self._sending:
            self._send(message)

    def emit(self, record: logging.LogRecord) -> None:
        self.send("note", record.getMessage())

    def advance(self, stage: str, done: float, total: float) -> None:
        if done in (0, total) or time.monotonic() - self._last_sent > _PROGRESS_SECONDS:
            self._last_sent = time.monotonic()
            self.send("progress", stage, min(1.0, float(done / total)) if total else None)
