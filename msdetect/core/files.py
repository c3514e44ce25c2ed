"""Outputs that appear whole or not at all, and the one disposable cache."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from msdetect.core.errors import InputError

PathLike = str | os.PathLike[str]


def one_or_many(paths: PathLike | Sequence[PathLike]) -> Sequence[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else paths


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path at which to write a file or folder; it replaces `target` if the block succeeds."""
    created = [folder for folder in target.absolute().parents if not folder.exists()]
    target.parent.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=".unfinished-", dir=target.parent))
    try:
        yield staging / target.name
        _swap(staging / target.name, target, staging / f"{target.name}.replaced")
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        for folder in created:
            with suppress(OSError):  # Only the folders that a failure left empty go.
                folder.rmdir()


def _swap(finished: Path, target: Path, aside: Path) -> None:
    if finished.is_dir() and target.is_dir():  # No system renames one folder over another.
        target.replace(aside)
    try:
        finished.replace(target)
    except BaseException:
        if aside.exists():
            aside.replace(target)
        raise


def refuse_to_replace(target: Path, force: bool) -> None:
    if target.exists() and not force:
        raise InputError(f"{target} already exists. Choose another name, or pass --force to replace it.")


def cache_folder(purpose: str) -> Path:
    """A folder that can be deleted at any time. `MSDETECT_CACHE` moves it."""
    folder = Path(os.environ.get("MSDETECT_CACHE") or user_cache_path("msdetect", appauthor=False)) / purpose
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def fingerprint(*parts: object) -> str:
    """A cache key. A `Path` stands for its file's place, size and time of change; the rest for their `repr`."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            status = part.stat()
            part = (str(part.resolve()), status.st_size, status.st_mtime_ns)
        digest.update(part if isinstance(part, bytes) else repr(part).encode())
    return digest.hexdigest()[:24]
