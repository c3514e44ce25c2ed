"""Overlapped tiles, and which of them owns each point."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from msdetect.core.errors import InputError
from msdetect.core.grid import Window

ALIGNMENT = 32  # The coarsest stride. Tiles that start on it see a plant in the same phase, and so agree.
MIN_TILE, MAX_TILE = 128, 4096


def aligned_up(length: float) -> int:
    return math.ceil(length / ALIGNMENT) * ALIGNMENT


@dataclass(frozen=True)
class Tiling:
    """Tiles over `extent`, numbered row by row. The last of a row or column is cut short, then padded."""

    extent: Window
    side: int
    step: int

    @classmethod
    def of(cls, extent: Window, tile: int, overlap: int, aligned: bool = True) -> "Tiling":
        if not MIN_TILE <= tile <= MAX_TILE:
            raise InputError(f"A tile of {tile} px is out of range. Give --tile from {MIN_TILE} to {MAX_TILE}.")
        side = aligned_up(tile)
        if not 0 <= overlap <= side - ALIGNMENT:
            raise InputError(f"An overlap of {overlap} px does not fit. Give --overlap from 0 to {side - ALIGNMENT}.")
        return cls(extent, side, (side - overlap) // ALIGNMENT * ALIGNMENT if aligned else side - overlap)

    def _starts(self, low: int, high: int) -> np.ndarray:
        return low + self.step * np.arange(1 + max(0, math.ceil((high - low - self.side) / self.step)))

    @cached_property
    def _corners(self) -> tuple[np.ndarray, np.ndarray]:
        return self._starts(self.extent.left, self.extent.right), self._starts(self.extent.top, self.extent.bottom)

    @cached_property
    def _borders(self) -> list[np.ndarray]:
        """Where ownership changes, across and down: at the middle of each overlap."""
        return [
            np.array([low, *(starts[1:] + (self.side - self.step) // 2), high])
            for starts, low, high in zip(self._corners, self.extent[:2], self.extent[2:])
        ]

    @property
    def columns(self) -> int:
        return len(self._corners[0])

    def __len__(self) -> int:
        return self.columns * len(self._corners[1])

    @cached_property
    def boxes(self) -> np.ndarray:
        """(tiles, 4) what each tile sees of the extent."""
        corners = np.stack(np.meshgrid(*self._corners), axis=-1).reshape(-1, 2)
        return np.hstack([corners, np.minimum(corners + self.side, self.extent[2:])])

    def window(self, index: int) -> Window:
        """What the network is given: the tile, padded to the alignment."""
        left, top, right, bottom = self.boxes[index].tolist()
        return Window(left, top, left + aligned_up(right - left), top + aligned_up(bottom - top))

    def owned(self, index: int) -> Window:
        row, column = divmod(index, self.columns)
        (left, right), (top, bottom) = (edges[i : i + 2].tolist() for edges, i in zip(self._borders, (column, row)))
        return Window(left, top, right, bottom)

    def owner(self, points: np.ndarray) -> np.ndarray:
        column, row = (np.searchsorted(edges[1:-1], axis, side="right") for edges, axis in zip(self._borders, points.T))
        return row * self.columns + column
