"""`msdetect train`: labelled imagery in, a calibrated model out."""

import itertools
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msdetect.core.bands import band_set, set_name
from msdetect.core.errors import InputError
from msdetect.core.files import refuse_to_replace
from msdetect.core.model import REGRESSORS, write_model
from msdetect.core.notes import inform
from msdetect.core.project import Project
from msdetect.counting.runtime import choose_device
from msdetect.imagery.scene import Scene
from msdetect.labels.dataset import find_labelled
from msdetect.labels.folders import own_split
from msdetect.labels.plot_values import plot_values
from msdetect.options.train import TrainOptions
from msdetect.training.recipe import choose_recipe
from msdetect.training.splits import apart_from, hold_out
from msdetect.workflows.running import workflow


@workflow(TrainOptions)
def train(options: TrainOptions) -> dict[str, Any]:
    """Train on the labelled scenes in `data`, and write the model to `output` or a new file in `models/`."""
    project = Project(options.project)
    if options.output is not None:
        _check_output(Path(options.output), options.force)
    # Find out now, not after training, if nothing can be written there.
    home = next(
        parent for parent in Path(options.output or project.models / "new").absolute().parents if parent.exists()
    )
    tempfile.TemporaryFile(dir=home).close()
    device, arch = choose_device(options.device), options.arch
    if arch is None and options.weights and options.weights not in ("none", "starter"):
        from msdetect.training.trainer import starting_model

        arch = starting_model(Path(options.weights)).card.arch
    recipe = choose_recipe(
        arch=arch,
        preset=options.preset,
        on_gpu=device == "cuda",
        weights=None if options.weights is None else str(options.weights),
        fresh_stem=options.fresh_stem,
        minutes=options.minutes,
        epochs=options.epochs,
        batch=options.batch,
    )
    if bool(options.traits) != bool(options.task or options.stratify):
        raise InputError("--traits TABLE goes with --task COLUMN or --stratify COLUMN. Give both, or neither.")
    if options.task and recipe.arch not in REGRESSORS:
        raise InputError(f"Only a regressor learns a --task. Give --arch {', '.join(REGRESSORS)}.")
    places, own_val = own_split(project.data(options.data))
    labelled = find_labelled(places, options.source_bands, options.classes)
    validation = (
        find_labelled([options.val] if options.val else own_val, options.source_bands, options.classes)
        if options.val or own_val
        else []
    )
    scenes = [item.scene for item in (*labelled, *validation)]
    chosen = choose_bands(scenes, options.channels, options.bands)
    paths = [scene.path for scene in scenes]
    if validation:
        training = apart_from(labelled, validation)
    else:
        strata = plot_values(options.traits, options.stratify or options.task or "", paths) if options.traits else {}
        training, validation = hold_out(labelled, options.seed, [strata.get(path, "") for path in paths])
    values = plot_values(options.traits, options.task, paths) if options.traits and options.task else {}
    if options.task and len(set(values.values())) < 2:
        raise InputError(f"The column {options.task!r} of {options.traits} has only one value. Choose another --task.")
    plants = [sum(len(item.labels.plants) for item in part) for part in (training, validation)]
    inform(
        "training",
        "Training {arch} on {bands}: {plants:,} plants, and {held_out:,} held out.",
        arch=recipe.arch,
        bands=",".join(chosen),
        plants=plants[0],
        held_out=plants[1],
    )

    from msdetect.training.trainer import Job, Trait, train_model  # After the checks, since torch loads slowly.

    model = train_model(
        Job(
            training,
            validation,
            chosen,
            recipe,
            Trait(options.task, values) if options.task else None,
            options.seed,
            device,
        )
    )
    names = (project.models / f"{set_name(chosen)}-{recipe.arch}-{number}.msd" for number in itertools.count(1))
    path = Path(options.output) if options.output else next(name for name in names if not name.exists())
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
