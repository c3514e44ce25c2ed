"""Boundaries and plot grids drawn on the map, saved as files that the commands take."""

import itertools
import threading
from pathlib import Path

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError
from msdetect.formats.vectors import repaired, write_features
from msdetect.imagery.scene import Scene
from msdetect.labels.patches import file_stem
from msdetect.web.project import SHAPES, ServedProject
from msdetect.workflows.plots import plots

_naming = threading.Lock()


def save_boundary(project: ServedProject, scene: Scene, corners: np.ndarray) -> Path:
    shapes = repaired(np.array([shapely.Polygon(corners)]))
    if shapely.area(shapes & np.array([shapely.box(*scene.grid.window)])).sum() < 16:
        raise InputError("That boundary encloses none of the picture. Click its corners round the field.")
    with _naming:
        path = _unused(project, scene, "boundary")
        write_features(path, Areas(shapes).on_map(scene.grid).shapes, {}, scene.grid.crs)
    return path


def save_plots(
    project: ServedProject, scene: Scene, corners: np.ndarray, rows: int, columns: int, alley: float, serpentine: bool
) -> Path:
    """`alley` is in metres, or in pixels where the scene has no georeference."""
    grid = scene.grid
    placed = (grid.to_map(corners) if grid.crs else corners).tolist()
    with _naming:
        path = _unused(project, scene, "plots")
        plots(corners=placed, rows=rows, columns=columns, output=path, crs=grid.crs, alley=alley, serpentine=serpentine)
    return path


def _unused(project: ServedProject, scene: Scene, kind: str) -> Path:
    folder = project.inside(project.root / SHAPES)
    paths = (folder / f"{file_stem(scene.path.stem)}-{kind}-{number}.geojson" for number in itertools.count(1))
    return next(path for path in paths if not path.exists())
