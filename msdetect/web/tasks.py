"""The jobs. Each runs in a worker's process, on paths that the server has checked."""

from pathlib import Path
from typing import Any

import shapely

import msdetect
from msdetect.web.overviews import build_overviews
from msdetect.web.project import ServedProject, run_name
from msdetect.web.results import REPORTS, TRIAL


def overviews(project: ServedProject, scene: str, source_bands: str | None) -> None:
    build_overviews(project.scene(scene, source_bands))


def stack(project: ServedProject, scene: str, source_bands: str | None) -> dict[str, Any]:
    return msdetect.stack(project.path(scene), source_bands=source_bands, output=project.stacks / run_name())


def count(
    project: ServedProject, scenes: list[Path], area: tuple[float, float, float, float] | None = None, **options: Any
) -> dict[str, Any]:
    """Every count has a folder of its own. `area` makes it a trial on that rectangle of pixels."""
    if area:
        options |= {"boundary": shapely.box(*area), "plots": None}
    output = project.counts / (run_name() + TRIAL * bool(area))
    return msdetect.count(scenes, project=project, output=output, **options)


def report(project: ServedProject, result: Path, **options: Any) -> dict[str, Any]:
    return msdetect.report(result, project=project, output=result / REPORTS / run_name(), **options)


def train(project: ServedProject, **options: Any) -> dict[str, Any]:
    from msdetect.web.retraining import retrain

    return retrain(project, **options)
