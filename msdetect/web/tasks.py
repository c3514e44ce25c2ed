"""The jobs. Each runs in a worker's process, in the project folder, on names that the server has checked."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import shapely

import msdetect
from msdetect.formats.vectors import write_features
from msdetect.web.overviews import build_overviews
from msdetect.web.project import COUNTS, STACKS, Project, run_name
from msdetect.web.results import REPORTS, TRIAL


def overviews(scene: str, source_bands: str | None) -> None:
    build_overviews(Project(Path()).scene(scene, source_bands))


def stack(scene: str, source_bands: str | None) -> dict[str, Any]:
    return msdetect.stack(scene, source_bands=source_bands, output=Path(STACKS, run_name()))


def count(scenes: list[str], area: tuple[float, float, float, float] | None = None, **options: Any) -> dict[str, Any]:
    """Every count has a folder of its own. `area` makes it a trial on that rectangle of pixels."""
    with tempfile.TemporaryDirectory() as scratch:
        if area:
            options |= {"boundary": Path(scratch, "area.geojson"), "plots": None}
            write_features(options["boundary"], np.array([shapely.box(*area)]), {}, None)
        return msdetect.count(scenes, output=Path(COUNTS, run_name() + TRIAL * bool(area)), **options)


def report(result: str, **options: Any) -> dict[str, Any]:
    return msdetect.report(result, output=Path(result, REPORTS, run_name()), **options)


def train(**options: Any) -> dict[str, Any]:
    from msdetect.web.retraining import retrain

    return retrain(Project(Path()), **options)
