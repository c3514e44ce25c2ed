"""Rows that may curve, and the places along them."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Rows:
    """A frame in which rows are straight: `along` them and `across` them, with row k at k times `spacing`."""

    spacing: float
    angle: float = 0.0
    origin: tuple[float, float] = (0.0, 0.0)
    sway: float = 0.0  # How far the rows swing to each side.
    wavelength: float = 1.0

    def to_ground(self, along: np.ndarray, across: np.ndarray) -> np.ndarray:
        """(n, 2) positions."""
        turned = (along + 1j * (across + self._swing(along))) * np.exp(1j * self.angle)
        return np.column_stack([turned.real, turned.imag]) + self.origin

    def from_ground(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cos, sin = float(np.cos(self.angle)), float(np.sin(self.angle))
        x, y = x - self.origin[0], y - self.origin[1]
        along = x * cos + y * sin
        return along, y * cos - x * sin - self._swing(along)

    def _swing(self, along: np.ndarray) -> np.ndarray:
        return self.sway * np.sin(along * (2 * np.pi / self.wavelength))


def off_line(across: np.ndarray, spacing: float) -> np.ndarray:
    """Distance to the nearest multiple of `spacing`."""
    return np.abs(across - spacing * np.rint(across / spacing))
