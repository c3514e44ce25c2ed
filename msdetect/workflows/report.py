"""`msdetect report`: from counts to plots, rows, gaps, survival and an error bar."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError
from msdetect.core.files import one_or_many
from msdetect.core.grid import LONGITUDE_LATITUDE
from msdetect.core.notes import Note, collect_notes
from msdetect.core.progress import advance, track
from msdetect.core.project import Project
from msdetect.field.ground import known_crs, with_boundary
from msdetect.field.scouting import Scouting, is_one_field, is_placed_photograph, scout
from msdetect.formats.shapes import as_areas
from msdetect.options.report import ReportOptions
from msdetect.reporting.exports import write_map_layers, write_plot_files
from msdetect.reporting.field_inputs import FieldInputs, share_out
from msdetect.reporting.grouping import as_fields
from msdetect.reporting.inputs import (
    Result,
    is_imagery,
    name_of,
    of_classes,
    read_result,
    result_paths,
    touches,
    touching,
)
from msdetect.reporting.layer_styles import add_styles
from msdetect.reporting.page import FIELD_MAP_SIDE, MOST_FIELD_MAPS, write_page
from msdetect.reporting.paths import portable, with_portable_paths
from msdetect.reporting.report_folder import PAGE, report_folder, subject_of
from msdetect.reporting.result_folder import Record, ResultFolder
from msdetect.reporting.results import RESULT
from msdetect.reporting.summary import Report, summarise
from msdetect.reporting.survey import Survey
from msdetect.reporting.surveying import remark_on_totals, survey_field
from msdetect.reporting.tables import as_records
from msdetect.workflows.corrections import marks_on, with_corrections
from msdetect.workflows.running import workflow

_WRITING, _CHECK = "Writing the report", "check"
_INPUT_FILES = ("plots", "boundary", "sown", "sowing", "hand_counts")


@workflow(ReportOptions)
def report(options: ReportOptions) -> Report:
    """Write a page, plot tables and a replant map for one or more counts, and return their figures.

    Results that share their ground are dates of one field: plots are taken to be drawn on the earliest, and rows,
    gaps and the error bar are of the latest. Other results are separate scenes, and `count` is their total.
    """
    given = [Path(path) for path in one_or_many(options.results)]
    with collect_notes() as notes:
        paths = result_paths(given)
        plots, boundary, sown = (
            None if shapes is None else as_areas(shapes) for shapes in (options.plots, options.boundary, options.sown)
        )
        is_folder = len(given) == 1 and given[0].is_dir() and paths != given
        fields = as_fields(_read(paths, plots, boundary, options), options.combine, are_named=not is_folder)
        inputs = share_out(fields, plots, options)
        is_table = is_folder or len(inputs) > 1
        name = name_of(given[0]) if is_folder else _common_name(paths) if is_table else inputs[0].field.name
        subject = subject_of(given if is_table else _latest(paths, name), options)
        with report_folder(name, subject, inputs[0].field.counts[-1].source, options) as folder:
            surveys = _survey(inputs, sown, options, folder.path / _CHECK, is_table)
            scouting = _scouting(surveys, boundary)
            summary = summarise(surveys, options, scouting) | {"name": name, "subject": subject}
            if is_table:
                summary["scenes"] = [summarise([survey], options) for survey in surveys]
            remark_on_totals(surveys, summary)
            return _write(folder, surveys, scouting, summary, notes, options)


def _read(paths: list[Path], plots: Areas | None, boundary: Areas | None, options: ReportOptions) -> list[Result]:
    """Each result with the project's corrections, of the chosen classes and inside the boundary."""
    results, crs = [], options.crs and known_crs(options.crs)
    for path in paths:
        if is_imagery(path) and plots is None:
            raise InputError(
                f"{path} is imagery, not a count. Run `msdetect count` on it and give the folder that it writes, "
                "or give --plots for the cover of each plot."
            )
        count = read_result(path, boundary or plots, crs, options.source_bands)
        if (path / RESULT).is_file():
            project = Project(options.project)
            count = with_corrections(project, count, marks_on(project, count.signature, path))
        results.append(Result(path, count))
    results = of_classes(results, options.classes)
    for areas in (boundary, plots):
        results = touching(results, areas) if areas is not None and len(results) > 1 else results
    if boundary is None or (len(results) > 1 and all(is_placed_photograph(one.count) for one in results)):
        return results  # GPS is too rough to cut a photograph by, so scouting applies the boundary itself.
    return [replace(one, count=with_boundary(one.count, boundary)) for one in results]


