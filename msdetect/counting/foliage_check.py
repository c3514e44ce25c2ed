"""Whether a regressor's count fits the foliage that the imagery shows. It has no scores or boxes to be judged by."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import shapely

from msdetect.core.count import CountMap
from msdetect.core.model import Foliage
from msdetect.core.notes import Note
from msdetect.core.plants import Plants
from msdetect.counting.doubts import FEW_PLANTS
from msdetect.counting.scale import FEWEST_PLANTS
from msdetect.imagery.brightness import FILL

_TOLERANCE = 1.3
_SQUARE = 256  # Foliage and plants are compared in squares of this many working pixels,
_FEWEST_SAMPLES = 16  # and of at least this many pixels of the picture.
_MOST_VALUES = 6e6  # A larger picture is halved first.
_FEWEST_IN_A_SQUARE = 3
_SPARSEST = 1 / 30  # Of the plants that the training imagery has on as much ground.


def doubts_of_count_map(
    usual: Foliage, found: CountMap, picture: np.ndarray, shrinkage: int, ground: shapely.Geometry
) -> list[Note]:
    """Lengths are in working pixels, of which `shrinkage` make one of the picture.

    The median square decides, so a verge or a wood does not.
    """
    if picture.size > _MOST_VALUES:
        picture, shrinkage = cv2.resize(picture, None, None, 0.5, 0.5, cv2.INTER_NEAREST), 2 * shrinkage
    step = max(_FEWEST_SAMPLES, round(_SQUARE / shrinkage))
    leaves, side = _sums(_is_leaf(picture, usual.colour), step, step) * shrinkage**2, step * shrinkage
    y, x = np.indices(leaves.shape) * side
    inside = shapely.intersects(ground, shapely.box(x, y, x + side, y + side))
    plants = _sums(found.values, side / found.cell[0], side / found.cell[1], leaves.shape)[inside]
    (least, most), leaves = usual.pixels_per_plant, leaves[inside]
    expected = np.maximum(plants, leaves / most)
    busy = expected >= _FEWEST_IN_A_SQUARE
    if plants.sum() < _SPARSEST * usual.density * ground.area - 1:
        return [FEW_PLANTS]
    if expected[busy].sum() < FEWEST_PLANTS:
        return []
    each = np.median(leaves[busy] / np.maximum(plants[busy], 0.5))
    if least / _TOLERANCE <= each <= most * _TOLERANCE:
        return []
    return [
        Note.of(
            "foliage-differs",
            "This imagery is unlike what the model learnt from: each counted plant has {times:.1f} times the usual "
            "foliage, so the count may be far off. Check the preview and the bands. "
            "Label a few patches with `msdetect label`, and train again.",
            times=each / math.sqrt(least * most),
        )
    ]


def _sums(values: np.ndarray, width: float, height: float, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """The sum in each rectangle of a lattice; those at the far edges are cut short."""
    shape = shape or (math.ceil(len(values) / height), math.ceil(values.shape[1] / width))
    rows, columns = (
        np.minimum(np.round(np.arange(squares + 1) * step).astype(int), length)
        for squares, step, length in zip(shape, (height, width), values.shape)
    )
    return np.diff(np.diff(cv2.integral(values)[np.ix_(rows, columns)], axis=0), axis=1)


def _is_leaf(picture: np.ndarray, colour: Sequence[float]) -> np.ndarray:
    """1 for each pixel that has the plants' colour, else 0."""
    return np.minimum(cv2.transform(picture, np.array([colour])) & ~cv2.inRange(picture, (FILL,) * 3, (FILL,) * 3), 1)


def learn_foliage(pictures: Sequence[np.ndarray], labels: Sequence[Plants]) -> Foliage:
    """Fisher's line between the colours at the plants' centres and those of all the ground, and what it shows."""
    step = max(1, round(math.sqrt(sum(picture.size for picture in pictures) / 1e6)))
    ground = np.vstack([picture[::step, ::step].reshape(-1, 3) for picture in pictures])
    shown = (ground != FILL).any(axis=1)
    ground = ground[shown] if shown.sum() > 1 else ground
    centres = np.vstack([_around_centres(picture, plants) for picture, plants in zip(pictures, labels)])
    spread = np.cov(ground.T) + np.cov(centres.T) + np.eye(3)
    line = np.linalg.solve(spread, centres.mean(axis=0) - ground.mean(axis=0))
    line /= np.linalg.norm(line) or 1
    first, second, third = line.tolist()
    colour = (first, second, third, float(0.5 - (np.median(centres @ line) + np.median(ground @ line)) / 2))
    leaves = np.array([np.count_nonzero(_is_leaf(picture, colour)) for picture in pictures]) + 1.0
    plants = np.array([len(each) for each in labels])
    ratios = np.append((leaves / plants)[plants >= FEWEST_PLANTS], leaves.sum() / plants.sum())
    least, most = np.quantile(ratios, (0.05, 0.95), method="nearest").tolist()
    return Foliage(colour=colour, pixels_per_plant=(least, most), density=plants.sum() / (len(ground) * step**2))


def _around_centres(picture: np.ndarray, plants: Plants) -> np.ndarray:
    offsets = np.array([(0, 0), (2, 0), (-2, 0), (0, 2), (0, -2)])
    x, y = (plants.centres[:, None] + offsets).reshape(-1, 2).astype(int).clip(0, np.array(picture.shape[1::-1]) - 1).T
    return picture[y, x]
