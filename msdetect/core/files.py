"""Outputs that appear whole or not at all, and the one disposable cache."""

import hashlib
import itertools
import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from cachetools.func import ttl_cache
from platformdirs import user_cache_path

from msdetect.core.cache import trim_cache
from msdetect.core.errors import InputError

PathLike = str | os.PathLike[str]
UNFINISHED = ".unfinished-"
_ABANDONED_SECONDS = 24 * 3600
_SIGNED_PIECES, _SIGNED_BYTES = 64, 1 << 14
_TRIM_SECONDS = 60
_PROBE = bytes(1 << 16)


class InUseError(InputError, OSError):
    """Windows cannot replace a file that another program has open."""


def one_or_many(paths: PathLike | Sequence[PathLike]) -> Sequence[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else paths


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path at which to write a file or a new folder; it becomes `target` if the block succeeds."""
    with _staging(target.parent) as draft:
        with _checking_disk_space(draft, target):
            yield draft / target.name
        try:
            (draft / target.name).replace(target)
        except PermissionError as error:
            raise _in_use(target, draft) from error


@contextmanager
def atomic_files(folder: Path, earlier: Iterable[Path] = (), record: str | None = None) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds its files join `folder` and the `earlier` ones go; others stay.

    The file named `record` is removed first and added last, so it never describes a mix of old and new files.
    """
    if not folder.exists():
        with atomic(folder) as draft:
            draft.mkdir()
            yield draft
        return
    with _staging(folder) as draft:
        with _checking_disk_space(draft, folder):
            yield draft
        new = [path.relative_to(draft) for path in draft.rglob("*") if path.is_file()]
        old = {name for name in (*new, *(path.relative_to(folder) for path in earlier)) if (folder / name).is_file()}
        aside = unused(folder / "earlier")  # Not hidden, so the user finds the files if the process is killed.
        moves = [(folder / name, aside / name) for name in sorted(old, key=lambda name: str(name) != record)]
        moves += [(draft / name, folder / name) for name in sorted(new, key=lambda name: str(name) == record)]
        _move_all(moves, draft, aside)


def _move_all(moves: list[tuple[Path, Path]], draft: Path, aside: Path) -> None:
    done: list[tuple[Path, Path]] = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            done.append((source, target))
            source.replace(target)
    except BaseException as error:
        for source, target in reversed(done):
            if not source.exists():
                target.replace(source)
        shutil.rmtree(aside, ignore_errors=True)
        if isinstance(error, PermissionError) and done:
            raise _in_use(done[-1][0], draft) from error
        raise
    shutil.rmtree(aside, ignore_errors=True)


def _in_use(blocked: Path, draft: Path) -> InUseError:
    kept = draft.rename(unused(draft.with_name("new")))
    return InUseError(
        f"{blocked} is open in another program, such as Excel or QGIS, so nothing was replaced. The new files are "
        f"in {kept}. Use them there, or close that program and run the command again."
    )


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    created = [place for place in (folder.absolute(), *folder.absolute().parents) if not place.exists()]
    staging = folder / f"{UNFINISHED}{secrets.token_hex(4)}"
    staging.mkdir(parents=True)
    _clear_abandoned_drafts(folder.absolute())
    try:
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        for place in created:
            with suppress(OSError):  # Only the folders that a failure left empty go.
                place.rmdir()


@cache
def _clear_abandoned_drafts(folder: Path) -> None:
    """A killed run cannot tidy up, and its hidden draft may be a whole mosaic."""
    for draft in folder.glob(f"{UNFINISHED}*"):
        with suppress(OSError):  # The run that owns it has just removed it.
            if time.time() - max(path.stat().st_mtime for path in (draft, *draft.rglob("*"))) > _ABANDONED_SECONDS:
                shutil.rmtree(draft)


@contextmanager
def _checking_disk_space(draft: Path, target: Path) -> Iterator[None]:
    """GDAL may report a full disk obscurely or not at all. If the largest file cannot grow, that is what happened."""
    try:
        yield
    finally:
        try:
            files = [(path.stat().st_size, path) for path in draft.rglob("*") if path.is_file()]
            for size, largest in sorted(files)[-1:]:
                with largest.open("ab") as file:
                    try:
                        file.write(_PROBE)
                    finally:
                        file.truncate(size)
        except (FileNotFoundError, PermissionError):
            pass  # After a failure, a thread may still be at work there.
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(target)) from error


def numbered(path: Path) -> Iterator[Path]:
    """NAME, NAME-2, NAME-3 and so on."""
    yield path
    yield from (path.with_name(f"{path.name}-{number}") for number in itertools.count(2))


def unused(path: Path) -> Path:
    """The first of NAME, NAME-2, NAME-3 and so on that does not exist."""
    return next(name for name in numbered(path) if not name.exists())


def refuse_to_replace(target: Path, force: bool) -> None:
    if target.exists() and not force:
        raise InputError(f"{target} already exists. Choose another name. To replace it, give --force.")


def cache_folder(purpose: str) -> Path:
    """A folder that can be deleted at any time. `MSDETECT_CACHE` moves it.

    Name each entry by a `fingerprint`. Old entries are deleted when the cache is full.
    """
    root = Path(os.environ.get("MSDETECT_CACHE") or user_cache_path("msdetect", appauthor=False))
    _trim_now_and_then(root)
    (root / purpose).mkdir(parents=True, exist_ok=True)
    return root / purpose


_trim_now_and_then = ttl_cache(ttl=_TRIM_SECONDS)(trim_cache)


def file_signature(file: Path) -> str:
    """A short digest of a file's size and of pieces from all over it. A copy or a renamed file has the same."""
    size, pieces = file.stat().st_size, []
    with file.open("rb") as stream:
        for start in range(0, size, max(_SIGNED_BYTES, size // _SIGNED_PIECES)):
            stream.seek(start)
            pieces.append(stream.read(_SIGNED_BYTES))
    return fingerprint(size, *pieces)


def fingerprint(*parts: object) -> str:
    """A cache key. A `Path` stands for its file's place, size and time of change; the rest for their `repr`."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            status = part.stat()
            part = (str(part.resolve()), status.st_size, status.st_mtime_ns)
        digest.update(part if isinstance(part, bytes) else repr(part).encode())
    return digest.hexdigest()[:24]
