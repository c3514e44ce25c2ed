"""Everything that a report is made from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from msdetect.core.count import Count
from msdetect.field.flights import Flight
from msdetect.field.ground import pixel_size
from msdetect.field.sowing import Sowing
from msdetect.field.stand import Stand
from msdetect.field.survival import plant_widths
from msdetect.reporting.checks import Check


@dataclass(frozen=True, eq=False)
class Survey:
    """All but `flights` is of the latest date."""

    flights: list[Flight]
    stand: Stand | None
    canopy: dict[str, np.ndarray]  # `canopy`, in square pixels, and each vegetation index: one value a plant.
    photograph: np.ndarray | None  # The whole scene, small, as RGBA.
    sowing: Sowing | None
    check: Check | None
    per: str  # "ha" or "acre".
    yield_per_plant: float | None

    @property
    def latest(self) -> Flight:
        return self.flights[-1]

    @property
    def count(self) -> Count:
        return self.latest.count

    @property
    def unit(self) -> str:
        return "m" if self.count.grid.pixel_metres else "px"

    @cached_property
    def area(self) -> float:
        """The counted ground, in square units."""
        return float(shapely.area(self.count.covered.union()) * pixel_size(self.count.grid).prod())

    @cached_property
    def traits(self) -> dict[str, np.ndarray]:
        """One value a plant, by heading. Points and count maps have none."""
        if self.count.plants is None or self.count.plants.is_point.all():
            return {}
        traits = {f"size_{self.unit}": plant_widths(self.count)}
        for name, values in self.canopy.items():
            if name == "canopy":
                traits[f"canopy_{self.unit}2"] = values * pixel_size(self.count.grid).prod()
            else:
                traits[name.lower()] = values
        return traits
