"""Shapes with their columns, placed where a GIS shows them over the imagery."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import shapely

from msdetect.core.grid import Grid, reproject
from msdetect.formats.vectors import write_features
from msdetect.reporting.tables import Columns, stacked


@dataclass(frozen=True, eq=False)
class Layer:
    shapes: np.ndarray  # Shapely geometries, in map coordinates.
    columns: Columns
    crs: str | None

    @classmethod
    def on(cls, grid: Grid, shapes: np.ndarray, columns: Columns) -> "Layer":
        """From shapes in a grid's pixels."""
        return cls(shapely.transform(shapes, partial(_on_map, grid)), columns, grid.crs)

    @classmethod
    def of_points(cls, grid: Grid, pixels: np.ndarray, columns: Columns) -> "Layer":
        return cls(shapely.points(_on_map(grid, pixels)), columns, grid.crs)

    @classmethod
    def join(cls, layers: Sequence["Layer"]) -> "Layer":
        """All the layers' shapes, in the first one's CRS."""
        crs = layers[0].crs
        shapes = [
            one.shapes
            if one.crs == crs
            else shapely.transform(one.shapes, partial(reproject, source=one.crs, target=crs))
            for one in layers
        ]
        return cls(np.concatenate(shapes), stacked([layer.columns for layer in layers]), crs)

    def write(self, path: Path) -> None:
        write_features(path, self.shapes, self.columns, self.crs)


def _on_map(grid: Grid, pixels: np.ndarray) -> np.ndarray:
    """QGIS hangs an image with no georeference below the x axis, and `read_layers` undoes that."""
    return grid.to_map(pixels) if grid.crs else pixels * (1, -1)
