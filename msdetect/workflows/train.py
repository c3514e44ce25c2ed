"""`msdetect train`: labelled imagery in, a calibrated model out."""

import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msdetect.core.bands import band_set
from msdetect.core.errors import InputError, some_of
from msdetect.core.files import refuse_to_replace
from msdetect.core.model import REGRESSORS, Model, load_model, write_model
from msdetect.core.notes import add_note, inform
from msdetect.core.project import Project
from msdetect.counting.doubts import doubts_of_model
from msdetect.counting.runtime import choose_device
from msdetect.imagery.scene import Scene
from msdetect.labels.dataset import LabelledScene, find_imagery, find_labelled
from msdetect.labels.folders import own_split
from msdetect.labels.plot_values import plot_values
from msdetect.options.train import ModelOptions, TrainOptions
from msdetect.training.recipe import Recipe, choose_recipe
from msdetect.training.splits import apart_from, hold_out
from msdetect.workflows.models import new_model_path, newest_that_fits, project_models
from msdetect.workflows.running import described, workflow

LAST = "last"
_SET_BY_THE_LAST_MODEL = ("arch", "bands", "channels", "preset", "epochs", "batch", "fresh_stem", "task", "val")
_START_UP_SECONDS = 1.5  # Python's own, which --minutes also covers.


@workflow(TrainOptions)
def train(options: TrainOptions) -> dict[str, Any]:
    """Train on the imagery in `data`, and write the model to `output` or to a new file in `models/`.

    Returns the file's path as `model`, and the fields of its card, such as `bands` and `validation`.
    """
    started, project = time.monotonic() - _START_UP_SECONDS, Project(options.project)
    if options.output is not None:
        _check_output(Path(options.output), options.force)
    # Find out now, not after training, if nothing can be written there.
    parents = Path(options.output or project.models / "new").absolute().parents
    tempfile.TemporaryFile(dir=next(parent for parent in parents if parent.exists())).close()
    if options.weights != LAST:
        _recipe(options, "cpu", None)  # And the same for the options.
    places, own_val = own_split(project.data(options.data))
    imagery = find_imagery(places, options.source_bands, options.classes)
    labelled = imagery.labelled or find_labelled(places, options.source_bands, options.classes)  # It says why not.
    if options.weights == LAST:
        model = _continued(labelled, imagery.unlabelled, options, project, started)
    else:
        val = [options.val] if options.val else own_val
        validation = find_labelled(val, options.source_bands, options.classes) if val else []
        model = _trained(labelled, validation, imagery.unlabelled, options, started)
    card, kind = model.card, "auto" if model.card.is_auto else model.card.arch
    path = Path(options.output) if options.output else new_model_path(project, card.bands, kind)
    write_model(model, path)
    return {"model": str(path), **model.card.summary()}


def train_model(
    labelled: Sequence[LabelledScene],
    unlabelled: Sequence[Scene] = (),
    *,
    validation: Sequence[LabelledScene] = (),
    **options: Any,
) -> Model:
    """Train on labelled scenes, and return the `Model`. Nothing is written.

    With few labels, it also learns from the `unlabelled` scenes and from the labelled scenes' other ground.
    Without `validation` scenes, a fifth of the labelled plants is held out for the card's `validation` figures.
    """
    return _trained(labelled, validation, unlabelled, ModelOptions(**options), time.monotonic())


train_model.__doc__ = described(train_model.__doc__, ModelOptions)


