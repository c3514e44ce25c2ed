"""From a field's counts and the user's files to its `Survey`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, cast

import numpy as np

from msdetect.core.areas import Areas
from msdetect.core.count import Count, warn_of_several_crops
from msdetect.core.errors import listed, some_of
from msdetect.core.notes import Note, add_note, collect_notes, inform, warn
from msdetect.field.flights import Flight, line_up
from msdetect.field.ground import SQUARE_METRES, pixel_size, within
from msdetect.field.stand import find_stand
from msdetect.field.stand_map import Stand
from msdetect.field.survival import plant_widths
from msdetect.imagery.foliage import Foliage, available_indices, find_foliage
from msdetect.imagery.reopening import imagery_of
from msdetect.imagery.scene import Scene
from msdetect.options.report import ReportOptions
from msdetect.reporting.canopy import plant_canopies, plot_canopies
from msdetect.reporting.checks import draw_sample, read_check
from msdetect.reporting.field_inputs import FieldInputs
from msdetect.reporting.height import plot_heights
from msdetect.reporting.imagery import with_overview
from msdetect.reporting.inputs import touches
from msdetect.reporting.plot_tables import warn_of_cut_plots
from msdetect.reporting.summary import Report
from msdetect.reporting.survey import Survey
from msdetect.reporting.units import Units


def survey_field(
    inputs: FieldInputs, sown: Areas | None, options: ReportOptions, check_folder: Path | None, is_tabled: bool
) -> Survey:
    """Measure one field. `check_folder` is where its error bar's patches are kept; None among several fields.

    If it `is_tabled` with others, its cover is measured even without plots.
    """
    field, has_plots = inputs.field, inputs.plots is not None
    with collect_notes() as notes:
        scenes = [imagery_of(count) for count in field.counts]
        counts = [replace(count, scene=scene) for count, scene in zip(field.counts, scenes)]
        counts[-1] = with_overview(counts[-1], only_if_quick=not options.canopy)
        flights = line_up(field.name, field.labels, counts, inputs.plots)
        latest, units = flights[-1], Units("m" if counts[-1].grid.pixel_metres else "px", options.land)
        survey = Survey(field.name, flights, has_plots, units, sowing=inputs.sowing, hand_counts=inputs.hand_counts)
        _remark_on_counts(survey)
        if latest.is_counted:
            stand = _stand(survey, sown, options, options.planted if check_folder else None)
            survey = replace(survey, planted=stand.planted)
            if len(stand.rows):
                survey = replace(survey, stand=stand, zones=stand.zones_below(options.stand_below))
        if latest.is_counted and check_folder and (options.check is not None or check_folder.exists()):
            checked = within(latest.count, latest.plots.areas) if has_plots else latest.count
            if options.check is not None:
                draw_sample(checked, scenes[-1], check_folder, options.check, options.seed)
            survey = replace(survey, check=read_check(checked, scenes[-1], check_folder))
        survey = _with_canopies(survey, scenes if options.canopy else [None] * len(scenes), has_plots or is_tabled)
    return replace(survey, notes=tuple(notes))


def remark_on_totals(surveys: Sequence[Survey], summary: Report) -> None:
    """Warn of what makes the `summary` of these fields doubtful."""
    over = [
        name
        for survey in surveys
        if survey.sowing
        for name, is_over in zip(survey.latest.plots.names, survey.latest.counted.counts > survey.sowing.seeds)
        if is_over
    ]
    if over:
        warn(
            "emergence-above-100",
            "Emergence is above 100% in {plots}. Weeds or volunteers may have been counted as crop, or the number "
            "sown may be wrong.",
            plots=listed(over),
        )
    elif (summary.get("survival_percent") or 0) > 100:
        warn(
            "more-than-planted",
            "There are more plants than the {planted:,} that were planted. Weeds or volunteers may have been "
            "counted as crop, or the number planted may be wrong.",
            planted=summary["planted"],
        )
    if len(models := {survey.count.model.get("id"): survey.count.model.get("name", "–") for survey in surveys}) > 1:
        warn(
            "scenes-different-models",
            "The scenes were counted by different models ({models}), so their counts may not be comparable.",
            models=some_of(models.values()),
        )


def _stand(survey: Survey, sown: Areas | None, options: ReportOptions, planted: int | None) -> Stand:
    seeds = survey.sowing.seeds if survey.sowing else None
    if seeds is not None and not survey.has_plots and seeds[0] > 0:
        planted = planted or int(seeds[0])
    return find_stand(
        survey.count,
        survey.latest.plots if survey.has_plots else None,
        sown=sown if sown is not None and touches(survey.count, sown) else None,
        bare_ground=cast(Literal["failed", "unsown"] | None, options.bare_ground),
        row_spacing=options.row_spacing,
        plant_spacing=options.plant_spacing,
        density=options.target_density and options.target_density * SQUARE_METRES["ha"] / SQUARE_METRES[options.land],
        planted=seeds if survey.has_plots and planted is None else planted,
        imagery=options.canopy and survey.count.scene is not None,
    )


def _remark_on_counts(survey: Survey) -> None:
    for flight in survey.flights:
        for doubt in (*flight.count.doubts, *(note for note in flight.count.notes if note.is_warning)):
            if len(survey.flights) > 1:
                warn("doubt", "{date}: {doubt}", date=flight.label, doubt=doubt)
            else:
                add_note(doubt if isinstance(doubt, Note) else Note(doubt))
        warn_of_cut_plots(flight.count, flight.plots, flight.counted)
    warn_of_several_crops(survey.count)


def _with_canopies(survey: Survey, scenes: list[Scene | None], by_plot: bool) -> Survey:
    """Add the traits of the latest date's plants, and if `by_plot` the canopy of each plot on each date."""
    foliages = [
        _foliage(flight, scene) if scene and (by_plot or flight is survey.latest) else None
        for flight, scene in zip(survey.flights, scenes)
    ]
    canopies = [
        _plot_figures(flight, scene, foliage) if scene and by_plot else {}
        for flight, scene, foliage in zip(survey.flights, scenes, foliages)
    ]
    return replace(survey, canopies=canopies, traits=_traits(survey.count, foliages[-1], survey.units.length))


def _plot_figures(flight: Flight, scene: Scene, foliage: Foliage | None) -> dict[str, np.ndarray]:
    """A plot that is cut off has none: its seen part may hold more, or less, than its share of the rows."""
    shapes = flight.plots.areas.shapes
    figures = plot_canopies(scene, foliage, shapes) | plot_heights(scene, foliage, shapes)
    return {heading: np.where(flight.counted.is_whole, values, np.nan) for heading, values in figures.items()}


def _foliage(flight: Flight, scene: Scene) -> Foliage | None:
    plants = flight.count.plants
    if not available_indices(scene):
        inform(
            "no-index",
            "The bands {bands} give no vegetation index, so canopy is left out.",
            bands=",".join(scene.bands),
        )
        return None
    foliage = find_foliage(scene, None if plants is None else plants[flight.plot_of_crop >= 0])
    if foliage is None:
        inform(
            "foliage-unclear", "Leaves cannot be told from soil by their colour, so canopy area and cover are left out."
        )
    return foliage


def _traits(count: Count, foliage: Foliage | None, unit: str) -> dict[str, np.ndarray]:
    if count.plants is None or count.plants.is_point.all():
        return {}
    widths = plant_widths(count)
    traits = {f"size_{unit}": widths} if np.isfinite(widths).any() else {}
    if foliage:
        pixels, indices = plant_canopies(foliage, count.plants)
        traits |= {f"canopy_{unit}2": pixels * pixel_size(count.grid).prod(), **indices}
    return traits
