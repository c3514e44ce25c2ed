"""Folders of results. Each has a JSON record that lists its files, so that only those are ever replaced."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from msdetect.core.errors import InputError
from msdetect.core.files import atomic_files


def earlier_record(path: Path) -> dict[str, Any]:
    """Empty unless msdetect wrote it."""
    with suppress(OSError, ValueError, RecursionError):
        record = json.loads(path.read_bytes())
        if isinstance(record, dict) and isinstance(record.get("files"), list):
            return record
    return {}


def refuse_others_files(path: Path, names: Iterable[str]) -> None:
    """`path` is the record, and `names` are about to be written beside it."""
    ours = earlier_record(path).get("files", ())
    if taken := [name for name in names if name not in ours and path.with_name(name).exists()]:
        raise InputError(f"A result would replace {path.with_name(taken[0])}, which is yours. Move it, or change -o.")


@contextmanager
def recorded(path: Path, record: dict[str, Any]) -> Iterator[Path]:
    """Yield a place for files. They and `record`, which then lists them, replace the earlier result at `path`."""
    ours = earlier_record(path).get("files", ())
    earlier = [file for file in path.parent.iterdir() if file.name in ours] if ours else []
    with atomic_files(path.parent, earlier, path.name) as draft:
        yield draft
        record["files"] = sorted([path.name, *(file.name for file in draft.iterdir())])
        refuse_others_files(path, record["files"])
        text = json.dumps(record, indent=2, ensure_ascii=False, allow_nan=False)
        (draft / path.name).write_text(text, encoding="utf-8")
