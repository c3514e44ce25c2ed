"""A report's folder, in which only what an earlier report wrote is ever replaced."""

from collections.abc import Iterable
from pathlib import Path

from msdetect.core.errors import InputError
from msdetect.core.files import numbered
from msdetect.reporting.records import earlier_record, refuse_others_files

SUMMARY = "report.json"
PAGE = "report.html"
_FILES = (
    *(SUMMARY, PAGE, "plants.csv", "plants.gpkg", "rows.gpkg", "gaps.csv", "gaps.gpkg", "lost.gpkg"),
    *("replant.gpkg", "replant.kml", "replant.gpx"),
    *("plots.csv", "plots.xlsx", "plots.gpkg", "plots_long.csv", "fieldbook.xlsx"),
)


def default_folder(name: str, source: Path) -> Path:
    """reports/NAME, with a number if another scene's report is there."""
    folders = numbered(Path("reports", name))
    return next(f for f in folders if earlier_record(f / SUMMARY).get("source", str(source)) == str(source))


def check_folder(folder: Path, inputs: Iterable[Path]) -> None:
    """Before the work, not after it."""
    refuse_others_files(folder / SUMMARY, _FILES)
    if given := {path.resolve() for path in inputs} & {(folder / name).resolve() for name in _FILES}:
        raise InputError(f"The report would replace {given.pop()}, which is yours. Choose another folder with -o.")
