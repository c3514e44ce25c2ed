"""Calibrating a detector that was trained elsewhere, and making it as cheap as the labels allow."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from msdetect.core.errors import InputError
from msdetect.core.model import Card, Model
from msdetect.core.notes import inform
from msdetect.core.progress import track
from msdetect.counting.openvino_runtime import OpenVinoRuntime
from msdetect.imagery.brightness import middle_level
from msdetect.labels.dataset import LabelledScene
from msdetect.networks.export import rebuilt
from msdetect.training.calibration import calibrate_detector
from msdetect.training.int8 import with_int8_if_free
from msdetect.training.recipe import Recipe
from msdetect.training.samples import Sample, load_samples
from msdetect.training.sizing import choose_sizing

_SHRINKAGES = (0.875, 0.75, 0.625, 0.5)
_MAE_TOLERANCE, _F1_TOLERANCE = 1.1, 0.01
_FEWEST_PLANTS = 500  # Fewer cannot show that a cheaper setting is as good.


def tune(model: Model, labelled: Sequence[LabelledScene]) -> Model:
    """Calibrate; then drop coarse levels, shrink the imagery and use int8, each only while it costs no accuracy."""
    if not model.card.is_detector:
        raise InputError(f"{model.name} is a regressor, which has no thresholds to calibrate. Leave out --val.")
    if not any(len(item.labels.plants) for item in labelled):
        raise InputError(f"The labels of {labelled[0].scene.path} hold no plants. Give --val imagery with plants.")
    card = _with_imagery(model.card, labelled)
    best, samples = _calibrated(model, card, labelled)
    if sum(len(sample.plants) for sample in samples) < _FEWEST_PLANTS:
        return best
    reference = best.card
    fewer: list[dict[str, Any]] = [{"levels": levels} for levels in range(card.levels - 1, 0, -1)]
    smaller = [
        {"scale": card.scale * s, "pixel_metres": card.pixel_metres and card.pixel_metres / s} for s in _SHRINKAGES
    ]
    for changes in (fewer, smaller):
        for change in track(changes, "Trying cheaper settings", len(changes)):
            cheaper = _calibrated(model, best.card.with_changes(**change), labelled)
            if not _is_as_good(cheaper[0].card, reference):
                break
            best, samples = cheaper
    inform(
        "model-calibrated",
        "Calibrated at scale {scale:g}, with {kept} of {levels} detection levels.",
        scale=best.card.scale,
        kept=best.card.levels,
        levels=card.levels,
    )
    return with_int8_if_free(best, samples)


def _with_imagery(card: Card, labelled: Sequence[LabelledScene]) -> Card:
    """Where the card is silent, take the labelled imagery to be like the training imagery."""
    scenes = [item.scene for item in labelled]
    if card.pixel_metres is None and all(scene.grid.pixel_metres for scene in scenes):
        pixel = np.median([math.sqrt(math.prod(scene.grid.pixel_metres or ())) for scene in scenes])
        card = card.with_changes(pixel_metres=float(pixel) / card.scale)
    in_bytes = [scene for scene in scenes[:20] if all(map(scene.is_8_bit, card.bands))]
    if card.brightness == "8-bit" and in_bytes:
        card = card.with_changes(level=float(np.median([middle_level(scene, card.bands) for scene in in_bytes])))
    return card


def _calibrated(source: Model, card: Card, labelled: Sequence[LabelledScene]) -> tuple[Model, list[Sample]]:
    model = rebuilt(source, card, source.name)
    point_box = choose_sizing(labelled, card.bands, Recipe(scale=card.scale)).point_box
    samples = load_samples(labelled, card.with_changes(classes=labelled[0].labels.plants.names), point_box)
    card = calibrate_detector(card, OpenVinoRuntime(model), samples)
    return Model(model.name, card, model.parts), samples


def _is_as_good(card: Card, reference: Card) -> bool:
    (mae, f1), (usual_mae, usual_f1) = (
        [(c.validation or {})[k] or 0 for k in ("mae", "f1")] for c in (card, reference)
    )
    return mae <= _MAE_TOLERANCE * usual_mae and f1 >= usual_f1 - _F1_TOLERANCE
