"""Training a detector from a few labels, and from the unlabelled ground around them."""

import time
from collections.abc import Sequence
from dataclasses import replace

import shapely

from msdetect.core.errors import InputError
from msdetect.core.model import GRAPH, LabelledGround, Model
from msdetect.core.notes import inform
from msdetect.core.plants import Plants
from msdetect.counting.job_scale import with_shared_scale
from msdetect.counting.runtime import choose_device, open_runtime
from msdetect.counting.scale import Regions, usual_size
from msdetect.counting.starter import starter_for
from msdetect.imagery.scene import Scene
from msdetect.labels.dataset import LabelledScene
from msdetect.networks.export import rebuilt
from msdetect.training.calibration import (
    calibrate_detector,
    is_clearly_worse,
    mistakes_on,
    plants_found,
    with_plants_found,
)
from msdetect.training.fine_tuning import fine_tune
from msdetect.training.recipe import CORRECTING, Recipe
from msdetect.training.samples import Sample, load_samples, sample_ground
from msdetect.training.teacher import NEAR_VIEWS, teach
from msdetect.training.trainer import Job, prepare, starting_model

CONTINUING_SECONDS = 8
_UNLABELLED_PIXELS, _PRACTICE_PIXELS = 3e6, 1e6
_FIRST_SHARE = 0.4  # Of the steps and the time, spent on the labels alone.
_LABELLED_SHARE, _CORRECTED_SHARE = 0.5, 0.7  # Of the crops.
_FINISHING_SECONDS = 2  # For making a graph and checking it.


def train_from_few(job: Job, unlabelled: Sequence[Scene], deadline: float) -> Model:
    """Learn the labels; let that model label other ground; then learn from both.

    The other ground is a sample of the `unlabelled` scenes and of the labelled scenes' unlabelled parts.
    A stage that makes the model clearly worse on the held-out ground is undone.
    `deadline` is a time of `time.monotonic`.
    """
    recipe = job.recipe
    assert recipe.weights_file is not None
    card, training, validation = prepare(job)
    start = starting_model(recipe.weights_file)
    scenes, regions = unlabelled_ground([*job.training, *job.validation], unlabelled)

    def calibrated(model: Model) -> Model:
        return replace(
            model, card=calibrate_detector(model.card, open_runtime(model, job.device), validation, training)
        )

    before = time.monotonic()
    best = calibrated(rebuilt(start, card, start.name))
    deadline -= 1.2 * (time.monotonic() - before)  # Making the last graph and calibrating it will take as long again.
    share = _FIRST_SHARE if scenes else 1
    first = recipe.part(share).until(time.monotonic() + share * (deadline - time.monotonic()))
    model = calibrated(fine_tune(start, card, training, first, job.seed, job.device))
    history, best = model.card.training, _better(model, best)
    if scenes and (others := taught_by(best, scenes, regions, _UNLABELLED_PIXELS, job.device)):
        both, second = _mixed(training, others, _LABELLED_SHARE), recipe.part(1 - share).until(deadline)
        model = calibrated(fine_tune(best, card, both, second, job.seed + 1, job.device))
        history = history | {key: int(history[key]) + int(model.card.training[key]) for key in ("steps", "seconds")}
        history["unlabelled_plants"] = sum(len(sample.plants) for sample in others)
        best = _better(model, best)
    return best.with_changes(training=history)


def continue_training(
    model: Model,
    labelled: Sequence[LabelledScene],
    unlabelled: Sequence[Scene] = (),
    *,
    seconds: float = CONTINUING_SECONDS,
    seed: int = 0,
    device: str = "auto",
) -> Model:
    """Go on from a detector for a few `seconds` on corrected ground, and return the new model. Nothing is written.

    `labelled` holds all the corrected ground so far. So that nothing is forgotten, the model also practises its own
    detections on a sample of the `unlabelled` scenes and of the labelled scenes' other ground. Its bands, scale and
    thresholds stay. No ground is held out, so the new model has no `validation` figures. If it would make more
    mistakes on the corrected ground than before, `model` itself is returned.
    """
    deadline, device = time.monotonic() + seconds - _FINISHING_SECONDS, choose_device(device)
    if not model.card.is_detector:
        raise InputError(f"{model.name} counts plants without finding them, so it cannot learn from corrections.")
    start = model if GRAPH in model.parts else starter_for(labelled[0].scene.bands)
    scenes, regions = unlabelled_ground(labelled, unlabelled)
    card = with_shared_scale(start, list(dict.fromkeys([*(item.scene for item in labelled), *scenes])), {}).card
    point_box = usual_size(card) if card.plant_pixels else Recipe.plant_pixels
    corrected = load_samples([_in_classes(item, model) for item in labelled], card, point_box)
    others, runtime = sample_ground(scenes, regions, card, _PRACTICE_PIXELS), open_runtime(start, device)
    others = [replace(one, plants=found) for one, found in zip(others, plants_found(card, runtime, others))]
    both = _mixed(corrected, others, _CORRECTED_SHARE)
    if not corrected or not any(len(sample.plants) for sample in both):
        raise InputError("The corrected ground holds no plants to learn from. Mark a few plants first.")
    new = fine_tune(start, card, both, CORRECTING.until(deadline), seed, device, "Learning from the corrections")
    new_runtime = open_runtime(new, device)
    if mistakes_on(corrected, card, new_runtime, point_box) > mistakes_on(corrected, card, runtime, point_box):
        inform("training-did-not-help", "Training made the model no better on the labelled ground, so it is unchanged.")
        return model
    ground = [LabelledGround.of(item.scene.signature, item.scene.grid, item.ground) for item in labelled]
    card = card.with_changes(
        validation=None,
        int8_gain=1,
        training=card.training | new.card.training,
        labelled_ground=tuple(dict.fromkeys([*card.labelled_ground, *ground])),
    )
    return replace(new, card=with_plants_found(card, new_runtime, both))


def _better(new: Model, old: Model) -> Model:
    if not is_clearly_worse(new.card, old.card):
        return new
    inform("training-undone", "A stage of training made the model worse on the held-out plants, so it is undone.")
    return old


def _in_classes(item: LabelledScene, model: Model) -> LabelledScene:
    """A single class is the model's single class, whatever it is called."""
    plants, known = item.labels.plants, model.card.classes
    used = [name for name, number in plants.per_class().items() if number]
    if len(known) == 1 and len(used) <= 1:
        plants = Plants.from_boxes(plants.boxes, names=known)
    elif unknown := [name for name in used if name not in known]:
        raise InputError(f"{model.name} has no class {unknown[0]!r}. Train a new model with `msdetect train`.")
    return replace(item, labels=replace(item.labels, plants=plants))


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


def _mixed(labelled: Sequence[Sample], others: Sequence[Sample], share: float) -> list[Sample]:
    """Both kinds of sample, weighted so that at least this share of the crops shows labelled ground."""
    ours, theirs = (max(1, sum(len(sample.plants) for sample in part)) for part in (labelled, others))
    return [*labelled, *(replace(one, weight=min(1, (1 / share - 1) * ours / theirs)) for one in others)]
