"""Which model a command uses."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from msdetect import __version__
from msdetect.core.errors import InputError
from msdetect.core.files import PathLike, cache_folder, fingerprint
from msdetect.core.model import GRAPH, STARTER, Model, load_model, write_model
from msdetect.core.project import Project
from msdetect.imagery.scene import Scene
from msdetect.options.common import ModelSource

_PRESETS: dict[str | None, dict[str, Any]] = {
    None: {},
    "tobacco-paper": {"merge": "paper", "confidence": 0.25, "iou": 0.5},
    "soybean-paper": {"border": "paper"},
}
_fitting_starter = threading.Lock()  # The scenes of a batch wait for one graph, instead of each making its own.


def choose_models(choice: ModelSource, scenes: Sequence[Scene], project: Project | None) -> list[Model]:
    """A model for each scene of one job. With no `project`, none is looked for in models/ or written there."""
    if choice is None and project is not None:
        return [_newest_that_fits(scene, project.models) for scene in scenes]
    model = choice if isinstance(choice, Model) else _named(choice or "starter", project)
    if model.name == "starter" and GRAPH not in model.parts:
        with _fitting_starter:
            return [_starter(scene.bands) for scene in scenes]
    return [model] * len(scenes)


def _named(choice: PathLike, project: Project | None) -> Model:
    if choice == "starter":
        return _read(STARTER)
    places = [Path(choice), *((project.models / choice, project.models / f"{choice}.msd") if project else ())]
    return _read(next((path for path in places if path.is_file()), places[0]))


def _newest_that_fits(scene: Scene, folder: Path) -> Model:
    misfit = None
    for path in sorted(folder.glob("*.msd"), key=lambda path: (path.stat().st_mtime_ns, path), reverse=True):
        model = _read(path)
        try:
            scene.resolve(model.card.bands)
        except InputError as error:
            misfit = misfit or InputError(f"No model in {folder}/ fits. For the newest, {path.name}: {error}")
        else:
            return model
    raise misfit or InputError(
        f"There is no model in {folder.resolve()}. Make one with `msdetect label` and `msdetect train`, name one with "
        "--model, or take a rough first look with --model starter."
    )


def with_overrides(model: Model, preset: str | None, merge: str | None, conf: float | None) -> Model:
    """The model with what these options change in its card."""
    changes = _PRESETS[preset] | {key: value for key, value in (("merge", merge), ("confidence", conf)) if value}
    plain_scores = {"density_weight": 0, "int8_gain": 1}
    return model.with_changes(**(changes | plain_scores if "confidence" in changes else changes))


def _read(path: Path) -> Model:
    return _read_once(path, fingerprint(path)) if path.is_file() else load_model(path)


@lru_cache(maxsize=4)
def _read_once(path: Path, _version: str) -> Model:
    return load_model(path)


def _starter(bands: tuple[str, ...]) -> Model:
    """The starter ships without a graph; one for these bands is made once and kept in the cache."""
    cached = cache_folder("starter") / fingerprint(__version__, STARTER, bands) / "starter"
    with suppress(InputError):
        return _read(cached)
    from msdetect.networks.export import rebuilt

    starter = load_model("starter")
    model = rebuilt(starter, starter.card.with_changes(bands=bands), "starter")
    with suppress(OSError):
        write_model(model, cached)
    return model
