"""The folder that `evaluate` or `compare` writes: tables, pictures, and a record that lists them."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from msdetect.core.errors import InputError
from msdetect.core.files import PathLike, numbered
from msdetect.evaluation.figures import Row
from msdetect.formats.tables import write_table
from msdetect.reporting.records import earlier_record, recorded


@dataclass(frozen=True)
class ResultFolder:
    path: Path
    record_name: str
    sources: list[str]

    @classmethod
    def choose(cls, output: PathLike | None, default: Path, record: str, data: Sequence[PathLike]) -> "ResultFolder":
        """`output` if it holds nothing or an earlier result; else the first such name that no other data has taken."""
        sources = sorted(str(Path(path).resolve()) for path in data)
        if output is None:
            folders = (cls(path, record, sources) for path in numbered(default))
            return next(one for one in folders if one._is_empty() or one._earlier().get("data") == sources)
        folder = cls(Path(output), record, sources)
        if not folder._is_empty() and not folder._earlier():
            raise InputError(f"{output} already holds other files. Give -o a new or empty folder.")
        return folder

    def rewriting(self, result: Row) -> AbstractContextManager[Path]:
        result |= {"data": self.sources, "folder": str(self.path)}
        return recorded(self.path / self.record_name, result)

    def _is_empty(self) -> bool:
        return not self.path.exists() or (self.path.is_dir() and all(p.name[0] == "." for p in self.path.iterdir()))

    def _earlier(self) -> Row:
        return earlier_record(self.path / self.record_name)


def write_rows(path: Path, rows: Sequence[Row]) -> None:
    """A table without its empty columns; no file if there are no rows."""
    keys = dict.fromkeys(key for row in rows for key in row)
    columns = {key: [_rounded(row.get(key)) for row in rows] for key in keys}
    if rows:
        write_table(path, {key: cells for key, cells in columns.items() if any(cell is not None for cell in cells)})


def _rounded(cell: object) -> object:
    return round(cell, 4) if isinstance(cell, float) else cell
