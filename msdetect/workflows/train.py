"""`msdetect train`: labelled imagery in, a calibrated model out."""

import itertools
import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msdetect.core.bands import band_set, set_name
from msdetect.core.errors import InputError
from msdetect.core.files import PathLike, one_or_many, refuse_to_replace
from msdetect.core.model import REGRESSORS, write_model
from msdetect.counting.runtime import choose_device
from msdetect.imagery.scene import Scene
from msdetect.labels.dataset import find_labelled
from msdetect.labels.folders import own_split
from msdetect.labels.plot_values import plot_values
from msdetect.training.recipe import choose_recipe
from msdetect.training.splits import apart_from, hold_out
from msdetect.workflows.models import MODELS

logger = logging.getLogger(__name__)


def train(
    data: PathLike | Sequence[PathLike] = ".",
    *,
    val: PathLike | None = None,
    channels: int | None = None,
    bands: str | Sequence[str] | None = None,
    arch: str | None = None,
    weights: PathLike | None = None,
    fresh_stem: bool = False,
    preset: str | None = None,
    minutes: float | None = None,
    epochs: int | None = None,
    batch: int | None = None,
    traits: PathLike | None = None,
    task: str | None = None,
    stratify: str | None = None,
    classes: str | Sequence[str] | None = None,
    source_bands: str | Sequence[str] | None = None,
    seed: int = 0,
    device: str = "auto",
    output: PathLike | None = None,
    force: bool = False,
) -> dict[str, Any]:
    """Train on the labelled scenes in `data`, and write the model to `output` or a new file in `models/`."""
    if output is not None:
        _check_output(Path(output), force)
    # Find out now, not after training, if nothing can be written there.
    home = next(parent for parent in Path(output or MODELS / "new").absolute().parents if parent.exists())
    tempfile.TemporaryFile(dir=home).close()
    device = choose_device(device)
    if arch is None and weights and weights not in ("none", "starter"):
        from msdetect.training.trainer import starting_model

        arch = starting_model(Path(weights)).card.arch
    recipe = choose_recipe(
        arch=arch,
        preset=preset,
        on_gpu=device == "cuda",
        weights=None if weights is None else str(weights),
        fresh_stem=fresh_stem,
        minutes=minutes,
        epochs=epochs,
        batch=batch,
    )
    if bool(traits) != bool(task or stratify):
        raise InputError("--traits TABLE goes with --task COLUMN or --stratify COLUMN. Give both, or neither.")
    if task and recipe.arch not in REGRESSORS:
        raise InputError(f"Only a regressor learns a --task. Give --arch {', '.join(REGRESSORS)}.")
    places, own_val = own_split(one_or_many(data))
    labelled = find_labelled(places, source_bands, classes)
    validation = find_labelled([val] if val else own_val, source_bands, classes) if val or own_val else []
    scenes = [item.scene for item in (*labelled, *validation)]
    chosen = choose_bands(scenes, channels, bands)
    paths = [scene.path for scene in scenes]
    if validation:
        training = apart_from(labelled, validation)
    else:
        strata = plot_values(traits, stratify or task or "", paths) if traits else {}
        training, validation = hold_out(labelled, seed, [strata.get(path, "") for path in paths])
    values = plot_values(traits, task, paths) if traits and task else {}
    if task and len(set(values.values())) < 2:
        raise InputError(f"The column {task!r} of {traits} has only one value for these plots. Choose another --task.")
    plants = [sum(len(item.labels.plants) for item in part) for part in (training, validation)]
    logger.info(f"Training {recipe.arch} on {','.join(chosen)}: {plants[0]:,} plants, and {plants[1]:,} held out.")

    from msdetect.training.trainer import Job, Trait, train_model  # After the checks, since torch loads slowly.

    model = train_model(Job(training, validation, chosen, recipe, Trait(task, values) if task else None, seed, device))
    names = (MODELS / f"{set_name(chosen)}-{recipe.arch}-{number}.msd" for number in itertools.count(1))
    path = Path(output) if output else next(name for name in names if not name.exists())
    write_model(model, path)
    return {"model": str(path), **model.card.model_dump(mode="json")}


def _check_output(output: Path, force: bool) -> None:
    if output.suffix.lower() != ".msd" or output.is_dir():
        raise InputError(f"{output} is not the name of a model. Give -o a file name that ends in .msd.")
    refuse_to_replace(output, force)


def choose_bands(scenes: Sequence[Scene], channels: int | None, bands: str | Sequence[str] | None) -> tuple[str, ...]:
    """The bands named; else the usual set of that many; else every band that all the scenes have."""
    common = tuple(band for band in scenes[0].bands if all(band in scene.bands for scene in scenes))
    usual = {1: ["NIR"], 3: ["RGN", "RGB"], 7: ["Band-7"]}.get(channels or 0, [])
    if bands:
        choices = [band_set(bands)]
        if channels not in (None, len(choices[0])):
            raise InputError(f"--bands names {len(choices[0])} bands, but --channels says {channels}. Give only one.")
    else:
        choices = [band_set(name) for name in usual] + [common] * (bool(common) and channels in (None, len(common)))
    errors = []
    for choice in choices:
        try:
            for scene in scenes:
                scene.resolve(choice)
            return choice
        except InputError as error:
            errors.append(error)
    raise (
        errors[0]
        if errors
        else InputError(
            f"{scenes[0].path} and the other scenes share {','.join(common) or 'no band'}, which is not "
            f"{channels or 'enough'} channels. Name the bands to use with --bands."
        )
    )
