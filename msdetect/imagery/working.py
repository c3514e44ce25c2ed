"""A scene as a network sees it: its bands, at its scale, in 8-bit tones."""

import math
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from msdetect.core.grid import Window
from msdetect.core.parallel import cores
from msdetect.imagery.brightness import FILL, Tone
from msdetect.imagery.scene import Pixels, Scene

# A scale is rounded so that this many source pixels make a whole number of working pixels. Pieces cut at multiples
# of it are then resampled alone, and fit together without a seam.
_CELL = 256
_CHUNK_CELLS = 8


@dataclass(frozen=True)
class WorkingImage:
    scene: Scene
    bands: tuple[str, ...]
    tones: tuple[Tone, ...]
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

    def read(self, window: Window) -> Pixels:
        """Any window; what lies outside the scene is invalid."""
        inside = window.intersection(self.window)
        if inside.is_empty:
            return self._assemble(window, [])
        covering = _snapped(inside, self._cell).intersection(self.window)
        return self._assemble(window, [(covering, self._decode(covering))])

    def stream(self, windows: Iterable[Window], pool: ThreadPoolExecutor) -> Iterator["PendingWindow"]:
        """Start reading each window in turn. They must come row by row; no part of the file is decoded twice."""
        size, whole = self._chunk_size(), self.window
        chunks: dict[Window, Future[Pixels]] = {}
        top = None
        for window in windows:
            if window.top != top:
                top, chunks = window.top, {part: job for part, job in chunks.items() if part.bottom > window.top}
            inside = window.intersection(whole)
            needed = [] if inside.is_empty else _snapped(inside, size).intersection(whole).blocks(*size)
            for part in needed:
                if part not in chunks:
                    chunks[part] = pool.submit(self._decode, part)
            yield PendingWindow(self, window, [(part, chunks[part]) for part in needed])

    def _chunk_size(self) -> tuple[int, int]:
        width, height = self.scene.block
        across = math.ceil(max(width / _CELL, _CHUNK_CELLS if cores() > 2 else _CHUNK_CELLS / 2))
        return across * self._cell[0], math.ceil(min(height, _CELL * _CHUNK_CELLS) / _CELL) * self._cell[1]

    def _decode(self, part: Window) -> Pixels:
        """A window that starts and ends on cells, or at the scene's edge."""
        cells = [math.ceil(edge / side) for edge, side in zip(part, self._cell * 2)]
        source = Window(*(cell * _CELL for cell in cells)).intersection(self.scene.grid.window)
        # Overviews may be made by dropping pixels, so one is used only if it will itself be averaged down.
        factor = max((f for f in self.scene.overviews if 2 * f * self.scale.max() <= 1 and _CELL % f == 0), default=1)
        shape = (math.ceil(source.height / factor), math.ceil(source.width / factor)) if factor > 1 else None
        pixels = self.scene.read(source, self.bands, shape)
        scale = self.scale * factor
        data = np.stack([tone.apply(_resample(plane, scale, part)) for tone, plane in zip(self.tones, pixels.data)])
        if pixels.valid is None:
            return Pixels(data, None)
        valid = _resample(pixels.valid * np.uint8(255), scale, part) == 255
        np.copyto(data, FILL, where=~valid)
        return Pixels(data, valid)

    def _assemble(self, window: Window, pieces: list[tuple[Window, Pixels]]) -> Pixels:
        data = np.full((len(self.bands), window.height, window.width), FILL, np.uint8)
        is_whole = window.intersection(self.window) == window and all(piece.valid is None for _, piece in pieces)
        valid = None if is_whole else np.zeros(data.shape[1:], bool)
        for part, piece in pieces:
            shared = part.intersection(window)
            into, out_of = shared.slices_in(window), shared.slices_in(part)
            data[:, *into] = piece.data[:, *out_of]
            if valid is not None:
                valid[into] = True if piece.valid is None else piece.valid[out_of]
        return Pixels(data, valid)


@dataclass(frozen=True)
class PendingWindow:
    image: WorkingImage
    window: Window
    chunks: list[tuple[Window, Future[Pixels]]]

    def result(self) -> Pixels:
        return self.image._assemble(self.window, [(part, job.result()) for part, job in self.chunks])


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
