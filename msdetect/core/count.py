"""The result of counting one scene."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from msdetect.core.areas import Areas
from msdetect.core.grid import Grid
from msdetect.core.plants import Plants


@dataclass(frozen=True, eq=False)
class CountMap:
    """Plants per cell, from a regressor. Cell (0, 0) starts at the grid's corner."""

    values: np.ndarray
    cell: tuple[float, float]  # Width and height in the grid's pixels.


@dataclass(frozen=True, eq=False)
class Count:
    """A total, with `plants` from a detector or `count_map` from a regressor. Geometry is in the grid's pixels."""

    source: Path
    grid: Grid
    covered: Areas  # The ground that was counted: valid pixels inside any boundary or plots.
    plants: Plants | None = None
    count_map: CountMap | None = None
    bands: tuple[str, ...] = ()  # The source's own, in order, so that it can be opened again.
    date: str | None = None  # Of the flight, as YYYY-MM-DD, where the imagery tells.
    model: dict[str, Any] = field(default_factory=dict)  # `name`, `id`, `arch` and the card's `validation`.
    doubts: tuple[str, ...] = ()  # Why it may be wrong, in words for the user.

    @property
    def total(self) -> float:
        if self.count_map is not None:
            return float(self.count_map.values.sum(dtype=float))
        return 0 if self.plants is None else len(self.plants)
