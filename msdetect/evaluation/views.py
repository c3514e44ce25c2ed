"""Scenes altered on reading, for the soybean paper's experiments: cut into sub-images, or shifted in colour."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import cv2
import numpy as np
import shapely

from msdetect.core.bands import COLOUR
from msdetect.core.grid import Window
from msdetect.core.labels import Labels
from msdetect.evaluation.scenes import true_plants
from msdetect.imagery.brightness import middle_level
from msdetect.imagery.scene import Pixels, Scene
from msdetect.labels.dataset import LabelledScene
from msdetect.labels.patches import areas_of
from msdetect.rasters.pixels import cast

COLOUR_SHIFTS = {"slight": 0.1, "moderate": 0.2, "large": 0.3}
_HUE_DEGREES, _WARMTH = 60, 0.5  # At a strength of 1.
_CUTS = (3, 6)  # Across the shorter side and along the longer.


@dataclass(frozen=True, eq=False, kw_only=True)
class _View(Scene):
    """A part of another scene, whose bands pass through `change` on reading."""

    source: Scene
    corner: tuple[int, int]
    change: Callable[[np.ndarray], np.ndarray]

    @classmethod
    def of(
        cls, scene: Scene, bands: Sequence[str], part: Window, change: Callable[[np.ndarray], np.ndarray] = np.asarray
    ) -> "_View":
        own: dict[str, Any] = {field.name: getattr(scene, field.name) for field in fields(Scene)}
        own |= {"bands": scene.resolve(bands), "grid": scene.grid.crop(part)}
        return cls(**own, source=scene, corner=part[:2], change=change)

    def resolve(self, bands: Sequence[str]) -> tuple[str, ...]:
        return self.source.resolve(bands)

    def is_8_bit(self, band: str) -> bool:
        return self.source.is_8_bit(band)

    def read(self, window: Window, bands: Sequence[str] | None = None, shape: tuple[int, int] | None = None) -> Pixels:
        pixels = self.source.read(Window(*(a + b for a, b in zip(window, self.corner * 2))), self.bands, shape)
        planes = [self.bands.index(band) for band in self.resolve(bands or self.bands)]
        return Pixels(self.change(pixels.data)[planes], pixels.valid)


def sub_images(item: LabelledScene, bands: Sequence[str]) -> list[LabelledScene]:
    """The labelled ground as 18 equal images that do not overlap, each with the plants centred in it."""
    ground, plants = item.ground, true_plants(item)
    left, top, right, bottom = ground.bounds
    across, down = _CUTS if right - left <= bottom - top else _CUTS[::-1]
    xs, ys = (np.linspace(*line).round().astype(int) for line in ((left, right, across + 1), (top, bottom, down + 1)))
    column, row = (np.searchsorted(edges[1:-1], axis, "right") for edges, axis in zip((xs, ys), plants.centres.T))
    pieces = []
    for j, i in itertools.product(range(down), range(across)):
        window = Window(int(xs[i]), int(ys[j]), int(xs[i + 1]), int(ys[j + 1]))
        back = np.negative(window[:2])
        part = shapely.transform(ground & shapely.box(*window), partial(np.add, back))
        if part.area >= 1:
            scene = _View.of(item.scene, bands, window)
            labels = Labels(plants[(column == i) & (row == j)].moved(back), item.labels.complete and areas_of(part))
            pieces.append(LabelledScene(scene, labels, item.files))
    return pieces


def colour_shifted(scene: Scene, bands: Sequence[str], strength: float, seed: int) -> Scene:
    """Brightness, contrast and saturation changed by `strength`, hue turned, and red traded against blue.

    The seed says which way each goes. Bands other than R, G and B stay as they are.
    """
    brightness, contrast, saturation, hue, warmth = strength * np.random.default_rng(seed).choice([-1, 1], 5)
    grey = np.full((3, 3), 1 / 3)
    turn = cv2.Rodrigues(np.full(3, np.radians(_HUE_DEGREES * hue) / np.sqrt(3)))[0]
    light = (1 + brightness) * (1 + _WARMTH * warmth * np.array([1, 0, -1]))
    matrix = np.diag(light) @ turn @ (grey + (1 + saturation) * (np.eye(3) - grey)) * (1 + contrast)
    offset = -light * contrast * middle_level(scene, COLOUR)
    given = scene.resolve(bands)
    top = 255 if scene.is_8_bit("R") else None
    change = partial(_recoloured, [given.index(band) for band in COLOUR], matrix, offset, top)
    return _View.of(scene, bands, scene.grid.window, change)


def _recoloured(
    planes: list[int], matrix: np.ndarray, offset: np.ndarray, top: int | None, data: np.ndarray
) -> np.ndarray:
    mixed = np.tensordot(matrix.astype(np.float32), data[planes], 1) + offset.astype(np.float32)[:, None, None]
    changed = data.copy()
    changed[planes] = cast(
        mixed.clip(0, top or (np.inf if data.dtype.kind == "f" else np.iinfo(data.dtype).max)), data.dtype
    )
    return changed
