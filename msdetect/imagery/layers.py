"""A raster's named bands, placed on a scene's grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from msdetect.core.grid import Grid, Window
from msdetect.imagery.bands import ALPHA
from msdetect.imagery.pixels import Pixels
from msdetect.imagery.raster import Raster
from msdetect.imagery.warp import Mapping, between, read_warped


@dataclass(frozen=True, eq=False)
class RasterLayer:
    """Placed by its georeference alone."""

    raster: Raster
    names: tuple[str, ...]  # One for each band of the file, a mask included.
    once_8_bit: Sequence[str] = ()  # Bands that stacking widened.

    def __post_init__(self) -> None:
        self.raster.alpha = self.names.index(ALPHA) if ALPHA in self.names else None

    @property
    def bands(self) -> tuple[str, ...]:
        return tuple(name for name in self.names if name != ALPHA)

    def is_8_bit(self, band: str) -> bool:
        return band in self.once_8_bit or self.raster.dtypes[self.names.index(band)] == np.uint8

    def read(self, grid: Grid, window: Window, bands: Sequence[str], shape: tuple[int, int] | None) -> Pixels:
        if grid == self.raster.grid:
            return self._read(bands, window, shape)
        return self.read_through(partial(between, grid, self.raster.grid), window, bands, shape)

    def read_through(
        self, mapping: Mapping, window: Window, bands: Sequence[str], shape: tuple[int, int] | None
    ) -> Pixels:
        """`mapping` takes the window's pixel positions to this file's."""
        shape = shape or (window.height, window.width)
        return read_warped(partial(self._read, bands), self.raster.grid.window, mapping, window, shape)

    def _read(self, bands: Sequence[str], window: Window, shape: tuple[int, int] | None) -> Pixels:
        return self.raster.read(window, [self.names.index(band) for band in bands], shape)
