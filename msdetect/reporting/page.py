"""The report as one HTML file that needs nothing else."""

from datetime import date
from pathlib import Path, PurePath
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from msdetect import __version__
from msdetect.reporting.figures import draw_figures
from msdetect.reporting.plot_tables import Columns
from msdetect.reporting.survey import Survey

_MOST_PLOTS = 10_000
_MOST_OWN_COLUMNS = 3
_LONGEST_CELL = 80


def write_page(
    path: Path, survey: Survey, summary: dict[str, Any], plots: Columns | None, inputs: dict[str, Any]
) -> None:
    """`inputs` are the files and figures that the user gave, by the name under which the page lists them."""
    templates = Environment(
        loader=PackageLoader("msdetect.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "number": _number,
        "length": lambda value: _length(value, survey.unit),
        "name": lambda source: PurePath(source).name,
    }
    page = templates.get_template("report.html").stream(
        s=summary,
        per=survey.per,
        count=survey.count,
        figures=draw_figures(survey),
        table=_plot_table(survey, plots) if plots else None,
        inputs={name: value for name, value in inputs.items() if value},
        version=__version__,
        today=date.today().isoformat(),
    )
    page.dump(str(path), encoding="utf-8")


def _plot_table(survey: Survey, plots: Columns) -> dict[str, Any]:
    """The columns that fit on a page. The files have them all."""
    assert survey.latest.plots is not None
    labels = [flight.label for flight in survey.flights]
    dated = f"_{labels[-1]}" if len(labels) > 1 else ""
    own = [heading for heading in list(plots)[1 : list(plots).index("count")] if plots[heading] != plots["plot"]]
    own.sort(key=lambda heading: heading.casefold() in ("row", "column"))
    texts = {"Plot": plots["plot"]} | {heading: plots[heading] for heading in own[:_MOST_OWN_COLUMNS]}
    numbers = {
        **({f"count_{label}": (label, 0) for label in labels[-4:]} if dated else {"count": ("Plants", 0)}),
        f"plants_per_{survey.per}": (f"Per {survey.per}", 0),
        f"emergence_percent{dated}": ("Emerged, %", 1),
        "missing": ("Missing", 0),
        f"survival_percent{dated}": ("Survived, %", 1),
        "yield_kg": ("Yield, kg", 1),
    }
    shown = {
        title: [_number(v, digits) for v in plots[key]] for key, (title, digits) in numbers.items() if key in plots
    }
    if cut := [status != "covered" for status in plots["coverage"]] * any(v is None for v in plots["count"]):
        shown["Covered"] = [f"{share:.0f}%" if is_cut else "" for is_cut, share in zip(cut, plots["covered_percent"])]
    lines = zip(zip(*([cell[:_LONGEST_CELL] for cell in cells] for cells in texts.values())), zip(*shown.values()))
    return {
        "texts": list(texts),
        "numbers": list(shown),
        "lines": list(lines)[:_MOST_PLOTS],
        "plots": len(plots["plot"]),
    }


def _number(value: float | None, digits: int = 0) -> str:
    return "–" if value is None else f"{value:z,.{digits}f}"


def _length(value: float | None, unit: str) -> str:
    if value is None:
        return "–"
    if unit == "m" and abs(value) < 1:
        return f"{100 * value:z.1f} cm"
    return f"{value:z,.{0 if abs(value) >= 100 else 2 if unit == 'm' else 1}f} {unit}"
