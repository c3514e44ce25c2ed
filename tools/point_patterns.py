"""Simulated plant positions whose rows, gaps and fates are known, for the report's tests and benchmark."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from affine import Affine
from scipy.spatial import KDTree

from msdetect.core.areas import Areas
from msdetect.core.count import Count
from msdetect.core.grid import Grid
from msdetect.core.metrics import match_points
from msdetect.core.plants import Plants
from msdetect.field.plane import as_complex, as_points
from msdetect.field.stand import find_stand
from msdetect.field.stand_map import Stand

CROPS = {"tobacco": (1.1, 0.55), "maize": (0.76, 0.18), "cabbage": (0.75, 0.5)}  # Row and plant spacing, in metres.
CRS, ORIGIN = "EPSG:32615", np.array([500_000, 4_000_000])
LAYOUTS = ("straight", "curved", "mixed")
FAILURES = ("scattered", "runs", "rows", "ends", "patches")


@dataclass(frozen=True)
class Pattern:
    points: np.ndarray  # (n, 2), in metres.
    row: np.ndarray  # -1 for a weed.
    missing: np.ndarray  # (m, 2).
    plant_spacing: float
    plots: Areas | None = None


def planted(
    seed: int,
    layout: str = "straight",
    crop: tuple[float, float] = CROPS["tobacco"],
    missing: float = 0.1,
    noise: float = 0.12,
    weeds: float = 0.03,
    shape: tuple[int, int] = (30, 100),
    drifting: bool = False,
) -> Pattern:
    """Blocks of `shape` (rows, places in a row), turned at random, with weeds on and around them.

    Each plant stands off its place by `noise` spacings along the row and half that across it. If `drifting`, the
    noise is in each distance instead, and adds up along the row.
    """
    rng = np.random.default_rng(seed)
    row_spacing, spacing = crop
    rows, places = shape
    width, length = rows * row_spacing, places * spacing
    errors = rng.normal(0, noise, (3, *shape))
    stagger = rng.random((3, rows, 1)) * (seed % 2) * (noise > 0)
    along = (np.arange(places) + stagger + (errors.cumsum(axis=2) if drifting else errors)) * spacing
    across = np.arange(rows)[:, None] * row_spacing + rng.normal(0, noise / 2 * spacing, along.shape)
    weed_places = rng.uniform(-2, length + 2, (3, rows * places)) + 1j * rng.uniform(-1, width, (3, rows * places))
    blocks = np.stack([(along + 1j * across).reshape(3, -1), weed_places], axis=1)

    bend = max(length, width) * rng.uniform(0.8, 2)
    curved = 1j * ((bend + blocks[0].imag) * np.exp(-1j * blocks[0].real / (bend + blocks[0].imag)) - bend)
    if layout == "mixed":  # A curved block; a straight one square to it, a row's width away; and a slanting one.
        square = 1j * blocks[1] - 1.5 * row_spacing
        slanting = blocks[2] * np.exp(1j * rng.uniform(0.4, 1.2))
        slanting += square[0].real.min() - slanting[0].real.max() - 2
        ground = np.hstack([curved, square, slanting])
    else:
        ground = curved if layout == "curved" else blocks[0]
    places_sown, weed_places = ground * np.exp(2j * np.pi * rng.random())
    stands = rng.random(len(places_sown)) >= missing
    weed_places = rng.choice(weed_places, round(weeds * stands.sum()), replace=False)
    row = np.r_[np.flatnonzero(stands) // places, np.full(len(weed_places), -1)]
    order = rng.permutation(len(row))
    points = as_points(np.r_[places_sown[stands], weed_places])
    return Pattern(points[order], row[order], as_points(places_sown[~stands]), spacing)


def failed(
    seed: int, failure: str, missing: float, crop: tuple[float, float] = CROPS["tobacco"], trial: bool = False
) -> Pattern:
    """A field of 30 rows of 100 places, or a trial of 30 plots with 4 rows of 25, with its plots and 2% weeds.

    A fifth of the `missing` share is scattered, and the rest fails in one of the FAILURES. Half of the trials have
    outlines that take in half of each alley.
    """
    rng = np.random.default_rng(seed)
    row_spacing, spacing = crop
    (ranges, columns, rows, places), alley = (
        ((5, 6, 4, 25), 1.5 + 1j * row_spacing * (seed % 3 > 0)) if trial else ((1, 1, 30, 100), 0)
    )
    size = complex(places * spacing, rows * row_spacing)
    corners = (np.arange(ranges)[:, None] * (size + alley).real + 1j * np.arange(columns) * (size + alley).imag).ravel()
    starts = (corners[:, None] + 1j * (np.arange(rows) + 0.5) * row_spacing).reshape(-1, 1)
    sown = starts + (np.arange(places) + 0.5 + rng.uniform(-0.2, 0.2, starts.shape)) * spacing
    is_lost = _failures(rng, sown, failure, 0.8 * missing)
    is_lost |= rng.random(sown.shape) < (missing - is_lost.mean()) / (1 - is_lost.mean())
    standing = (sown + (rng.normal(0, 0.1, sown.shape) + 1j * rng.normal(0, 0.05, sown.shape)) * spacing)[~is_lost]
    weeds = rng.choice(sown.ravel(), len(standing) // 50)
    weeds += rng.uniform(-0.5, 0.5, len(weeds)) * spacing + 1j * rng.uniform(-0.5, 0.5, len(weeds)) * row_spacing
    turn, margin = np.exp(2j * np.pi * rng.random()), alley / 2 * (seed % 2)
    whole = size + 2 * margin
    outlines = (corners[:, None] - margin + np.array([0, whole.real, whole, 1j * whole.imag])) * turn
    plots = Areas(shapely.polygons(as_points(outlines).reshape(-1, 4, 2) + ORIGIN), crs=CRS)
    row = np.r_[np.nonzero(~is_lost)[0], np.full(len(weeds), -1)]
    return Pattern(as_points(np.r_[standing, weeds] * turn), row, as_points(sown[is_lost] * turn), spacing, plots)


def _failures(rng: np.random.Generator, sown: np.ndarray, failure: str, share: float) -> np.ndarray:
    """Which of the (rows, places) fail together: about `share` of them."""
    is_lost, (rows, places) = np.zeros(sown.shape, bool), sown.shape
    edge = np.r_[sown[0], sown[-1], sown[sown.real < sown.real.min() + 1], sown[sown.real > sown.real.max() - 1]]
    while failure != "scattered" and is_lost.mean() < share:
        row, start, length = rng.integers(rows), rng.integers(places), rng.integers(2, places // 2)
        if failure == "runs":
            is_lost[row, start : start + rng.integers(2, 11)] = True
        elif failure == "rows":
            is_lost[row] = True
        elif failure == "ends":
            is_lost[row, slice(length) if start % 2 else slice(-length, None)] = True
        else:
            distances = np.abs(sown - rng.choice(edge))
            is_lost |= distances < np.quantile(distances[~is_lost], share / 4)
    return is_lost


def as_count(points: np.ndarray, margin: float = 1.0, widths: np.ndarray | float = 0.2, **rest: Any) -> Count:
    """Points in metres as a detector's count of a mosaic in UTM with 2 cm pixels, `margin` wider than they are."""
    (left, bottom), (right, top) = points.min(axis=0) - margin, points.max(axis=0) + margin
    transform = Affine(0.02, 0, ORIGIN[0] + left, 0, -0.02, ORIGIN[1] + top)
    grid = Grid(int((right - left) / 0.02) + 1, int((top - bottom) / 0.02) + 1, transform, CRS)
    plants = Plants.from_centres(grid.to_pixels(points + ORIGIN), np.reshape(widths, (-1, 1)) / 0.02)
    return Count(Path("simulated.tif"), grid, Areas.of([shapely.box(*grid.window)]), plants, **rest)


