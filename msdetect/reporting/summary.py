"""A report's figures for one field or for several together: the command's JSON, and what the page shows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Literal, TypedDict, cast

import numpy as np

from msdetect.core.classes import is_weed
from msdetect.core.notes import Note
from msdetect.field.flights import Flight
from msdetect.field.ground import SQUARE_METRES
from msdetect.field.scouting import Scouting, is_placed_photograph
from msdetect.field.stand_map import Stand, spacing_indices
from msdetect.options.report import ReportOptions
from msdetect.reporting.paths import portable
from msdetect.reporting.scouting import ScoutingFigures, scouting_figures
from msdetect.reporting.survey import SIZE_CLASSES, Survey, size_limits

Figures = dict[str, Any]

_SEPARATE = 0.98  # Photographs whose ground is this share of the sum of their areas do not overlap.


class Report(TypedDict, total=False):
    """What `report` returns. A figure that the inputs do not give is absent; docs/reports.md defines them all.

    Keys that end in `_ha` end in `_acre` with `acres=True`. Each plant trait adds a mean, such as `mean_size_m`.
    """

    name: str
    source: str
    covers: Literal["scene", "boundary", "plots"]  # The ground that every figure is of.
    unit: Literal["m", "px"] | None  # Of lengths. None if only some of the scenes have a scale.
    count: float | None  # Crop plants. None for imagery without a count.
    classes: dict[str, int]
    by_hand: dict[str, int]
    count_in_plots: float
    area_m2: float
    hectares: float
    acres: float
    plants_per_ha: float
    plants_per_m2: float
    weeds: int
    weeds_per_ha: float
    weeds_per_m2: float
    rows: int | None  # 0 where the plants stand in none, and None without single plants.
    missing: int | None  # None in both of those cases.
    missing_percent: float | None
    gaps: int
    uncertain: int  # Places on bare ground that may have failed, or may never have been sown.
    overgrown: int  # Places with no counted plant that lie under foliage. They are not `missing`.
    off_row: int
    likely_weeds: int  # The same as `off_row`.
    row_spacing: float | None
    plant_spacing: float | None
    row_direction: float | None
    row_length: float
    gap_length: float
    multiple_index: float | None
    quality_of_feed_index: float | None
    miss_index: float | None
    precision_index: float | None
    plants_per_planted_ha: float
    full_stand_per_ha: float
    blocks: list[Figures]
    poor_zones: Figures
    size_classes: dict[str, Figures]
    cover_percent: float | None
    seeds_sown: int
    emergence_percent: float | None
    planted: int
    survival_percent: float | None
    hand_counts: Figures
    yield_kg: float
    scouting: ScoutingFigures
    interval: dict[str, float] | None
    check: Figures | None
    validation: dict[str, float | None] | None
    dates: list[Figures]
    plots: list[Figures]  # The lines of plots.csv.
    scenes: list["Report"]  # With several fields, each one's own figures.
    inputs: dict[str, str]  # The files that were given, by option.
    subject: Figures  # What tells this report from others of its name.
    notes: list[Note]
    folder: str
    report: str
    files: list[str]


def summarise(surveys: Sequence[Survey], options: ReportOptions, scouting: Scouting | None = None) -> Report:
    """The figures of these fields together. If they are photographs, `scouting` gives the count and the area."""
    latest, units = [survey.latest for survey in surveys], {survey.units for survey in surveys}
    total, area = sum(flight.total for flight in latest), sum(flight.area for flight in latest)
    summary: Figures = {
        "covers": _ground_covered(surveys, options),
        "unit": surveys[0].units.length if len(units) == 1 else None,
        "count": round(total, 1) if all(flight.is_counted for flight in latest) else None,
        "rows": 0 if any(flight.count.plants is not None for flight in latest) else None,
        "missing": None,
    }
    summary |= _classes(surveys)
    if summary["unit"] == "m":
        summary |= _densities({"weeds": summary.get("weeds"), "plants": summary["count"]}, area, options.land)
    if scouting:
        summary |= _scouted(scouting, total, area, options)
    if with_rows := [survey for survey in surveys if survey.stand]:
        summary |= _rows_and_gaps([survey.stand for survey in with_rows if survey.stand])
        summary |= _lengths(with_rows, options.stand_below) if summary["unit"] else {}
    summary |= _traits(surveys) if summary["unit"] else {}
    summary |= _cover(surveys)
    if summary["count"] is not None:
        summary |= {"count_in_plots": summary["count"]} if summary["covers"] == "plots" else {}
        summary |= _emergence(surveys) | _survival(surveys, options.planted) | _against_hand_counts(surveys)
    summary |= _of_one_field(surveys[0], options) if len(surveys) == 1 else _of_several_fields(surveys)
    if options.yield_per_plant and summary["count"] is not None:
        plants = summary["interval"]["total"] if summary["interval"] else summary["count"]
        summary["yield_kg"] = options.yield_per_plant * plants
    return cast(Report, _tidy(summary))


def _ground_covered(surveys: Sequence[Survey], options: ReportOptions) -> str:
    if any(survey.has_plots for survey in surveys):
        return "plots"
    counts = [survey.count for survey in surveys if not is_placed_photograph(survey.count)]  # Those are never cut.
    is_bounded = options.boundary is not None or any(count.boundary for count in counts)
    return "boundary" if is_bounded else "scene"


def _classes(surveys: Sequence[Survey]) -> Figures:
    classes: Counter[str] = Counter()
    by_hand: Counter[str] = Counter()
    weeds: set[str] = set()
    for survey in surveys:
        names = () if survey.count.plants is None else survey.count.plants.names
        classes.update({name: int(np.sum(survey.plots_of_class(name) >= 0)) for name in names})
        by_hand.update(survey.count.by_hand._asdict())
        weeds |= set(filter(is_weed, names)) - set(survey.count.crop_classes)
    figures: Figures = {"classes": dict(classes)} if len(classes) > 1 else {}
    figures |= {"weeds": sum(classes[name] for name in weeds)} if weeds else {}
    return figures | ({"by_hand": dict(by_hand)} if by_hand.total() else {})


def _scouted(scouting: Scouting, total: float, area: float, options: ReportOptions) -> Figures:
    """The whole field if it has a boundary. Otherwise the photographs' ground, each piece once."""
    ground = (scouting.area or scouting.seen_area) * SQUARE_METRES["ha"]
    if scouting.area or ground < _SEPARATE * area:
        total = round(scouting.density * ground / SQUARE_METRES["ha"])
    figures = {
        "count": total,
        "covers": "boundary" if scouting.area else "scene",
        "scouting": scouting_figures(scouting, options.min_stand),
    }
    return figures | _densities({"plants": scouting.density * ground / SQUARE_METRES["ha"]}, ground, options.land)


