"""A file of plant positions, such as labels or another program's detections, as a count."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from affine import Affine

from msdetect.core.areas import Areas
from msdetect.core.count import Count
from msdetect.core.errors import InputError
from msdetect.core.grid import Grid
from msdetect.core.notes import warn
from msdetect.field.ground import on_grid, within
from msdetect.imagery.folders import SUFFIXES
from msdetect.imagery.opening import SourceBands
from msdetect.imagery.scene import Scene
from msdetect.imagery.sources import open_scene
from msdetect.labels.drawing import Drawing
from msdetect.labels.formats import read_drawings
from msdetect.reporting.imagery import without_plants

_PIXEL_METRES = 0.01  # Of the grid that points on a map are given.


def read_points(path: Path, claimed: Areas | None = None, crs: str | None = None, bands: SourceBands = None) -> Count:
    """The plants in a file that msdetect reads as labels. `crs` is for a file that states none.

    The ground is the file's `complete` areas, or else that of the image beside it, whose `bands` may need naming.
    With neither, it is the outline of the plants together with the `claimed` areas.
    """
    drawing = _one_drawing(path, crs)
    if scene := _scene_beside(path, bands):
        labels = drawing.in_pixels(scene.grid, scene.path).labels()
        count = replace(without_plants(scene), plants=labels.plants)
        return within(count, labels.complete) if labels.complete else count
    if drawing.crs is None and np.median(shapely.get_coordinates(drawing.shapes)[:, 1]) < 0:
        drawing = drawing.moved(lambda xy: xy * (1, -1))  # QGIS hangs an image with no CRS below the x axis.
    grid = _grid_around(drawing)
    labels = drawing.moved(grid.to_pixels).labels()
    if labels.complete:
        return Count(path, grid, labels.complete, labels.plants[labels.complete.locate(labels.plants.centres) >= 0])
    return Count(path, grid, _ground_around(labels.plants.centres, grid, claimed, path), labels.plants)


def _one_drawing(path: Path, crs: str | None) -> Drawing:
    drawings = [drawing for drawing in read_drawings(path) if len(drawing)]
    if not drawings:
        raise InputError(f"{path} holds no plants. Give a file with one point or box a plant.")
    if len({drawing.image for drawing in drawings}) > 1 or len({drawing.crs for drawing in drawings}) > 1:
        raise InputError(f"{path} holds the plants of several images or CRSs. Export one field as its own file.")
    shapes, classes = (np.concatenate(parts) for parts in zip(*((d.shapes, d.classes) for d in drawings)))
    return replace(drawings[0], shapes=shapes, classes=classes, crs=drawings[0].crs or crs)


def _scene_beside(path: Path, bands: SourceBands) -> Scene | None:
    for suffix in (*SUFFIXES, *map(str.upper, SUFFIXES)):
        if path.with_suffix(suffix).is_file():
            with suppress(InputError):  # Its bands may need names, and the points can do without it.
                return open_scene(path.with_suffix(suffix), bands)
    return None


def _grid_around(drawing: Drawing) -> Grid:
    if drawing.in_fractions:
        raise InputError(f"{drawing.path} gives fractions of an image. Put that image beside it, under the same name.")
    left, bottom, right, top = shapely.total_bounds(drawing.shapes)
    if drawing.crs is None:
        return Grid(*(drawing.size or (max(int(right), 0) + 1, max(int(top), 0) + 1)))
    unit = Grid(0, 0, Affine(1e-3, 0, left, 0, -1e-3, top), drawing.crs).pixel_metres
    if unit is None or Grid(0, 0, Affine(1e-3, 0, right, 0, -1e-3, bottom), drawing.crs).pixel_metres is None:
        raise InputError(f"The plants in {drawing.path} are no place on Earth. Check the CRS, and that x comes first.")
    across, down = 1e-3 * _PIXEL_METRES / np.array(unit)
    size = int((right - left) / across) + 1, int((top - bottom) / down) + 1
    return Grid(*size, Affine(across, 0, left, 0, -down, top), drawing.crs)


def _ground_around(centres: np.ndarray, grid: Grid, claimed: Areas | None, path: Path) -> Areas:
    hull = shapely.linestrings(np.vstack([centres, centres[:1]])).convex_hull
    half_spacing = max(np.sqrt(hull.area / len(centres)), hull.length / 2 / len(centres), 1e-3) / 2
    ground = hull.buffer(half_spacing, join_style="mitre", cap_style="square", mitre_limit=2)
    if claimed is None:
        warn(
            "ground-from-outline",
            "{name} does not say what ground was searched, so the outline of its plants is used.",
            name=path.name,
        )
        return Areas.of([ground])
    return Areas(shapely.get_parts(ground | on_grid(claimed, grid, "plots or boundary").union()))
