"""What a colour camera and a multispectral one make of reflectance."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator


@dataclass(frozen=True)
class ColourCamera:
    gains: tuple[float, ...] = (2.2, 2.2, 2.2)  # Exposure and white balance, for red, green and blue.
    gamma: float = 2.2
    saturation: float = 1.0
    haze: float = 0.0
    black: float = 0.0  # Taken off every tone, which raises contrast.
    blur: float = 0.5  # In pixels.
    colour_blur: float = 0.0  # Further blur of hue alone, as from a camera's noise reduction.
    sharpening: float = 0.3
    noise: float = 0.008
    quality: int | None = None  # Of JPEG compression.

    def photograph(self, rng: Generator, reflectance: np.ndarray) -> np.ndarray:
        """(3, h, w) uint8 red, green and blue."""
        linear = cv2.merge([band * gain + self.haze for band, gain in zip(reflectance[2::-1], self.gains)])
        linear = cv2.GaussianBlur(linear, (0, 0), self.blur)
        image = cv2.pow(linear / cv2.sqrt(1 + linear * linear * 0.6), 1 / self.gamma)  # Highlights roll off.
        if self.black:
            grey = image.mean(axis=2, keepdims=True) + 1e-6
            image *= np.maximum(grey - self.black, 0.3 * grey) / ((1 - self.black) * grey)
        if self.colour_blur:
            grey = image.mean(axis=2, keepdims=True)
            image = grey + cv2.GaussianBlur(image - grey, (0, 0), self.colour_blur)
        mixing = self.saturation * np.eye(3) + (1 - self.saturation) * np.array([0.3, 0.59, 0.11])
        image = cv2.transform(image, mixing) + cv2.merge([_grain(rng, image.shape[:2], self.noise)] * 3)
        soft = cv2.GaussianBlur(image, (0, 0), self.blur + 0.7)
        levels = cv2.addWeighted(image, 255 * (1 + self.sharpening), soft, -255 * self.sharpening, 0, dtype=cv2.CV_8U)
        if self.quality:
            _, encoded = cv2.imencode(".jpg", levels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, self.quality])
            levels = cv2.imdecode(encoded, cv2.IMREAD_COLOR)[..., ::-1]
        return np.ascontiguousarray(levels.transpose(2, 0, 1))


def narrow_band(
    rng: Generator, band: np.ndarray, blur: float, noise: float, shift: tuple[float, ...] = (0, 0)
) -> np.ndarray:
    """One band through its own lens. `noise` is a share of the signal at a reflectance of 0.1."""
    seen = cv2.GaussianBlur(band, (0, 0), blur)
    if any(shift):
        seen = cv2.warpAffine(
            seen, np.column_stack([np.eye(2), shift]), band.shape[::-1], borderMode=cv2.BORDER_REFLECT
        )
    return np.clip(seen + np.sqrt(0.1 * seen) * _grain(rng, band.shape, noise), 1e-4, 1)


def _grain(rng: Generator, shape: tuple[int, ...], spread: float) -> np.ndarray:
    return (rng.random(shape, np.float32) - 0.5) * (spread * 12**0.5)
