"""`msdetect plots`: a grid of plot boundaries from four corners."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from msdetect.core.errors import InputError
from msdetect.core.files import PathLike, refuse_to_replace
from msdetect.core.grid import LONGITUDE_LATITUDE
from msdetect.core.project import Project
from msdetect.field.ground import known_crs
from msdetect.field.layout import plot_grid
from msdetect.formats.vectors import DRIVERS, looks_like_degrees, read_features, write_features
from msdetect.options.plots import PlotsOptions
from msdetect.workflows.running import workflow


@workflow(PlotsOptions)
def plots(options: PlotsOptions) -> dict[str, Any]:
    """Write plots that fill four corners: x, y pairs, the same as text, or a file of four points or one polygon.

    Row 1 runs from the first corner to the second. Without `crs`, corners are longitude and latitude if they look
    so, and otherwise in the imagery's own pixels or coordinates, as the alleys then are.
    """
    output = Path(options.output or Project(options.project).root / "plots.gpkg")
    refuse_to_replace(output, options.force)
    points, found_crs = _read_corners(options.corners, output)
    crs = found_crs or (known_crs(options.crs) if options.crs else _implied_crs(points))
    grid = plot_grid(
        points,
        crs,
        options.rows,
        options.columns,
        options.row_alley or [options.alley],
        options.column_alley or [options.alley],
        options.serpentine,
    )
    write_features(output, grid.shapes, grid.attributes, grid.crs)
    return {"path": str(output), "plots": len(grid), "rows": options.rows, "columns": options.columns, "crs": crs}


def _read_corners(corners: PathLike | Sequence[Sequence[float]], output: Path) -> tuple[np.ndarray, str | None]:
    crs = None
    numbers: Any = corners
    if isinstance(corners, str | Path) and Path(corners).suffix.lower() in (*DRIVERS, ".kmz"):
        if Path(corners).resolve() == output.resolve():
            raise InputError(f"{output} holds the corners. Choose another name for the plots.")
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
