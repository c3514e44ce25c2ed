"""Keeping the cache within its size limit."""

import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

MAX_CACHE_BYTES = 2 * 10**9
_IN_USE_SECONDS = 300
# PURPOSE/FINGERPRINT, with any suffix. Nothing else is touched, since `MSDETECT_CACHE` may name a folder of the user's.
_ENTRIES = "*/" + "[0-9a-f]" * 24


class _Entry(NamedTuple):
    last_used: float
    size: int
    path: Path


def trim_cache(root: Path) -> None:
    """Delete the entries that were used longest ago, until the rest fit.

    Those of the last few minutes stay, and so does the latest of each kind, since a running job may need them.
    """
    entries = []
    for path in (*root.glob(_ENTRIES), *root.glob(f"{_ENTRIES}.*")):
        with suppress(OSError, ValueError):  # Another process has just deleted it, or not yet filled it.
            files = [file.stat() for file in (path, *path.rglob("*")) if file.is_file()]
            last_used = max(max(file.st_atime, file.st_mtime) for file in files)
            entries.append(_Entry(last_used, sum(file.st_size for file in files), path))
    entries.sort()
    excess = sum(entry.size for entry in entries) - MAX_CACHE_BYTES
    latest = {entry.path.parent: entry for entry in entries}
    for entry in entries:
        if excess <= 0 or time.time() - entry.last_used < _IN_USE_SECONDS:
            break
        if entry is not latest[entry.path.parent]:
            with suppress(OSError):  # Windows cannot delete an open file.
                delete = shutil.rmtree if entry.path.is_dir() else Path.unlink
                delete(entry.path)
                excess -= entry.size
