"""The same plants on two dates: which survived, which were lost and which are new."""

from dataclasses import dataclass, replace

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.count import Count
from msdetect.core.errors import InputError
from msdetect.core.grid import LONGITUDE_LATITUDE
from msdetect.core.metrics import match_points
from msdetect.field.alignment import Alignment, align
from msdetect.field.ground import pixel_size
from msdetect.field.plane import as_complex, as_points

_REACH_METRES = 3.0  # How far apart two mosaics made without ground control may lie.


@dataclass(frozen=True, eq=False)
class Pairing:
    """Carries pixels between two flights: by their georeferences, and by their plants if there is an `alignment`."""

    first: Count
    later: Count
    alignment: Alignment | None = None

    def to_first(self, pixels: np.ndarray) -> np.ndarray:
        positions = self.on_ground(pixels)
        return as_points(self.alignment.back(positions) if self.alignment else positions) / pixel_size(self.first.grid)

    def to_later(self, pixels: np.ndarray) -> np.ndarray:
        positions = as_complex(pixels * pixel_size(self.first.grid))
        return self.off_ground(self.alignment.forward(positions) if self.alignment else positions)

    def on_ground(self, pixels: np.ndarray) -> np.ndarray:
        """The later flight's pixels as complex positions on the first one's ground, before any alignment."""
        grid = self.first.grid
        return as_complex(grid.to_pixels(self.later.grid.to_map(pixels), self.later.grid.crs) * pixel_size(grid))

    def off_ground(self, positions: np.ndarray) -> np.ndarray:
        grid = self.first.grid
        return self.later.grid.to_pixels(grid.to_map(as_points(positions) / pixel_size(grid)), grid.crs)

    def offset(self) -> dict[str, float] | None:
        """Where the later flight lies against the first: east and north, or right and down; degrees clockwise."""
        from pyproj import Geod

        if self.alignment is None:
            return None
        shift, grid = self.alignment.shift, self.first.grid
        degrees = self.alignment.degrees * (-np.sign(grid.transform.determinant) if grid.is_on_earth else 1)
        if not grid.is_on_earth:
            return {"distance": abs(shift), "right": shift.real, "down": shift.imag, "degrees": degrees}
        ends = grid.to_map(as_points(np.array([0, shift])) / pixel_size(grid), LONGITUDE_LATITUDE)
        bearing = np.radians(Geod(ellps="WGS84").inv(*ends.ravel())[0])
        east, north = abs(shift) * np.sin(bearing), abs(shift) * np.cos(bearing)
        return {"distance": abs(shift), "east": float(east), "north": float(north), "degrees": float(degrees)}


@dataclass(frozen=True, eq=False)
class Fates:
    """What became of the crop on the ground that both flights cover, as indices into each count's `plants`."""

    survived: np.ndarray  # (m, 2): in the first flight and in the later one.
    lost: np.ndarray  # In the first flight.
    new: np.ndarray  # In the later flight.
    growth: np.ndarray  # Of each survivor's width, as a percentage; NaN for points.

    def among(self, first: np.ndarray, later: np.ndarray) -> "Fates":
        """Only of the plants chosen by a mask for each flight. A survivor is chosen where it first stood."""
        is_kept = first[self.survived[:, 0]]
        return Fates(
            self.survived[is_kept], self.lost[first[self.lost]], self.new[later[self.new]], self.growth[is_kept]
        )


def pair(first: Count, later: Count) -> Pairing:
    """Align two counts of one field by their crop. Counts that share no ground are refused."""
    if first.grid.is_on_earth != later.grid.is_on_earth or (first.grid.crs is None) != (later.grid.crs is None):
        raise InputError(
            f"Only one of {first.source} and {later.source} is georeferenced, so they cannot be compared. "
            "Use georeferenced mosaics for every date."
        )
    plain = Pairing(first, later)
    outlines = shapely.transform(shapely.envelope(later.covered.shapes), plain.to_first)
    if not shapely.STRtree(first.covered.shapes).query(outlines, "intersects").size:
        raise InputError(
            f"{first.source} and {later.source} share no ground, so they cannot be dates of one field. "
            "Leave out --combine to report them side by side."
        )
    if first.plants is None or later.plants is None:
        return plain
    scale = pixel_size(first.grid)
    covers = (
        lambda positions: _holds(first.covered, as_points(positions) / scale),
        lambda positions: _holds(later.covered, plain.off_ground(positions)),
    )
    earlier, then = first.plants.centres[first.is_crop], later.plants.centres[later.is_crop]
    positions = as_complex(earlier * scale), plain.on_ground(then)
    return replace(plain, alignment=align(*positions, covers, _REACH_METRES if first.grid.crs else 0))


def follow(pairing: Pairing) -> Fates | None:
    """Match plants one to one. None where the flights could not be aligned."""
    first, later = pairing.first, pairing.later
    if pairing.alignment is None or first.plants is None or later.plants is None:
        return None
    scale, moved = pixel_size(first.grid), pairing.to_first(later.plants.centres)
    old, new = np.flatnonzero(first.is_crop), np.flatnonzero(later.is_crop)
    pairs = match_points(first.plants.centres[old] * scale, moved[new] * scale, pairing.alignment.radius)
    survived = np.column_stack([old[pairs[:, 0]], new[pairs[:, 1]]])
    gone, come = np.delete(old, pairs[:, 0]), np.delete(new, pairs[:, 1])
    before, after = plant_widths(first)[survived[:, 0]], plant_widths(later)[survived[:, 1]]
    return Fates(
        survived,
        gone[_holds(later.covered, pairing.to_later(first.plants.centres[gone]))],
        come[_holds(first.covered, moved[come])],
        100 * (after / before - 1),
    )


def plant_widths(count: Count) -> np.ndarray:
    """The mean of each box's sides, in metres where there is a scale; NaN where the size is not known.

    That is so for a point, and for the boxes of a model that learnt from points.
    """
    assert count.plants is not None
    is_unknown = count.plants.is_point | (not count.model.get("measures_size", True))
    return np.where(is_unknown, np.nan, (count.plants.sizes * pixel_size(count.grid)).mean(axis=1))


def _holds(areas: Areas, pixels: np.ndarray) -> np.ndarray:
    return areas.locate(pixels) >= 0
