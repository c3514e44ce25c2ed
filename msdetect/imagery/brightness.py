"""From a scene's own values to the 8-bit tones that networks see.

Rule "scene": a gain brings the typical value around each pixel to the model's level, so that shadows, exposure, bit
depth and distant ground do not matter. A colour camera's bands share one gain, which keeps hues. Each narrow band is
a camera of its own, so it has its own gain, and a square-root curve, since it is linear in light.

Rule "8-bit" is for checkpoints that were trained elsewhere, on images as they are. It leaves 8-bit bands unchanged,
except where they are darker or brighter than such training allows for. Other bands get a gain, and no curve.

An index has a fixed scale under both rules.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from msdetect.core.bands import COLOUR, INDICES
from msdetect.imagery.local_means import at_pixels, local_log_mean
from msdetect.imagery.scene import Pixels, Scene

FILL = 114  # Stands for ground without data, in training too. ultralytics pads with the same grey.
_INDEX_GAIN = 140.0
_USUAL_LIGHT = np.array([0.6, 1.4])  # ultralytics varies brightness this much in training.
_SAMPLES, _SAMPLE_SIDE = 32, 64


@dataclass(frozen=True)
class Tones:
    """How the values of some bands become tones."""

    bands: tuple[str, ...]
    rule: str = "scene"
    level: float = FILL
    unchanged: tuple[str, ...] = ()  # The bands that the rule "8-bit" leaves as they are in usual light.

    @classmethod
    def of(cls, scene: Scene, bands: Sequence[str], rule: str = "scene", level: float = FILL) -> "Tones":
        """For the bands that the scene gives when these are asked for."""
        given = scene.resolve(bands)
        return cls(given, rule, level, tuple(band for band in given if rule == "8-bit" and scene.is_8_bit(band)))

    def apply(self, pixels: Pixels, part: tuple[slice, slice] | None = None) -> np.ndarray:
        """The tones, as uint8, of all the pixels or of these rows and columns. Invalid pixels get any value."""
        part = part or (slice(0, pixels.data.shape[1]), slice(0, pixels.data.shape[2]))
        values = pixels.data[:, *part]
        tones = np.empty(values.shape, np.uint8)
        for camera in self._cameras():
            band, planes = self.bands[camera[0]], [(values[index], tones[index]) for index in camera]
            if band in INDICES:
                ((plane, out),) = planes
                cv2.convertScaleAbs(np.maximum(plane, -FILL / _INDEX_GAIN), out, _INDEX_GAIN, FILL)
                continue
            typical = np.exp(local_log_mean([pixels.data[index] for index in camera], pixels.valid))
            gain = at_pixels(np.nan_to_num(self._wanted(band, typical) / typical, nan=1), part)
            for plane, out in planes:
                if self._has_curve(band):
                    squares = cv2.multiply(plane, gain, dtype=cv2.CV_32F)
                    cv2.convertScaleAbs(cv2.sqrt(np.maximum(squares, 0, out=squares)), out)
                else:
                    cv2.multiply(plane, gain, out, dtype=cv2.CV_8U)
        return tones

    def _has_curve(self, band: str) -> bool:
        return self.rule == "scene" and band not in COLOUR

    def _wanted(self, band: str, typical: np.ndarray) -> np.ndarray | float:
        """What the gain makes of the typical values, before any curve."""
        if band in self.unchanged:
            return typical.clip(*_USUAL_LIGHT * self.level)
        return self.level**2 if self._has_curve(band) else self.level

    def _cameras(self) -> list[list[int]]:
        """The groups of bands that share a gain."""
        colour = [index for index, band in enumerate(self.bands) if band in COLOUR]
        return [colour] * bool(colour) + [[index] for index in range(len(self.bands)) if index not in colour]


def middle_level(scene: Scene, bands: Sequence[str]) -> float:
    """The typical value of these bands together over the whole scene, in its own units."""
    samples = (scene.read(window, bands) for window in scene.grid.window.spread(_SAMPLES, _SAMPLE_SIDE, _SAMPLE_SIDE))
    logs = np.concatenate([local_log_mean(list(sample.data), sample.valid).ravel() for sample in samples])
    return float(np.exp(np.nanmedian(logs))) if np.isfinite(logs).any() else 1.0
