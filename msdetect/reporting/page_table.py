"""The columns of the plot table that fit on a page. The files have them all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msdetect.reporting.survey import Survey
from msdetect.reporting.tables import Columns, line_count
from msdetect.reporting.units import Units, number

_MOST_LINES = 10_000
_MOST_OWN_COLUMNS, _MOST_DATES, _MOST_FIGURES = 3, 4, 8
_LONGEST_CELL = 80


@dataclass(frozen=True)
class PageTable:
    text_headings: list[str]
    number_headings: list[str]
    lines: list[tuple[tuple[str, ...], tuple[str, ...]]]  # The texts and the numbers of each.
    all_lines: int


def page_table(surveys: Sequence[Survey], plots: Columns, units: Units, say: Callable[..., str]) -> PageTable:
    """`say` gives the page's words."""
    texts = _texts(surveys, plots, say)
    figures = [
        figure for figure in _figures(surveys, units, say) if any(v is not None for v in plots.get(figure[0], ()))
    ]
    numbers = {
        title: [number(value and value * factor, digits) for value in plots[heading]]
        for heading, title, digits, factor in figures[:_MOST_FIGURES]
    }
    if any(is_cut := [status != "covered" for status in plots["coverage"]]):
        shares = zip(is_cut, plots["covered_percent"])
        numbers[say("column_covered")] = [f"{share:.0f}%" if cut else "" for cut, share in shares]
    cells = zip(*([(cell or "")[:_LONGEST_CELL] for cell in column] for _, column in texts))
    lines = list(zip(cells, zip(*numbers.values()) if numbers else [()] * line_count(plots)))
    return PageTable([title for title, _ in texts], list(numbers), lines[:_MOST_LINES], len(lines))


def _texts(surveys: Sequence[Survey], plots: Columns, say: Callable[..., str]) -> list[tuple[str, list[str]]]:
    has_plots = any(survey.has_plots for survey in surveys)
    texts = [(say("column_scene"), plots["scene"])] if has_plots and len(surveys) > 1 else []
    texts.append((say("column_plot" if has_plots else "column_scene"), plots["plot"]))
    headings = list(plots)
    own = headings[headings.index("plot") + 1 : headings.index("coverage")]
    own = [heading for heading in own if heading != "count" and plots[heading] != plots["plot"]]
    own.sort(key=lambda heading: heading.casefold() in ("row", "column"))
    return texts + [(heading, plots[heading]) for heading in own[:_MOST_OWN_COLUMNS]]


def _figures(surveys: Sequence[Survey], units: Units, say: Callable[..., str]) -> list[tuple[str, str, int, float]]:
    """The heading, title, digits and factor of each figure that may be shown, the most wanted first."""
    first, labels = surveys[0], [flight.label for flight in surveys[0].flights] if len(surveys) == 1 else []
    dated = f"_{labels[-1]}" if len(labels) > 1 else ""
    measure = "count" if first.latest.is_counted else "cover_percent"
    plots = len(first.latest.plots)
    per, _ = units.density_area(first.latest.total / plots, first.latest.area / plots)
    spacing = first.stand and first.stand.plant_spacing
    unit, factor = ("cm", 100) if units.length == "m" and spacing and spacing < 1 else (units.length, 1)
    return [
        *([(f"{measure}_{label}", label, 0, 1) for label in labels[-_MOST_DATES:]] if dated else []),
        *([] if dated else [("count", say("column_plants"), 0, 1)]),
        *((f"count_{name}", name, 0, 1) for name in first.class_names if first.count.crop_classes != (name,)),
        ("hand_count", say("column_hand_count"), 0, 1),
        (f"plants_per_{per}", say(f"column_per_{per}"), 1 if per == "m2" else 0, 1),
        (f"emergence_percent{dated}", say("column_emerged"), 1, 1),
        ("missing", say("column_missing"), 0, 1),
        (f"survival_percent{dated}", say("column_survived"), 1, 1),
        ("yield_kg", say("column_yield"), 1, 1),
        (f"mean_spacing_{units.length}", say("column_spacing", unit=unit), 1, factor),
        ("cover_percent", say("column_cover"), 1, 1),
        ("height_m", say("column_height"), 2, 1),
        ("mean_ndvi", "NDVI", 2, 1),
        ("mean_exg", "ExG", 2, 1),
        ("spacing_cv_percent", say("column_spacing_cv"), 0, 1),
    ]
