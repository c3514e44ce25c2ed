"""The folder that `evaluate` or `compare` writes: tables, pictures, and a record that lists them."""

import itertools
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from msdetect.core.errors import InputError
from msdetect.core.files import PathLike, atomic
from msdetect.core.tables import write_table
from msdetect.evaluation.figures import Row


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
            paths = itertools.chain([default], (Path(f"{default}-{number}") for number in itertools.count(2)))
            folders = (cls(path, record, sources) for path in paths)
            return next(one for one in folders if one._is_empty() or one._earlier().get("data") == sources)
        folder = cls(Path(output), record, sources)
        if not folder._is_empty() and not folder._earlier():
            raise InputError(f"{output} already holds other files. Give -o a new or empty folder.")
        return folder

    @contextmanager
    def rewriting(self, result: Row) -> Iterator[Path]:
        """Yield a place for files. Once all are written they replace the earlier result's; other files stay."""
        with atomic(self.path / self.record_name) as record:
            yield record.parent
            names, earlier = sorted(path.name for path in record.parent.iterdir()), self._earlier().get("files", [])
            if taken := [name for name in names if name not in earlier and (self.path / name).exists()]:
                raise InputError(f"{self.path / taken[0]} is in the way of a result. Move it, or give another -o.")
            result |= {"data": self.sources, "folder": str(self.path), "files": names}
            record.write_text(json.dumps(result, indent=2, ensure_ascii=False), encoding="utf-8")
            for name in names:
                (record.parent / name).replace(self.path / name)
            for stale in [path for path in self.path.iterdir() if path.name in earlier and path.name not in names]:
                stale.unlink()

    def _is_empty(self) -> bool:
        return not self.path.exists() or (self.path.is_dir() and all(p.name[0] == "." for p in self.path.iterdir()))

    def _earlier(self) -> Row:
        try:
            record = json.loads((self.path / self.record_name).read_text(encoding="utf-8"))
        except (OSError, ValueError):
            return {}
        return record if isinstance(record, dict) and isinstance(record.get("files"), list) else {}


def write_rows(path: Path, rows: Sequence[Row]) -> None:
    """A table without its empty columns; no file if there are no rows."""
    keys = dict.fromkeys(key for row in rows for key in row)
    columns = {key: [_rounded(row.get(key)) for row in rows] for key in keys}
    if rows:
        write_table(path, {key: cells for key, cells in columns.items() if any(cell is not None for cell in cells)})


def _rounded(cell: object) -> object:
    return round(cell, 4) if isinstance(cell, float) else cell
