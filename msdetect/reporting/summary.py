"""A survey's figures for the whole field: the command's JSON, and what the page shows."""

from dataclasses import asdict
from typing import Any

import numpy as np

from msdetect.core.count import Count
from msdetect.field.flights import Flight
from msdetect.field.gaps import spacing_indices
from msdetect.field.ground import SQUARE_METRES
from msdetect.field.stand import Stand
from msdetect.reporting.survey import Survey


def summarise(survey: Survey) -> dict[str, Any]:
    """`rows` is 0 where plants stand in none, and None for a count map; `missing` is None in both cases."""
    count, stand, counted = survey.count, survey.stand, survey.latest.counted
    summary: dict[str, Any] = {
        "count": _total(count),
        "rows": None if count.plants is None else 0,
        "missing": None,
        "unit": survey.unit,
    }
    if count.plants is not None and len(count.plants.names) > 1:
        summary["classes"] = count.plants.per_class()
    if survey.unit == "m":
        summary |= {"hectares": survey.area / SQUARE_METRES["ha"], "acres": survey.area / SQUARE_METRES["acre"]}
        summary[f"plants_per_{survey.per}"] = count.total / survey.area * SQUARE_METRES[survey.per]
    if stand:
        summary |= _rows_and_gaps(survey, stand)
    summary |= {f"mean_{name}": _mean(values) for name, values in survey.traits.items()}
    if counted:
        summary["count_in_plots"] = round(counted.seen.sum().item(), 1)
    if counted and survey.sowing:
        is_known = counted.is_whole & (survey.sowing.seeds > 0)
        seeds = int(survey.sowing.seeds[is_known].sum())
        summary |= {"seeds_sown": seeds, "emergence_percent": _percent(counted.seen[is_known].sum(), seeds)}
    interval = survey.check.interval if survey.check else None
    if survey.yield_per_plant:
        summary["yield_kg"] = survey.yield_per_plant * (interval.total if interval else count.total)
    summary |= {
        "interval": asdict(interval) if interval else None,
        "check": survey.check.summary() if survey.check else None,
        "validation": count.model.get("validation"),
        "dates": [_date(flight) for flight in survey.flights],
    }
    return _tidy(summary)


def _rows_and_gaps(survey: Survey, stand: Stand) -> dict[str, Any]:
    rows, gaps = stand.rows, stand.gaps
    counted = survey.latest.counted
    standing = len(rows.plant) if counted is None else np.sum(counted.plot_of_plant[rows.plant] >= 0)
    figures = {
        "rows": len(rows),
        "missing": len(gaps.replant),
        "gaps": len(gaps.missing),
        "missing_percent": _percent(len(gaps.replant), standing + len(gaps.replant)),
        "likely_weeds": int(survey.count.total) - len(rows.plant),
        "row_spacing": rows.spacing if len(rows) > 1 else None,
        "plant_spacing": gaps.plant_spacing,
        "row_length": gaps.row_length,
        "gap_length": float(np.abs(gaps.end - gaps.start).sum()),
        **spacing_indices(gaps.distances, gaps.plant_spacing),
    }
    if survey.unit == "m" and len(rows) > 1 and gaps.row_length:
        per_row_metre = SQUARE_METRES[survey.per] / rows.spacing
        figures[f"plants_per_planted_{survey.per}"] = float(standing * per_row_metre / gaps.row_length)
        figures[f"full_stand_per_{survey.per}"] = per_row_metre / gaps.plant_spacing
    return figures


def _date(flight: Flight) -> dict[str, Any]:
    count, fates = flight.count, flight.fates
    line = {"date": flight.label, "source": str(count.source), "model": count.model.get("name"), "count": _total(count)}
    if flight.pairing:
        line["shift"] = flight.pairing.offset()
    if fates:
        survived, lost = len(fates.survived), len(fates.lost)
        line |= {"survived": survived, "lost": lost, "new": len(fates.new)}
        line |= {"survival_percent": _percent(survived, survived + lost), "growth_percent": _mean(fates.growth)}
    return line


def _total(count: Count) -> float:
    return round(count.total, 1)


def _percent(part: float, whole: float) -> float | None:
    return float(100 * part / whole) if whole else None


def _mean(values: np.ndarray) -> float | None:
    return float(np.nanmean(values)) if np.isfinite(values).any() else None


def _tidy(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _tidy(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_tidy(item) for item in value]
    return round(float(value), 5) if isinstance(value, float) else value
