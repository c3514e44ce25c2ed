"""Reading pixels through a smooth mapping, one window at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from msdetect.core.grid import Grid, Window
from msdetect.rasters.pixels import Pixels, cast, for_opencv, valid_in_all

Mapping = Callable[[np.ndarray], np.ndarray]  # (n, 2) pixel positions on one grid to those on another.
Reader = Callable[[Window, tuple[int, int] | None], Pixels]

_STEP = 16  # The mapping is exact at points this far apart, and linear between them.
_PIECE = 1024
_WHOLE_PIXEL = 1e-3


@dataclass(frozen=True, eq=False)
class Shifts:
    """A smooth displacement: (rows, columns, 2) values of x and y, at the centres of square cells."""

    values: np.ndarray
    cell: int

    def at(self, points: np.ndarray) -> np.ndarray:
        last = np.array(self.values.shape[1::-1]) - 1
        position = np.clip(points / self.cell - 0.5, 0, last)
        (left, top), (right, bottom) = position.astype(int).T, np.minimum(position.astype(int) + 1, last).T
        across, down = (position % 1).T[..., None]
        upper = self.values[top, left] * (1 - across) + self.values[top, right] * across
        lower = self.values[bottom, left] * (1 - across) + self.values[bottom, right] * across
        return upper * (1 - down) + lower * down


def between(source: Grid, target: Grid, points: np.ndarray) -> np.ndarray:
    """Pixel positions on `source` as positions on `target`."""
    return points if source == target else target.to_pixels(source.to_map(points), source.crs)


def footprint(source: Grid, target: Grid) -> Window:
    """The pixels of `target` that `source` spans, whether or not they lie inside it."""
    outline = lattice(np.linspace(0, source.width, 5), np.linspace(0, source.height, 5)).reshape(-1, 2)
    points = np.nan_to_num(between(source, target, outline), posinf=0, neginf=0)
    return Window(*np.rint([*points.min(axis=0), *points.max(axis=0)]).astype(int).tolist())


def lattice(columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(rows, columns, 2) points."""
    return np.stack(np.meshgrid(columns, rows), axis=-1)


def read_warped(read: Reader, extent: Window, mapping: Mapping, window: Window, shape: tuple[int, int]) -> Pixels:
    """Fill `window`, at `shape`, from a source that `read` gives inside `extent`."""
    whole = Window(0, 0, shape[1], shape[0])
    scale = np.array([window.width / whole.width, window.height / whole.height])
    pieces = (
        whole.blocks(_PIECE, _PIECE) if whole.width * whole.height > 3 * _PIECE**2 or max(shape) > 8192 else [whole]
    )
    data, valid = None, np.ones(shape, bool)
    for piece in pieces:
        part = _read_piece(read, extent, lambda points: mapping(points * scale + window[:2]), piece)
        if len(pieces) == 1:
            return part
        if data is None:
            data = np.empty((len(part.data), *shape), part.data.dtype)
        data[(slice(None), *piece.slices_in(whole))] = part.data
        if part.valid is not None:
            valid[piece.slices_in(whole)] = part.valid
    assert data is not None
    return Pixels(data, valid_in_all([valid]))


def _read_piece(read: Reader, extent: Window, mapping: Mapping, piece: Window) -> Pixels:
    # One more cell on each side lets `cv2.resize` interpolate, not repeat, up to the edge.
    columns = piece.left + _STEP * (np.arange(-1, -(-piece.width // _STEP) + 1) + 0.5)
    rows = piece.top + _STEP * (np.arange(-1, -(-piece.height // _STEP) + 1) + 0.5)
    points = lattice(columns, rows)
    places = mapping(points.reshape(-1, 2)).reshape(points.shape)
    offset = np.rint(places[0, 0] - points[0, 0])
    if np.abs(places - points - offset).max() < _WHOLE_PIXEL:
        return _read_padded(read, extent, Window(*(np.array(piece) + np.tile(offset, 2)).astype(int).tolist()))

    # A finer source is first averaged by a whole factor, since interpolation alone would alias.
    stretch = min(np.linalg.norm(np.diff(places, axis=axis), axis=-1).mean() for axis in (0, 1)) / _STEP
    factor = max(1, min(int(stretch + 0.3), extent.width, extent.height))
    flat = places.reshape(-1, 2) / factor
    needed = Window(
        *(np.floor(flat.min(axis=0)) - 1).astype(int).tolist(), *(flat.max(axis=0) + 2).astype(int).tolist()
    )
    needed = needed.intersection(Window(0, 0, extent.width // factor, extent.height // factor))
    if needed.is_empty:
        return _blank(read, piece)
    source = read(Window(*(side * factor for side in needed)), (needed.height, needed.width) if factor > 1 else None)
    return _remap(source, (places / factor - needed[:2] - 0.5).astype(np.float32), piece)


def _remap(source: Pixels, places: np.ndarray, piece: Window) -> Pixels:
    inside = slice(_STEP, _STEP + piece.height), slice(_STEP, _STEP + piece.width)
    x, y = (cv2.resize(np.ascontiguousarray(places[..., axis]), None, fx=_STEP, fy=_STEP)[inside] for axis in (0, 1))
    data = for_opencv(source.data)
    warped = np.empty((len(data), *x.shape), data.dtype)
    for band, target in zip(data, warped):
        cv2.remap(band, x, y, cv2.INTER_LINEAR, target, cv2.BORDER_REPLICATE)
    height, width = data.shape[1:]
    masks = []
    if places.min() < -0.5 or places[..., 0].max() > width - 0.5 or places[..., 1].max() > height - 0.5:
        masks.append((x >= -0.5) & (y >= -0.5) & (x <= width - 0.5) & (y <= height - 0.5))
    if source.valid is not None:  # A pixel is valid only if no background went into it.
        share = cv2.remap(source.valid * np.uint8(255), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        masks.append(share == 255)
    valid = valid_in_all(masks)
    if valid is not None:
        np.copyto(warped, 0, where=~valid)
    return Pixels(cast(warped, source.data.dtype), valid)


def _read_padded(read: Reader, extent: Window, window: Window) -> Pixels:
    inner = window.intersection(extent)
    if inner == window:
        return read(window, None)
    padded = _blank(read, window)
    if not inner.is_empty and padded.valid is not None:
        part = read(inner, None)
        padded.data[(slice(None), *inner.slices_in(window))] = part.data
        padded.valid[inner.slices_in(window)] = True if part.valid is None else part.valid
    return padded


def _blank(read: Reader, window: Window) -> Pixels:
    like = read(Window(0, 0, 1, 1), None).data
    shape = window.height, window.width
    return Pixels(np.zeros((len(like), *shape), like.dtype), np.zeros(shape, bool))
