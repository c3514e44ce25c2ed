"""What a detector finds in one piece of a scene, and how sure it is."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from msdetect.core.grid import Window
from msdetect.core.model import Card, Model
from msdetect.core.plants import Plants
from msdetect.counting.doubts import NEARLY_COUNTED
from msdetect.counting.runtime import Runtime, open_runtime
from msdetect.counting.scale import find_scale, working_image
from msdetect.counting.tiles import aligned_up
from msdetect.imagery.scene import Pixels, Scene
from msdetect.imagery.working import WorkingImage

_CONTEXT = 32  # Working pixels round a patch, so that plants on its border are seen whole.
_FLAT_SIDE = 15


@dataclass(frozen=True, eq=False)
class Suggestion:
    window: Window
    plants: Plants  # Those centred in the window, in the scene's pixels.
    ground: float  # The share of the window that shows wanted ground.
    doubt: float  # Roughly, how many detections could have gone either way.
    look: np.ndarray  # Each band's mean and spread.


@dataclass(frozen=True, eq=False)
class Suggester:
    image: WorkingImage
    card: Card
    runtime: Runtime
    region: shapely.Geometry | None  # The wanted ground, in the scene's pixels; None for all of it.

    @classmethod
    def of(cls, scene: Scene, model: Model, region: shapely.Geometry | None = None) -> "Suggester":
        image, scale_is_known = working_image(scene, model.card)
        runtime = open_runtime(model, "cpu")
        if not scale_is_known and model.card.plant_pixels:
            image = find_scale(image, model.card, runtime, region)
        return cls(image, model.card, runtime, region)

    def suggest(self, window: Window) -> Suggestion | None:
        """None where the window shows no ground."""
        corners = np.reshape(window, (2, 2)) * self.image.scale
        inner = Window(*np.floor(corners[0]).astype(int).tolist(), *np.ceil(corners[1]).astype(int).tolist())
        left, top = inner.left - _CONTEXT, inner.top - _CONTEXT
        width, height = (aligned_up(side + 2 * _CONTEXT) for side in (inner.width, inner.height))
        outer = Window(left, top, left + width, top + height)
        pixels = self.image.read(outer, reach=0)
        shown = _shows_ground(pixels)[inner.slices_in(outer)]
        if not shown.any():
            return None
        threshold = self.card.confidence
        (found,) = self.runtime.detect([pixels.data], self.card.with_changes(confidence=NEARLY_COUNTED * threshold))
        found = found.on_ground((height, width), pixels.valid)
        found = found.with_boxes(np.add(found.boxes, (left, top) * 2) / np.tile(self.image.scale, 2))
        x, y = found.centres.T
        found = found[(window.left <= x) & (x < window.right) & (window.top <= y) & (y < window.bottom)]
        ground = float(shown.mean())
        if self.region is not None:
            found = found[shapely.intersects_xy(self.region, found.centres)]
            ground *= shapely.clip_by_rect(self.region, *window).area / (window.width * window.height)
        doubt = float((np.interp(found.merits, (0, threshold, 1), (0, 1, 0)) ** 2).sum())
        tones = pixels.data[:, *inner.slices_in(outer)][:, shown]
        look = np.concatenate([tones.mean(axis=1), tones.std(axis=1)])
        return Suggestion(window, found[found.reach(threshold)].plants(self.card.classes), ground, doubt, look)


def _shows_ground(pixels: Pixels) -> np.ndarray:
    """Valid pixels outside areas of one colour, which are a border that the file does not flag."""
    valid = np.ones(pixels.data.shape[1:], bool) if pixels.valid is None else pixels.valid
    brightness, square = pixels.data.sum(axis=0, dtype=np.float32), np.ones((_FLAT_SIDE, _FLAT_SIDE), np.uint8)
    brightest = cv2.dilate(np.where(valid, brightness, -np.inf), square)
    return valid & (brightest > cv2.erode(np.where(valid, brightness, np.inf), square))
