"""Everything that is known about one field, from which its part of a report is written."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from msdetect.core.count import Count
from msdetect.core.notes import Note
from msdetect.field.flights import Flight
from msdetect.field.sowing import Sowing
from msdetect.field.stand_map import Stand, Zones
from msdetect.reporting.checks import Check
from msdetect.reporting.imagery import shrunk
from msdetect.reporting.units import Units

SIZE_CLASSES = ("small", "medium", "large")
_SIZE_LIMITS = np.array([0.75, 1.25])  # Times the median width.


@dataclass(frozen=True, eq=False)
class Survey:
    """One field. All but `flights` and `canopies` is of its latest date."""

    name: str
    flights: list[Flight]
    has_plots: bool  # Whether plots were given. If not, the field is its own single plot.
    units: Units
    stand: Stand | None = None  # None where there are no rows.
    zones: Zones | None = None
    traits: dict[str, np.ndarray] = field(default_factory=dict)  # By heading, one value for each plant.
    canopies: list[dict[str, np.ndarray]] = field(default_factory=list)  # For each flight, one value a plot.
    sowing: Sowing | None = None
    planted: int | None = None  # As the user gave it, or from the target density.
    hand_counts: np.ndarray | None = None  # One value a plot; NaN where there is none.
    check: Check | None = None
    notes: tuple[Note, ...] = ()

    @property
    def latest(self) -> Flight:
        return self.flights[-1]

    @property
    def count(self) -> Count:
        return self.latest.count

    @property
    def class_names(self) -> tuple[str, ...]:
        """Empty unless there are several."""
        plants = self.count.plants
        return plants.names if plants is not None and len(plants.names) > 1 else ()

    def with_picture_of(self, side: int) -> "Survey":
        """The same in less memory: with a picture of at most `side` pixels each way, or none if that is 0."""
        overview = self.count.overview
        count = replace(self.count, overview=shrunk(overview, side) if overview and side else None, scene=None)
        return replace(self, flights=[*self.flights[:-1], replace(self.latest, count=count)])

    def plots_of_class(self, name: str) -> np.ndarray:
        """The plot of each plant of this class; -1 outside the plots."""
        assert self.count.plants is not None
        return self.latest.counted.plot_of_plant[self.count.plants.classes == self.count.plants.names.index(name)]

    def plots_at(self, points: np.ndarray) -> np.ndarray:
        """The plot that holds each point, or -1."""
        return self.latest.plots.areas.locate(points) if self.has_plots else np.zeros(len(points), int)

    @cached_property
    def plot_of_replant(self) -> np.ndarray:
        stand = self.stand
        return stand.rows.plot.clip(0)[stand.gaps.row][stand.gap_of_replant] if stand else np.empty(0, int)

    def of_crop(self, values: np.ndarray) -> np.ndarray:
        """Of one value for each plant, those of the crop in the plots."""
        return values[self.latest.plot_of_crop >= 0]

    @cached_property
    def widths(self) -> np.ndarray:
        """Of the crop's plants in the plots, where they are boxes."""
        widths = self.traits.get(f"size_{self.units.length}")
        return np.empty(0) if widths is None else self.of_crop(widths)[np.isfinite(self.of_crop(widths))]


def size_limits(widths: np.ndarray) -> np.ndarray:
    """The two widths that divide some plants into `SIZE_CLASSES`."""
    return _SIZE_LIMITS * np.median(widths)
