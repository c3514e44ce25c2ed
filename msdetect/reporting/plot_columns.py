"""A field's figures for each plot: wide, with a column for each date, and long, with a line for each date."""

import numpy as np

from msdetect.field.flights import Flight
from msdetect.field.ground import ratio, tally
from msdetect.field.stand_map import OFF_ROW, Stand
from msdetect.reporting.plot_tables import count_columns, plot_table
from msdetect.reporting.survey import Survey
from msdetect.reporting.tables import Columns, rounded, stacked

# With several dates these have a column for each, and no column without a date.
_ONLY_DATED = ("emergence_percent", "survived", "lost", "new", "survival_percent", "growth_percent")


def wide_table(survey: Survey, yield_per_plant: float | None) -> Columns:
    """A line for each plot. Headings with no date are of the latest."""
    dates = _dates(survey)
    measured = dict(dates[-1])
    if len(dates) > 1:
        measured = {heading: values for heading, values in measured.items() if heading not in _ONLY_DATED}
        for heading in ("count", "coverage", *_ONLY_DATED, *survey.canopies[-1]):
            dated = ((flight.label, date[heading]) for flight, date in zip(survey.flights, dates) if heading in date)
            measured |= {f"{heading}_{label}": values for label, values in dated}
    counts = survey.latest.counted.counts
    measured |= _stand_columns(survey, survey.stand) if survey.stand else {}
    measured |= _trait_columns(survey)
    if survey.hand_counts is not None:
        difference = rounded(counts - survey.hand_counts, 0 if survey.count.count_map is None else 1)
        measured |= {"hand_count": rounded(survey.hand_counts), "count_minus_hand": difference}
    if yield_per_plant and survey.latest.is_counted:
        measured["yield_kg"] = rounded(counts * yield_per_plant, 2)
    return _with_plots(survey, measured)


def long_table(survey: Survey) -> Columns:
    """A line for each plot and date, plot by plot."""
    plots = len(survey.latest.plots)
    parts = [_with_plots(survey, {"date": [f.label] * plots} | date) for f, date in zip(survey.flights, _dates(survey))]
    order = np.arange(plots * len(parts)).reshape(-1, plots).T.ravel().tolist()
    return {heading: [values[line] for line in order] for heading, values in stacked(parts).items()}


def mean_and_spread(groups: np.ndarray, values: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the sample standard deviation of the finite values in each group. Group -1 is left out."""
    groups, values = groups[np.isfinite(values)], values[np.isfinite(values)]
    sizes = tally(groups, length)
    means = ratio(tally(groups, length, values), sizes)
    return means, np.sqrt(ratio(tally(groups, length, (values - means[groups]) ** 2), sizes - 1))


def _with_plots(survey: Survey, measured: Columns) -> Columns:
    return plot_table(survey.latest.plots, measured, survey.sowing.attributes if survey.sowing else None)


def _dates(survey: Survey) -> list[Columns]:
    return [
        _count_columns(survey, flight)
        | {name: rounded(v, 1 if name == "cover_percent" else 4) for name, v in canopy.items()}
        for flight, canopy in zip(survey.flights, survey.canopies)
    ]


def _count_columns(survey: Survey, flight: Flight) -> Columns:
    counted, plots = flight.counted, len(flight.plots)
    columns = count_columns(flight.count, flight.plots, counted, survey.units.land)
    if survey.sowing and flight.is_counted:
        columns["seeds_sown"] = rounded(survey.sowing.seeds)
        columns["emergence_percent"] = rounded(100 * ratio(counted.counts, survey.sowing.seeds), 1)
    if fates := flight.fates:
        first = survey.flights[0]
        survivors = first.plot_of_crop[fates.survived[:, 0]]
        unseen = np.where((first.counted.covered > 0) & (counted.covered > 0), 0, np.nan)
        survived, lost, new = (
            tally(places, plots) + unseen
            for places in (survivors, first.plot_of_crop[fates.lost], flight.plot_of_crop[fates.new])
        )
        columns |= {"survived": rounded(survived), "lost": rounded(lost), "new": rounded(new)}
        columns["survival_percent"] = rounded(100 * ratio(survived, survived + lost), 1)
        columns["growth_percent"] = rounded(mean_and_spread(survivors, fates.growth, plots)[0], 1)
    return columns


def _stand_columns(survey: Survey, stand: Stand) -> Columns:
    plot, plots = survey.latest.plot_of_crop, len(survey.latest.plots)
    standing, missing = tally(plot[stand.row_of_plant >= 0], plots), tally(survey.plot_of_replant, plots)
    uncertain = tally(survey.plots_at(stand.uncertain), plots)
    # A plot that is cut off, or through which no row runs, has no figure rather than a low one.
    blank = np.where(survey.latest.counted.is_whole & (standing + missing + uncertain > 0), 0, np.nan)
    off_row = rounded(tally(plot[stand.row_of_plant == OFF_ROW], plots) + 0 * survey.latest.counted.counts)
    return {
        "missing": rounded(missing + blank),
        "missing_percent": rounded(100 * ratio(missing, standing + missing) + blank, 1),
        "uncertain": rounded(uncertain + blank),
        "overgrown": rounded(tally(survey.plots_at(stand.overgrown), plots) + blank),
        "off_row": off_row,
        "likely_weeds": off_row,
        **_spread_columns("spacing", survey, stand.distance_to_next),
    }


def _trait_columns(survey: Survey) -> Columns:
    columns: Columns = {}
    for name, values in survey.traits.items():
        if name == f"size_{survey.units.length}":
            columns |= _spread_columns("size", survey, values)
        else:
            means, _ = mean_and_spread(survey.latest.plot_of_crop, values, len(survey.latest.plots))
            columns[f"mean_{name}"] = rounded(means, 4)
    return columns


def _spread_columns(name: str, survey: Survey, lengths: np.ndarray) -> Columns:
    means, spreads = mean_and_spread(survey.latest.plot_of_crop, lengths, len(survey.latest.plots))
    return {
        f"mean_{name}_{survey.units.length}": rounded(means, 4),
        f"{name}_sd_{survey.units.length}": rounded(spreads, 4),
        f"{name}_cv_percent": rounded(100 * ratio(spreads, means), 1),
    }
