"""A scene as a network sees it: its bands, at its scale, in 8-bit tones."""

import math
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from msdetect.core.grid import Window
from msdetect.imagery.brightness import FILL, Tones
from msdetect.imagery.local_means import CELL, REACH
from msdetect.imagery.scene import Pixels, Scene

# A scale is rounded so that this many source pixels make a whole number of working pixels. Pieces cut at multiples
# of it are then resampled alone, and fit together without a seam.
_CELL = 256
_PIECE_CELLS = 4  # Across. Pieces are the same however the file is stored, and so are their rounding errors.
_MOST_ROWS_OF_CELLS = 8

_Pieces = list[tuple[Window, Pixels]]  # Resampled, but still in the scene's own values.


@dataclass(frozen=True)
class WorkingImage:
    """A pixel's tone depends only on the ground near it, and not on the window in which it is read."""

    scene: Scene
    bands: tuple[str, ...]
    tones: Tones
    wanted_scale: tuple[float, float]  # Working pixels per source pixel, across and down.

    @property
    def _cell(self) -> tuple[int, int]:
        return max(1, round(_CELL * self.wanted_scale[0])), max(1, round(_CELL * self.wanted_scale[1]))

    @property
    def scale(self) -> np.ndarray:
        return np.array(self._cell) / _CELL

    @property
    def window(self) -> Window:
        grid, (across, down) = self.scene.grid, self.scale
        return Window(0, 0, math.ceil(grid.width * across), math.ceil(grid.height * down))

    def read(self, window: Window, reach: int = REACH) -> Pixels:
        """Any window; what lies outside the scene is invalid.

        Brightness is judged on the ground within `reach` of the window too. With 0, less of the file is decoded, but
        the tones near the window's edge differ a little.
        """
        around = self._around(window, reach)
        pieces = [] if around.is_empty else self._decode(_snapped(around, self._cell).intersection(self.window))
        return self._assemble(window, around, pieces)

    def stream(self, windows: Iterable[Window], pool: ThreadPoolExecutor) -> Iterator["PendingWindow"]:
        """Start reading each window in turn. They must come row by row; no part of the file is decoded twice."""
        size, whole = self._chunk_size(), self.window
        chunks: dict[Window, Future[_Pieces]] = {}
        top = None
        for window in windows:
            around = self._around(window, REACH)
            if around.top != top:
                top, chunks = around.top, {part: job for part, job in chunks.items() if part.bottom > around.top}
            needed = [] if around.is_empty else _snapped(around, size).intersection(whole).blocks(*size)
            for part in needed:
                if part not in chunks:
                    chunks[part] = pool.submit(self._decode, part)
            yield PendingWindow(self, window, around, [chunks[part] for part in needed])

    def _around(self, window: Window, reach: int) -> Window:
        """The part of the image that decides a window's tones."""
        inside = window.intersection(self.window)
        if inside.is_empty:
            return inside
        wider = Window(inside.left - reach, inside.top - reach, inside.right + reach, inside.bottom + reach)
        return _snapped(wider, (CELL, CELL)).intersection(self.window)

    def _chunk_size(self) -> tuple[int, int]:
        """Whole pieces that cover at least one of the file's blocks."""
        width, height = self.scene.block
        across = math.ceil(width / _CELL / _PIECE_CELLS) * _PIECE_CELLS
        return across * self._cell[0], min(math.ceil(height / _CELL), _MOST_ROWS_OF_CELLS) * self._cell[1]

    def _decode(self, chunk: Window) -> _Pieces:
        """A window that starts and ends on cells, or at the scene's edge."""
        # Overviews may be made by dropping pixels, so one is used only if it will itself be averaged down.
        factor = max((f for f in self.scene.overviews if 2 * f * self.scale.max() <= 1 and _CELL % f == 0), default=1)
        source = self._source(chunk, 1).intersection(self.scene.grid.window)
        shape = (math.ceil(source.height / factor), math.ceil(source.width / factor)) if factor > 1 else None
        pixels, scale, pieces = self.scene.read(source, self.bands, shape), self.scale * factor, []
        for piece in chunk.blocks(_PIECE_CELLS * self._cell[0], self._cell[1]):
            part = self._source(piece, factor).slices_in(self._source(chunk, factor))
            data = np.stack([_resample(plane[part], scale, piece) for plane in pixels.data])
            valid = None
            if pixels.valid is not None and not pixels.valid[part].all():
                valid = _resample(pixels.valid[part] * np.uint8(255), scale, piece) == 255
            pieces.append((piece, Pixels(data, valid)))
        return pieces

    def _source(self, window: Window, factor: int) -> Window:
        """The window's cells, in the pixels of the scene when that is reduced by `factor`."""
        return Window(*(math.ceil(edge / side) * _CELL // factor for edge, side in zip(window, self._cell * 2)))

    def _assemble(self, window: Window, around: Window, pieces: _Pieces) -> Pixels:
        inside = window.intersection(self.window)
        valid = np.zeros((window.height, window.width), bool)
        if inside.is_empty or all(piece.valid is not None and not piece.valid.any() for _, piece in pieces):
            return Pixels(np.full((len(self.bands), *valid.shape), FILL, np.uint8), valid)
        values, part = _joined(around, pieces), inside.slices_in(around)
        tones, is_valid = self.tones.apply(values, part), np.True_ if values.valid is None else values.valid[part]
        if inside == window and is_valid.all():
            return Pixels(tones, None)
        data = np.full((len(self.bands), *valid.shape), FILL, np.uint8)
        valid[inside.slices_in(window)] = is_valid
        np.copyto(data[:, *inside.slices_in(window)], tones, where=is_valid)
        return Pixels(data, valid)


@dataclass(frozen=True)
class PendingWindow:
    image: WorkingImage
    window: Window
    around: Window
    chunks: list[Future[_Pieces]]

    def result(self) -> Pixels:
        return self.image._assemble(self.window, self.around, [piece for job in self.chunks for piece in job.result()])


def _joined(window: Window, pieces: _Pieces) -> Pixels:
    """A window of the pieces that cover it."""
    like = pieces[0][1].data
    data, valid = np.empty((len(like), window.height, window.width), like.dtype), None
    for place, piece in pieces:
        if (shared := place.intersection(window)).is_empty:
            continue
        into, out_of = shared.slices_in(window), shared.slices_in(place)
        data[:, *into] = piece.data[:, *out_of]
        if piece.valid is not None:
            valid = np.ones(data.shape[1:], bool) if valid is None else valid
            valid[into] = piece.valid[out_of]
    return Pixels(data, valid)


def _snapped(window: Window, cell: tuple[int, int]) -> Window:
    left, top = (edge // side * side for edge, side in zip(window[:2], cell))
    return Window(left, top, *(math.ceil(edge / side) * side for edge, side in zip(window[2:], cell)))


def _resample(plane: np.ndarray, scale: np.ndarray, size: Window) -> np.ndarray:
    """Halve while that fits, then interpolate: several times faster than area weights, and nearly as clean."""
    if plane.dtype not in (np.uint8, np.uint16, np.float32):
        plane = plane.astype(np.float32)
    while (scale != 1).any():
        step = np.where(scale <= 0.5, 0.5, 1.0) if (scale <= 0.5).any() else scale
        if min(plane.shape) < 2:
            plane = np.pad(plane, (0, 1), mode="edge")
        plane = cv2.resize(plane, None, fx=step[0], fy=step[1], interpolation=cv2.INTER_LINEAR)
        scale = scale / step
    short = (max(0, size.height - plane.shape[0]), max(0, size.width - plane.shape[1]))
    if any(short):
        plane = np.pad(plane, ((0, short[0]), (0, short[1])), mode="edge")
    return plane[: size.height, : size.width]
