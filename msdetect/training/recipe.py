"""How a network is trained: the defaults that measured best, and each paper's own settings."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from msdetect.core.errors import InputError
from msdetect.core.model import DETECTORS, REGRESSORS

_ENOUGH_EPOCHS = 200


@dataclass(frozen=True)
class Recipe:
    arch: str = "yolov8n"
    levels: int = 1
    weights: str | None = "starter"
    fresh_stem: bool = False

    # The working scale: `scale` if set, else the least that makes plants this wide and this far apart.
    scale: float | None = None
    plant_pixels: float = 16.0
    spacing_pixels: float = 21.0
    sigma: float = 8.0  # A regressor's Gaussian around each plant, in working pixels.

    # The run ends after `epochs` if set, else `steps`; or after `minutes` if that is sooner.
    steps: int | None = 3000
    epochs: int | None = None
    minutes: float | None = 17.0
    batch: int = 32
    crop: int = 128
    crops_per_epoch: int | None = None  # For each scene. By default an epoch's crops add up to the labelled area.

    optimiser: Literal["muon", "adamw", "sgd"] = "muon"
    schedule: Literal["cosine", "linear", "stepped"] = "cosine"
    rate: float = 3e-3
    momentum: float = 0.9
    decay: float = 0.05

    turn: bool = True  # Through all angles; crops are always mirrored half the time.
    zoom: float = 1.25  # Crops are enlarged or shrunk by up to this factor.
    jitter: float = 1.0  # The strength of changes in light, colour, blur and noise.
    band_dropout: float = 0.2  # The share of crops, from over three bands, in which some bands stand in for others.
    near_plants: float = 0.75  # The share of crops placed around a plant instead of anywhere.

    thresholds: tuple[float, float] | None = None  # Confidence and IoU; calibrated if None.
    checks: int = 12  # How often a regressor is scored on held-out plots, to keep its best state.
    merge: Literal["strip", "paper"] = "strip"
    border: Literal["padded", "paper"] = "padded"
    int8: bool = True  # Count in 8-bit integers on a CPU, if held-out ground shows that this costs nothing.

    def steps_for(self, crops_per_epoch: float) -> int | None:
        """How many steps to take; None to use all the minutes. Little labelled ground is learnt in fewer."""
        epoch = crops_per_epoch / self.batch
        if self.epochs:
            return math.ceil(self.epochs * epoch)
        return self.steps and min(self.steps, max(self.steps // 3, math.ceil(_ENOUGH_EPOCHS * epoch)))


_REGRESSOR = Recipe(weights=None, steps=3000, crop=160, batch=16, rate=6e-3, int8=False)

PRESETS = {
    "tobacco-paper": Recipe(
        levels=3, fresh_stem=True, weights=None, scale=1.0, epochs=200, minutes=None, batch=128, crop=640,
        optimiser="sgd", schedule="linear", rate=0.01, momentum=0.937, decay=5e-4, turn=False, zoom=1.5,
        band_dropout=0.0, near_plants=0.0, thresholds=(0.25, 0.5), merge="paper", int8=False,
    ),
    "soybean-paper": Recipe(
        arch="plotcounter", weights=None, scale=0.5, sigma=20.0, epochs=500, minutes=None, batch=8, crop=512,
        crops_per_epoch=20, optimiser="sgd", schedule="stepped", rate=0.01, momentum=0.95, decay=5e-4, turn=False,
        zoom=1.0, jitter=0.0, band_dropout=0.0, near_plants=1.0, checks=500, border="paper", int8=False,
    ),
}  # fmt: skip


def choose_recipe(
    *,
    arch: str | None = None,
    preset: str | None = None,
    on_gpu: bool = False,
    weights: str | None = None,
    fresh_stem: bool = False,
    minutes: float | None = None,
    epochs: int | None = None,
    batch: int | None = None,
) -> Recipe:
    """The default or preset recipe, changed by whatever the user gave. `weights` may be "none"."""
    arch = arch and arch.lower()
    if arch and arch not in DETECTORS + REGRESSORS:
        raise InputError(f"Unknown architecture {arch!r}. Give --arch {', '.join(DETECTORS + REGRESSORS)}.")
    if preset and preset not in PRESETS:
        raise InputError(f"Unknown preset {preset!r}. Give --preset {' or '.join(PRESETS)}.")
    for name, value, least in (("minutes", minutes, 0.01), ("epochs", epochs, 1), ("batch", batch, 2)):
        if value is not None and not value >= least:
            raise InputError(f"--{name} {value} is too small. Give at least {least}.")
    recipe = PRESETS[preset] if preset else _REGRESSOR if arch in REGRESSORS else Recipe()
    if on_gpu and not preset:
        recipe = replace(recipe, steps=6000, batch=32, crop=192)
    if minutes or epochs:
        recipe = replace(recipe, steps=None, minutes=minutes, epochs=epochs)
    if arch and arch != recipe.arch:
        recipe = replace(recipe, arch=arch, weights=None)
    if weights:
        recipe = replace(recipe, weights=None if weights == "none" else weights)
    return replace(recipe, batch=batch or recipe.batch, fresh_stem=fresh_stem or recipe.fresh_stem)
