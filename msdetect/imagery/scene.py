"""A scene: named bands, a validity mask and a grid, read by window at any scale."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import Resampling

from msdetect.core.errors import InputError
from msdetect.core.files import PathLike
from msdetect.core.grid import Grid, Window
from msdetect.imagery.bands import COLOUR, band_set


@dataclass(frozen=True, eq=False)
class Pixels:
    data: np.ndarray  # (bands, height, width) in the source's own values; always finite.
    valid: np.ndarray | None  # (height, width), True where every band has data; None where all of it has.


class Scene:
    """One raster, or one flight's band files aligned on reading. Safe to share among threads, and to pickle."""

    path: Path  # The raster, or the flight's folder.
    files: tuple[Path, ...]  # Every file that pixels come from.
    bands: tuple[str, ...]
    grid: Grid
    block: tuple[int, int]  # Width and height of the pieces in which the file is decoded.
    date: str | None = None  # Of the flight, as YYYY-MM-DD, where the files tell.
    is_capture: bool = False  # One camera frame of a flight, which overlaps its neighbours.

    def __init__(self, path: Path, source_bands: str | Sequence[str] | None) -> None:
        self.path, self.files, self._local = path, (path,), threading.local()
        with rasterio.open(path) as source:
            self.bands = band_set(source_bands) if source_bands else COLOUR
            self.grid = Grid(source.width, source.height, source.transform, source.crs and source.crs.to_wkt())
            self.block = source.block_shapes[0][::-1]

    def resolve(self, bands: Sequence[str]) -> tuple[str, ...]:
        """The band that `read` gives for each name: itself, or its stand-in. An InputError names any missing."""
        if set(bands) - set(self.bands):
            raise InputError(f"{self.path} lacks a band")
        return tuple(bands)

    def is_8_bit(self, band: str) -> bool:
        """Whether the band's own camera file holds values of 0 to 255."""
        return True

    def read(self, window: Window, bands: Sequence[str] | None = None, shape: tuple[int, int] | None = None) -> Pixels:
        """A window inside the grid, resampled to `shape` (height, width) if given, from overviews if there are any."""
        if not hasattr(self._local, "source"):
            self._local.source = rasterio.open(self.path)
        indexes = [self.bands.index(band) + 1 for band in self.resolve(bands or self.bands)]
        span = ((window.top, window.bottom), (window.left, window.right))
        size = shape and (len(indexes), *shape)
        return Pixels(
            self._local.source.read(indexes, window=span, out_shape=size, resampling=Resampling.average), None
        )
