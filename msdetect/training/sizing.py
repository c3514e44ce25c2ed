"""The working scale, and the size of a box around a point, from the labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from msdetect.core.grid import Window
from msdetect.counting.scale import typical_size
from msdetect.labels.dataset import LabelledScene
from msdetect.training.recipe import Recipe

_MAX_ENLARGEMENT = 2.0
_POINT_BOX_PER_SPACING = 0.72
_PROFILED_PLANTS = 120
_OTHER_SIZE = math.log(1.6)  # A scene has a scale of its own if its plants' width and spacing both differ by this.
_FEWEST_MEASURED = 4


@dataclass(frozen=True)
class Sizing:
    scale: float
    pixel_metres: float | None
    point_box: float  # In working pixels.
    scales: dict[str, float]  # By signature, for scenes that were clearly taken from another height.


def choose_sizing(labelled: Sequence[LabelledScene], bands: Sequence[str], recipe: Recipe) -> Sizing:
    """Shrink the imagery as far as its smallest and closest plants allow. Lengths are in metres if all are known."""
    planted = [item for item in labelled if len(item.labels.plants)]
    metres = [item.scene.grid.pixel_metres for item in labelled]
    units = [math.sqrt(math.prod(item.scene.grid.pixel_metres or ())) if all(metres) else 1.0 for item in planted]
    counts = [len(item.labels.plants) for item in planted]
    share = math.ceil(_PROFILED_PLANTS / len(planted))
    measures = np.array([_measure(item, bands, share, recipe) for item in planted]) * np.array(units)[:, None]
    # Scenes of few plants are pooled, since their spread is noise; among large ones, such as dates, the least rules.
    quantile = 0.15 if np.median(counts) >= 200 else 0.5
    width, spacing = (_weighted_quantile(column, counts, quantile) for column in measures.T)
    pixel = float(np.median(units))
    width = width or recipe.plant_pixels * pixel
    density = max(recipe.plant_pixels / width, recipe.spacing_pixels / max(spacing or math.inf, width / 2))
    scale = recipe.scale or float(np.clip(round(256 * density * pixel) / 256, 1 / 64, _MAX_ENLARGEMENT))
    point_box = max(8.0, min(width, _POINT_BOX_PER_SPACING * (spacing or math.inf)) * scale / pixel)
    scales = {}
    if recipe.is_fine_tuning and not all(metres) and spacing:  # A long run has the time to learn every size.
        for item, ratios in zip(planted, np.log(measures / (width, spacing))):
            if len(item.labels.plants) >= _FEWEST_MEASURED and (
                ratios.min() > _OTHER_SIZE or ratios.max() < -_OTHER_SIZE
            ):
                scales[item.scene.signature] = float(np.clip(scale / np.exp(ratios.mean()), 1 / 64, _MAX_ENLARGEMENT))
    return Sizing(scale, pixel / scale if all(metres) else None, point_box, scales)


def _measure(item: LabelledScene, bands: Sequence[str], profiled: int, recipe: Recipe) -> tuple[float, float]:
    """The typical plant's width and distance to its nearest neighbour in pixels, or NaN where unknown."""
    plants = item.labels.plants
    distances = KDTree(plants.centres).query(plants.centres, k=2)[0][:, 1]
    distances = distances[np.isfinite(distances) & (distances > 0)]
    spacing = float(np.median(distances)) if len(distances) else math.nan
    if not plants.is_point.all():
        return typical_size(plants[~plants.is_point]), spacing
    reach = int(np.clip(np.nan_to_num(spacing, nan=64), 6, 256))
    return float(np.fmin(recipe.width_per_core * _core_width(item, bands, reach, profiled), spacing)), spacing


def _core_width(item: LabelledScene, bands: Sequence[str], reach: int, most: int) -> float:
    """The width within which the average picture around a point differs from its surroundings."""
    centres = item.labels.plants.centres.astype(int)
    grid = item.scene.grid
    centres = centres[((centres >= reach) & (centres < np.array([grid.width, grid.height]) - reach)).all(axis=1)]
    if not len(centres):
        return math.nan
    chosen = centres[np.linspace(0, len(centres) - 1, min(max(most, 12), len(centres))).astype(int)].tolist()
    windows = [Window(x - reach, y - reach, x + reach + 1, y + reach + 1) for x, y in chosen]
    cuts = [item.scene.read(window, bands) for window in windows]
    whole = [cut.data for cut in cuts if cut.valid is None or cut.valid.all()]
    if not whole:
        return math.nan
    mean = np.mean(whole, axis=0)
    rings = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]).round().astype(int).ravel()
    profile = np.array([np.bincount(rings, plane.ravel()) / np.bincount(rings) for plane in mean])[:, : reach + 1]
    surroundings = np.median(profile[:, reach // 2 :], axis=1, keepdims=True)
    contrast = np.linalg.norm((profile - surroundings) / (np.abs(surroundings) + 1e-6), axis=0)
    return float(2 * np.flatnonzero(contrast >= contrast.max() / 3).max() + 1)


def _weighted_quantile(values: np.ndarray, weights: Sequence[int], quantile: float) -> float | None:
    known = np.isfinite(values)
    if not known.any():
        return None
    return float(np.quantile(values[known], quantile, weights=np.array(weights)[known], method="inverted_cdf"))
