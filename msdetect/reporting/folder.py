"""A report's folder, in which only what an earlier report wrote is ever replaced."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from msdetect.core.errors import InputError
from msdetect.core.files import atomic

SUMMARY = "report.json"
PAGE = "report.html"
_FILES = (
    *(SUMMARY, PAGE, "plants.csv", "plants.gpkg", "rows.gpkg", "gaps.csv", "gaps.gpkg", "lost.gpkg"),
    *("replant.gpkg", "replant.kml", "replant.gpx"),
    *("plots.csv", "plots.xlsx", "plots.gpkg", "plots_long.csv", "fieldbook.xlsx"),
)


def default_folder(name: str, source: Path) -> Path:
    """reports/NAME, with a number if another scene's report is there."""
    folder, number = Path("reports", name), 1
    while _earlier(folder).get("source", str(source)) != str(source):
        number += 1
        folder = Path("reports", f"{name}-{number}")
    return folder


def check_folder(folder: Path, inputs: Iterable[Path]) -> None:
    ours, given = _earlier(folder).get("files", ()), {path.resolve() for path in inputs}
    for path in (folder / name for name in _FILES):
        if path.resolve() in given or (path.exists() and path.name not in ours):
            raise InputError(f"The report would replace {path}, which is yours. Choose another folder with -o.")


@contextmanager
def rewriting(folder: Path) -> Iterator[Path]:
    """Yield a folder whose files, if the block succeeds, take the place of the earlier report's."""
    with atomic(folder / SUMMARY) as summary:
        yield summary.parent
        targets = [folder / name for name in _FILES if name != SUMMARY]
        for target in filter(Path.exists, targets):
            target.open("r+b").close()  # On Windows, a file that is open in Excel fails here, before any changes.
        for target in targets:
            if summary.with_name(target.name).exists():
                summary.with_name(target.name).replace(target)
            else:
                target.unlink(missing_ok=True)


def _earlier(folder: Path) -> dict[str, Any]:
    with suppress(OSError, TypeError, ValueError):
        return dict(json.loads((folder / SUMMARY).read_bytes()))
    return {}
