"""The class that a multitask regressor gives a plot."""

from typing import Any

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.grid import Window
from msdetect.core.model import Card
from msdetect.counting.count_maps import padded_extent
from msdetect.counting.runtime import Runtime
from msdetect.imagery.brightness import FILL
from msdetect.imagery.working import WorkingImage
from msdetect.rasters.masks import mask_of

_LARGEST_VIEW = 1536  # A larger plot is judged by its middle.


def named_trait(logits: np.ndarray | None, card: Card) -> dict[str, Any]:
    if logits is None:
        return {"trait": None, "trait_probability": None}
    odds = np.exp(logits - logits.max())
    return {"trait": card.task_classes[odds.argmax()], "trait_probability": round(float(1 / odds.sum()), 4)}


def plot_traits(image: WorkingImage, plots: Areas, card: Card, runtime: Runtime) -> list[dict[str, Any]]:
    """Each plot's class and its probability, with its neighbours hidden."""
    shapes = shapely.transform(plots.in_pixels(image.scene.grid).shapes, lambda xy: xy * image.scale)
    return [named_trait(_logits(image, shape, card, runtime), card) for shape in shapes]


def _logits(image: WorkingImage, shape: shapely.Geometry, card: Card, runtime: Runtime) -> np.ndarray | None:
    shape &= shapely.box(*image.window) & shape.centroid.buffer(_LARGEST_VIEW / 2, cap_style="square")
    if shape.area < 1:
        return None
    plot = Window(*map(round, shape.bounds))
    extent = padded_extent(plot, card.border)
    window = Window(*(edge + corner for edge, corner in zip(extent, plot[:2] * 2)))
    pixels = image.read(window).data
    pixels[:, ~mask_of(shape, window)] = FILL
    return runtime.infer([pixels])[0][1]
