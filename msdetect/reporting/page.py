"""The report as one HTML file that needs nothing else."""

import tomllib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import cache
from importlib.resources import files
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context

from msdetect import __version__
from msdetect.core.language import translate
from msdetect.core.lengths import Length
from msdetect.core.notes import Note
from msdetect.field.scouting import Scouting
from msdetect.options.report import ReportOptions
from msdetect.reporting.histograms import Histogram, histogram
from msdetect.reporting.maps import FieldMaps, scouting_map
from msdetect.reporting.page_table import page_table
from msdetect.reporting.survey import Survey, size_limits
from msdetect.reporting.tables import Columns
from msdetect.reporting.units import Units, number, percent, three_figures

MOST_FIELD_MAPS, FIELD_MAP_SIDE = 48, 1000  # Of several fields: how many get a map, and its picture's pixels.


def write_page(
    path: Path,
    surveys: Sequence[Survey],
    summary: Mapping[str, Any],
    plots: Columns | None,
    scouting: Scouting | None,
    options: ReportOptions,
) -> None:
    """Write the page for these fields, their `summary` and their table of `plots`, in the language of `options`."""
    say, units = words(options.language), Units(summary["unit"] or "px", options.land)
    is_one_unit = summary["unit"] is not None
    page = (
        _templates()
        .get_template("report.html")
        .stream(
            say=say,
            s=summary,
            options=options,
            units=units,
            surveys=surveys,
            maps=[FieldMaps(survey) for survey in surveys[:MOST_FIELD_MAPS]],
            spacing=_spacing_histogram(surveys, summary.get("plant_spacing"), units) if is_one_unit else None,
            sizes=_size_histogram(surveys, units) if is_one_unit else None,
            table=page_table(surveys, plots, units, say) if plots else None,
            scouting=scouting and scouting_map(scouting, options.land, options.min_stand),
            field_map_side=FIELD_MAP_SIDE,
            notes=_notes(summary["notes"], surveys, options.language),
            version=__version__,
            today=date.today().isoformat(),
        )
    )
    page.dump(str(path), encoding="utf-8")


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("msdetect.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # Optimising takes longer than a small report does.
    )
    templates.filters |= {
        "number": number,
        "percent": percent,
        "three_figures": three_figures,
        "distance": pass_context(lambda context, value: context["units"].distance(value)),
        "area": pass_context(lambda context, value: context["units"].area(value)),
        "as_given": lambda length: "{0.value:g} {0.unit}".format(Length.parse(length, "")),
        "file_name": lambda path: PurePath(path).name,
    }
    return templates


def words(language: str) -> Callable[..., str]:
    """A function that gives the text with a key, with its named fields filled in."""
    texts = tomllib.loads(files("msdetect.reporting").joinpath("words", f"{language}.toml").read_text("utf-8"))
    return lambda key, /, **fields: texts[key].format(**fields)


def _notes(notes: Sequence[Note], surveys: Sequence[Survey], language: str) -> list[tuple[Note, list[str]]]:
    """Each note in the page's language, with the scenes that it concerns unless it concerns them all."""
    scenes = defaultdict(list)
    for survey in surveys:
        for note in survey.notes:
            scenes[note].append(survey.name)
    return [
        (
            Note(translate(note, language, in_page=True), note.code, is_warning=note.is_warning),
            scenes[note] if len(scenes[note]) < len(surveys) else [],
        )
        for note in notes
    ]


def _spacing_histogram(surveys: Sequence[Survey], spacing: float | None, units: Units) -> Histogram | None:
    """Its bars are coloured as Kachman and Smith's multiples, singles and misses."""
    if not spacing:
        return None
    distances = np.concatenate([survey.stand.distance_to_next for survey in surveys if survey.stand])
    return histogram(distances, units.length, 4 * spacing, spacing * np.array([0.5, 1.5]))


def _size_histogram(surveys: Sequence[Survey], units: Units) -> Histogram | None:
    widths = np.concatenate([survey.widths for survey in surveys])
    if not len(widths):
        return None
    return histogram(widths, units.length, 2.5 * float(np.median(widths)), size_limits(widths))
