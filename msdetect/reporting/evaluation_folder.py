"""The folder that `evaluate` or `compare` writes, and its tables."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msdetect.core.errors import InputError
from msdetect.core.files import PathLike, numbered
from msdetect.evaluation.figures import Row
from msdetect.formats.tables import write_table
from msdetect.reporting.result_folder import ResultFolder, path_from


@contextmanager
def evaluation_folder(
    output: PathLike | None, default: Path, record_name: str, data: Sequence[Path]
) -> Iterator[tuple[ResultFolder, Row]]:
    """`output`, or the first name like `default` that no other data has taken; and the start of its record."""
    place = Path(output or default)
    subject = {"data": sorted(path_from(place, path) or path.name for path in data)}
    choices = numbered(default) if output is None else _only(Path(output))
    with ResultFolder.claim(choices, record_name, subject if output is None else {}) as folder:
        yield folder, subject | {"folder": str(folder.path)}


@contextmanager
def writing(folder: ResultFolder, result: Row) -> Iterator[Path]:
    """Yield a place for the files. `result` then gains `files`, and is recorded without absolute paths."""
    record: Row = {}
    with folder.rewriting(record) as draft:
        yield draft
        record |= result | {"folder": folder.path.name}
        if "scenes" in result:
            record["scenes"] = _with_short_paths(result["scenes"])
    result["files"] = record["files"]


def _only(output: Path) -> Iterator[Path]:
    yield output
    raise InputError(f"{output} already holds other files. Give -o a new or empty folder.")


def write_rows(path: Path, rows: Sequence[Row], headings: Sequence[str] = ()) -> None:
    """A table with these headings, and any other column that has values. There is no file if there is no column."""
    rows = _with_short_paths(rows)
    keys = dict.fromkeys(key for row in rows for key in row)
    filled = [key for key in keys if any(row.get(key) is not None for row in rows)]
    if columns := {key: [_rounded(row.get(key)) for row in rows] for key in (*headings, *filled)}:
        write_table(path, columns)


def _with_short_paths(rows: Sequence[Row]) -> list[Row]:
    """Tables are passed on, so an absolute path loses the folders that all such paths share."""
    paths = {row["path"]: Path(row["path"]) for row in rows if "path" in row and Path(row["path"]).is_absolute()}
    shared = len(os.path.commonprefix([path.parent.parts for path in paths.values()]))  # noqa: RUF071
    short = {given: "/".join(path.parts[shared:]) for given, path in paths.items()}
    return [row | {"path": short[row["path"]]} if row.get("path") in short else row for row in rows]


def _rounded(cell: object) -> object:
    return round(cell, 4) if isinstance(cell, float) else cell
