"""What a report reads: a count's folder, or any file of plant positions."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from affine import Affine

from msdetect.core.areas import Areas
from msdetect.core.count import Count
from msdetect.core.errors import InputError
from msdetect.core.grid import Grid, reproject
from msdetect.core.notes import warn
from msdetect.core.plants import Plants
from msdetect.field.ground import on_grid
from msdetect.formats.tables import folded
from msdetect.imagery.scene import Scene
from msdetect.imagery.sources import open_scene
from msdetect.labels.drawing import Drawing
from msdetect.labels.formats import read_drawings
from msdetect.reporting.results import read_count

_PICTURES = (".tif", ".tiff", ".jpg", ".jpeg", ".png")
_PIXEL_METRES = 0.01  # Of the grid that points on a map are given.


def read_result(path: Path, claimed: Areas | None = None, crs: str | None = None) -> Count:
    """A point file may not say what ground it covers. It is then taken to cover all of `claimed` too."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a folder that `msdetect count` wrote, or a file of points.")
    if path.is_dir():
        return _on_earth_or_in_pixels(read_count(path))
    if path.suffix.lower() in _PICTURES:
        raise InputError(f"{path} is an image. Run `msdetect count` on it, and give the folder that it writes.")
    drawing = _one_drawing(path, crs)
    if scene := _scene_beside(path):
        labels = drawing.in_pixels(scene.grid, scene.path).labels()
        covered = labels.complete or Areas.of([shapely.box(*scene.grid.window)])
        count = Count(scene.path, scene.grid, covered, labels.plants, bands=scene.bands, date=scene.date)
    else:
        grid = _grid_around(drawing)
        labels = drawing.moved(grid.to_pixels).labels()
        covered = labels.complete or _ground_around(labels.plants.centres, grid, claimed, path)
        count = Count(path, grid, covered, labels.plants)
    return (
        replace(count, plants=labels.plants[covered.locate(labels.plants.centres) >= 0]) if labels.complete else count
    )


def of_classes(count: Count, classes: str | None) -> Count:
    if not classes or count.plants is None:
        return count
    if unknown := sorted(_class_names(classes) - {folded(name) for name in count.plants.names}):
        known = ", ".join(count.plants.names)
        raise InputError(f"The count of {count.source} has no class {unknown[0]!r}. Give --classes some of: {known}.")
    return replace(count, plants=only(count.plants, classes))


def only(plants: Plants, classes: str | None) -> Plants:
    """Those of some classes, typed as A,B; all of them for None."""
    is_kept = np.array([not classes or folded(name) in _class_names(classes) for name in plants.names], bool)
    return plants[is_kept[plants.classes]]


def open_imagery(count: Count) -> Scene:
    """The scene that was counted, if it is still there and the same."""
    scene = open_scene(count.source, count.bands)
    if (scene.grid.window, scene.grid.transform) != (count.grid.window, count.grid.transform):
        raise InputError(f"{count.source} has changed since it was counted. Count it again.")
    return scene


def _on_earth_or_in_pixels(count: Count) -> Count:
    if count.grid.crs is None or count.grid.pixel_metres:
        return count
    warn(
        "georeference-unusable",
        "The georeference of {name} is no place on Earth, so lengths are in pixels.",
        name=count.source.name,
    )
    return replace(count, grid=replace(count.grid, crs=None))


def _class_names(classes: str) -> set[str]:
    return {folded(name) for name in classes.split(",")}


def _one_drawing(path: Path, crs: str | None) -> Drawing:
    drawings = [drawing for drawing in read_drawings(path) if len(drawing)]
    if not drawings:
        raise InputError(f"{path} holds no plants. Give a file with one point or box a plant.")
    if len({drawing.image for drawing in drawings}) > 1 or len({drawing.crs for drawing in drawings}) > 1:
        raise InputError(f"{path} holds the plants of several images or CRSs. Export one field as its own file.")
    shapes, classes = (np.concatenate(parts) for parts in zip(*((d.shapes, d.classes) for d in drawings)))
    return replace(drawings[0], shapes=shapes, classes=classes, crs=drawings[0].crs or crs)


def _scene_beside(path: Path) -> Scene | None:
    for suffix in (*_PICTURES, *map(str.upper, _PICTURES)):
        if path.with_suffix(suffix).is_file():
            with suppress(InputError):  # Its bands may need names, and the points can do without it.
                return open_scene(path.with_suffix(suffix))
    return None


def _grid_around(drawing: Drawing) -> Grid:
    if drawing.in_fractions:
        raise InputError(f"{drawing.path} gives fractions of an image. Put that image beside it, under the same name.")
    left, bottom, right, top = shapely.total_bounds(drawing.shapes)
    if drawing.crs is None:
        return Grid(*(drawing.size or (max(int(right), 0) + 1, max(int(top), 0) + 1)))
    unit = Grid(0, 0, Affine(1e-3, 0, left, 0, -1e-3, top), drawing.crs).pixel_metres
    if unit is None or not np.isfinite(reproject(np.array([[right, bottom]]), drawing.crs, "EPSG:4326")).all():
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
