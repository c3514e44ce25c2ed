"""Polygons with attributes: plots, boundaries, labelled patches, the ground that a flight covers."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import shapely

from msdetect.core.errors import InputError
from msdetect.core.grid import Grid


@dataclass(frozen=True, eq=False)
class Areas:
    """Polygons with attributes, such as plots or a boundary.

    `shapes` is an array of shapely polygons: in map coordinates where there is a `crs`, and otherwise in pixels.
    `attributes` has a list of texts for each column. `Areas.of(shapes, crs)` makes one without attributes.
    """

    shapes: np.ndarray
    attributes: dict[str, list[str]] = field(default_factory=dict)  # One value a shape, as the user typed it.
    crs: str | None = None

    def __post_init__(self) -> None:
        for column, values in self.attributes.items():
            if len(values) != len(self):
                raise ValueError(f"Expected {len(self)} values of {column!r}, but got {len(values)}")

    @classmethod
    def of(cls, shapes: Iterable[shapely.Geometry], crs: str | None = None) -> "Areas":
        return cls(np.array(list(shapes), object), crs=crs)

    def __len__(self) -> int:
        return len(self.shapes)

    def in_pixels(self, grid: Grid) -> "Areas":
        if self.crs is None:
            return self
        if grid.crs is None:
            raise InputError(
                "The shapes are in map coordinates, but the image has no georeference. "
                "Use a georeferenced mosaic, or draw the shapes in the image's pixels."
            )
        return Areas(shapely.transform(self.shapes, lambda xy: grid.to_pixels(xy, self.crs)), self.attributes)

    def on_map(self, grid: Grid) -> "Areas":
        """In the grid's CRS; in pixels if it has none."""
        pixels = self.in_pixels(grid)
        return Areas(shapely.transform(pixels.shapes, grid.to_map), self.attributes, grid.crs) if grid.crs else pixels

    def union(self) -> shapely.Geometry:
        return shapely.union_all(self.shapes)

    def locate(self, points: np.ndarray) -> np.ndarray:
        """For each of (n, 2) points, the index of the first shape that holds it, or -1."""
        found = np.full(len(points), -1)
        by_x = np.argsort(points[:, 0])
        x, y = points[by_x].T
        shapely.prepare(self.shapes)
        for index, (left, bottom, right, top) in reversed(list(enumerate(shapely.bounds(self.shapes)))):
            start, stop = np.searchsorted(x, left), np.searchsorted(x, right, side="right")
            near = start + np.flatnonzero((y[start:stop] >= bottom) & (y[start:stop] <= top))
            found[by_x[near[shapely.intersects_xy(self.shapes[index], x[near], y[near])]]] = index
        return found