def _densities(totals: dict[str, float | None], area: float, land: str) -> Figures:
    figures = {"area_m2": area, "hectares": area / SQUARE_METRES["ha"], "acres": area / SQUARE_METRES["acre"]}
    for name, plants in totals.items():
        if plants is not None and area:
            figures |= {f"{name}_per_{land}": plants / area * SQUARE_METRES[land], f"{name}_per_m2": plants / area}
    return figures


def _rows_and_gaps(stands: list[Stand]) -> Figures:
    missing, off_row = sum(len(stand.replant) for stand in stands), sum(stand.off_row for stand in stands)
    return {
        "rows": sum(stand.traced_rows for stand in stands),
        "missing": missing,
        "missing_percent": _percent(missing, missing + sum(stand.standing for stand in stands)),
        "gaps": sum(len(stand.gaps) for stand in stands),
        "uncertain": sum(len(stand.uncertain) for stand in stands),
        "overgrown": sum(len(stand.overgrown) for stand in stands),
        "off_row": off_row,
        "likely_weeds": off_row,
        **spacing_indices(np.concatenate([stand.spacing_ratios for stand in stands])),
    }


def _lengths(surveys: list[Survey], stand_below: float) -> Figures:
    """The figures of rows that are lengths or areas, so that the surveys must share a unit."""
    stands, units = [survey.stand for survey in surveys if survey.stand], surveys[0].units
    zones = np.concatenate([survey.zones.area for survey in surveys if survey.zones is not None])
    figures: Figures = {
        "row_spacing": _median([stand.row_spacing for stand in stands]),
        "plant_spacing": _median([stand.plant_spacing for stand in stands]),
        "row_length": float(sum(stand.rows.length.sum() for stand in stands)),
        "gap_length": float(sum(stand.gaps.length.sum() for stand in stands)),
        "poor_zones": {"below_percent": stand_below, "zones": len(zones), "area": float(zones.sum())},
    }
    planted_area = sum(stand.rows.length @ stand.blocks.row_spacing[stand.rows.block] for stand in stands)
    if units.length == "m" and planted_area > 0:
        places = sum(np.sum(stand.rows.length / stand.blocks.plant_spacing[stand.rows.block]) for stand in stands)
        per_area = SQUARE_METRES[units.land] / planted_area
        figures[f"plants_per_planted_{units.land}"] = per_area * sum(stand.standing for stand in stands)
        figures[f"full_stand_per_{units.land}"] = per_area * places
    return figures


