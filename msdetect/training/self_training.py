"""Learning a field without labels: the starter labels a sample of it, and a copy of the starter learns from that."""

import importlib
import math
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from msdetect.core.lengths import Length
from msdetect.core.model import Card, Model
from msdetect.core.notes import inform
from msdetect.core.parallel import in_background
from msdetect.core.plants import Plants
from msdetect.counting.job_scale import with_plant_size, with_shared_scale
from msdetect.counting.runtime import choose_device, open_runtime
from msdetect.counting.scale import MAX_SCALE, Regions, typical_size
from msdetect.counting.starter import starter_for
from msdetect.imagery.scene import Scene
from msdetect.training.calibration import CONFIDENCES, USUAL_IOU, counts_by_confidence, with_plants_found
from msdetect.training.pairs import is_unevenly_spaced
from msdetect.training.recipe import FIELD
from msdetect.training.samples import Sample, sample_ground
from msdetect.training.teacher import NEAR_VIEWS, WIDE_VIEWS, teach

_SAMPLE_PIXELS, _FEWEST_PIXELS = 4e6, 0.5e6  # Working pixels that are learnt from; fewer in under a minute.
_ENLARGEMENT = 1.6  # The starter is surest of small plants, but touching ones are parted better when larger.
_LEAST_CONFIDENCE = 0.3
# How far learning may raise the number of plants. In a drilled crop the starter takes touching pairs for one.
_GROWTH, _DRILLED_GROWTH = 1.01, 1.06
_SURE, _VERY_SURE = 0.3, 0.5  # Scores that the starter gives to few things, and to nothing, but plants.
# On bare ground it finds clods and straw. They score less than a crop does, or are only specks in the imagery.
_LEAST_MEDIAN, _FEWEST_PIXELS_ACROSS = 0.25, 4.5
_FEWEST_SURE = 20
_FINISHING_SECONDS = 4  # After each round, for making a graph and looking at the sample with it.
_SECONDS_FOR_TWO_ROUNDS, _PLANTS_FOR_TWO_ROUNDS = 30, 100


def learn_field(
    scenes: Sequence[Scene],
    regions: Regions | None = None,
    *,
    plant_size: str | float | None = None,
    minutes: float | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Model:
    """Learn to count these scenes from their own pixels, without labels, and return the model. Nothing is written.

    The scenes show one crop, in the bands of the first. `regions` limits some of them to a shapely polygon in their
    pixels. `plant_size`, such as "30cm" or "40px", overrules the size that is found. It takes at most `minutes`, by
    default 1, whatever the size of the field. Where too few plants stand out to learn from, the result is the
    starter, and its counts ask for labels.
    """
    minutes, regions = minutes or FIELD.minutes or 1, regions or {}
    deadline = time.monotonic() + 60 * minutes
    starter = starter_for(scenes[0].bands)
    loading = in_background(lambda: importlib.import_module("msdetect.training.fine_tuning"))  # torch loads slowly.
    if plant_size is None:
        starter = with_shared_scale(starter, scenes, regions)
    else:
        starter = with_plant_size(starter, scenes, Length.parse(plant_size, "--plant-size"))
    card = _at_learning_scale(starter.card, scenes)
    samples = sample_ground(scenes, regions, card, max(_SAMPLE_PIXELS * min(minutes, 1), _FEWEST_PIXELS))
    device = choose_device(device)
    samples = teach(samples, card, open_runtime(starter, device), WIDE_VIEWS) if samples else []
    plants = Plants.join([sample.plants for sample in samples])
    loading.result()
    if not _look_like_a_crop(plants, card):
        return _unlearnt(card, starter, is_bare=True)
    if np.count_nonzero(plants.scores >= _SURE) < _FEWEST_SURE:
        return _unlearnt(card, starter, is_bare=False)
    inform("learning-field", "Learning this field from {plants:,} plants that the starter found.", plants=len(plants))
    # So short a run leaves the density map too rough to have a say.
    card = card.with_changes(is_auto=True, density_weight=0, iou=USUAL_IOU)
    return _learnt(starter, card, samples, deadline, seed, device)


def _learnt(starter: Model, card: Card, samples: list[Sample], deadline: float, seed: int, device: str) -> Model:
    """Where there is time, the first half of the run makes a better teacher for the second.

    Each round would accept a few more doubtful plants than the last. So learning may change which plants are
    counted, but it may hardly raise their number above the starter's, whose views and spacing were independent of it.
    """
    from msdetect.training.fine_tuning import fine_tune

    model, steps, plants = starter, 0, sum(len(sample.plants) for sample in samples)
    most = round(plants * (_DRILLED_GROWTH if is_unevenly_spaced(samples) else _GROWTH))
    has_time = deadline - time.monotonic() >= _SECONDS_FOR_TWO_ROUNDS
    rounds = 2 if has_time and plants >= _PLANTS_FOR_TWO_ROUNDS else 1
    for done in range(rounds):
        if done:
            samples = _surest(teach(samples, card, open_runtime(model, device), NEAR_VIEWS), most)
        end = time.monotonic() + (deadline - time.monotonic()) / (rounds - done) - _FINISHING_SECONDS
        stage = f"Learning the field, round {done + 1} of {rounds}"
        model = fine_tune(model, card, samples, FIELD.part(1 / rounds).until(end), seed + done, device, stage)
        steps += int(model.card.training["steps"])
    runtime = open_runtime(model, device)
    counts = counts_by_confidence(card, runtime, samples)
    confidence = CONFIDENCES[(counts <= most) & (CONFIDENCES >= _LEAST_CONFIDENCE)].min(initial=CONFIDENCES[-1])
    card = with_plants_found(model.card.with_changes(confidence=confidence), runtime, samples)
    return Model("auto", card.with_changes(training=card.training | {"steps": steps}), model.parts)


def _surest(samples: Sequence[Sample], plants: int) -> list[Sample]:
    """The samples with no more than this many plants in all."""
    scores = np.sort(np.concatenate([sample.plants.scores for sample in samples]))
    least = scores[-plants] if len(scores) > plants else 0
    return [replace(sample, plants=sample.plants[sample.plants.scores >= least]) for sample in samples]


def _at_learning_scale(card: Card, scenes: Sequence[Scene]) -> Card:
    """The card with a scale for each scene that can be read, and the commonest as the scale of other imagery."""
    known = {scene: min(MAX_SCALE, _ENLARGEMENT * card.scales.get(scene.signature, card.scale)) for scene in scenes}
    metres = [math.sqrt(math.prod(scene.grid.pixel_metres or ())) / scale for scene, scale in known.items()]
    return card.with_changes(
        scales={scene.signature: scale for scene, scale in known.items()},
        scale=float(np.quantile(list(known.values()), 0.5, method="lower")),
        pixel_metres=float(np.median(metres)) if all(scene.grid.pixel_metres for scene in scenes) else None,
    )


def _look_like_a_crop(plants: Plants, card: Card) -> bool:
    if not len(plants):
        return False
    return bool(
        np.median(plants.scores) >= _LEAST_MEDIAN and typical_size(plants) / card.scale >= _FEWEST_PIXELS_ACROSS
    )


def _unlearnt(card: Card, starter: Model, is_bare: bool) -> Model:
    """The starter at the card's scales. On what may be bare ground, it counts only what it is very sure of."""
    card = card.with_changes(is_auto=True, training={"steps": 0})
    if is_bare:
        scales = {scene: min(scale, 1) for scene, scale in card.scales.items()}  # Enlarged, grit looks like plants.
        card = card.with_changes(confidence=_VERY_SURE, density_weight=0, scales=scales)
    return replace(starter, name="auto", card=card)
