"""A few hundred steps of training for a detector that already finds plants."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from msdetect.core.model import Card, Model
from msdetect.counting.tiles import aligned_up
from msdetect.networks.detector import Detector
from msdetect.networks.export import to_model
from msdetect.networks.weights import transfer
from msdetect.training.augment import Augmenter, dropout_subsets
from msdetect.training.crops import Cropper
from msdetect.training.loop import fit
from msdetect.training.pairs import with_pairs
from msdetect.training.recipe import Recipe
from msdetect.training.samples import Sample

_CROP_PER_PLANT = 2


def fine_tune(
    start: Model, card: Card, samples: Sequence[Sample], recipe: Recipe, seed: int, device: str, stage: str = "Training"
) -> Model:
    """A model with this card, from the weights of `start`. Its thresholds are not chosen here."""
    network = Detector(card.arch, len(card.bands), len(card.classes), card.levels)
    transfer(network, card.bands, start)
    if start.card.arch == card.arch:
        network.freeze_coarsest_stage()
    recipe = with_room_for_plants(recipe, samples)
    run = fit(
        network.to(device), cropper(with_pairs(samples, seed), card, recipe, device), recipe, seed=seed, stage=stage
    )
    history = run.history(sum(len(sample.plants) for sample in samples), device, start.name, seed)
    return to_model(start.name, card.with_changes(training=history), network)


def cropper(samples: Sequence[Sample], card: Card, recipe: Recipe, device: str) -> Cropper:
    subsets = dropout_subsets(card.bands, recipe.band_dropout)
    return Cropper(samples, recipe, Augmenter(card.bands, recipe.jitter, subsets, device), device)


def with_room_for_plants(recipe: Recipe, samples: Sequence[Sample]) -> Recipe:
    """Larger crops, and fewer, where some plants are much larger than those that set the scale."""
    sides = np.concatenate([sample.plants.sizes.max(axis=1) for sample in samples])
    crop = min(aligned_up(_CROP_PER_PLANT * np.percentile(sides, 95)), 3 * recipe.crop)
    if crop <= recipe.crop:
        return recipe
    batch = max(min(recipe.batch, 8), round(recipe.batch * (recipe.crop / crop) ** 2))
    return replace(recipe, crop=crop, batch=batch)
