"""`msdetect plots`: plot boundaries, found in the imagery, moved onto the crop or drawn from four corners."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError
from msdetect.core.files import PathLike, atomic, refuse_to_replace
from msdetect.core.grid import LONGITUDE_LATITUDE
from msdetect.core.notes import Note
from msdetect.core.project import Project
from msdetect.field.ground import known_crs, on_grid
from msdetect.field.layout import plot_grid, with_margin
from msdetect.formats.vectors import DRIVERS, looks_like_degrees, read_features, write_features
from msdetect.imagery.scene import Scene
from msdetect.imagery.sources import open_scene
from msdetect.options.declaration import declarations
from msdetect.options.plots import PlotsOptions
from msdetect.trials.field_map import join_field_map, places_of, read_field_map
from msdetect.trials.finding import find_plots
from msdetect.trials.nudging import nudge_plots
from msdetect.trials.picture import numbered_picture
from msdetect.workflows.running import workflow

_GRID_OPTIONS = ("crs", "alley", "row_alley", "column_alley")
_NUMBERING_OPTIONS = ("rows", "columns", "first_plot", "start", "serpentine")


class PlotsResult(TypedDict):
    path: str
    picture: str | None
    plots: int
    rows: int
    columns: int
    crs: str | None
    notes: NotRequired[list[Note]]


@workflow(PlotsOptions)
def plots(options: PlotsOptions) -> PlotsResult:
    """Write a file of plot boundaries and, if there is a scene, a numbered picture of them beside it.

    The plots are found in `scene`; or they are those of `nudge`, moved onto its crop; or they fill `corners`.
    Corners are x, y pairs, the same as text, or a file of four points or one polygon. Without `crs`, they are
    longitude and latitude if they look so, and otherwise in the imagery's own pixels or coordinates.

    Returns the two files' names as `path` and `picture`, the numbers of `plots`, `rows` and `columns`, and the `crs`.
    """
    output = Path(options.output or Project(options.project).root / "plots.gpkg")
    picture = output.with_name(f"{output.stem}-numbered.jpg")
    for target in [output] if options.scene is None else [output, picture]:
        _check_target(target, options)
    field_map = read_field_map(options.field_map) if options.field_map else None
    scene = None if options.scene is None else open_scene(options.scene, options.source_bands)
    areas = with_margin(_make_plots(options, scene), options.margin)
    rows, columns = places_of(areas).max(axis=0).tolist()
    areas = join_field_map(areas, field_map) if field_map else areas
    drawing = numbered_picture(scene, areas) if scene else None
    write_features(output, areas.shapes, areas.attributes, areas.crs)
    if drawing is not None:
        with atomic(picture) as draft:
            drawing.save(draft, quality=90)
    return {
        "path": str(output),
        "picture": str(picture) if scene else None,
        "plots": len(areas),
        "rows": rows,
        "columns": columns,
        "crs": areas.crs,
    }


def _make_plots(options: PlotsOptions, scene: Scene | None) -> Areas:
    if options.corners is not None:
        _refuse(options, ("nudge", "boundary", "start"), "a grid between corners")
        grid = _draw_grid(options, options.corners)
        return on_grid(grid, scene.grid, "corners").on_map(scene.grid) if scene and not grid.crs else grid
    if scene is None:
        raise InputError("There is nothing to make plots from. Give the trial's mosaic, or its --corners.")
    if options.nudge is not None:
        _refuse(options, (*_GRID_OPTIONS, *_NUMBERING_OPTIONS, "boundary"), "plots that are only moved")
        return nudge_plots(scene, options.nudge)
    _refuse(options, _GRID_OPTIONS, "plots that are found in the imagery")
    return find_plots(
        scene,
        options.rows,
        options.columns,
        boundary=options.boundary,
        first_plot=options.first_plot,
        start=options.start,
        serpentine=options.serpentine,
    )


def _check_target(target: Path, options: PlotsOptions) -> None:
    inputs = (options.scene, options.corners, options.nudge, options.boundary, options.field_map)
    if any(isinstance(path, str | os.PathLike) and Path(path).resolve() == target.resolve() for path in inputs):
        raise InputError(f"{target} is one of the inputs. Choose another name for the plots.")
    refuse_to_replace(target, options.force)


def _refuse(options: PlotsOptions, names: Sequence[str], job: str) -> None:
    for declared in declarations(PlotsOptions):
        value = getattr(options, declared.name)
        is_plain = isinstance(value, str | int | float | list | tuple | None)
        if declared.name in names and not (is_plain and value in (declared.default, [], ())):
            raise InputError(f"{declared.flag} does not apply to {job}. Leave it out.")


def _draw_grid(options: PlotsOptions, corners: PathLike | Sequence[Sequence[float]]) -> Areas:
    if options.rows is None or options.columns is None:
        raise InputError("Corners do not tell how many plots there are. Give --rows and --columns.")
    points, found_crs = _read_corners(corners)
    crs = found_crs or (known_crs(options.crs) if options.crs else _implied_crs(points))
    alleys = options.row_alley or [options.alley], options.column_alley or [options.alley]
    return plot_grid(points, crs, options.rows, options.columns, *alleys, options.serpentine, options.first_plot)


def _read_corners(corners: PathLike | Sequence[Sequence[float]]) -> tuple[np.ndarray, str | None]:
    crs = None
    numbers: Any = corners
    if isinstance(corners, str | Path) and Path(corners).suffix.lower() in (*DRIVERS, ".kmz"):
        features = read_features(corners)
        numbers, crs = shapely.get_coordinates(features.shapes), features.crs
        numbers = numbers[:4] if len(numbers) == 5 and (numbers[0] == numbers[4]).all() else numbers
    elif isinstance(corners, str):
        numbers = re.findall(r"[^\s,;()\[\]]+", corners)
    try:
        return np.asarray_chkfinite(numbers, float).reshape(4, 2), crs
    except ValueError as error:
        raise InputError(
            f'{corners} is not four corners. Give "X,Y X,Y X,Y X,Y" with decimal points, '
            "or a file that holds four points or one polygon with four corners."
        ) from error


def _implied_crs(points: np.ndarray) -> str | None:
    if looks_like_degrees(points):
        return LONGITUDE_LATITUDE
    if looks_like_degrees(points[:, ::-1]):
        raise InputError("The corners look like latitude and longitude. Give each one's longitude first.")
    return None
