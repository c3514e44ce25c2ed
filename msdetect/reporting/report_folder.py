"""Which folder a report goes into, and which files it may replace there."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, takewhile
from pathlib import Path

import shapely

from msdetect.core.errors import InputError
from msdetect.core.files import fingerprint, numbered, one_or_many
from msdetect.core.project import Project
from msdetect.formats.shapes import as_areas
from msdetect.options.common import Shapes
from msdetect.options.report import ReportOptions
from msdetect.reporting.result_folder import Record, ResultFolder, path_from

SUMMARY, PAGE = "report.json", "report.html"
_FILES = (
    *(SUMMARY, PAGE, "plants.csv", "plants.gpkg", "rows.csv", "rows.gpkg", "gaps.csv", "gaps.gpkg", "lost.gpkg"),
    *("replant.gpkg", "replant.kml", "replant.gpx", "uncertain.gpkg", "uncertain_ground.gpkg", "overgrown.gpkg"),
    *("zones.gpkg", "zones.kml", "plots.csv", "plots.xlsx", "plots.gpkg", "plots_long.csv"),
)


def subject_of(results: Sequence[Path], options: ReportOptions) -> Record:
    """What tells this report from others of its name. It survives a move of the project, and shows no path."""
    root = Project(options.project).root

    def mark(given: Shapes) -> str | None:
        if isinstance(given, str | os.PathLike):
            return fingerprint(path_from(root, Path(given)) or os.fspath(given))
        return None if given is None else fingerprint(*shapely.to_wkb(as_areas(given).shapes))

    return {
        "results": fingerprint(*map(mark, results)),
        "boundary": mark(options.boundary),
        "plots": mark(options.plots),
    }


@contextmanager
def report_folder(name: str, subject: Record, source: Path, options: ReportOptions) -> Iterator[ResultFolder]:
    """The folder asked for, or reports/NAME. If another report is there, the shapes' name or a number is added."""
    if options.output:
        yield _checked(ResultFolder(Path(options.output), SUMMARY), options)
        return
    first = Project(options.project).reports / name
    stems = [Path(given).stem for given in (options.boundary, options.plots) if isinstance(given, str | os.PathLike)]
    others = first.with_name("-".join([name, *stems[:1]]))
    for path in chain([first], takewhile(Path.exists, numbered(others))):
        if _is_same_report((folder := ResultFolder(path, SUMMARY)).record(), subject, source):
            yield _checked(folder, options)
            return
    with ResultFolder.claim(chain([first], numbered(others)), SUMMARY, {"subject": subject}) as folder:
        yield _checked(folder, options)


def _is_same_report(record: Record, subject: Record, source: Path) -> bool:
    """Plots may be added to a report or left out of it, but other plots make another report."""
    if not isinstance(earlier := record.get("subject"), dict):  # Format version 1 knew a report by its imagery.
        return Path(str(record.get("source"))).name == source.name
    has_same_plots = None in (earlier.get("plots"), subject["plots"]) or earlier["plots"] == subject["plots"]
    return has_same_plots and all(earlier.get(key) == subject[key] for key in ("results", "boundary"))


def _checked(folder: ResultFolder, options: ReportOptions) -> ResultFolder:
    """Refuse now, rather than after the work, a folder in which the report would replace a file of the user's."""
    folder.check_names(_FILES)
    results = one_or_many(options.results)
    given = [*results, options.plots, options.boundary, options.sown, options.sowing, options.hand_counts]
    inputs = {Path(one).resolve() for one in given if isinstance(one, str | os.PathLike)}
    if taken := inputs & {(folder.path / name).resolve() for name in _FILES}:
        raise InputError(f"The report would replace {taken.pop()}, which is yours. Choose another folder with -o.")
    return folder
