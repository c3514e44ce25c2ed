"""Shapes that are already in memory: shapely and GeoPandas objects, in and out."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol, TypeAlias

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError, import_extra
from msdetect.core.files import PathLike
from msdetect.core.grid import Grid
from msdetect.formats.vectors import Attributes, enclosed_ground, read_areas


class GeoFrame(Protocol):
    """A GeoDataFrame or a GeoSeries."""

    crs: Any
    geometry: Any


ShapeSource: TypeAlias = PathLike | Areas | shapely.Geometry | Sequence[shapely.Geometry] | GeoFrame


def as_areas(source: ShapeSource) -> Areas:
    """Polygons from a file, a shapely geometry or a list of them, a GeoDataFrame or a GeoSeries.

    Shapes with no CRS are in the scene's pixels or in its own CRS, whichever puts them on it.
    """
    if isinstance(source, Areas):
        return source
    if isinstance(source, str | os.PathLike):
        return read_areas(source)
    areas = _from_frame(source) if hasattr(source, "crs") else Areas(np.array(source, object).reshape(-1))
    shapes = np.array([enclosed_ground(s) if shapely.is_geometry(s) else None for s in areas.shapes], object)
    if not (len(areas) and (shapely.area(shapes) > 0).all()):
        raise InputError(
            "Some of the shapes are not polygons with an area, or cross themselves. Give polygons, or a file of them."
        )
    return replace(areas, shapes=shapely.force_2d(shapes))


def _from_frame(frame: Any) -> Areas:
    columns = [column for column in getattr(frame, "columns", ()) if column != frame.geometry.name]
    texts = {str(column): frame[column].convert_dtypes().astype("string").fillna("").tolist() for column in columns}
    return Areas(np.array(frame.geometry, object), texts, frame.crs.to_string() if frame.crs else None)


def geodataframe(shapes: np.ndarray, columns: Attributes, grid: Grid) -> Any:
    """A GeoDataFrame of shapes given in a grid's pixels: in the grid's CRS, or still in pixels if it has none."""
    geometry = shapely.transform(shapes, grid.to_map) if grid.crs else shapes
    return import_extra("geopandas").GeoDataFrame(dict(columns), geometry=geometry, crs=grid.crs)
