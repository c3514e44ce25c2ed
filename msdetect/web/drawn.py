"""Boundaries and plots that are drawn or moved on the map, saved as files that the commands take."""

import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError
from msdetect.field.plots import check_plots
from msdetect.formats.vectors import areas_in_pixels, read_areas, repaired, write_features
from msdetect.imagery.scene import Scene
from msdetect.labels.patches import file_stem
from msdetect.web.project import ServedProject, numbered_file
from msdetect.workflows.plots import plots

_naming = threading.Lock()


def save_boundary(project: ServedProject, scene: Scene, corners: np.ndarray) -> Path:
    shapes = repaired(np.array([shapely.Polygon(corners)]))
    if shapely.area(shapes & np.array([shapely.box(*scene.grid.window)])).sum() < 16:
        raise InputError("That boundary encloses none of the picture. Click its corners round the field.")
    with _naming:
        path = unused_shapes(project, scene, "boundary")
        write_features(path, Areas(shapes).on_map(scene.grid).shapes, {}, scene.grid.crs)
    return path


def save_plots(project: ServedProject, scene: Scene, corners: np.ndarray, **options: Any) -> Path:
    """Lengths among the options are in metres, or in pixels where the scene has no georeference."""
    grid = scene.grid
    placed = (grid.to_map(corners) if grid.crs else corners).tolist()
    with _naming:
        path = unused_shapes(project, scene, "plots")
        plots(corners=placed, output=path, crs=grid.crs, **options)
    return path


def named_outlines(path: Path, scene: Scene, plot_id: str | None) -> list[dict[str, Any]]:
    """Each plot's name, and its rings in the scene's pixels."""
    named = check_plots(read_areas(path), scene.grid, plot_id)
    rings = (shapely.get_rings(shapely.get_parts(shape)) for shape in named.areas.shapes)
    return [
        {"name": name, "rings": [shapely.get_coordinates(ring).round(1).tolist() for ring in its_rings]}
        for name, its_rings in zip(named.names, rings)
    ]


def move_plots(source: Path, target: Path, scene: Scene, offset: tuple[float, float], index: int | None) -> None:
    """Write the plots with one of them, or else all, moved by so many pixels."""
    areas = areas_in_pixels(read_areas(source), scene.grid)
    if index is not None and index >= len(areas):
        raise InputError(f"{source} no longer has that plot. Reload the page.")
    chosen, shapes = slice(None) if index is None else slice(index, index + 1), areas.shapes.copy()
    shapes[chosen] = shapely.transform(shapes[chosen], lambda points: points + offset)
    write_features(target, replace(areas, shapes=shapes).on_map(scene.grid).shapes, areas.attributes, scene.grid.crs)


def unused_shapes(project: ServedProject, scene: Scene, kind: str) -> Path:
    return numbered_file(project.inside(project.shapes), f"{file_stem(scene.path.stem)}-{kind}", ".geojson")
