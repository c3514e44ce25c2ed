"""Which model a command uses."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import shapely

from msdetect.core.bands import set_name
from msdetect.core.errors import InputError
from msdetect.core.files import PathLike, fingerprint
from msdetect.core.lengths import Length
from msdetect.core.model import GRAPH, Card, Model, load_card, load_model, write_model
from msdetect.core.notes import inform, warn
from msdetect.core.project import Project
from msdetect.counting.job_scale import with_plant_size, with_shared_scale
from msdetect.counting.scale import Regions
from msdetect.counting.starter import starter_for
from msdetect.field.ground import on_grid
from msdetect.formats.shapes import as_areas
from msdetect.imagery.scene import Scene
from msdetect.options.common import Adapting, ModelSource, Shapes
from msdetect.workflows.scaling import grid_of_shapes

_PRESETS: dict[str | None, dict[str, Any]] = {
    None: {},
    "tobacco-paper": {"merge": "paper", "confidence": 0.25, "iou": 0.5},
    "soybean-paper": {"border": "paper"},
}


def choose_models(
    choice: ModelSource,
    scenes: Sequence[Scene],
    project: Project | None,
    options: Adapting | None = None,
    limits: Sequence[Shapes] = (),
) -> list[Model]:
    """A model for each scene of one job, with the scenes' scale settled.

    With no `choice`, it is the project's newest trained model, or "auto" if there is none. "auto" learns the scenes,
    unless the project has a model that already did. With no `project`, nothing in models/ is read or written.
    `limits` are the job's boundary and plots: only the ground inside them all is looked at.
    """
    options, regions = options or Adapting(), _regions(scenes, limits)
    size = None if options.plant_size is None else Length.parse(options.plant_size, "--plant-size")
    trained = trained_models(project) if choice is None and project else {}
    if choice == "auto" or (choice is None and not trained):
        groups = _grouped(scenes, [scene.bands for scene in scenes]).values()
        models = {scene: m for group in groups for m in [_auto(group, regions, project, options)] for scene in group}
        return [models[scene] for scene in scenes]
    if choice is None:
        chosen = [_read(newest_that_fits(scene, trained)) for scene in scenes]
    elif choice == "starter" or (isinstance(choice, Model) and choice.name == "starter" and GRAPH not in choice.parts):
        chosen = [starter_for(scene.bands) for scene in scenes]
    else:
        chosen = [choice if isinstance(choice, Model) else _named(choice, project)] * len(scenes)
    settled = {
        model: with_plant_size(model, group, size) if size else with_shared_scale(model, group, regions)
        for model, group in _grouped(scenes, chosen).items()
    }
    return [settled[model] for model in chosen]


def with_overrides(model: Model, preset: str | None, merge: str | None, conf: float | None) -> Model:
    """The model with what these options change in its card."""
    changes = _PRESETS[preset] | {key: value for key, value in (("merge", merge), ("confidence", conf)) if value}
    plain_scores = {"density_weight": 0, "int8_gain": 1}
    return model.with_changes(**(changes | plain_scores if "confidence" in changes else changes))


def project_models(project: Project) -> dict[Path, Card]:
    """The card of each model in the project, the newest first. The age is the card's, not the file's."""
    cards = {}
    for path in project.models.glob("*.msd"):
        try:
            cards[path] = load_card(path)
        except InputError as error:
            warn("model-unreadable", "A model is left out. {cause}", cause=error)
    return dict(sorted(cards.items(), key=lambda item: (item[1].made, len(item[0].name), item[0].name), reverse=True))


def trained_models(project: Project) -> dict[Path, Card]:
    """The project's models that may be the default for any field, the newest first."""
    return {path: card for path, card in project_models(project).items() if not card.is_auto}


def newest_that_fits(scene: Scene, models: dict[Path, Card]) -> Path:
    """The first of the models whose bands the scene has."""
    misfits = []
    for path, card in models.items():
        try:
            scene.resolve(card.bands)
        except InputError as error:
            misfits.append(f"No model in {path.parent}/ fits. For the newest, {path.name}: {error}")
        else:
            return path
    raise InputError(misfits[0])


def new_model_path(project: Project, bands: Sequence[str], kind: str) -> Path:
    names = (project.models / f"{set_name(bands)}-{kind}-{number}.msd" for number in itertools.count(1))
    return next(name for name in names if not name.exists())


def _auto(scenes: Sequence[Scene], regions: Regions, project: Project | None, options: Adapting) -> Model:
    """The project's model of these scenes, if it was learnt with the settings that are given now; or a new one."""
    readable = [scene for scene in scenes if _signature(scene) and (scene not in regions or regions[scene].area)]
    if not readable:
        return starter_for(scenes[0].bands)  # The count will name the fault.
    shapes = sorted(shapely.to_wkb(regions[scene]) for scene in readable if scene in regions)
    given = {"region": shapes and fingerprint(*shapes), "plant_size": options.plant_size, "minutes": options.minutes}
    settings = {name: value for name, value in given.items() if value}
    for path, card in project_models(project).items() if project else ():
        is_of_these = (
            card.is_auto and card.bands == scenes[0].bands and all(s.signature in card.scales for s in readable)
        )
        # One that learnt a part of the scenes does not know the rest.
        if is_of_these and settings.items() <= card.training.items() and bool(shapes) == ("region" in card.training):
            inform("field-already-learnt", "{model} has already learnt this imagery.", model=path.name)
            return _read(path)

    from msdetect.training.self_training import learn_field

    model = learn_field(
        readable, regions, plant_size=options.plant_size, minutes=options.minutes, device=options.device
    )
    model = model.with_changes(training=model.card.training | settings)
    if project is None:
        return model
    write_model(model, path := new_model_path(project, model.card.bands, "auto"))
    return replace(model, name=path.name)


def _signature(scene: Scene) -> str | None:
    with suppress(InputError):
        return scene.signature
    return None


def _regions(scenes: Sequence[Scene], limits: Sequence[Shapes]) -> Regions:
    """Shapes that do not fit a scene give it no ground. That is reported when it is counted."""
    areas, regions = [as_areas(shapes) for shapes in limits if shapes is not None], {}
    for scene in scenes if areas else ():
        regions[scene] = shapely.Polygon()
        with suppress(InputError):
            regions[scene] = shapely.intersection_all(
                [on_grid(one, grid_of_shapes(scene), "boundary").union() for one in areas]
            )
            shapely.prepare(regions[scene])
    return regions


def _grouped(scenes: Sequence[Scene], keys: Iterable[Any]) -> dict[Any, list[Scene]]:
    groups = defaultdict(list)
    for scene, key in zip(scenes, keys):
        groups[key].append(scene)
    return groups


def _named(choice: PathLike, project: Project | None) -> Model:
    places = [Path(choice), *((project.models / choice, project.models / f"{choice}.msd") if project else ())]
    return _read(next((path for path in places if path.is_file()), places[0]))


def _read(path: Path) -> Model:
    return _read_once(path, fingerprint(path)) if path.is_file() else load_model(path)


@lru_cache(maxsize=4)
def _read_once(path: Path, _version: str) -> Model:
    return load_model(path)
