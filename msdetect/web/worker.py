"""What a job's process does: run tasks in the project folder, and tell the server how they go."""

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

from msdetect.core.errors import InputError, explained
from msdetect.core.progress import listen

_NICENESS = 5  # Map tiles come first.
_PROGRESS_SECONDS = 0.1


def work(pipe: Any, root: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the server, which then ends this process.
    threading.Thread(target=_end_with_server, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    os.chdir(root)
    teller = _Teller(pipe.send)
    logger = logging.getLogger("msdetect")
    logger.setLevel(logging.INFO)
    logger.addHandler(teller)
    with listen(teller.advance), suppress(EOFError):
        while True:
            teller.send(*_outcome(*pipe.recv()))


def _outcome(kind: str, options: dict[str, Any]) -> tuple[Any, ...]:
    try:
        from msdetect.web import tasks

        return "done", getattr(tasks, kind)(**options)
    except (InputError, OSError, MemoryError) as error:
        return "failed", explained(error), True
    except Exception as error:
        traceback.print_exc()
        return "failed", f"msdetect met a fault of its own ({error!r}). Its terminal shows the details.", False


def _end_with_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)


class _Teller(logging.Handler):
    def __init__(self, send: Callable[[Any], None]) -> None:
        super().__init__()
        self._send, self._sending, self._told = send, threading.Lock(), 0.0

    def send(self, *message: Any) -> None:
        with self._sending:
            self._send(message)

    def emit(self, record: logging.LogRecord) -> None:
        self.send("note", record.getMessage())

    def advance(self, stage: str, done: float, total: float) -> None:
        if done in (0, total) or time.monotonic() - self._told > _PROGRESS_SECONDS:
            self._told = time.monotonic()
            self.send("progress", stage, min(1.0, float(done / total)) if total else None)
