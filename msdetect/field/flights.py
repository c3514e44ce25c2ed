"""Several dates of one field, aligned with the first, each with the plots where it sees them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import shapely

from msdetect.core.count import Count
from msdetect.core.notes import warn
from msdetect.field.ground import tally
from msdetect.field.plots import PlotCounts, Plots, count_plots
from msdetect.field.survival import Fates, Pairing, follow, pair


@dataclass(frozen=True, eq=False)
class Flight:
    label: str  # Its date, or else its name.
    count: Count
    plots: Plots | None = None
    counted: PlotCounts | None = None
    pairing: Pairing | None = None  # With the first flight.
    fates: Fates | None = None


def line_up(labels: Sequence[str], counts: Sequence[Count], plots: Plots | None) -> list[Flight]:
    """The counts are in date order, and the plots on the first one's grid."""
    first = Flight(labels[0], counts[0], plots, None if plots is None else count_plots(counts[0], plots))
    flights = [first, *(_later(first, label, count) for label, count in zip(labels[1:], counts[1:]))]
    if len({count.model.get("id") or count.model.get("name") for count in counts}) > 1:
        models = ", ".join(f"{flight.label}: {flight.count.model.get('name', '–')}" for flight in flights)
        warn(
            "dates-different-models",
            "The dates used different models ({models}), which may itself change the count.",
            models=models,
        )
    return flights


def _later(first: Flight, label: str, count: Count) -> Flight:
    pairing = pair(first.count, count)
    if count.plants is None or first.count.plants is None:
        warn(
            "survival-needs-detector",
            "Survival to {date} needs a detector on both dates. The flights are not aligned either.",
            date=label,
        )
    elif pairing.alignment is None:
        warn(
            "dates-not-matched",
            "The plants of {date} cannot be matched with those of {first}: the pattern is too regular to tell "
            "which is which, or the flights share too few plants. So survival is left out, and plots stay where the "
            "georeference puts them.",
            date=label,
            first=first.label,
        )
    flight = Flight(label, count, pairing=pairing, fates=follow(pairing))
    if first.plots is None or first.counted is None:
        return flight
    shapes = shapely.transform(first.plots.areas.shapes, pairing.to_later)
    plots = replace(first.plots, areas=replace(first.plots.areas, shapes=shapes))
    counted = count_plots(count, plots)
    if pairing.alignment and first.count.plants is not None:
        # A flight counted inside unshifted plots lacks a strip of each. That is no loss where the strip was bare.
        centres = first.count.plants.centres
        is_unseen = count.covered.locate(pairing.to_later(centres)) < 0
        is_bare = tally(first.counted.plot_of_plant[is_unseen], len(plots)) == 0
        counted = replace(
            counted, is_whole=counted.is_whole | (is_bare & first.counted.is_whole & (counted.covered > 0.8))
        )
    return replace(flight, plots=plots, counted=counted)
