"""From a scene's own values to the 8-bit tones that networks see.

Rule "scene": a colour camera's bands share one gain, which keeps hues; each narrow band, being a camera of its own,
has its own gain and a square-root curve, since it is linear in light. A gain brings the scene's middle tone to the
model's level, so that bit depth and exposure do not matter. Rule "8-bit", for checkpoints trained elsewhere, leaves
8-bit bands as they are and gives the others a plain gain. An index has a fixed scale under both.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from msdetect.core.bands import COLOUR, INDICES
from msdetect.core.grid import Window
from msdetect.imagery.scene import Scene

FILL = 114  # Stands for ground without data, in training too. ultralytics pads with the same grey.
_INDEX_GAIN = 140.0
_SAMPLE_SIDE = 256
_SAMPLE_BLOCKS = 32
_SAMPLE_STEP = 4


@dataclass(frozen=True)
class Tone:
    """Maps a value v to gain * v + offset, or to gain * sqrt(v)."""

    gain: float = 1.0
    offset: float = 0.0
    root: bool = False

    def apply(self, plane: np.ndarray) -> np.ndarray:
        if self.root:
            return cv2.convertScaleAbs(cv2.sqrt(np.maximum(plane, 0, dtype=np.float32)), alpha=self.gain)
        if plane.dtype.kind != "u":
            plane = np.maximum(plane, -self.offset / self.gain, dtype=np.float32)
        return cv2.convertScaleAbs(plane, alpha=self.gain, beta=self.offset)


def measure_tones(scene: Scene, bands: Sequence[str], rule: str = "scene", level: float = FILL) -> tuple[Tone, ...]:
    """One tone a band, from a fixed sample of the scene, so that every tile and worker agrees."""
    actual = scene.resolve(bands)
    tones = {band: Tone(_INDEX_GAIN, FILL) for band in actual if band in INDICES}
    if rule == "8-bit":
        tones |= {band: Tone() for band in actual if band not in tones and scene.is_8_bit(band)}
    measured = [band for band in actual if band not in tones]
    if measured:
        tones |= tones_of(dict(zip(measured, _sample(scene, measured))), rule, level)
    return tuple(tones[band] for band in actual)


def tones_of(sample: Mapping[str, np.ndarray], rule: str = "scene", level: float = FILL) -> dict[str, Tone]:
    """Each band's tone, from a sample of its values."""
    colour = [band for band in sample if band in COLOUR]
    tones = {}
    if colour:
        tones = dict.fromkeys(colour, Tone(level / _middle_tone(np.concatenate([sample[band] for band in colour]))))
    for band in sample.keys() - colour:
        middle = _middle_tone(sample[band])
        tones[band] = Tone(level / middle**0.5, root=True) if rule == "scene" else Tone(level / middle)
    return tones


def middle_level(scene: Scene, bands: Sequence[str]) -> float:
    """The middle tone of these bands together, in the scene's own values."""
    return _middle_tone(_sample(scene, bands).ravel())


def scattered(windows: Sequence[Window]) -> Iterator[Window]:
    """Every window once, in a fixed order of which any beginning is spread over them all."""
    return (windows[index] for index in np.argsort(np.arange(1, len(windows) + 1) * (5**0.5 - 1) / 2 % 1))


def _sample(scene: Scene, bands: Sequence[str]) -> np.ndarray:
    """(bands, n) valid pixels from blocks all over the scene."""
    is_striped = scene.block[0] >= scene.grid.width
    width = scene.grid.width if is_striped else _SAMPLE_SIDE
    height = max(_SAMPLE_STEP, _SAMPLE_SIDE**2 // width)
    found, wanted = [], _SAMPLE_BLOCKS * width * height / _SAMPLE_STEP**2
    for window in scattered(scene.grid.window.blocks(width, height)):
        pixels = scene.read(window, bands)
        values = np.ascontiguousarray(pixels.data[:, ::_SAMPLE_STEP, ::_SAMPLE_STEP])
        # A flat block is a border that the file does not flag as nodata.
        keep = (values != values[:, :1, :1]).any(axis=0)
        if pixels.valid is not None:
            keep &= pixels.valid[::_SAMPLE_STEP, ::_SAMPLE_STEP]
        found.append(values.reshape(len(values), -1).compress(keep.ravel(), axis=1))
        wanted -= found[-1].shape[1]
        if wanted <= 0:
            break
    return np.concatenate(found, axis=1)


def _middle_tone(values: np.ndarray) -> float:
    """The mean of the middle half of the positive, unsaturated values: as steady as a median, without its steps."""
    ordered = np.sort(values, kind="stable" if values.itemsize <= 2 else None)  # That is a radix sort, and far faster.
    usable = ordered[np.searchsorted(ordered, 0, "right") : np.searchsorted(ordered, values.max(initial=0))]
    return float(usable[len(usable) // 4 : len(usable) - len(usable) // 4].mean(dtype=float)) if len(usable) else 1.0
