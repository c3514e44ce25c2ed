"""A raster's named bands, placed on a scene's grid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from msdetect.core.bands import ALPHA
from msdetect.core.grid import Grid, Window
from msdetect.rasters.pixels import Pixels
from msdetect.rasters.raster import Raster
from msdetect.rasters.warp import Shifts, between, read_warped


@dataclass(frozen=True, eq=False)
class Fit:
    """What aligning a layer found. Residuals are medians in the grid's pixels; None where nothing could be measured."""

    grid: Grid
    shifts: Shifts | None
    before: float | None
    after: float | None


@dataclass(frozen=True, eq=False)
class Layer:
    """One file, placed by its georeference and then by its `fit`."""

    raster: Raster
    names: tuple[str, ...]  # One for each band of the file, a mask included.
    once_8_bit: Sequence[str] = ()  # Bands that were 8-bit before they were stacked with deeper ones.
    fit: Callable[[], Fit] | None = None

    def __post_init__(self) -> None:
        self.raster.alpha = self.names.index(ALPHA) if ALPHA in self.names else None

    @property
    def bands(self) -> tuple[str, ...]:
        return tuple(name for name in self.names if name != ALPHA)

    @property
    def placement(self) -> object:
        """What decides where its pixels go before any fit."""
        return self.raster.grid

    def is_8_bit(self, band: str) -> bool:
        return band in self.once_8_bit or self.raster.dtypes[self.names.index(band)] == np.uint8

    def fills(self, grid: Grid) -> bool:
        """Whether it is sure to have data for every pixel of the grid."""
        return grid == self.placement and not self.fit and not self.raster.may_have_gaps

    def read(self, grid: Grid, window: Window, bands: Sequence[str], shape: tuple[int, int] | None) -> Pixels:
        fit = self.fit() if self.fit else None
        read, extent = partial(self._read, bands), self.raster.grid.window
        if not (fit and fit.shifts) and grid == self.placement and window.intersection(extent) == window:
            return read(window, shape)

        def mapping(points: np.ndarray) -> np.ndarray:
            if not (fit and fit.shifts):
                return self._place(grid, points)
            points = between(grid, fit.grid, points)
            return self._place(fit.grid, points + fit.shifts.at(points))

        return read_warped(read, extent, mapping, window, shape or (window.height, window.width))

    def _place(self, grid: Grid, points: np.ndarray) -> np.ndarray:
        return between(grid, self.raster.grid, points)

    def _read(self, bands: Sequence[str], window: Window, shape: tuple[int, int] | None) -> Pixels:
        return self.raster.read(window, [self.names.index(band) for band in bands], shape)
