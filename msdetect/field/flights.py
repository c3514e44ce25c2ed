"""Several dates of one field, aligned with the first, each with the plots where it sees them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.count import Count
from msdetect.core.notes import warn
from msdetect.core.plants import Plants
from msdetect.field.ground import pixel_size, tally
from msdetect.field.plots import PlotCounts, Plots, count_plots
from msdetect.field.survival import Fates, Pairing, follow, pair


@dataclass(frozen=True, eq=False)
class Flight:
    """One date. Where no plots were given, all the counted ground is one plot."""

    label: str  # Its date, or else its name.
    count: Count
    plots: Plots
    counted: PlotCounts
    pairing: Pairing | None = None  # With the first flight.
    fates: Fates | None = None  # Of the plants in the plots.

    @property
    def is_counted(self) -> bool:
        """False for imagery that was given without a count."""
        return self.count.plants is not None or self.count.count_map is not None

    @property
    def total(self) -> float:
        """The number of crop plants in the plots."""
        return self.counted.seen.sum().item()

    @cached_property
    def area(self) -> float:
        """The counted ground in the plots, in square metres, or square pixels where there is no scale."""
        return float(shapely.area(self.plots.areas.shapes) @ self.counted.covered * pixel_size(self.count.grid).prod())

    @cached_property
    def plot_of_crop(self) -> np.ndarray:
        """For each of the count's plants, its plot; -1 outside the plots, and for a plant that is not crop."""
        return np.where(self.count.is_crop, self.counted.plot_of_plant, -1)


def line_up(name: str, labels: Sequence[str], counts: Sequence[Count], plots: Plots | None) -> list[Flight]:
    """The flights of the field called `name`. The counts are in date order, and the plots on the first one's grid."""
    first = _with_plots(labels[0], counts[0], plots) if plots else _as_one_plot(labels[0], counts[0], name)
    flights = [first]
    for label, count in zip(labels[1:], counts[1:]):
        pairing = pair(first.count, count)
        later = _with_moved_plots(label, first, pairing) if plots else _as_one_plot(label, count, name)
        flights.append(replace(later, pairing=pairing, fates=_fates(first, later, pairing)))
    if len({count.model.get("id") or count.model.get("name") for count in counts}) > 1:
        warn(
            "dates-different-models",
            "The dates used different models ({models}), which may itself change the count.",
            models=", ".join(f"{flight.label}: {flight.count.model.get('name', '–')}" for flight in flights),
        )
    return flights


def _as_one_plot(label: str, count: Count, name: str) -> Flight:
    plot_of_plant = np.zeros(len(count.is_crop), int)
    counted = PlotCounts(np.array([count.total]), np.ones(1), np.ones(1, bool), plot_of_plant)
    return Flight(label, count, Plots(Areas.of([count.covered.union()]), [name], None), counted)


def _with_plots(label: str, count: Count, plots: Plots) -> Flight:
    is_bare_imagery = count.plants is None and count.count_map is None
    counted = count_plots(replace(count, plants=Plants.from_boxes()) if is_bare_imagery else count, plots)
    return Flight(label, count, plots, counted)


def _with_moved_plots(label: str, first: Flight, pairing: Pairing) -> Flight:
    shapes = shapely.transform(first.plots.areas.shapes, pairing.to_later)
    later = _with_plots(label, pairing.later, replace(first.plots, areas=replace(first.plots.areas, shapes=shapes)))
    if pairing.alignment is None or first.count.plants is None:
        return later
    # A flight counted inside unshifted plots lacks a strip of each. That is no loss where the strip was bare.
    is_unseen = later.count.covered.locate(pairing.to_later(first.count.plants.centres)) < 0
    is_bare = tally(first.plot_of_crop[is_unseen], len(first.plots)) == 0
    is_whole = later.counted.is_whole | (is_bare & first.counted.is_whole & (later.counted.covered > 0.8))
    return replace(later, counted=replace(later.counted, is_whole=is_whole))


def _fates(first: Flight, later: Flight, pairing: Pairing) -> Fates | None:
    if fates := follow(pairing):
        return fates.among(first.plot_of_crop >= 0, later.plot_of_crop >= 0)
    if first.count.plants is not None and later.count.plants is not None:
        warn(
            "dates-not-matched",
            "The plants of {date} cannot be matched with those of {first}: the pattern is too regular to tell "
            "which is which, or the flights share too few plants. So survival is left out, and plots stay where the "
            "georeference puts them.",
            date=later.label,
            first=first.label,
        )
    elif later.is_counted:
        warn(
            "survival-needs-detector",
            "Survival to {date} needs a detector on both dates. The flights are not aligned either.",
            date=later.label,
        )
    return None
