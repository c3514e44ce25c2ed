"""`msdetect report`: from counts to plots, rows, gaps, survival and an error bar."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from msdetect.core.count import Count
from msdetect.core.errors import InputError
from msdetect.core.files import PathLike, one_or_many
from msdetect.core.progress import advance
from msdetect.field.flights import Flight, line_up
from msdetect.field.ground import known_crs, within
from msdetect.field.plots import check_plots
from msdetect.field.sowing import read_sowing
from msdetect.field.stand import check_spacings, find_stand
from msdetect.formats.vectors import read_areas
from msdetect.reporting.canopy import available_indices, measure_canopies
from msdetect.reporting.checks import draw_sample, read_check
from msdetect.reporting.exports import write_map_layers, write_plot_files
from msdetect.reporting.figures import photograph
from msdetect.reporting.folder import PAGE, SUMMARY, check_folder, default_folder
from msdetect.reporting.inputs import of_classes, open_imagery, read_result
from msdetect.reporting.page import write_page
from msdetect.reporting.plot_columns import plot_columns
from msdetect.reporting.plot_tables import as_records, warn_of_cut_plots
from msdetect.reporting.records import recorded
from msdetect.reporting.summary import summarise
from msdetect.reporting.survey import Survey

_STAGE, _STEPS = "Reporting", 4

logger = logging.getLogger(__name__)


def report(
    results: PathLike | Sequence[PathLike],
    *,
    plots: PathLike | None = None,
    plot_id: str | None = None,
    sowing: PathLike | None = None,
    boundary: PathLike | None = None,
    row_spacing: float | None = None,
    plant_spacing: float | None = None,
    yield_per_plant: float | None = None,
    check: int | None = None,
    classes: str | None = None,
    crs: str | None = None,
    acres: bool = False,
    canopy: bool = True,
    seed: int = 0,
    output: PathLike | None = None,
) -> dict[str, Any]:
    """Report on a count's folder or a file of points; several are dates of one field.

    Plots are taken to be drawn on the earliest date. Rows, gaps and the error bar are of the latest.
    """
    paths = [_result_path(path) for path in one_or_many(results)]
    files = {name: Path(p) for name, p in (("Plots", plots), ("Sowing table", sowing), ("Boundary", boundary)) if p}
    _check_options(paths, plots, plot_id or sowing, yield_per_plant)
    with _collected_warnings() as notes:
        advance(_STAGE, 0, _STEPS)
        shapes, outline = (read_areas(path) if path else None for path in (plots, boundary))
        counts = [of_classes(read_result(path, outline or shapes, crs and known_crs(crs)), classes) for path in paths]
        paths, labels, counts = _in_date_order(paths, [within(c, outline) if outline else c for c in counts])
        count, name = counts[-1], _name(paths[-1])
        check_spacings(count, row_spacing, plant_spacing)
        folder = Path(output) if output else default_folder(name, count.source.resolve())
        check_folder(folder, [*paths, *files.values()])
        placed = check_plots(shapes, counts[0].grid, plot_id) if shapes else None
        sown = read_sowing(sowing, placed) if sowing and placed else None

        flights = line_up(labels, counts, placed)
        _warn_of_weak_counts(flights)
        if check is not None:
            draw_sample(count, folder / "check", check, seed)
        checked = read_check(count, folder / "check", classes)
        advance(_STAGE, 1, _STEPS)
        stand = find_stand(count, flights[-1].plots, row_spacing, plant_spacing)
        advance(_STAGE, 2, _STEPS)
        imagery = _from_imagery(count) if canopy else ({}, None)
        survey = Survey(flights, stand, *imagery, sown, checked, "acre" if acres else "ha", yield_per_plant)

    given = {"Row spacing": (row_spacing, "m"), "Plant spacing": (plant_spacing, "m")}
    given["Yield per plant"] = (yield_per_plant, "kg")
    inputs = {k: path.name for k, path in files.items()} | {k: f"{v:g} {unit}" for k, (v, unit) in given.items() if v}
    about = {"name": name, "source": str(count.source.resolve()), "folder": str(folder), "report": str(folder / PAGE)}
    return _write(folder, survey, summarise(survey) | about | {"notes": notes}, inputs)


def _write(folder: Path, survey: Survey, summary: dict[str, Any], inputs: dict[str, str]) -> dict[str, Any]:
    with recorded(folder / SUMMARY, summary) as draft:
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


def _check_options(paths: list[Path], plots: object, needs_plots: object, yield_per_plant: float | None) -> None:
    if not paths:
        raise InputError("There is nothing to report on. Give a folder that `msdetect count` wrote.")
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("One result is given twice. Give each date once.")
    if needs_plots and not plots:
        raise InputError("--sowing and --plot-id are about plots. Give their boundaries with --plots.")
    if yield_per_plant is not None and not 0 < yield_per_plant < np.inf:
        raise InputError(f"--yield-per-plant is {yield_per_plant:g}. Give the kilograms that one plant yields.")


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
        logger.warning("The results do not each have a date of their own, so they are taken in the order given.")
    return paths, names, counts


def _warn_of_weak_counts(flights: list[Flight]) -> None:
    for flight in flights:
        for doubt in flight.count.doubts:
            logger.warning("%s: %s", flight.label, doubt)
        if flight.plots and flight.counted:
            warn_of_cut_plots(flight.plots, flight.counted, f"The imagery of {flight.label}")


def _from_imagery(count: Count) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
    """The plants' canopies, and a picture to draw the gaps on."""
    if not count.bands or not count.plants:
        return {}, None
    try:
        scene = open_imagery(count)
    except InputError:
        logger.warning("%s has moved or changed, so canopy areas and indices are left out.", count.source.name)
        return {}, None
    canopies = {}
    if not (indices := available_indices(scene)):
        logger.warning("The bands %s give no vegetation index, so canopy areas are left out.", ",".join(scene.bands))
    elif not count.plants.is_point.all():
        areas, means = measure_canopies(scene, count.plants, indices)
        canopies = {"canopy": areas} | dict(zip(indices, means.T))
    return canopies, photograph(scene)


@contextmanager
def _collected_warnings() -> Iterator[list[str]]:
    """What this thread is warned of belongs in the report too."""
    warnings: list[str] = []
    thread = threading.get_ident()

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread:
                warnings.append(record.getMessage())

    collector = Collector(logging.WARNING)
    logging.getLogger("msdetect").addHandler(collector)
    try:
        yield warnings
    finally:
        logging.getLogger("msdetect").removeHandler(collector)