def _latest(paths: list[Path], name: str) -> list[Path]:
    return [path for path in paths if name_of(path) == name][-1:] or paths[-1:]


def _common_name(paths: list[Path]) -> str:
    folders = {path.resolve().parent for path in paths}
    return (len(folders) == 1 and folders.pop().name) or "scenes"


def _survey(
    inputs: list[FieldInputs], sown: Areas | None, options: ReportOptions, check_folder: Path, is_table: bool
) -> list[Survey]:
    if sown is not None and not any(touches(one.field.counts[-1], sown) for one in inputs):
        raise InputError(
            "The shapes given as --sown lie outside the counted ground. Check that they are of this field."
        )
    if len(inputs) == 1:
        return [survey_field(inputs[0], sown, options, check_folder, is_table)]
    if options.check is not None:
        raise InputError("--check gives an error bar for one field, and these are several. Give one count.")
    return [
        survey_field(one, sown, options, None, True).with_picture_of(FIELD_MAP_SIDE if number < MOST_FIELD_MAPS else 0)
        for number, one in enumerate(track(inputs, "Measuring the stands", len(inputs)))
    ]


def _scouting(surveys: list[Survey], boundary: Areas | None) -> Scouting | None:
    """The estimate for their field, if the scenes are the photographs of one flight."""
    counts = [survey.count for survey in surveys]
    if len(counts) < 2 or not all(map(is_placed_photograph, counts)) or any(survey.has_plots for survey in surveys):
        return None
    corners = np.vstack([count.grid.to_map(np.zeros((1, 2)), LONGITUDE_LATITUDE) for count in counts])
    return scout(counts, boundary) if is_one_field(corners) else None


def _write(
    folder: ResultFolder,
    surveys: list[Survey],
    scouting: Scouting | None,
    summary: Report,
    notes: list[Note],
    options: ReportOptions,
) -> Report:
    """Returns the summary with its paths as they were given. The stored one has no path that is absolute."""

    def paths(named: Callable[[Path], str]) -> Record:
        check = summary["check"] and summary["check"] | {"folder": named(folder.path / _CHECK)}
        return {"folder": named(folder.path), "report": named(folder.path / PAGE), "check": check}

    in_project = partial(portable, project=options.project)
    files = {name: getattr(options, name) for name in _INPUT_FILES}
    stored = {**summary, **paths(in_project)}
    stored["inputs"] = {name: in_project(path) for name, path in files.items() if isinstance(path, str | os.PathLike)}
    advance(_WRITING, 0, 2)
    with folder.rewriting(stored) as draft:
        table = None
        if "scenes" in summary or any(one.has_plots or one.sowing or one.hand_counts is not None for one in surveys):
            table = write_plot_files(draft, summary["name"], surveys, options.yield_per_plant)
            stored["plots"] = as_records(table)
        write_map_layers(draft, surveys)
        add_styles(draft)
        advance(_WRITING, 1, 2)
        notes.sort(key=lambda note: (note.code != "imagery-replaced", not note.is_warning))
        stored["notes"] = [with_portable_paths(note, options.project) for note in notes]
        write_page(draft / PAGE, surveys, stored, table, scouting, options)
    advance(_WRITING, 2, 2)
    return cast(Report, stored | paths(str) | {"notes": notes})
