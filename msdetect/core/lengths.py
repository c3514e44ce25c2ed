"""Lengths as users type them."""

import math
import re
from dataclasses import dataclass

from msdetect.core.errors import InputError
from msdetect.core.grid import Grid

_METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}


@dataclass(frozen=True)
class Length:
    value: float
    unit: str  # "m" or "px"

    @classmethod
    def parse(cls, given: str | float, option: str) -> "Length":
        """A number is in metres unless it ends in cm, mm or px."""
        parts = re.fullmatch(r"(\d*\.?\d+) *(m|cm|mm|px)?", str(given).strip().lower())
        if not parts or not float(parts[1]):
            raise InputError(f"{option} {given} is not a length. Give one such as 0.3m, 30cm or 40px.")
        value, unit = float(parts[1]), parts[2] or "m"
        return cls(value, "px") if unit == "px" else cls(value * _METRES[unit], "m")

    def in_pixels(self, grid: Grid) -> float | None:
        """None for a length in metres on a grid that has no georeference."""
        if self.unit == "px":
            return self.value
        return self.value / math.sqrt(math.prod(grid.pixel_metres)) if grid.pixel_metres else None
