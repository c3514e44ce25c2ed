"""Small patches of plants, and how well the plants of each line up in every direction."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from msdetect.field.plane import Finder, chunks, sample

ANGLES = np.arange(60) * np.pi / 60
_PLANTS = 48  # In a patch.
_MOST_PATCHES = 8000
_RINGS, _REACH = 12, 4.5  # Pairs of plants are tallied in this many rings, up to this many cells apart.
_LINE_WIDTH = 0.22  # In cells: a pair that is farther out of line than this counts against a direction.


@dataclass(frozen=True, eq=False)
class Patches:
    """Overlapping patches that cover the plants. Each array has one line a patch."""

    members: np.ndarray  # Indices of its plants, from the middle outwards.
    centre: np.ndarray  # Complex.
    radius: np.ndarray
    cell: np.ndarray  # The side of the square of ground that one plant has to itself.
    scores: np.ndarray  # For each of ANGLES, in standard deviations of what scattered plants would score.

    def __len__(self) -> int:
        return len(self.centre)


def find_patches(plants: Finder) -> Patches:
    """Cover the plants with patches, and score every direction in each."""
    positions = plants.positions
    members = plants.several(positions[_seeds(plants)], _PLANTS)
    first, second = np.triu_indices(members.shape[1], 1)
    cell, scores = np.empty(len(members)), np.empty((len(members), len(ANGLES)))
    for part in chunks(len(members), 256):
        offsets = (positions[members[part]] - positions[members[part, :1]]).astype(np.complex64)
        cell[part], scores[part] = _score(offsets[:, first] - offsets[:, second])
    centre = positions[members].mean(axis=1)
    return Patches(members, centre, np.abs(positions[members] - centre[:, None]).max(axis=1), cell, scores)


def refined_angles(positions: np.ndarray, patches: Patches, angle: np.ndarray) -> np.ndarray:
    """Each patch's angle, fitted to the pairs of plants that lie nearly along it."""
    refined = angle.copy()
    for part in chunks(len(patches), 256):
        members, unit = positions[patches.members[part]], patches.cell[part] * np.exp(1j * angle[part])
        turned = ((members - members[:, :1]) / unit[:, None]).astype(np.complex64)
        pairs = turned[:, 1::2, None] - turned[:, None, :]
        lever = pairs.real * (np.abs(pairs.imag) < 1.4 * _LINE_WIDTH) * (np.abs(pairs.real) < _REACH)
        refined[part] += (lever * pairs.imag).sum(axis=(1, 2)) / (lever**2).sum(axis=(1, 2)).clip(1)
    return refined


def in_line(offsets: np.ndarray) -> np.ndarray:
    """How much each pair of plants speaks for a row along x, given their offset in cells. Near pairs count most."""
    across = (offsets.imag / _LINE_WIDTH) ** 2
    return (1 - across) * np.exp(-across / 2) / np.abs(offsets).clip(0.7)


def _seeds(plants: Finder) -> np.ndarray:
    """One plant in each square of a grid that has about 8 plants to a square, or more in a large field."""
    positions = plants.positions
    probes = sample(len(positions), 500)
    reach = np.median(np.abs(positions[plants.several(positions[probes], 9)[:, -1]] - positions[probes]))
    side = max(1.6 * reach * max(1, len(positions) / 8 / _MOST_PATCHES) ** 0.5, 1e-6)
    squares = (positions - complex(positions.real.min(), positions.imag.min())) / side
    keys = np.floor(squares.imag) * (np.floor(squares.real.max()) + 1) + np.floor(squares.real)
    return np.unique(keys, return_index=True)[1]


def _score(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each patch's cell and scores, from the offsets between all its plants."""
    lengths = np.abs(pairs)
    rank = min(int(3 * np.sqrt(2 * pairs.shape[1])), pairs.shape[1] // 2)  # Six neighbours a plant.
    cell = (0.64 * np.partition(lengths, rank, axis=1)[:, rank]).clip(1e-9)
    ring = np.where(lengths > 0, lengths * (_RINGS / _REACH) / cell[:, None], _RINGS).clip(0, _RINGS).astype(int)
    sector = np.rint(np.angle(pairs) * (len(ANGLES) / np.pi)).astype(int) % len(ANGLES)
    size = (_RINGS + 1) * len(ANGLES)
    bins = ring * len(ANGLES) + sector + size * np.arange(len(pairs))[:, None]
    tallies = np.bincount(bins.ravel(), minlength=size * len(pairs)).reshape(len(pairs), size).astype(np.float32)
    chance = np.sqrt(tallies @ (_kernel() ** 2).mean(axis=1)).clip(1e-9)
    return cell, tallies @ _kernel() / chance[:, None]


@cache
def _kernel() -> np.ndarray:
    """What a pair in each ring and sector adds to each direction. The last ring is out of reach."""
    radii = (np.arange(_RINGS + 1) + 0.5) * _REACH / _RINGS
    kernel = in_line(radii[:, None, None] * np.exp(1j * (ANGLES[:, None] - ANGLES)))
    kernel -= kernel.mean(axis=2, keepdims=True)
    kernel[-1] = 0
    return kernel.reshape(-1, len(ANGLES)).astype(np.float32)
