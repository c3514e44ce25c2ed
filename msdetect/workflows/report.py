"""`msdetect report`: from counts to plots, rows, gaps, survival and an error bar."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from msdetect.core.count import Count
from msdetect.core.errors import InputError
from msdetect.core.files import PathLike, numbered, one_or_many
from msdetect.core.notes import collect_notes, warn
from msdetect.core.progress import advance
from msdetect.core.project import Project
from msdetect.field.flights import Flight, line_up
from msdetect.field.ground import known_crs, within
from msdetect.field.plots import check_plots
from msdetect.field.sowing import read_sowing
from msdetect.field.stand import check_spacings, find_stand
from msdetect.formats.shapes import as_areas
from msdetect.options.report import ReportOptions
from msdetect.reporting.canopy import available_indices, measure_canopies
from msdetect.reporting.checks import draw_sample, read_check
from msdetect.reporting.exports import write_map_layers, write_plot_files
from msdetect.reporting.figures import photograph
from msdetect.reporting.inputs import open_imagery, read_result
from msdetect.reporting.page import write_page
from msdetect.reporting.plot_columns import plot_columns
from msdetect.reporting.plot_tables import as_records, warn_of_cut_plots
from msdetect.reporting.result_folder import ResultFolder
from msdetect.reporting.summary import summarise
from msdetect.reporting.survey import Survey
from msdetect.workflows.running import workflow

SUMMARY, PAGE = "report.json", "report.html"
_FILES = (
    *(SUMMARY, PAGE, "plants.csv", "plants.gpkg", "rows.gpkg", "gaps.csv", "gaps.gpkg", "lost.gpkg"),
    *("replant.gpkg", "replant.kml", "replant.gpx"),
    *("plots.csv", "plots.xlsx", "plots.gpkg", "plots_long.csv", "fieldbook.xlsx"),
)
_STAGE, _STEPS = "Reporting", 4


@workflow(ReportOptions)
def report(options: ReportOptions) -> dict[str, Any]:
    """Report on a count's folder or a file of points; several are dates of one field.

    Plots are taken to be drawn on the earliest date. Rows, gaps and the error bar are of the latest.
    """
    paths = [_result_path(path) for path in one_or_many(options.results)]
    named = {"Plots": options.plots, "Sowing table": options.sowing, "Boundary": options.boundary}
    files = {name: Path(given) for name, given in named.items() if isinstance(given, str | os.PathLike)}
    _check_options(paths, options.plots is not None, options.plot_id or options.sowing)
    with collect_notes() as notes, ExitStack() as stack:
        advance(_STAGE, 0, _STEPS)
        shapes, outline = (None if given is None else as_areas(given) for given in (options.plots, options.boundary))
        counts = [
            read_result(path, outline or shapes, options.crs and known_crs(options.crs)).of_classes(options.classes)
            for path in paths
        ]
        paths, labels, counts = _in_date_order(paths, [within(c, outline) if outline else c for c in counts])
        count, name = counts[-1], _name(paths[-1])
        check_spacings(count, options.row_spacing, options.plant_spacing)
        choices = numbered(Project(options.project).reports / name)
        claim = ResultFolder.claim(choices, SUMMARY, {"source": str(count.source.resolve())})
        folder = Path(options.output) if options.output else stack.enter_context(claim).path
        _check_folder(folder, [*paths, *files.values()])
        placed = check_plots(shapes, counts[0].grid, options.plot_id) if shapes else None
        sown = read_sowing(options.sowing, placed) if options.sowing and placed else None

        flights = line_up(labels, counts, placed)
        _warn_of_weak_counts(flights)
        if options.check is not None:
            draw_sample(count, folder / "check", options.check, options.seed)
        checked = read_check(count, folder / "check", ",".join(count.chosen_classes))
        advance(_STAGE, 1, _STEPS)
        stand = find_stand(count, flights[-1].plots, options.row_spacing, options.plant_spacing)
        advance(_STAGE, 2, _STEPS)
        imagery = _from_imagery(count) if options.canopy else ({}, None)
        survey = Survey(
            flights, stand, *imagery, sown, checked, "acre" if options.acres else "ha", options.yield_per_plant
        )

        given = {"Row spacing": (options.row_spacing, "m"), "Plant spacing": (options.plant_spacing, "m")}
        given["Yield per plant"] = (options.yield_per_plant, "kg")
        inputs = {k: path.name for k, path in files.items()} | {
            k: f"{v:g} {unit}" for k, (v, unit) in given.items() if v
        }
        about = {
            "name": name,
            "source": str(count.source.resolve()),
            "folder": str(folder),
            "report": str(folder / PAGE),
        }
        warnings = [note for note in notes if note.is_warning]
        return _write(folder, survey, summarise(survey) | about | {"notes": warnings}, inputs)


def _check_folder(folder: Path, inputs: list[Path]) -> None:
    ResultFolder(folder, SUMMARY).check_names(_FILES)
    if given := {path.resolve() for path in inputs} & {(folder / name).resolve() for name in _FILES}:
        raise InputError(f"The report would replace {given.pop()}, which is yours. Choose another folder with -o.")


def _write(folder: Path, survey: Survey, summary: dict[str, Any], inputs: dict[str, str]) -> dict[str, Any]:
    with ResultFolder(folder, SUMMARY).rewriting(summary) as draft:
        wide = None
        if survey.latest.plots:
            wide, long = plot_columns(survey)
            write_plot_files(draft, survey, wide, long)
            summary["plots"] = as_records(wide)
        write_map_layers(draft, survey)
        advance(_STAGE, 3, _STEPS)
        write_page(draft / PAGE, survey, summary, wide, inputs)
    advance(_STAGE, _STEPS, _STEPS)
    return summary


def _check_options(paths: list[Path], plots: object, needs_plots: object) -> None:
    if not paths:
        raise InputError("There is nothing to report on. Give a folder that `msdetect count` wrote.")
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("One result is given twice. Give each date once.")
    if needs_plots and not plots:
        raise InputError("--sowing and --plot-id are about plots. Give their boundaries with --plots.")


def _result_path(path: PathLike) -> Path:
    return Path(path).parent if Path(path).name == "result.json" else Path(path)


def _name(path: Path) -> str:
    return path.resolve().name if path.is_dir() else path.stem


def _in_date_order(paths: list[Path], counts: list[Count]) -> tuple[list[Path], list[str], list[Count]]:
    """With a label for each: its date if all have their own, or else its name, in the order given."""
    dates = [count.date or "" for count in counts]
    if all(dates) and len(set(dates)) == len(dates):
        order = np.argsort(dates)
        return [paths[i] for i in order], sorted(dates), [counts[i] for i in order]
    names = [_name(path) for path in paths]
    if len({name.casefold() for name in names}) < len(names):
        names = [f"{name}_{number}" for number, name in enumerate(names, 1)]
    if len(paths) > 1:
        warn("dates-unknown", "The results do not each have a date of their own, so they are taken in the order given.")
    return paths, names, counts


def _warn_of_weak_counts(flights: list[Flight]) -> None:
    for flight in flights:
        for doubt in flight.count.doubts:
            warn("doubt", "{date}: {doubt}", date=flight.label, doubt=doubt)
        if flight.plots and flight.counted:
            warn_of_cut_plots(flight.plots, flight.counted, f"The imagery of {flight.label}")


def _from_imagery(count: Count) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
    """The plants' canopies, and a picture to draw the gaps on."""
    if not count.bands or not count.plants:
        return {}, None
    try:
        scene = open_imagery(count)
    except InputError:
        warn(
            "imagery-gone",
            "{scene} has moved or changed, so canopy areas and indices are left out.",
            scene=count.source.name,
        )
        return {}, None
    canopies = {}
    if not (indices := available_indices(scene)):
        warn(
            "no-index",
            "The bands {bands} give no vegetation index, so canopy areas are left out.",
            bands=",".join(scene.bands),
        )
    elif not count.plants.is_point.all():
        areas, means = measure_canopies(scene, count.plants, indices)
        canopies = {"canopy": areas} | dict(zip(indices, means.T))
    return canopies, photograph(scene)
