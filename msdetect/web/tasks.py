"""The jobs. Each runs in a worker's process, on paths that the server has checked."""

import importlib
from pathlib import Path
from typing import Any

import shapely

import msdetect
from msdetect.core.bands import COLOUR
from msdetect.counting.starter import starter_for
from msdetect.web.overviews import build_overviews
from msdetect.web.project import ServedProject, run_name
from msdetect.web.results import REPORTS, TRIAL
from msdetect.web.schemas import listed_plants


def warm_up(project: ServedProject) -> None:
    """Do now what the first count and the first training would otherwise wait for."""
    starter_for(COLOUR)
    importlib.import_module("msdetect.web.learning")


def overviews(project: ServedProject, scene: str, source_bands: str | None) -> None:
    build_overviews(project.scene(scene, source_bands))


def stack(project: ServedProject, scene: str, source_bands: str | None) -> Any:
    return msdetect.stack(project.path(scene), source_bands=source_bands, output=project.stacks / run_name())


def count(
    project: ServedProject, scenes: list[Path], area: tuple[float, float, float, float] | None = None, **options: Any
) -> Any:
    """Unless it has an `output`, a count gets a new folder. `area` makes it a trial on that rectangle of pixels."""
    if area:
        options |= {"boundary": shapely.box(*area), "plots": None, "plot_id": None}
    options.setdefault("output", project.counts / (run_name() + TRIAL * bool(area)))
    return msdetect.count(scenes, project=project, **options)


def suggest(project: ServedProject, scene: str, source_bands: str | None, model: str, window: list[int]) -> Any:
    """The boxes and classes of the plants that a model finds in a window."""
    found = msdetect.count_scene(project.scene(scene, source_bands), model, boundary=shapely.box(*window)).plants
    return [] if found is None else listed_plants(found)


def label(project: ServedProject, **options: Any) -> Any:
    return msdetect.label(project=project, **options)


def report(project: ServedProject, result: Path, **options: Any) -> Any:
    return msdetect.report(result, project=project, output=result / REPORTS / run_name(), **options)


def plots(project: ServedProject, **options: Any) -> Any:
    """The page draws the plots itself, so their picture is not kept."""
    found = msdetect.plots(project=project, force=True, **options)
    Path(found["picture"] or "").unlink()
    return found | {"picture": None}


def update_report(project: ServedProject, **options: Any) -> Any:
    from msdetect.web.field_report import update_report

    return update_report(project, **options)


def learn_field(project: ServedProject, **options: Any) -> Any:
    from msdetect.web.learning import learn_field

    return learn_field(project, **options)


def learn_corrections(project: ServedProject, **options: Any) -> Any:
    from msdetect.web.learning import learn_corrections

    return learn_corrections(project, **options)


def train(project: ServedProject, **options: Any) -> Any:
    from msdetect.web.retraining import retrain

    return retrain(project, **options)
