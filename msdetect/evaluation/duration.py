"""Roughly how long a run takes, for telling the user beforehand."""

import math

from msdetect.core.model import SLIM
from msdetect.core.parallel import cores
from msdetect.evaluation.runs import Run
from msdetect.training.sizing import choose_sizing

# Arithmetic for a pixel, relative to yolov8n.
_COST = {
    SLIM: 0.65,
    "yolov8s": 3.3,
    "yolov8m": 9,
    "yolov8l": 19,
    "yolov8x": 30,
    "yolov5s": 2.8,
    "plotcounter": 12,
    "yolov5s-counter": 2,
}
_PIXELS_PER_CORE_MINUTE = 45e6  # Training yolov8n.
_CORES_PER_GPU = 60
_FINISHING_MINUTES = 0.2


def expected_minutes(run: Run, on_gpu: bool) -> float:
    recipe = run.recipe
    pixels = (recipe.steps_for(_crops_per_epoch(run)) or math.inf) * recipe.batch * recipe.crop**2
    speed = _PIXELS_PER_CORE_MINUTE * (_CORES_PER_GPU if on_gpu else cores() ** 0.8) / _COST.get(recipe.arch, 1)
    return min(pixels / speed, recipe.minutes or math.inf) + _FINISHING_MINUTES


def _crops_per_epoch(run: Run) -> float:
    recipe = run.recipe
    if recipe.crops_per_epoch:
        return recipe.crops_per_epoch * len(run.training)
    densest = max(run.training, key=lambda item: len(item.labels.plants))
    scale = recipe.scale or choose_sizing([densest], run.variant.bands[:1], recipe).scale
    return sum(item.ground.area for item in run.training) * (scale / recipe.crop) ** 2


def in_words(minutes: float) -> str:
    for unit, length in (("days", 1440), ("hours", 60), ("minutes", 1)):
        if minutes >= 1.5 * length:
            return f"{minutes / length:,.0f} {unit}"
    return "a minute"