def _traits(surveys: Sequence[Survey]) -> Figures:
    figures: Figures = {}
    for name in dict.fromkeys(name for survey in surveys for name in survey.traits):
        values = [survey.of_crop(survey.traits[name]) for survey in surveys if name in survey.traits]
        figures[f"mean_{name}"] = _mean(np.concatenate(values))
    widths = np.concatenate([survey.widths for survey in surveys])
    if len(widths):
        limits = [0, *size_limits(widths), widths.max()]
        plants = np.bincount(np.digitize(widths, limits[1:3]), minlength=len(SIZE_CLASSES)).tolist()
        figures["size_classes"] = {
            name: {"plants": plants[n], "from": limits[n], "to": max(limits[n : n + 2])}
            for n, name in enumerate(SIZE_CLASSES)
        }
    return figures


def _cover(surveys: Sequence[Survey]) -> Figures:
    covers = [survey.canopies[-1]["cover_percent"] for survey in surveys if "cover_percent" in survey.canopies[-1]]
    return {"cover_percent": _mean(np.concatenate(covers))} if covers else {}


def _emergence(surveys: Sequence[Survey]) -> Figures:
    pairs = [(survey.latest.counted.counts, survey.sowing.seeds) for survey in surveys if survey.sowing]
    if not pairs:
        return {}
    plants, seeds = np.hstack(pairs)
    is_known = np.isfinite(plants) & (seeds > 0)
    sown = int(seeds[is_known].sum())
    rate = _percent(plants[is_known].sum(), sown)
    return {"seeds_sown": sown, "emergence_percent": rate, "planted": sown, "survival_percent": rate}


def _survival(surveys: Sequence[Survey], planted: int | None) -> Figures:
    """From one flight: the plants that stand, of the number planted or of the number that a target density gives."""
    plants = sum(survey.latest.total for survey in surveys)
    if planted is None and not any(survey.sowing for survey in surveys):
        known = [(survey.latest.total, survey.planted) for survey in surveys if survey.planted]
        plants, planted = sum(pair[0] for pair in known), sum(pair[1] for pair in known)
    return {"planted": planted, "survival_percent": _percent(plants, planted)} if planted else {}


def _against_hand_counts(surveys: Sequence[Survey]) -> Figures:
    pairs = [(s.latest.counted.counts, s.hand_counts) for s in surveys if s.hand_counts is not None]
    if not pairs:
        return {}
    both = np.hstack(pairs)
    counted, by_hand = both[:, np.isfinite(both).all(axis=0)]
    figures = {"plots": len(counted), "count": counted.sum(), "hand_count": by_hand.sum()}
    figures["error_percent"] = _percent(counted.sum() - by_hand.sum(), by_hand.sum())
    return {"hand_counts": figures | {"mae": _mean(np.abs(counted - by_hand))}}


def _of_one_field(survey: Survey, options: ReportOptions) -> Figures:
    check, stand = survey.check, survey.stand
    figures: Figures = {
        "name": survey.name,
        "source": portable(survey.count.source, options.project),
        "interval": asdict(check.interval) if check and check.interval else None,
        "check": check.summary() if check else None,
        "validation": survey.count.model.get("validation"),
        "dates": [_date(flight, options) for flight in survey.flights],
    }
    if stand:
        names = ("direction", "row_spacing", "plant_spacing", "plants", "missing")
        lines = zip(*(getattr(stand.blocks, name).tolist() for name in names))
        figures |= {"row_direction": stand.direction, "blocks": [dict(zip(names, line)) for line in lines]}
    return figures


def _of_several_fields(surveys: Sequence[Survey]) -> Figures:
    model = surveys[0].count.model
    is_one_model = all(survey.count.model == model for survey in surveys)
    return {
        "interval": None,
        "check": None,
        "validation": model.get("validation") if is_one_model else None,
        "dates": [],
    }


def _date(flight: Flight, options: ReportOptions) -> Figures:
    line: Figures = {
        "date": flight.label,
        "source": portable(flight.count.source, options.project),
        "model": flight.count.model.get("name"),
        "count": round(flight.total, 1) if flight.is_counted else None,
    }
    if flight.pairing:
        line["shift"] = flight.pairing.offset()
    if fates := flight.fates:
        survived, lost = len(fates.survived), len(fates.lost)
        line |= {"survived": survived, "lost": lost, "new": len(fates.new)}
        line |= {"survival_percent": _percent(survived, survived + lost), "growth_percent": _mean(fates.growth)}
    return line


def _percent(part: float, whole: float) -> float | None:
    return float(100 * part / whole) if whole else None


def _mean(values: np.ndarray) -> float | None:
    return float(np.nanmean(values)) if np.isfinite(values).any() else None


def _median(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.median(known)) if known else None


def _tidy(value: Any) -> Any:
    """Plain, rounded numbers, with None for NaN."""
    if isinstance(value, dict):
        return {key: _tidy(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_tidy(item) for item in value]
    if isinstance(value, float):
        return round(float(value), 5) if np.isfinite(value) else None
    return value
