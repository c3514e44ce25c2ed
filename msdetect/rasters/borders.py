"""The white or black border around a mosaic, where the file does not mark it as nodata.

A border has one value in all its bands, is wide, and is connected to the raster's edge or to the nodata along it. So
saturated plastic film and deep shadows are still ground: they lie inside the field, or form narrow strips.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import product

import cv2
import numpy as np

from msdetect.core.grid import Window
from msdetect.rasters.pixels import Pixels

_CELL = 8  # The side of a cell in the map of the border, in pixels, unless there would be
_MOST_CELLS = 16e6  # more cells than this.
_PROBES = 5  # A border is looked for at this many places along each side, and in the grid between them.
_FULL_SCALES = (255, 1023, 4095, 16383, 32767)
_NEARLY_WHITE, _NEARLY_BLACK = 240, 8  # Of 255.
_JPEG_NOISE = 3
_SPECKS = np.ones((5, 5), np.uint8)  # JPEG leaves specks of other colours near the border's edge.
_BESIDE = np.ones((7, 7), np.uint8)  # Cells in which the border's edge is found pixel by pixel.
_STRIP_PIXELS, _STRIP_SHARE = 160, 1 / 8  # A strip is narrower than this, and than this share of the raster.
_CHUNK_PIXELS = 512


@dataclass(frozen=True, eq=False)
class Border:
    values: tuple[float, ...]  # What every band holds there.
    cells: np.ndarray  # A coarse map: 2 where all is border, 1 beside that, and otherwise 0.
    cell: int

    def covers(self, window: Window) -> bool:
        """Whether the whole window is border."""
        return bool(self._cells_of(window).min() == 2)

    def near(self, window: Window, shape: tuple[int, int]) -> np.ndarray | None:
        """Which pixels of a window, read at `shape`, may be border; None if none may."""
        if not self._cells_of(window).any():
            return None
        rows, columns = (
            ((start + (np.arange(count) + 0.5) * length / count) // self.cell).astype(int)
            for start, length, count in zip((window.top, window.left), (window.height, window.width), shape)
        )
        return self.cells[:, columns[0] : columns[-1] + 1][rows].take(columns - columns[0], axis=1) > 0

    def ground(self, data: np.ndarray, near: np.ndarray) -> np.ndarray:
        """Which pixels are not border, given all their bands and the result of `near`."""
        border = (_is_blank(data, self.values) & near).view(np.uint8)
        return cv2.morphologyEx(border, cv2.MORPH_CLOSE, _SPECKS) == 0

    def _cells_of(self, window: Window) -> np.ndarray:
        left, top, right, bottom = (edge / self.cell for edge in window)
        return self.cells[int(top) : math.ceil(bottom), int(left) : math.ceil(right)]


def find_border(read: Callable[[Window], Pixels], whole: Window, block: tuple[int, int]) -> Border | None:
    """The border of a raster that is stored in blocks of this size. If it has none, only a few probes are read."""
    values = tuple({value for probe in _probes(whole) if (value := _border_value(read(probe))) is not None})
    if not values:
        return None
    cell = max(_CELL, math.ceil(math.sqrt(whole.width * whole.height / _MOST_CELLS)))
    reach = int(min(_STRIP_PIXELS, _STRIP_SHARE * min(whole.width, whole.height)) / cell / 2)
    # Everything beyond the raster counts as blank, so that a thin border along its edge is wide too.
    margin = 2 * reach + 1
    blank = np.pad(_blank_cells(read, whole, block, values, cell), margin, constant_values=1)
    wide = cv2.morphologyEx(blank, cv2.MORPH_OPEN, np.ones((margin, margin), np.uint8))
    cv2.floodFill(wide, None, (0, 0), 2)
    outside = (wide == 2)[margin:-margin, margin:-margin].astype(np.uint8)
    return Border(values, outside + cv2.dilate(outside, _BESIDE), cell) if outside.any() else None


def _probes(whole: Window) -> Iterator[Window]:
    lefts, tops = (np.linspace(0, max(end - _CELL, 0), _PROBES, dtype=int).tolist() for end in whole[2:])
    for top, left in product(tops, lefts):
        yield Window(left, top, left + _CELL, top + _CELL).intersection(whole)


def _border_value(probe: Pixels) -> float | None:
    """The black, white or negative value that fills a probe which is not marked as nodata."""
    lowest, highest = float(probe.data.min()), float(probe.data.max())
    value, is_8_bit = (lowest + highest) / 2, probe.data.dtype == np.uint8
    if probe.valid is not None or highest - lowest > 2 * _JPEG_NOISE * is_8_bit:
        return None
    if is_8_bit:
        return None if _NEARLY_BLACK < value < _NEARLY_WHITE else round(value)
    is_white = value in _FULL_SCALES or value >= _NEARLY_WHITE * 256 or (value == 1 and probe.data.dtype.kind == "f")
    return value if is_white or value <= 0 else None


def _is_blank(data: np.ndarray, values: tuple[float, ...]) -> np.ndarray:
    noise = _JPEG_NOISE if data.dtype == np.uint8 else 0
    lowest, highest = data.min(axis=0), data.max(axis=0)
    return reduce(np.logical_or, ((lowest >= value - noise) & (highest <= value + noise) for value in values))


def _blank_cells(
    read: Callable[[Window], Pixels], whole: Window, block: tuple[int, int], values: tuple[float, ...], cell: int
) -> np.ndarray:
    """1 for each cell that is all blank. Chunks are read from the edge inwards, as far as blank cells lead."""
    blank = np.zeros((math.ceil(whole.height / cell), math.ceil(whole.width / cell)), np.uint8)
    width = math.ceil(max(block[0], _CHUNK_PIXELS) / cell)
    height = math.ceil(min(_CHUNK_PIXELS, _CHUNK_PIXELS**2 * 16 / (width * cell)) / cell)
    every = Window(0, 0, *blank.shape[::-1])
    chunks = {(chunk.left, chunk.top): chunk for chunk in every.blocks(width, height)}
    waiting = [corner for corner, chunk in chunks.items() if any(a == b for a, b in zip(chunk, every))]
    while waiting:
        if not (chunk := chunks.pop(waiting.pop(), None)):
            continue
        pixels = read(Window(*(edge * cell for edge in chunk)).intersection(whole))
        is_blank = _is_blank(pixels.data, values) | (pixels.valid is not None and ~pixels.valid)
        lowest = cv2.erode(is_blank.view(np.uint8), np.ones((cell, cell), np.uint8), anchor=(0, 0))
        blank[chunk.slices_in(every)] = found = lowest[::cell, ::cell]
        sides = {(-width, 0): found[:, 0], (width, 0): found[:, -1], (0, -height): found[0], (0, height): found[-1]}
        waiting += [(chunk.left + x, chunk.top + y) for (x, y), side in sides.items() if side.any()]
    return blank