def stand_of(pattern: Pattern, **options: Any) -> tuple[Stand, np.ndarray]:
    """The stand that is found in a pattern, given its plots, and its replant points in metres."""
    count = as_count(pattern.points, margin=30 if pattern.plots else 3, widths=0.0)
    stand = find_stand(count, pattern.plots, **options)
    return stand, count.grid.to_map(stand.replant) - ORIGIN


def right_row_share(truth: np.ndarray, found: np.ndarray) -> float:
    """The share of crop plants in the right row, when true and found rows are paired one to one, largest first."""
    pairs, sizes = np.unique(np.c_[truth, found][(truth >= 0) & (found >= 0)], axis=0, return_counts=True)
    right, true_rows, found_rows = 0, set(), set()
    for index in np.argsort(-sizes):
        if pairs[index, 0] not in true_rows and pairs[index, 1] not in found_rows:
            right += sizes[index]
            true_rows.add(pairs[index, 0])
            found_rows.add(pairs[index, 1])
    return right / np.sum(truth >= 0)


def found_missing(pattern: Pattern, replant: np.ndarray) -> int:
    """How many missing plants have a replant point of their own within half a spacing."""
    return len(match_points(pattern.missing, replant, pattern.plant_spacing / 2))


def flown_again(
    points: np.ndarray, seed: int, shift: float = 1.0, degrees: float = 0.5, jitter: float = 0.02, lost: float = 0.1
) -> tuple[np.ndarray, np.ndarray]:
    """A later flight, turned about a corner, with 2% new plants: its points, and each one's earlier index or -1."""
    rng = np.random.default_rng(seed)
    earlier = np.flatnonzero(rng.random(len(points)) >= lost)
    new = points[rng.choice(len(points), len(points) // 50)] + rng.normal(0, 1, (len(points) // 50, 2))
    new = new[KDTree(points).query(new)[0] > 2 * jitter]
    later = as_complex(np.vstack([points[earlier] + rng.normal(0, jitter, (len(earlier), 2)), new]))
    corner = complex(*points.min(axis=0))
    later = (later - corner) * np.exp(1j * np.radians(degrees) * rng.choice([-1, 1])) + corner
    return as_points(later + shift * np.exp(2j * np.pi * rng.random())), np.r_[earlier, np.full(len(new), -1)]


def miscounted(rng: np.random.Generator, patches: int = 400) -> tuple[np.ndarray, np.ndarray]:
    """Detected and true counts of a patchy field's patches. The detector misses more where plants are crowded."""
    vigour = rng.beta(6, 2, patches) * np.where(rng.random(patches) < 0.15, rng.random(patches), 1)  # Edges are cut.
    true = rng.binomial(60, vigour)
    return rng.binomial(true, 1 - rng.uniform(0.03, 0.2) * (0.5 + vigour / 2)) + rng.poisson(0.7, patches), true
