"""Small flat polygons, from which every leaf, straw, clod and roof is made."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from msdetect.simulation.spectra import varied

_STATIONS = 5  # Points along each side of a facet.


@dataclass(frozen=True, eq=False)
class Facets:
    """Parallel arrays, in ground units with y downwards."""

    outlines: np.ndarray  # (n, points, 2)
    spectra: np.ndarray  # (n, 5)
    heights: np.ndarray
    tilts: np.ndarray  # (n, 2): the direction that a facet faces, times its slope.

    @classmethod
    def join(cls, parts: Sequence["Facets"]) -> "Facets":
        return cls(
            *(
                np.concatenate([np.empty((0, *shape)), *(getattr(part, name) for part in parts)], dtype=np.float32)
                for name, shape in (
                    ("outlines", (2 * _STATIONS, 2)),
                    ("spectra", (5,)),
                    ("heights", ()),
                    ("tilts", (2,)),
                )
            )
        )

    def __getitem__(self, selection: np.ndarray) -> "Facets":
        return Facets(self.outlines[selection], self.spectra[selection], self.heights[selection], self.tilts[selection])

    @cached_property
    def bounds(self) -> np.ndarray:
        """(4, n): left, top, right and bottom."""
        points = np.ascontiguousarray(self.outlines.transpose(1, 2, 0))
        return np.vstack([points.min(axis=0), points.max(axis=0)])


@dataclass(frozen=True)
class Blade:
    """The outline of a leaf, and how finely it is cut into facets."""

    widest: float = 0.5  # Where, from the base at 0 to the tip at 1.
    taper: float = 0.8  # 0 is a rectangle, 0.5 an ellipse and 1 a pointed leaf.
    fold: float = 0.0  # The slope of each half towards the midrib; at 0 the blade is one piece.
    segments: int = 1
    arch: float = 0.0  # The slope at the tip, and the opposite at the base.
    crinkle: float = 0.2  # Random slope.
    wavy: float = 0.0  # Random change of the width along the blade.


def directions(angles: np.ndarray) -> np.ndarray:
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def blades(
    rng: Generator,
    blade: Blade,
    bases: np.ndarray,
    angles: np.ndarray,
    sizes: np.ndarray,
    bends: np.ndarray,
    heights: np.ndarray,
    spectra: np.ndarray,
) -> Facets:
    """Facets of n blades, a blade's together. `sizes` is (n, 2) lengths and widths; `bends` is in radians."""
    steps = np.linspace(0, 1, blade.segments * (_STATIONS - 1) + 1)
    along = (steps + (1 - np.cos(np.pi * steps)) / 2) / 2  # More points at the ends, where an outline curves.
    profile = np.sin(np.pi * along ** (np.log(0.5) / np.log(blade.widest))).clip(0.03) ** blade.taper
    # Complex numbers are points, so that a product is a turn.
    heading = np.exp(1j * (angles[:, None] + bends[:, None] * along**2).astype(np.float32))
    spine = (bases @ (1, 1j))[:, None] + np.cumsum(heading * np.diff(along, prepend=0), axis=1) * sizes[:, :1]
    half = 0.5j * heading * profile * sizes[:, 1:]
    if blade.wavy:
        half *= rng.lognormal(0, blade.wavy, half.shape)
    outlines, tilts, rises = [], [], []
    for segment in range(blade.segments):
        part = slice(segment * (_STATIONS - 1), segment * (_STATIONS - 1) + _STATIONS)
        forward, position = heading[:, part][:, _STATIONS // 2], (segment + 0.5) / blade.segments
        for near, far in ((0, 1), (0, -1)) if blade.fold else ((-1, 1),):
            outlines.append(np.hstack([(spine + near * half)[:, part], (spine + far * half)[:, part][:, ::-1]]))
            tilts.append(forward * (blade.arch * (2 * position - 0.7) - 1j * far * blade.fold))
            rises.append(1 - 0.1 * position)
    facing = _points(np.stack(tilts, axis=1)).reshape(-1, 2)
    return Facets(
        _points(np.stack(outlines, axis=1)).reshape(-1, 2 * _STATIONS, 2),
        np.repeat(spectra, len(rises), axis=0),
        np.outer(heights, rises).ravel(),
        facing + rng.normal(0, blade.crinkle, facing.shape),
    )


def discs(
    rng: Generator, centres: np.ndarray, diameters: np.ndarray, heights: np.ndarray, spectra: np.ndarray
) -> Facets:
    """Round facets that lie nearly level."""
    rim = directions(np.linspace(0, 2 * np.pi, 2 * _STATIONS, endpoint=False))
    radii = diameters[:, None, None] / 2 * rng.uniform(0.85, 1.15, (len(centres), len(rim), 1))
    return Facets(centres[:, None] + radii * rim, spectra, heights, rng.normal(0, 0.1, centres.shape))


def litter(
    rng: Generator,
    places: np.ndarray,
    colour: np.ndarray,
    length: float,
    width: float,
    *,
    taper: float = 0.1,
    tallest: float = np.inf,
    heading: float | None = None,
) -> Facets:
    """Straw, clods or stones of about this size."""
    count = len(places)
    sizes = np.exp(rng.normal(0, 0.35, (count, 1)) + rng.normal(0, 0.25, (count, 2))) * (length, width)
    angles = rng.uniform(0, 2 * np.pi, count) if heading is None else rng.normal(heading, 0.5, count)
    heights = np.minimum(0.7 * sizes[:, 1], tallest) * rng.uniform(0.3, 1, count)
    spectra = varied(rng, colour, count, 0.25, 0.04)
    return blades(rng, Blade(taper=taper), places, angles, sizes, rng.normal(0, 0.35, count), heights, spectra)


def _points(numbers: np.ndarray) -> np.ndarray:
    return numbers.astype(np.complex64)[..., None].view(np.float32)
