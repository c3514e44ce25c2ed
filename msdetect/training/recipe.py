"""How a network is trained: the defaults that measured best, and each paper's own settings."""

import math
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from msdetect.core.errors import InputError
from msdetect.core.model import DETECTORS, REGRESSORS, SLIM, STARTER, STARTERS, WITH_ATTENTION

_LEAST_SECONDS = 1.0  # Of training, however long the work before it took.


@dataclass(frozen=True)
class Recipe:
    arch: str = SLIM
    levels: int = 1
    weights: str | None = "starter"
    fresh_stem: bool = False

    # The working scale: `scale` if set, else the least that makes plants this wide and this far apart.
    scale: float | None = None
    plant_pixels: float = 16.0
    spacing_pixels: float = 21.0
    width_per_core: float = 3.0  # A plant is taken to be this much wider than what stands out around its point.
    sigma: float = 4.0  # A regressor's Gaussian around each plant, in working pixels.

    # The run ends after `epochs` if set, else `steps`; or after `minutes` if that is sooner.
    steps: int | None = 12_000
    fewest_steps: int = 1250  # Little ground is learnt in fewer steps: `enough_epochs`, but at least these.
    enough_epochs: int = 200
    epochs: int | None = None
    minutes: float | None = 17.0
    batch: int = 32
    crop: int = 96
    wide_finish: float = 0.2  # The last share of the run, whose crops are twice as wide and so more like whole tiles.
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
    near_plants: float = 0.9  # The share of crops placed around a plant instead of anywhere.

    thresholds: tuple[float, float] | None = None  # Confidence and IoU; calibrated if None.
    checks: int = 10  # How often a regressor is scored on held-out plots, to keep its best state,
    first_check: int = 8  # less the early ones, which cost time and never win while the rate is high.
    merge: Literal["strip", "paper"] = "strip"
    border: Literal["padded", "paper"] = "padded"
    pooling: Literal["plants", "paper"] = "plants"
    trait_weight: float = 0.2  # Of the classifier's loss.
    is_fine_tuning: bool = False  # A short run from weights that find plants, on unlabelled ground too.
    int8: bool = True  # Count in 8-bit integers on a CPU, if held-out ground shows that this costs nothing.

    @property
    def weights_file(self) -> Path | None:
        if self.weights == "starter":
            return STARTERS.get(self.arch, STARTER)
        return Path(self.weights) if self.weights else None

    def steps_for(self, crops_per_epoch: float) -> int | None:
        """How many steps to take; None to use all the minutes. Little labelled ground is learnt in fewer."""
        epoch = crops_per_epoch / self.batch
        if self.epochs:
            return math.ceil(self.epochs * epoch)
        return self.steps and min(self.steps, max(self.fewest_steps, math.ceil(self.enough_epochs * epoch)))

    def part(self, share: float) -> "Recipe":
        """The recipe with this share of the steps."""
        steps, fewest, epochs = (math.ceil(share * n) for n in (self.steps or 0, self.fewest_steps, self.enough_epochs))
        return replace(self, steps=steps or None, fewest_steps=fewest, enough_epochs=epochs)

    def until(self, deadline: float) -> "Recipe":
        """The recipe with the minutes that are left until this time of `time.monotonic`."""
        return replace(self, minutes=max(_LEAST_SECONDS, deadline - time.monotonic()) / 60)

    def crops_at(self, progress: float) -> tuple[int, int]:
        """How many crops a step takes at this share of the run, and their side."""
        is_wide = progress > 1 - self.wide_finish and self.batch >= 8
        return (self.batch // 4, 2 * self.crop) if is_wide else (self.batch, self.crop)


# For a network that already finds plants. Longer runs and higher rates learn more of the labels' mistakes.
FIELD = Recipe(
    arch="yolov8n", steps=360, fewest_steps=40, enough_epochs=60, minutes=1.0, batch=24, rate=1e-3, is_fine_tuning=True
)
CORRECTING = replace(FIELD, steps=80, fewest_steps=80, batch=16, near_plants=0.7)
FEW_LABELS = 1500
_FROM_FEW = replace(FIELD, steps=1200, fewest_steps=500, enough_epochs=40, minutes=17.0, width_per_core=1.3)
_REGRESSOR = Recipe(weights=None, batch=24, wide_finish=0.0, rate=6e-3)

PRESETS = {
    "tobacco-paper": Recipe(
        arch="yolov8n", levels=3, fresh_stem=True, weights=None, scale=1.0, epochs=200, minutes=None, batch=128,
        crop=640, optimiser="sgd", schedule="linear", rate=0.01, momentum=0.937, decay=5e-4, turn=False, zoom=1.5,
        band_dropout=0.0, near_plants=0.0, thresholds=(0.25, 0.5), merge="paper", int8=False, wide_finish=0.0,
    ),
    "soybean-paper": Recipe(
        arch="plotcounter", weights=None, scale=0.5, sigma=20.0, epochs=500, minutes=None, batch=8, crop=512,
        crops_per_epoch=20, optimiser="sgd", schedule="stepped", rate=0.01, momentum=0.95, decay=5e-4, turn=False,
        zoom=1.0, jitter=0.0, band_dropout=0.0, near_plants=1.0, checks=500, first_check=1, border="paper", int8=False,
        pooling="paper", trait_weight=0.01, wide_finish=0.0,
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
    plants: int | None = None,
) -> Recipe:
    """The default or preset recipe, changed by whatever the user gave. `weights` may be "none".

    With fewer than `FEW_LABELS` labelled `plants`, a detector that starts from trained weights is fine-tuned.
    """
    arch = arch and arch.lower()
    if arch and arch not in DETECTORS + REGRESSORS:
        raise InputError(
            f"Unknown architecture {arch!r}. Give --arch {SLIM}, a YOLO such as yolo11s, or {REGRESSORS[0]}."
        )
    recipe = PRESETS[preset] if preset else _REGRESSOR if arch in REGRESSORS else Recipe()
    if weights in (None, "starter"):
        has_start = arch in (None, *STARTERS)
    else:
        has_start = str(weights).lower().endswith(".msd") and arch in DETECTORS
    if plants is not None and plants < FEW_LABELS and has_start and not (preset or epochs or fresh_stem):
        recipe, minutes = replace(_FROM_FEW, minutes=minutes or _FROM_FEW.minutes), None
    elif on_gpu and not preset:
        recipe = replace(recipe, steps=6000, batch=32, crop=192, wide_finish=0.0)
    elif arch in WITH_ATTENTION and not preset:  # They need more context, and a CPU has time only for small batches.
        recipe = replace(recipe, batch=6, crop=128)
    if minutes or epochs:
        recipe = replace(recipe, steps=None, minutes=minutes, epochs=epochs)
    if arch and arch != recipe.arch:
        recipe = replace(recipe, arch=arch, weights=recipe.weights if arch in STARTERS else None)
    if recipe.arch == SLIM:
        recipe = replace(recipe, levels=1)
    if weights:
        recipe = replace(recipe, weights=None if weights == "none" else weights)
    return replace(recipe, batch=batch or recipe.batch, fresh_stem=fresh_stem or recipe.fresh_stem)
