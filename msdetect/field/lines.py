"""The rows of one block as ordered lists of plants, in the block's straightened coordinates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from msdetect.field.plane import ranks_in_runs


@dataclass(frozen=True, eq=False)
class Lines:
    """Plants line by line, and in order along each. Lines are in order across their parcel: a plot or a bed."""

    plant: np.ndarray  # This and the next three have one value a plant: its index among the block's plants.
    line: np.ndarray
    along: np.ndarray
    across: np.ndarray  # Of the line's middle at that plant.
    parcel: np.ndarray  # One value a line.

    @classmethod
    def of(cls, plant: np.ndarray, row: np.ndarray, parcel: np.ndarray, places: np.ndarray) -> "Lines":
        """From plants in any order. A row that runs through several parcels becomes a line in each."""
        keys, line = np.unique(parcel * (row.max() + 1) + row, return_inverse=True)
        parcels = keys // (row.max() + 1)
        order = np.lexsort((np.bincount(line, places.imag) / np.bincount(line), parcels))
        line = np.argsort(order)[line]
        ordered = np.argsort(line * (np.ptp(places.real) + 1) + places.real, kind="stable")
        return cls(plant[ordered], line[ordered], places.real[ordered], places.imag[ordered], parcels[order])

    def __len__(self) -> int:
        return len(self.parcel)

    @cached_property
    def first(self) -> np.ndarray:
        """Where each line's plants start."""
        return np.searchsorted(self.line, np.arange(len(self)))

    @cached_property
    def last(self) -> np.ndarray:
        return np.r_[self.first[1:], len(self.line)] - 1

    @cached_property
    def ends(self) -> np.ndarray:
        """(2, lines): each line's first and last plant."""
        return np.stack([self.first, self.last])

    def room(self, low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
        """(2, lines): how far it is from `low` to each line's first plant, and from its last plant to `high`."""
        return np.nan_to_num(np.stack([self.along[self.first] - low, high - self.along[self.last]]))

    @cached_property
    def level(self) -> np.ndarray:
        """Each line's mean position across the rows."""
        return np.bincount(self.line, self.across) / np.bincount(self.line)

    @cached_property
    def distances(self) -> np.ndarray:
        """From each plant to the next in its line; NaN for the last."""
        return np.r_[np.where(np.diff(self.line) == 0, np.diff(self.along), np.nan), np.nan]

    def only(self, is_kept: np.ndarray) -> "Lines":
        """The lines of some of the plants."""
        is_used = np.bincount(self.line, is_kept) > 0
        line = (np.cumsum(is_used) - 1)[self.line[is_kept]]
        return Lines(self.plant[is_kept], line, self.along[is_kept], self.across[is_kept], self.parcel[is_used])

    def miss_rate(self, spacing: np.ndarray) -> float:
        """The chance that the place after a plant is empty, given each plant's spacing."""
        return float(np.sum(self.distances > 1.5 * spacing) / max(1, len(self.line) - len(self)))

    def beside(self, line: np.ndarray, away: int | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lines that are some places on from these, and whether there is one in the same parcel."""
        other = (line + away).clip(0, len(self) - 1)
        return other, (other == line + away) & (self.parcel[other] == self.parcel[line])

    def plant_before(self, line: np.ndarray, along: np.ndarray) -> np.ndarray:
        """The last plant of each line up to a place on it, or the line's first plant if there is none."""
        return np.searchsorted(self._keys, self._key(line, along), "right").clip(1) - 1

    def across_at(self, line: np.ndarray, along: np.ndarray) -> np.ndarray:
        """Where lines are at some places. Beyond their ends they run straight on."""
        return np.interp(self._key(line, along), self._keys, self.across)

    def _key(self, line: np.ndarray, along: np.ndarray) -> np.ndarray:
        return line * self._stride + along.clip(self.along[self.first[line]], self.along[self.last[line]])

    @cached_property
    def _stride(self) -> float:
        return float(np.ptp(self.along)) + 1

    @cached_property
    def _keys(self) -> np.ndarray:
        return self.line * self._stride + self.along


def crossings(outlines: np.ndarray, outline: np.ndarray, level: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where level lines first enter and last leave their outlines, along x. NaN for one that misses its outline."""
    corners, owner = shapely.get_coordinates(outlines, return_index=True)
    stride = np.ptp(np.r_[corners[:, 1], level]) + 1
    order = np.argsort(outline * stride + level)
    keys = (outline * stride + level)[order]
    edges = np.flatnonzero(np.diff(owner) == 0)
    start, stop = np.sort(np.searchsorted(keys, owner[edges] * stride + corners[[edges, edges + 1], 1]), axis=0)
    edge, rank = ranks_in_runs(stop - start)
    line, (x0, y0), (x1, y1) = order[start[edge] + rank], corners[edges[edge]].T, corners[edges[edge] + 1].T
    x = x0 + (x1 - x0) * (level[line] - y0) / (y1 - y0)
    low, high = np.full((2, len(level)), np.nan)
    np.fmin.at(low, line, x)
    np.fmax.at(high, line, x)
    return low, high