def _trained(
    labelled: Sequence[LabelledScene],
    validation: Sequence[LabelledScene],
    unlabelled: Sequence[Scene],
    options: ModelOptions,
    started: float,
) -> Model:
    device = choose_device(options.device)
    recipe = _recipe(options, device, sum(len(item.labels.plants) for item in labelled))
    scenes = [item.scene for item in (*labelled, *validation)]
    bands, paths = choose_bands(scenes, options.channels, options.bands), [scene.path for scene in scenes]
    if validation:
        training = apart_from(labelled, validation)
    else:
        strata = plot_values(options.traits, options.stratify or options.task or "", paths) if options.traits else {}
        training, validation = hold_out(labelled, options.seed, [strata.get(path, "") for path in paths])
    values = plot_values(options.traits, options.task, paths) if options.traits and options.task else {}
    if options.task and len(set(values.values())) < 2:
        raise InputError(f"The column {options.task!r} of {options.traits} has only one value. Choose another --task.")
    plants, held_out = (sum(len(item.labels.plants) for item in part) for part in (training, validation))
    inform(
        "training",
        "Training {arch} on {bands}: {plants:,} plants, and {held_out:,} held out.",
        arch=recipe.arch,
        bands=",".join(bands),
        plants=plants,
        held_out=held_out,
    )

    from msdetect.training import few_labels, trainer  # After the checks, since torch loads slowly.

    trait = trainer.Trait(options.task, values) if options.task else None
    job = trainer.Job(training, validation, bands, recipe, trait, options.seed, device)
    if not recipe.is_fine_tuning:
        if unlabelled:
            inform(
                "unlabelled-not-used",
                "Scenes without labels are left out, as this run learns from labels alone: {scenes}.",
                scenes=some_of(scene.path.name for scene in unlabelled),
            )
        model = trainer.train_model(job, started=started)
    else:
        others = [scene for scene in unlabelled if _has_bands(scene, bands)]
        model = few_labels.train_from_few(job, others, started + 60 * (recipe.minutes or 0))
    for doubt in doubts_of_model(model.card):
        add_note(doubt)
    return model


def _continued(
    labelled: Sequence[LabelledScene],
    unlabelled: Sequence[Scene],
    options: TrainOptions,
    project: Project,
    started: float,
) -> Model:
    """Going on from the project's newest detector that is trained, or that learnt one of these scenes."""
    given = [name for name in _SET_BY_THE_LAST_MODEL if getattr(options, name)]
    if given:
        raise InputError(f"--weights last keeps that model's settings. Leave out --{given[0].replace('_', '-')}.")
    signatures = {item.scene.signature for item in labelled}
    cards = {
        path: card
        for path, card in project_models(project).items()
        if card.is_detector and (not card.is_auto or signatures & {*card.scales})
    }
    if not cards:
        raise InputError(f"There is no model in {project.models} to go on from. Leave out --weights last.")
    last = load_model(newest_that_fits(labelled[0].scene, cards))
    inform("training-continued", "Going on from {model}.", model=last.name)

    from msdetect.training.few_labels import CONTINUING_SECONDS, continue_training

    seconds = started + 60 * options.minutes - time.monotonic() if options.minutes else CONTINUING_SECONDS
    others = [scene for scene in unlabelled if _has_bands(scene, last.card.bands)]
    return continue_training(last, labelled, others, seconds=seconds, seed=options.seed, device=options.device)


def _recipe(options: ModelOptions, device: str, plants: int | None) -> Recipe:
    arch, weights = options.arch, None if options.weights is None else str(options.weights)
    if arch is None and weights and weights not in ("none", "starter"):
        from msdetect.training.trainer import starting_model

        arch = starting_model(Path(weights)).card.arch
    recipe = choose_recipe(
        arch=arch,
        preset=options.preset,
        on_gpu=device == "cuda",
        weights=weights,
        fresh_stem=options.fresh_stem,
        minutes=options.minutes,
        epochs=options.epochs,
        batch=options.batch,
        plants=plants,
    )
    if bool(options.traits) != bool(options.task or options.stratify):
        raise InputError("--traits TABLE goes with --task COLUMN or --stratify COLUMN. Give both, or neither.")
    if options.task and recipe.arch not in REGRESSORS:
        raise InputError(f"Only a regressor learns a --task. Give --arch {', '.join(REGRESSORS)}.")
    return recipe


def _has_bands(scene: Scene, bands: Sequence[str]) -> bool:
    with suppress(InputError):
        return bool(scene.resolve(bands))
    return False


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
