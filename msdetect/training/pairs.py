"""Touching pairs of plants, made by pasting one plant beside another.

A drill often drops two seeds together. A teacher takes such a pair for one plant, and a few labels show few pairs,
so without these a network learns to count too low.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from msdetect.core.plants import Plants
from msdetect.training.samples import Sample

_SHARE = 0.2  # Of the plants, which get a partner.
_DISTANCES = (0.4, 0.85)  # Between partners, in plant widths along the row,
_ASIDE = 0.1  # give or take this much in any direction.
_REACH = 0.8  # The radius that is copied, in plant widths.
_UNEVEN = 0.17  # The mean departure of the spacing's logarithm from its median. Transplants and trees have less.
_MOST_COVER = 0.2  # Where more of the ground has the plants' colour, one plant cannot be cut out by it.
_OPAQUE = (0.25, 0.65)  # From the ground's colour to that of the plants' centres, a pixel is copied more and more.


def with_pairs(samples: Sequence[Sample], seed: int) -> list[Sample]:
    """The samples with extra pairs of plants, if the crop is unevenly spaced on open ground; else as they are."""
    planted = [sample for sample in samples if len(sample.plants) > 3]
    if not is_unevenly_spaced(planted):
        return list(samples)
    ground = np.hstack([sample.data[:, ::5, ::5][:, sample.valid[::5, ::5]] for sample in planted]).T.astype(float)
    centres = np.hstack([sample.data[:, *_pixels_of(sample)] for sample in planted]).T.astype(float)
    # Fisher's line between the two sets of colours, scaled to run from 0 on the ground to 1 on the plants.
    spread = np.cov(ground.T) + np.cov(centres.T) + np.eye(ground.shape[1])
    line = np.linalg.solve(spread, centres.mean(axis=0) - ground.mean(axis=0))
    low, high = np.median(ground @ line), np.median(centres @ line)
    if np.mean(ground @ line >= (low + high) / 2) > _MOST_COVER:
        return list(samples)
    rng, limits = np.random.default_rng(seed), low + np.multiply(_OPAQUE, high - low)
    return [
        _paired(sample, np.interp(np.tensordot(line, sample.data, 1), limits, (0, 1)) * sample.valid, rng)
        if len(sample.plants) > 3
        else sample
        for sample in samples
    ]


def is_unevenly_spaced(samples: Sequence[Sample]) -> bool:
    """Whether the plants are spaced as a drill leaves them, rather than as transplants or trees are."""
    spacings = [np.log(_nearest(sample.plants)[0] + 1e-3) for sample in samples if len(sample.plants) > 3]
    departures = [np.abs(spacing - np.median(spacing)) for spacing in spacings]
    return bool(departures and np.concatenate(departures).mean() >= _UNEVEN)


def _nearest(plants: Plants) -> tuple[np.ndarray, np.ndarray]:
    distances, neighbours = KDTree(plants.centres).query(plants.centres, 2)
    return distances[:, 1], neighbours[:, 1]


def _pixels_of(sample: Sample) -> np.ndarray:
    """The rows and the columns of the plants' centres."""
    return sample.plants.centres[:, ::-1].astype(int).clip(0, np.subtract(sample.valid.shape, 1)).T


def _paired(sample: Sample, opacity: np.ndarray, rng: np.random.Generator) -> Sample:
    plants, data, added = sample.plants, sample.data.copy(), []
    (distances, neighbours), widths = _nearest(plants), np.sqrt(plants.sizes.prod(axis=1))
    centres, lone = plants.centres, np.flatnonzero(distances >= np.median(distances))
    for host in rng.permutation(len(plants))[: round(_SHARE * len(plants))]:
        donor, along = rng.choice(lone), (centres[neighbours[host]] - centres[host]) / (distances[host] + 1e-3)
        offset = along * rng.choice([-1, 1]) * rng.uniform(*_DISTANCES) + rng.normal(0, _ASIDE, 2)
        places = np.array([centres[donor], centres[host] + offset * widths[host]]).astype(int)
        reach, turns = int(_REACH * widths[donor]) + 1, int(rng.integers(4))
        if places.min() < reach or (places + reach >= opacity.shape[::-1]).any() or not sample.valid[*places[1, ::-1]]:
            continue
        source, target = ((slice(y - reach, y + reach + 1), slice(x - reach, x + reach + 1)) for x, y in places)
        disc = ((reach - np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1])) / 2).clip(0, 1)
        alpha, copy = np.rot90(opacity[source] * disc, turns), np.rot90(sample.data[:, *source], turns, (1, 2))
        data[:, *target] = alpha * copy + (1 - alpha) * data[:, *target]
        added.append(
            Plants.from_centres(places[1] + 0.5, widths[donor], classes=plants.classes[[donor]], names=plants.names)
        )
    return replace(sample, data=data, plants=Plants.join([plants, *added]))
