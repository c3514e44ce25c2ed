"""The two directions in which a trial's rows and alleys run."""

import math

import cv2
import numpy as np
from scipy.fft import fft2, fftshift
from scipy.ndimage import gaussian_filter1d

from msdetect.trials.cover import CoverMap, shrunk

_SPECTRUM_SIDE = 1024
_ANGLES = 720  # In half a turn.
_MOST_POINTS = 150_000
_MOST_SKEW = math.radians(10)
_SKEW_GAIN = 1.5  # Alleys are taken to be square to the rows, unless they are this much sharper at another angle.


def find_directions(cover: CoverMap) -> tuple[float, float]:
    """The directions across the trial's two sets of lines, in radians: the one nearer to x, then that nearer to y."""
    energy = _energy_by_angle(cover)
    half = _ANGLES // 2
    pair = int(np.argmax(energy[:half] + energy[half:]))
    coarse = (pair if energy[pair] > energy[pair + half] else pair + half) * math.pi / _ANGLES
    points, weights = _foliage_points(cover)

    def sharpness(angle: float, blur: float) -> float:
        places = points @ np.array([math.cos(angle), math.sin(angle)])
        profile = np.bincount((places - places.min()).astype(int), weights)
        return float(np.sum(gaussian_filter1d(profile, blur, order=1, mode="constant") ** 2))

    def sharpest(near: float, reach: float, blur: float) -> float:
        for step in (reach / 20, reach / 200):
            near = max(near + step * np.arange(-20, 21), key=lambda angle: sharpness(angle, blur))
        return near

    first = sharpest(coarse, math.radians(2), 1.5)
    square, blur = first + math.pi / 2, max(2, max(cover.foliage.shape) / 400)
    skewed = sharpest(square, _MOST_SKEW, blur)
    second = skewed if sharpness(skewed, blur) > _SKEW_GAIN * sharpness(square, blur) else square
    x_normal, y_normal = sorted((first, second), key=lambda angle: abs(math.sin(angle)))
    return (x_normal + math.pi / 2) % math.pi - math.pi / 2, y_normal % math.pi


def _energy_by_angle(cover: CoverMap) -> np.ndarray:
    """Parallel lines put their energy on one ray of the Fourier spectrum, whether or not they are evenly spaced."""
    height, width = cover.foliage.shape
    scale = min(1, _SPECTRUM_SIDE / max(height, width))
    foliage, seen = (
        shrunk(plane, round(width * scale), round(height * scale)).astype(np.float32)
        for plane in (cover.foliage, cover.seen)
    )
    foliage -= seen * (foliage.sum() / max(seen.sum(), 1))
    power = fftshift(np.abs(fft2(foliage, (_SPECTRUM_SIDE, _SPECTRUM_SIDE))) ** 2)
    middle = _SPECTRUM_SIDE // 2
    rays = cv2.warpPolar(power, (middle, 2 * _ANGLES), (middle, middle), middle - 1, cv2.INTER_LINEAR)[:_ANGLES]
    return rays @ np.arange(middle)  # The weight favours the many edges of plots over the outline of the field.


def _foliage_points(cover: CoverMap) -> tuple[np.ndarray, np.ndarray]:
    """Points on foliage, and their weights. Each lies anywhere in its cell, so that the cells form no lines."""
    rng = np.random.default_rng(0)
    cells = np.flatnonzero(cover.foliage)
    cells = rng.choice(cells, _MOST_POINTS) if len(cells) > _MOST_POINTS else cells
    y, x = np.divmod(cells, cover.foliage.shape[1])
    return np.column_stack([x, y]) + rng.random((len(cells), 2)), cover.foliage.ravel()[cells].astype(float)
