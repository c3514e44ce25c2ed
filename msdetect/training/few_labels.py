"""Training a detector from a few labels, and from the unlabelled ground around them."""

import time
from collections.abc import Sequence
from dataclasses import replace

import shapely

from msdetect.core.model import Model
from msdetect.counting.job_scale import with_shared_scale
from msdetect.counting.runtime import open_runtime
from msdetect.counting.scale import Regions
from msdetect.imagery.scene import Scene
from msdetect.labels.dataset import LabelledScene
from msdetect.training.calibration import USUAL_DENSITY_WEIGHT, calibrate_detector
from msdetect.training.fine_tuning import FINISHING_SECONDS, fine_tune
from msdetect.training.samples import Sample, sample_ground
from msdetect.training.teacher import NEAR_VIEWS, teach
from msdetect.training.trainer import Job, prepare, starting_model

_UNLABELLED_PIXELS = 3e6
_FIRST_SHARE = 0.4  # Of the steps and the time, spent on the labels alone.


def train_from_few(job: Job, unlabelled: Sequence[Scene], deadline: float) -> Model:
    """Learn the labels; let that model label other ground; then learn from both.

    The other ground is a sample of the `unlabelled` scenes and of the labelled scenes' unlabelled parts.
    `deadline` is a time of `time.monotonic`.
    """
    recipe = job.recipe
    assert recipe.weights_file is not None
    card, training, validation = prepare(job)
    card = card.with_changes(density_weight=USUAL_DENSITY_WEIGHT * (card.levels == 1))
    start, deadline = starting_model(recipe.weights_file), deadline - FINISHING_SECONDS
    scenes, regions = unlabelled_ground([*job.training, *job.validation], unlabelled)
    share = _FIRST_SHARE if scenes else 1
    first = recipe.part(share).until(time.monotonic() + share * (deadline - time.monotonic()))
    model = _calibrated(fine_tune(start, card, training, first, job.seed, job.device), validation, training, job.device)
    if scenes:
        others = taught_by(model, scenes, regions, _UNLABELLED_PIXELS, job.device)
        both = in_balance(training, others)
        second = fine_tune(model, card, both, recipe.part(1 - share).until(deadline), job.seed + 1, job.device)
        steps = int(model.card.training["steps"]) + int(second.card.training["steps"])
        model = _calibrated(second, validation, training, job.device).with_changes(
            training=model.card.training | {"steps": steps, "unlabelled_plants": sum(len(s.plants) for s in others)}
        )
    return model


def unlabelled_ground(labelled: Sequence[LabelledScene], unlabelled: Sequence[Scene]) -> tuple[list[Scene], Regions]:
    """The scenes that have ground without labels, and that ground in those that are partly labelled."""
    regions: dict[Scene, shapely.Geometry] = {}
    for item in labelled:
        regions[item.scene] = regions.get(item.scene, shapely.box(*item.scene.grid.window)) - item.ground
    regions = {scene: rest for scene, rest in regions.items() if not rest.buffer(-16).is_empty}
    return [*regions, *unlabelled], regions


def taught_by(model: Model, scenes: Sequence[Scene], regions: Regions, pixels: float, device: str) -> list[Sample]:
    """A sample of the ground, labelled by the model."""
    card = with_shared_scale(model, [scene for scene in scenes if scene not in regions], regions).card
    samples = sample_ground(scenes, regions, card, pixels)
    return teach(samples, card, open_runtime(model, device), NEAR_VIEWS) if samples else []


def in_balance(labelled: Sequence[Sample], taught: Sequence[Sample]) -> list[Sample]:
    """Both kinds of sample, weighted so that at least half of the crops show labelled ground."""
    ours, theirs = (sum(len(sample.plants) for sample in part) for part in (labelled, taught))
    return [*labelled, *(replace(sample, weight=min(1, max(ours, 1) / max(theirs, 1))) for sample in taught)]


def _calibrated(model: Model, held_out: Sequence[Sample], learnt: Sequence[Sample], device: str) -> Model:
    return replace(model, card=calibrate_detector(model.card, open_runtime(model, device), held_out, learnt))
