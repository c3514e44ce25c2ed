"""The folder that `evaluate` or `compare` writes, and its tables."""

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


def _only(output: Path) -> Iterator[Path]:
    yield output
    raise InputError(f"{output} already holds other files. Give -o a new or empty folder.")


def write_rows(path: Path, rows: Sequence[Row]) -> None:
    """A table without its empty columns; no file if there are no rows."""
    keys = dict.fromkeys(key for row in rows for key in row)
    columns = {key: [_rounded(row.get(key)) for row in rows] for key in keys}
    if rows:
        write_table(path, {key: cells for key, cells in columns.items() if any(cell is not None for cell in cells)})


def _rounded(cell: object) -> object:
    return round(cell, 4) if isinstance(cell, float) else cell
