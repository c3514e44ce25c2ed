"""A window of ground on which soil, film and grass are painted."""

from copy import copy
from functools import cache

import cv2
import numpy as np

from msdetect.core.grid import Window

_TEXTURE_SIDE = 512
_TEXTURE_GRAIN = 8  # Texture pixels across a blob of smooth noise.


class Surface:
    """Reflectance (5, h, w) and relief (h, w) for a window of pixels, each `pixel` ground units wide.

    Noise is fixed to the ground: windows with one seed, painted by the same calls, join without a seam.
    """

    def __init__(self, window: Window, pixel: float, seed: int, soil: np.ndarray) -> None:
        self.window, self.pixel = window, pixel
        self.x = (np.arange(window.left, window.right, dtype=np.float32)[None] + 0.5) * pixel
        self.y = (np.arange(window.top, window.bottom, dtype=np.float32)[:, None] + 0.5) * pixel
        self.relief = np.zeros((window.height, window.width), np.float32)
        self.reflectance = soil[:, None, None] + self.relief
        self._seed = seed
        self._rng = np.random.default_rng(seed)

    def branch(self, number: int) -> "Surface":
        """The same pixels with noise of their own, for painting that only some windows need."""
        branch = copy(self)
        branch._rng = np.random.default_rng([self._seed, number + 1])
        return branch

    def noise(self, size: float, *, rough: bool = False, stretch: float = 1.0, angle: float = 0.0) -> np.ndarray:
        """Noise of unit spread with blobs of about `size`, drawn out along `angle`. `rough` adds finer detail."""
        texture = _texture(rough)
        grain = _TEXTURE_GRAIN * (8 if rough else 1) * self.pixel / size
        matrix = grain * _turn(self._rng.uniform(0, 2 * np.pi)) @ np.diag([1 / stretch, 1]) @ _turn(-angle)
        start = matrix @ np.add(self.window[:2], 0.5) + self._rng.uniform(0, _TEXTURE_SIDE, 2)
        return cv2.warpAffine(
            texture,
            np.column_stack([matrix, start % _TEXTURE_SIDE]),
            self.relief.shape[::-1],
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_WRAP,
        )

    def within(self, distance: np.ndarray, limit: float | np.ndarray) -> np.ndarray:
        """The share of each pixel in which `distance` is under `limit`."""
        return np.clip((limit - distance) / self.pixel + 0.5, 0, 1)

    def tone(self, change: np.ndarray) -> None:
        """Brighten or darken by the exponential of `change`."""
        self.reflectance *= np.exp(change)

    def cover(self, share: np.ndarray, colour: np.ndarray, tone: np.ndarray | float = 0.0) -> None:
        """Lay another material over `share` of each pixel, hiding the soil's relief."""
        added, kept = share * np.exp(tone, dtype=np.float32), 1 - share
        for band, value in zip(self.reflectance, colour.tolist()):
            band *= kept
            band += added * value
        self.relief *= kept


def _turn(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


@cache
def _texture(rough: bool) -> np.ndarray:
    """A square of noise that tiles."""
    frequency = np.hypot(np.fft.fftfreq(_TEXTURE_SIDE)[:, None], np.fft.rfftfreq(_TEXTURE_SIDE))
    strength = (frequency + 0.006) ** -1.35 if rough else np.exp(-((frequency * 1.5 * _TEXTURE_GRAIN) ** 2))
    white = np.random.default_rng(int(rough)).normal(size=(_TEXTURE_SIDE, _TEXTURE_SIDE))
    texture = np.fft.irfft2(np.fft.rfft2(white) * strength)
    return ((texture - texture.mean()) / texture.std()).astype(np.float32)
