"""A survey's figures for each plot: wide, with a column a date, and long, with a line a date."""

import numpy as np

from msdetect.field.flights import Flight
from msdetect.field.ground import ratio, tally
from msdetect.field.plots import PlotCounts, Plots
from msdetect.reporting.plot_tables import Columns, count_columns, plot_table, rounded
from msdetect.reporting.survey import Survey

_DATED = ("count", "coverage", "emergence_percent", "survived", "lost", "new", "survival_percent", "growth_percent")


def plot_columns(survey: Survey) -> tuple[Columns, Columns]:
    """The wide table, in which headings with no date are of the latest, and the long table."""
    plots = _plots_of(survey.latest)[0]
    joined = survey.sowing.attributes if survey.sowing else None
    dates = [_on_date(survey, flight) for flight in survey.flights]
    measured = {name: values for name, values in dates[-1].items() if len(dates) == 1 or name not in _DATED[2:]}
    if len(dates) > 1:
        for name in _DATED:
            measured |= {f"{name}_{f.label}": date[name] for f, date in zip(survey.flights, dates) if name in date}
    wide = plot_table(plots, measured | _of_latest(survey), joined)

    headings, blank = dict.fromkeys(name for date in dates for name in date), [None] * len(plots)
    parts = [
        plot_table(plots, {"date": [flight.label] * len(plots)} | {h: date.get(h, blank) for h in headings}, joined)
        for flight, date in zip(survey.flights, dates)
    ]
    return wide, {
        h: [cell for cells in zip(*(part.get(h, blank) for part in parts)) for cell in cells] for h in parts[0]
    }


def _plots_of(flight: Flight) -> tuple[Plots, PlotCounts]:
    assert flight.plots is not None and flight.counted is not None
    return flight.plots, flight.counted


def _on_date(survey: Survey, flight: Flight) -> Columns:
    plots, counted = _plots_of(flight)
    columns = count_columns(flight.count, plots, counted, survey.per)
    if survey.sowing:
        columns["seeds_sown"] = rounded(survey.sowing.seeds)
        columns["emergence_percent"] = rounded(100 * ratio(counted.counts, survey.sowing.seeds), 1)
    if fates := flight.fates:
        before = _plots_of(survey.flights[0])[1]
        survivors = before.plot_of_plant[fates.survived[:, 0]]
        unseen = np.where((before.covered > 0) & (counted.covered > 0), 0, np.nan)
        survived, lost, new = (
            tally(places, len(plots)) + unseen
            for places in (survivors, before.plot_of_plant[fates.lost], counted.plot_of_plant[fates.new])
        )
        columns |= {"survived": rounded(survived), "lost": rounded(lost), "new": rounded(new)}
        columns["survival_percent"] = rounded(100 * ratio(survived, survived + lost), 1)
        columns["growth_percent"] = rounded(_means(survivors, fates.growth, len(plots)), 1)
    return columns


def _of_latest(survey: Survey) -> Columns:
    plots, counted = _plots_of(survey.latest)
    columns: Columns = {}
    if stand := survey.stand:
        cut = np.where(counted.is_whole, 0, np.nan)
        in_rows = counted.plot_of_plant[stand.rows.plant]
        standing = tally(in_rows, len(plots)) + cut
        missing = tally(plots.areas.locate(stand.pixels(stand.gaps.replant)), len(plots)) + cut
        missing[standing + missing == 0] = np.nan  # No row was traced through the plot.
        columns = {
            "missing": rounded(missing),
            "missing_percent": rounded(100 * ratio(missing, standing + missing), 1),
            "likely_weeds": rounded(counted.counts - standing),
            f"mean_spacing_{survey.unit}": rounded(_means(in_rows, stand.gaps.distances, len(plots)), 3),
        }
    for name, values in survey.traits.items():
        columns[f"mean_{name}"] = rounded(_means(counted.plot_of_plant, values, len(plots)), 4)
    if survey.yield_per_plant:
        columns["yield_kg"] = rounded(counted.counts * survey.yield_per_plant, 2)
    return columns


def _means(places: np.ndarray, values: np.ndarray, length: int) -> np.ndarray:
    is_known = np.isfinite(values)
    return ratio(tally(places[is_known], length, values[is_known]), tally(places[is_known], length))
