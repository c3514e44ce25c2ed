"""Which few patches of a scene are most worth a person's time. Only a bounded sample of the scene is read."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import shapely

from msdetect.core.grid import Window
from msdetect.core.parallel import ordered_map
from msdetect.core.progress import track
from msdetect.suggesting.suggestions import Suggester, Suggestion

_PLANTS_IN_A_PATCH = 45
_USUAL_SIDE, _SMALLEST_SIDE, _LARGEST_SIDE = 320, 128, 640  # In working pixels.
_DENSITY_SAMPLE = 8
_FEWEST_CANDIDATES, _CANDIDATES_A_PATCH = 40, 3
_TRIES = 12  # For each candidate wanted, where a mosaic is mostly empty.
_FULL = 0.8  # Of the best candidate's ground; emptier ones come last.
_SPARSE = 1 / 3  # Of the usual number of plants.


def choose_patches(
    suggester: Suggester, number: int, taken: shapely.Geometry, *, by_doubt: bool, seed: int
) -> list[Suggestion]:
    """Up to `number` patches clear of `taken` and each other: those with most doubt, or else a varied set."""
    rng = np.random.default_rng(seed)
    cells = _cells(suggester, _patch_side(suggester, rng), taken)
    candidates = _sample(suggester, cells, max(_FEWEST_CANDIDATES, _CANDIDATES_A_PATCH * number), rng)
    candidates.sort(key=lambda candidate: -candidate.ground)
    full = sum(candidate.ground >= _FULL * candidates[0].ground for candidate in candidates)
    if full <= number:
        return candidates[:number]
    if by_doubt:
        return sorted(candidates[:full], key=lambda candidate: -candidate.doubt)[:number]
    return _varied(candidates[:full], number)


def _patch_side(suggester: Suggester, rng: np.random.Generator) -> float:
    """In working pixels, so that a patch of the crop holds some dozens of plants."""
    sample = _sample(suggester, _cells(suggester, _USUAL_SIDE, shapely.Polygon()), _DENSITY_SAMPLE, rng)
    plants = np.array([len(piece.plants) for piece in sample])
    if not plants.sum():
        return _USUAL_SIDE
    areas = np.array([piece.window.width * piece.window.height * piece.ground for piece in sample])
    # Weighing by plants leaves out lanes and verges.
    density = np.average(plants / np.maximum(areas, 1), weights=plants) / suggester.image.scale.prod()
    return float(np.clip(math.sqrt(_PLANTS_IN_A_PATCH / density), _SMALLEST_SIDE, _LARGEST_SIDE))


def _cells(suggester: Suggester, side: float, taken: shapely.Geometry) -> np.ndarray:
    """(n, 4) windows of about `side` working pixels square, which share out the wanted ground that is still free."""
    extent, region = suggester.image.scene.grid.window, suggester.region
    if region is not None:
        bounds = region.bounds
        extent = extent.intersection(Window(*map(math.floor, bounds[:2]), *map(math.ceil, bounds[2:])))
    spans = np.array([extent.width, extent.height]) * suggester.image.scale / side
    # Few cells across a narrow strip are made up for along it.
    fewer = max(1, round(spans.min()))
    more = max(1, round(spans.max() * max(spans.min() / fewer, 0.5)))
    columns, rows = (more, fewer) if spans[0] > spans[1] else (fewer, more)
    x = np.linspace(extent.left, extent.right, columns + 1).round().astype(int)
    y = np.linspace(extent.top, extent.bottom, rows + 1).round().astype(int)
    cells = np.stack([*np.meshgrid(x[:-1], y[:-1]), *np.meshgrid(x[1:], y[1:])], axis=-1).reshape(-1, 4)
    if region is None and taken.is_empty:
        return cells
    insides = shapely.box(*(cells + np.array([0.5, 0.5, -0.5, -0.5])).T)
    shapely.prepare(taken)
    is_free = ~shapely.intersects(taken, insides)
    return cells[is_free if region is None else is_free & shapely.intersects(region, insides)]


def _sample(suggester: Suggester, cells: np.ndarray, wanted: int, rng: np.random.Generator) -> list[Suggestion]:
    windows = (Window(*cell) for cell in rng.permutation(cells)[: _TRIES * wanted].tolist())
    found = filter(None, ordered_map(suggester.suggest, windows))
    return list(track(itertools.islice(found, wanted), "Looking for patches", min(wanted, len(cells))))


def _varied(candidates: Sequence[Suggestion], number: int) -> list[Suggestion]:
    """Patches that stand for the crop's different looks, and one of other ground, such as a verge, if there is room."""
    plants = np.array([len(candidate.plants) for candidate in candidates])
    is_crop = plants >= _SPARSE * np.percentile(plants, 90)
    crop, other = ([c for c, is_in in zip(candidates, is_crop) if is_in == kind] for kind in (True, False))
    others = max(number - len(crop), min(len(other), number // 5))
    return _representatives(crop, number - others) + _representatives(other, others)


def _representatives(candidates: Sequence[Suggestion], number: int) -> list[Suggestion]:
    """Each in turn is the one that most shortens the distance, in looks, from every candidate to a chosen one."""
    if not number:
        return []
    looks = np.array([[*candidate.look, len(candidate.plants), candidate.doubt] for candidate in candidates])
    looks /= np.maximum(looks.std(axis=0), 1e-6)
    distances = np.linalg.norm(looks[:, None] - looks, axis=2)
    nearest, chosen = np.full(len(candidates), np.inf), list[int]()
    for _ in range(number):
        remaining = np.minimum(distances, nearest).sum(axis=1)
        remaining[chosen] = np.inf
        chosen.append(int(remaining.argmin()))
        nearest = np.minimum(nearest, distances[chosen[-1]])
    return [candidates[index] for index in chosen]
