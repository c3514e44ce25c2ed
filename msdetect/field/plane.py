"""Positions as complex numbers, x + iy: multiplying by a unit number turns, and dividing by one turns back.

So `offset / direction` has the distance along a row as its real part, and that across it as its imaginary part.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from msdetect.core.parallel import cores


def as_complex(points: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(points, float).view(complex).reshape(-1)


def as_points(positions: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(positions, complex).view(float).reshape(-1, 2)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scaled to length 1; a vector of no length points along x."""
    length = np.abs(vectors)
    return np.divide(vectors, length, out=np.ones_like(vectors), where=length > 0)


class Finder:
    """Finds the nearest of some positions."""

    def __init__(self, positions: np.ndarray) -> None:
        self.positions = positions
        self._tree = KDTree(as_points(positions), balanced_tree=False, compact_nodes=False)

    def nearest(self, queries: np.ndarray, within: float = np.inf) -> np.ndarray:
        """The index of each query's nearest position, or -1."""
        distances, found = self._tree.query(as_points(queries), distance_upper_bound=within, workers=cores())
        return np.where(np.isfinite(distances), found, -1)

    def several(self, queries: np.ndarray, most: int) -> np.ndarray:
        """(queries, k) indices, nearest first; k is `most` where there are that many positions."""
        ranks = range(1, min(most, len(self.positions)) + 1)
        found = np.empty((len(queries), len(ranks)), np.int32)
        for part in chunks(len(queries)):
            found[part] = self._tree.query(as_points(queries[part]), list(ranks), workers=cores())[1]
        return found

    def close_pairs(self, queries: np.ndarray, within: float) -> tuple[np.ndarray, np.ndarray]:
        """The indices of every query and position that are within a distance of each other."""
        pairs = KDTree(as_points(queries)).sparse_distance_matrix(self._tree, within, output_type="ndarray")
        return pairs["i"], pairs["j"]


def spatial_order(points: np.ndarray) -> np.ndarray:
    """An order that keeps neighbours near each other in memory, and does not depend on how a file lists them."""
    if not len(points):
        return np.empty(0, int)
    x, y = (points - points.min(axis=0)).T
    return np.lexsort((x, np.floor(y / (y.max() or 1) * np.sqrt(len(points)) / 8)))


def chunks(length: int, size: int = 1 << 15) -> list[slice]:
    """Slices short enough for their working arrays to stay small."""
    return [slice(start, start + size) for start in range(0, length, size)]


def sample(length: int, most: int) -> np.ndarray:
    """At most `most` indices, the same each time."""
    return np.sort(np.random.default_rng(0).choice(length, min(length, most), replace=False))


def groups(length: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A label for each of `length` items, shared by those that the pairs connect."""
    return connected_components(coo_array((np.ones(len(first), bool), (first, second)), (length, length)), False)[1]


def ranks_in_runs(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For runs of these lengths laid end to end, each item's run and its place in it, from 0."""
    run = np.repeat(np.arange(len(lengths)), lengths)
    return run, np.arange(len(run)) - (np.cumsum(lengths) - lengths)[run]


def masked_median(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The median of each line's masked values, the lower one of a tie; infinite where there are none."""
    ordered = np.sort(np.where(mask, values, np.inf), axis=1)
    return ordered[np.arange(len(values)), np.maximum(mask.sum(axis=1) - 1, 0) // 2]


def nearest_in_sorted(ordered: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """The index of the nearest of some ascending numbers to each query."""
    return np.searchsorted((ordered[1:] + ordered[:-1]) / 2, queries)
