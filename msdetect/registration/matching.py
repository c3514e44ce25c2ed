"""How far small patches of two bands are from each other, whichever way their contrast runs."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_BATCH = 48  # Patches at a time, so that their spectra stay in the processor's cache.
_PEAK_RADIUS = 3
_PEAK_WIDTH = 1.0


@dataclass(frozen=True, eq=False)
class Matches:
    """One match a node of a lattice. Arrays start (rows, columns)."""

    offsets: np.ndarray  # x and y from the reference to the same ground in the other image.
    clarity: np.ndarray  # The best correlation over the next best; near 1 where a slip by one row would fit too.
    textured: np.ndarray  # Whether both patches hold anything to match.


def spectra(image: np.ndarray, patch: int, step: int, phase: float) -> np.ndarray:
    """(rows, columns, patch, patch) spectra of edge directions around pixels `(index + phase) * step`.

    A gradient is squared as a complex number, which doubles its angle: a leaf's edge then looks the same in red,
    where the leaf is dark, as in near infrared, where it is bright. NaN marks pixels without data.
    """
    first, half = int(phase * step), patch // 2
    padded = cv2.copyMakeBorder(image, half, half + first, half, half + first, cv2.BORDER_CONSTANT, value=np.nan)
    patches = sliding_window_view(padded, (patch, patch))[first::step, first::step]
    patches = patches[: max(1, -(-(len(image) - first) // step)), : max(1, -(-(image.shape[1] - first) // step))]
    result = np.empty(patches.shape, np.complex64)
    for row, target in zip(patches, result):
        column = np.ascontiguousarray(row).reshape(-1, patch)  # The taper hides the seams between patches.
        x, y = (cv2.patchNaNs(cv2.Sobel(column, -1, *order), 0) for order in ((1, 0), (0, 1)))
        strength = cv2.magnitude(x, y)
        weight = (_taper(patch) / (strength * np.sqrt(strength) + 1e-20).reshape(row.shape)).reshape(x.shape)
        edges = cv2.merge([(x * x - y * y) * weight, 2 * x * y * weight]).reshape(*row.shape, 2)
        for one, spectrum in zip(edges, _as_pairs(target)):
            cv2.dft(one, spectrum)  # Twice as fast as SciPy on the whole row.
    return result


def match(reference: np.ndarray, moving: np.ndarray) -> Matches:
    """Phase correlation of two sets of `spectra`."""
    nodes, patch = reference.shape[:2], reference.shape[-1]
    first, second = reference.reshape(-1, patch, patch), moving.reshape(-1, patch, patch)
    batches = [_correlate(first[at : at + _BATCH], second[at : at + _BATCH]) for at in range(0, len(first), _BATCH)]
    offsets, clarity, textured = (np.concatenate(parts) for parts in zip(*batches))
    return Matches(offsets.reshape(*nodes, 2), clarity.reshape(nodes), textured.reshape(nodes))


def _correlate(reference: np.ndarray, moving: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    count, patch = reference.shape[:2]
    cross = moving * reference.conj()
    power = np.abs(cross)
    level = power.mean(axis=(1, 2), keepdims=True)
    # Whitening quietens the few frequencies of regular rows, so that gaps, weeds and clods decide the match.
    cross *= _low_pass(patch) / (power + 0.3 * level + 1e-30)
    for one in _as_pairs(cross):
        cv2.idft(one, one, cv2.DFT_SCALE)
    surface = np.ascontiguousarray(cross.real)
    row, column = np.divmod(surface.reshape(count, -1).argmax(axis=1), patch)
    around = np.arange(-_PEAK_RADIUS, _PEAK_RADIUS + 1)
    peaks = (
        np.arange(count)[:, None, None],
        (row[:, None, None] + around[:, None]) % patch,
        (column[:, None, None] + around) % patch,
    )
    top = surface[peaks][:, _PEAK_RADIUS - 1 : _PEAK_RADIUS + 2, _PEAK_RADIUS - 1 : _PEAK_RADIUS + 2]
    surface[peaks] = 0
    clarity = top[:, 1, 1] / (surface.max(axis=(1, 2)) + 1e-30)
    whole = (np.column_stack([column, row]) + patch // 2) % patch - patch // 2
    return whole + np.column_stack([_vertex(top[:, 1]), _vertex(top[:, :, 1])]), clarity, level.ravel() > 0


def _as_pairs(values: np.ndarray) -> np.ndarray:
    """A view of complex numbers as the two channels that OpenCV takes."""
    return values.view(np.float32).reshape(*values.shape, 2)


def _vertex(triples: np.ndarray) -> np.ndarray:
    """Where a Gaussian through three samples peaks, from the middle one."""
    before, middle, after = np.log(np.maximum(triples, 0.02 * np.abs(triples[:, 1:2]) + 1e-30)).T
    return (after - before) / (2 * np.maximum(2 * middle - before - after, 1e-6))


@cache
def _taper(patch: int) -> np.ndarray:
    side = np.pad(np.sin(np.pi * (np.arange(patch - 2) + 0.5) / (patch - 2)), 1)
    return np.outer(side, side).astype(np.float32)


@cache
def _low_pass(patch: int) -> np.ndarray:
    side = np.exp(-2 * (np.pi * _PEAK_WIDTH * np.fft.fftfreq(patch)) ** 2)
    return np.outer(side, side).astype(np.float32)
