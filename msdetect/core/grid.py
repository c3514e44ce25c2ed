"""Where a raster's pixels lie on the ground."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from operator import index
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from affine import Affine

from msdetect.core.errors import InputError

if TYPE_CHECKING:
    from pyproj import Transformer

MAX_SIDE = 1_000_000
LONGITUDE_LATITUDE = "EPSG:4326"
_EARTH_CENTRED = "EPSG:4978"
_EVEN_STEPS = np.array([0.7548776662, 0.5698402910])  # Roberts' R2 sequence, which never clumps.
_FINEST_METRES = 1e-6  # A finer pixel comes of a broken georeference.


class Window(NamedTuple):
    """A rectangle of whole pixels; `right` and `bottom` lie just outside it."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return max(0, self.right - self.left)

    @property
    def height(self) -> int:
        return max(0, self.bottom - self.top)

    @property
    def is_empty(self) -> bool:
        return not (self.width and self.height)

    def intersection(self, other: "Window") -> "Window":
        return Window(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def slices_in(self, outer: "Window") -> tuple[slice, slice]:
        """The rows and columns of this window in an array that holds `outer`."""
        return (
            slice(self.top - outer.top, self.bottom - outer.top),
            slice(self.left - outer.left, self.right - outer.left),
        )

    def blocks(self, width: int, height: int) -> list["Window"]:
        """Cut into blocks, row by row; the last in each direction may be smaller."""
        return [
            Window(left, top, min(left + width, self.right), min(top + height, self.bottom))
            for top in range(self.top, self.bottom, height)
            for left in range(self.left, self.right, width)
        ]

    def spread(self, count: int, width: int, height: int) -> list["Window"]:
        """Small windows at fixed places, in an order of which any beginning is spread evenly over this window."""
        shares = (0.5 + np.arange(count)[:, None] * _EVEN_STEPS) % 1
        room = np.maximum((self.width - width, self.height - height), 0)
        corners = (shares * room + self[:2]).astype(int).tolist()
        return [Window(x, y, x + width, y + height).intersection(self) for x, y in corners]


@dataclass(frozen=True)
class Grid:
    """A raster's size and georeference. Pixel (0, 0) spans 0 to 1, so its centre is (0.5, 0.5)."""

    width: int
    height: int
    transform: Affine = field(default_factory=Affine.identity)
    crs: str | None = None  # WKT or an authority code; None where the raster has only pixel coordinates.

    @classmethod
    def restored(cls, width: int, height: int, transform: Sequence[float], crs: str | None) -> "Grid":
        """From a stored record. A damaged one raises ValueError or TypeError."""
        grid = cls(index(width), index(height), Affine(*transform), crs)
        is_placed = np.isfinite(transform).all() and abs(grid.transform.determinant) > 1e-30
        if not (0 < min(width, height) <= max(width, height) <= MAX_SIDE and is_placed):
            raise ValueError("the grid has no size")
        if crs is not None and not is_local(crs):
            _transformer(crs, _EARTH_CENTRED)
        return grid

    @property
    def window(self) -> Window:
        return Window(0, 0, self.width, self.height)

    @property
    def is_on_earth(self) -> bool:
        """Whether its positions have a longitude and latitude. Those in a local CRS, or in pixels, have none."""
        return self.crs is not None and not is_local(self.crs)

    @property
    def signature(self) -> str:
        """The size, the transform and the name of the CRS. The rest of a CRS's text differs among library versions."""
        name = self.crs.split('"')[1] if self.crs and '"' in self.crs else self.crs
        return " ".join([*(f"{number + 0.0:.12g}" for number in (*self.window, *self.transform[:6])), str(name)])

    @cached_property
    def pixel_metres(self) -> tuple[float, float] | None:
        """A pixel's true width and height on the ground at the centre, whatever the CRS's unit or distortion."""
        if self.crs is None:
            return None
        flat = self.to_map(np.array([[0, 0], [1, 0], [0, 1]]) + np.array([self.width, self.height]) / 2)
        if unit := _local_unit(self.crs):
            centre, *steps = flat * unit
        else:
            centre, *steps = reproject(np.column_stack([flat, np.zeros(3)]), self.crs, _EARTH_CENTRED)
        across, down = (math.dist(step, centre) for step in steps)
        return (across, down) if math.isfinite(across + down) and min(across, down) > _FINEST_METRES else None

    def to_map(self, pixels: np.ndarray, crs: str | None = None) -> np.ndarray:
        """(n, 2) pixel positions as map coordinates, x first, in `crs` or else this grid's own."""
        return reproject(_apply(self.transform, pixels), self.crs, crs)

    def to_pixels(self, coordinates: np.ndarray, crs: str | None = None) -> np.ndarray:
        """The inverse of `to_map`."""
        return _apply(~self.transform, reproject(coordinates, crs, self.crs))

    def crop(self, window: Window) -> "Grid":
        return Grid(window.width, window.height, self.transform @ Affine.translation(*window[:2]), self.crs)


def reproject(coordinates: np.ndarray, source: str | None, target: str | None) -> np.ndarray:
    """Rows of coordinates, x or longitude first, in another CRS. Unchanged if either CRS is unknown.

    Two local systems are taken to be those of one site, which may differ in their units.
    """
    if source is None or target is None or source == target or not len(coordinates):
        return coordinates
    if (source_unit := _local_unit(source)) and (target_unit := _local_unit(target)):
        return coordinates * np.nan_to_num(source_unit / target_unit, nan=1)
    return np.column_stack(_transformer(source, target).transform(*coordinates.T))


def is_local(crs: str) -> bool:
    """Whether it is a local (engineering) CRS, such as a site's own grid, which has no known place on Earth."""
    return _local_unit(crs) is not None


@lru_cache(maxsize=32)
def _local_unit(crs: str) -> float | None:
    """The unit of a local CRS in metres, or NaN if it is not stated. None for any other CRS."""
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    try:
        system = CRS(crs)
    except CRSError:  # `_transformer` has the message.
        return None
    if not system.is_engineering:
        return None
    axis = system.axis_info[0]
    return math.nan if axis.unit_name == "unknown" else axis.unit_conversion_factor


@lru_cache(maxsize=32)
def _transformer(source: str, target: str) -> "Transformer":
    from pyproj import Transformer
    from pyproj.exceptions import ProjError

    try:
        return Transformer.from_crs(source, target, always_xy=True)
    except ProjError as error:
        raise InputError(
            f"Coordinates in {source!r:.60} cannot be brought into {target!r:.60}. One of these systems is damaged or "
            "has no place on Earth. Export the imagery and the shapes in the same CRS, such as their UTM zone."
        ) from error


def _apply(transform: Affine, points: np.ndarray) -> np.ndarray:
    x, y = np.asarray(points, float).reshape(-1, 2).T
    a, b, c, d, e, f = transform[:6]
    return np.column_stack([a * x + b * y + c, d * x + e * y + f])
