"""From labelled scenes to a calibrated model."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import nn

from msdetect import __version__
from msdetect.core.errors import InputError
from msdetect.core.files import cache_folder, fingerprint
from msdetect.core.model import Card, LabelledGround, Model, load_model
from msdetect.core.notes import inform
from msdetect.core.plants import Plants
from msdetect.counting.torch_runtime import TorchRuntime
from msdetect.labels.dataset import LabelledScene
from msdetect.networks.export import to_model
from msdetect.networks.weights import build, transfer
from msdetect.training.calibration import USUAL_DENSITY_WEIGHT, calibrate_detector, calibrate_regressor, with_foliage
from msdetect.training.fine_tuning import cropper, with_room_for_plants
from msdetect.training.loop import fit
from msdetect.training.recipe import Recipe
from msdetect.training.samples import Sample, load_samples
from msdetect.training.sizing import choose_sizing

_FINISHING_SECONDS = 12  # For calibrating and quantising; at most a quarter of the time.
_RECOUNTED_SHARE, _MOST_RECOUNTED_PIXELS = 0.03, 20e6  # Of the pixels in all crops, which adds a hundredth to the time.


@dataclass(frozen=True)
class Trait:
    """A column of a plot table, for a regressor to classify."""

    name: str
    values: Mapping[Path, str]  # By scene path; a scene may have none.


@dataclass(frozen=True)
class Job:
    training: Sequence[LabelledScene]
    validation: Sequence[LabelledScene]  # Other ground than the training's.
    bands: tuple[str, ...]
    recipe: Recipe = field(default_factory=Recipe)
    trait: Trait | None = None
    seed: int = 0
    device: str = "cpu"


def train_model(job: Job, name: str = "model", started: float | None = None) -> Model:
    """Train and calibrate. The same job, started again after an interruption, goes on where it stopped.

    The recipe's minutes count from `started`, a time of `time.monotonic`, or else from now.
    """
    started = started or time.monotonic()
    card, training, validation = prepare(job)
    start = starting_model(job.recipe.weights_file) if job.recipe.weights_file else None
    network = _network(job, card, start, training)
    recipe = with_room_for_plants(job.recipe, training)
    state = cache_folder("training") / fingerprint(
        __version__, card, recipe, job.seed, start and start.id, *(part for s in training for part in _content(s))
    )
    if recipe.minutes:
        recipe = recipe.until(started + 60 * recipe.minutes - min(_FINISHING_SECONDS, 15 * recipe.minutes))

    def plot_error() -> float:
        _, figures = calibrate_regressor(card, TorchRuntime(network), validation, is_fixed=recipe.border == "paper")
        return figures["mae"] or 0.0

    crops = cropper(training, card, recipe, job.device)
    run = fit(network, crops, recipe, seed=job.seed, state=state, error=None if card.is_detector else plot_error)
    history = run.history(sum(len(s.plants) for s in training), job.device, start.name if start else "none", job.seed)
    affordable = min(_RECOUNTED_SHARE * run.steps * recipe.batch * recipe.crop**2, _MOST_RECOUNTED_PIXELS)
    learnt = training[:: math.ceil(sum(sample.valid.size for sample in training) / affordable)]
    card = _calibrate(card, network, validation, learnt, recipe).with_changes(training=history)
    model = to_model(name, card if card.is_detector else with_foliage(card, [*training, *validation]), network)
    if recipe.int8:
        from msdetect.training.int8 import with_int8_if_free

        model = with_int8_if_free(model, validation, learnt)
    state.unlink(missing_ok=True)
    return model


def starting_model(weights: Path) -> Model:
    if weights.suffix.lower() != ".pt":
        return load_model(weights)
    from msdetect.networks.checkpoints import read_checkpoint

    return read_checkpoint(weights)


def prepare(job: Job) -> tuple[Card, list[Sample], list[Sample]]:
    """The card of the model to be, and the job's training and validation ground at its scale."""
    everything, recipe = [*job.training, *job.validation], job.recipe
    for item in everything:
        item.scene.resolve(job.bands)
    sizing = choose_sizing(job.training, job.bands, recipe)
    names = (name for item in everything for name, plants in item.labels.plants.per_class().items() if plants)
    values = job.trait.values if job.trait else {}
    card = Card(
        arch=recipe.arch,
        bands=job.bands,
        classes=tuple(dict.fromkeys(names)),
        levels=recipe.levels,
        scale=sizing.scale,
        scales=sizing.scales,
        pixel_metres=sizing.pixel_metres,
        measures_size=bool(Plants.join([item.labels.plants for item in job.training]).is_point.mean() < 0.5),
        merge=recipe.merge,
        border=recipe.border,
        pooling=recipe.pooling,
        task=job.trait.name if job.trait else None,
        task_classes=tuple(sorted(set(values.values()))),
    )

    def load(part: Sequence[LabelledScene]) -> list[Sample]:
        traits = [card.task_classes.index(values[i.scene.path]) if i.scene.path in values else -1 for i in part]
        samples = load_samples(part, card, sizing.point_box, traits)
        if not any(len(sample.plants) for sample in samples):
            where = (part or everything)[0].scene.path
            raise InputError(
                f"Too few labelled plants lie on valid pixels of {where} to train and validate. Label more."
            )
        return samples

    ground = [LabelledGround.of(item.scene.signature, item.scene.grid, item.ground) for item in everything]
    return card.with_changes(labelled_ground=ground), load(job.training), load(job.validation)


def _content(sample: Sample) -> tuple[bytes, ...]:
    return sample.data[:, ::7, ::7].tobytes(), sample.plants.boxes.tobytes(), sample.plants.classes.tobytes()


def _network(job: Job, card: Card, start: Model | None, training: Sequence[Sample]) -> nn.Module:
    torch.manual_seed(job.seed)
    network = build(card)
    if start:
        loaded = transfer(network, card.bands, start, job.recipe.fresh_stem)
        inform(
            "training-start",
            "Starting from {model}: {loaded} of {tensors} tensors fit.",
            model=start.name,
            loaded=loaded,
            tensors=len(network.state_dict()),
        )
    if not card.is_detector:
        network.sigma, network.trait_weight = job.recipe.sigma, job.recipe.trait_weight
        tones = np.hstack([s.data[:, ::4, ::4][:, s.valid[::4, ::4]] for s in training]) / np.float32(255)
        network.mean[0, :, 0, 0] = torch.from_numpy(tones.mean(axis=1))
        network.deviation[0, :, 0, 0] = torch.from_numpy(tones.std(axis=1)).clamp(min=1e-3)
    return network.to(job.device)


def _calibrate(
    card: Card, network: nn.Module, validation: Sequence[Sample], learnt: Sequence[Sample], recipe: Recipe
) -> Card:
    runtime = TorchRuntime(network)
    if card.is_detector and recipe.thresholds:
        confidence, iou = recipe.thresholds
        return calibrate_detector(card.with_changes(confidence=confidence, iou=iou), runtime, validation, is_fixed=True)
    if card.is_detector:
        card = card.with_changes(density_weight=USUAL_DENSITY_WEIGHT * (card.levels == 1))
        return calibrate_detector(card, runtime, validation, learnt)
    gain, figures = calibrate_regressor(card, runtime, validation, learnt, is_fixed=recipe.border == "paper")
    for weight in network.counter[-1].parameters():
        weight.data *= gain
    return card.with_changes(validation=figures)
