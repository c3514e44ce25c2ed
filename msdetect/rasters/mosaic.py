"""The tiles of a mosaic, read as one raster."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely

from msdetect.core.errors import InputError
from msdetect.core.files import fingerprint
from msdetect.core.grid import MAX_SIDE, Window
from msdetect.rasters.pixels import Pixels, valid_in_all
from msdetect.rasters.raster import MAX_PIXELS, Raster
from msdetect.rasters.warp import footprint


class Mosaic(Raster):
    """Tiles with the same bands, CRS and pixel size, of which some may lack the mask.

    Each lies on the nearest whole pixel, so none is blurred. Where tiles overlap, the first that has data gives
    the pixel.
    """

    def __init__(self, path: Path, tiles: Sequence[Raster]) -> None:
        self.path, self.tiles = path, tuple(tiles)
        self.files = tuple(file for tile in tiles for file in tile.files)
        places = np.array([footprint(tile.grid, tiles[0].grid) for tile in tiles])
        corner = places[:, :2].min(axis=0)
        self._places = places - np.tile(corner, 2)
        self.grid = tiles[0].grid.crop(Window(*corner.tolist(), *places[:, 2:].max(axis=0).tolist()))
        if self.grid.width * self.grid.height > MAX_PIXELS or max(self.grid.width, self.grid.height) > MAX_SIDE:
            raise InputError(
                f"The tiles in {path} span {self.grid.width} × {self.grid.height} pixels, which is too large. "
                "Put each field's tiles in a folder of their own."
            )
        self._fullest = fullest = max(tiles, key=lambda tile: (len(tile.dtypes), tile.path.stat().st_size))
        self.descriptions, self.colours, self.dtypes = fullest.descriptions, fullest.colours, fullest.dtypes
        self.tags, self.nodata = fullest.tags, fullest.nodata
        is_decoded_whole = fullest.orientation is not None
        self.block = (fullest.grid.width, fullest.grid.height) if is_decoded_whole else fullest.block

    @property
    def may_have_gaps(self) -> bool:
        for tile in self.tiles:
            self._share_alpha(tile)
        is_filled = shapely.union_all(shapely.box(*self._places.T)).area == self.grid.width * self.grid.height
        return not is_filled or any(tile.may_have_gaps for tile in self.tiles)

    @cached_property
    def signature(self) -> str:
        return fingerprint(*sorted(tile.signature for tile in self.tiles))

    @cached_property
    def sample(self) -> np.ndarray:
        """From the largest file, which has the least background, or else from the first that has data."""
        tiles = (tile for tile in (self._fullest, *self.tiles) if tile.dtypes == self.dtypes)
        return next((tile.sample for tile in tiles if tile.sample.size), self._fullest.sample)

    def read(self, window: Window, bands: Sequence[int], shape: tuple[int, int] | None = None) -> Pixels:
        height, width = shape or (window.height, window.width)
        output = Window(0, 0, width, height)
        data = np.zeros((len(bands), height, width), np.result_type(*self.dtypes))
        valid = np.zeros((height, width), bool)
        touches = (self._places[:, :2] < window[2:]).all(axis=1) & (self._places[:, 2:] > window[:2]).all(axis=1)
        for index in np.flatnonzero(touches):
            tile, place = self.tiles[index], Window(*self._places[index].tolist())
            part = place.intersection(window)
            target = _rescaled(part, window, output)
            rows, columns = target.slices_in(output)
            if valid[rows, columns].all():
                continue
            self._share_alpha(tile)
            pixels = read_placed(tile, place, part, bands, (target.height, target.width))
            if target == output and pixels.valid is None and not valid.any():
                return pixels
            is_new = ~valid[rows, columns] if pixels.valid is None else pixels.valid & ~valid[rows, columns]
            np.copyto(data[:, rows, columns], pixels.data, where=True if is_new.all() else is_new)
            valid[rows, columns] |= is_new
        return Pixels(data, valid_in_all([valid]))

    def _share_alpha(self, tile: Raster) -> None:
        tile.alpha = self.alpha if len(tile.dtypes) == len(self.dtypes) else None


def read_placed(tile: Raster, place: Window, part: Window, bands: Sequence[int], shape: tuple[int, int]) -> Pixels:
    """Read `part` of a tile that fills `place`. Both are windows on another grid."""
    left, top, right, bottom = _rescaled(part, place, tile.grid.window)
    own = Window(min(left, right - 1), min(top, bottom - 1), max(right, left + 1), max(bottom, top + 1))
    return tile.read(own.intersection(tile.grid.window), bands, shape)


def _rescaled(part: Window, frame: Window, new_frame: Window) -> Window:
    """Where `part` of `frame` lies if the frame is stretched onto `new_frame`, which starts at (0, 0)."""
    scale = np.array([new_frame.width / frame.width, new_frame.height / frame.height] * 2)
    return Window(*np.rint((np.array(part) - frame[:2] * 2) * scale).astype(int).tolist())
