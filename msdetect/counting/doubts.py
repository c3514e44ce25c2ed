"""Noticing imagery unlike what a model learnt from."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import shapely

from msdetect.core.count import CountMap
from msdetect.core.model import Card, Foliage
from msdetect.core.notes import Note
from msdetect.core.plants import Plants
from msdetect.counting.scale import FEWEST_PLANTS, is_unsure, typical_size
from msdetect.imagery.brightness import FILL

_SIZE_TOLERANCE, _COLOUR_TOLERANCE, _FOLIAGE_TOLERANCE = 1.3, 1.4, 1.6
_SQUARE = 256  # Foliage and plants are compared in squares of this many working pixels,
_FEWEST_SAMPLES = 16  # and of at least this many pixels of the picture.
_MOST_VALUES = 6e6  # A larger picture is halved first.
_FEWEST_IN_A_SQUARE = 3
_SPARSEST, _LUSHEST = 1 / 30, 4  # Of the plants, and the foliage, that the training imagery has on as much ground.
_UNLIKE = (
    "This imagery is unlike what the model learnt from: {}, so the count may be far off. Check the preview and the "
    "bands; then label a few patches with `msdetect label`, and train again."
)
_UNCHECKED = Note.of(
    "model-unchecked",
    "The model learnt this field without labels, and nobody has checked its count. Look at the preview. "
    "Correct a few patches with `msdetect label` or `msdetect serve`.",
)
_NO_CROP = Note.of(
    "crop-not-recognised",
    "Too few plants stand out in this imagery to tell what the crop is, so this count may be far off. "
    "Mark the plants in a few patches with `msdetect label` or `msdetect serve`, and train.",
)


def doubts_about(
    card: Card, found: Plants | CountMap, picture: np.ndarray, shrinkage: int, ground: shapely.Geometry
) -> tuple[str, ...]:
    """Why a count may be wrong. Lengths are in working pixels, of which `shrinkage` make one of the picture."""
    if card.is_auto:
        return (_UNCHECKED if card.training.get("steps") else _NO_CROP,)
    if card.validation is None:
        return ("The model is uncalibrated, so this count is only a rough first look.",)
    cause = _odd_plants(card, found, ground) if isinstance(found, Plants) else None
    if not cause and card.foliage:
        cause = _odd_foliage(card.foliage, found, picture, shrinkage, ground)
    return (_UNLIKE.format(cause),) if cause else ()


def _odd_plants(card: Card, found: Plants, ground: shapely.Geometry) -> str | None:
    plants = found[shapely.intersects_xy(ground, found.centres)]
    if len(plants) < FEWEST_PLANTS:
        return None
    if is_unsure(plants, card):
        return "it is unsure of most plants"
    fits = _is_near(typical_size(plants), card.plant_pixels or (0, math.inf), _SIZE_TOLERANCE)
    return None if fits else "the plants differ in size"


def _odd_foliage(
    usual: Foliage, found: Plants | CountMap, picture: np.ndarray, shrinkage: int, ground: shapely.Geometry
) -> str | None:
    """Colour sees the plants that the network misses. The median square decides, so a verge or a wood does not."""
    if picture.size > _MOST_VALUES:
        picture, shrinkage = cv2.resize(picture, None, None, 0.5, 0.5, cv2.INTER_NEAREST), 2 * shrinkage
    side = max(_FEWEST_SAMPLES, round(_SQUARE / shrinkage))
    leafiness = _leafiness(picture, usual.colour)
    layers = np.ones_like(leafiness), np.minimum(leafiness, 1), leafiness
    sums = [_sums(layer, side, side) * shrinkage**2 for layer in layers]
    y, x = np.indices(sums[0].shape) * side * shrinkage
    inside = shapely.intersects(ground, shapely.box(x, y, x + side * shrinkage, y + side * shrinkage))
    areas, leaves, colours, plants = (
        one[inside] for one in (*sums, _plants_in_squares(found, side * shrinkage, x.shape))
    )
    least, most = usual.pixels_per_plant
    if plants.sum() < _SPARSEST * usual.density * ground.area - 1:
        return "it finds hardly any plants"
    busy = np.maximum(plants, leaves / most) >= _FEWEST_IN_A_SQUARE
    if np.maximum(plants, leaves / most)[busy].sum() < FEWEST_PLANTS:
        return None
    each = np.median(leaves[busy] / np.maximum(plants[busy], 0.5))
    tolerance = _FOLIAGE_TOLERANCE if isinstance(found, Plants) else _SIZE_TOLERANCE  # A regressor has no other check.
    if each > most * tolerance:
        return "there is much more foliage than the counted plants explain"
    if each < least / tolerance:
        return "the counted plants show much less foliage"
    if np.median(leaves / areas) > _LUSHEST * usual.density * most:
        return "foliage covers much more of the ground"
    vividness = np.median(colours[busy] / np.maximum(leaves[busy], 1))
    return None if _is_near(vividness, usual.vividness, _COLOUR_TOLERANCE) else "the foliage has another colour"


def _is_near(value: float, usual: tuple[float, float], tolerance: float) -> bool:
    return usual[0] / tolerance <= value <= usual[1] * tolerance


def _plants_in_squares(found: Plants | CountMap, side: int, shape: tuple[int, ...]) -> np.ndarray:
    if isinstance(found, CountMap):
        return _sums(found.values, side / found.cell[0], side / found.cell[1], shape)
    x, y = found.centres.T
    return np.histogram2d(y, x, [np.arange(squares + 1) * side for squares in shape])[0]


def _sums(values: np.ndarray, width: float, height: float, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """The sum in each rectangle of a lattice; those at the far edges are cut short."""
    shape = shape or (math.ceil(len(values) / height), math.ceil(values.shape[1] / width))
    rows, columns = (
        np.minimum(np.round(np.arange(squares + 1) * step).astype(int), length)
        for squares, step, length in zip(shape, (height, width), values.shape)
    )
    return np.diff(np.diff(cv2.integral(values)[np.ix_(rows, columns)], axis=0), axis=1)


def _leafiness(picture: np.ndarray, colour: Sequence[float]) -> np.ndarray:
    """For each pixel, 0 unless it has the plants' colour, and then how strongly."""
    return cv2.transform(picture, np.array([colour])) & ~cv2.inRange(picture, (FILL,) * 3, (FILL,) * 3)


def learn_foliage(pictures: Sequence[np.ndarray], labels: Sequence[Plants]) -> Foliage:
    """Fisher's line between the colours at the plants' centres and those of all the ground, and what it shows."""
    step = max(1, round(math.sqrt(sum(picture.size for picture in pictures) / 1e6)))
    ground = np.vstack([picture[::step, ::step].reshape(-1, 3) for picture in pictures])
    shown = (ground != FILL).any(axis=1)
    ground = ground[shown] if shown.sum() > 1 else ground
    hearts = np.vstack([_around_centres(picture, plants) for picture, plants in zip(pictures, labels)])
    spread = np.cov(ground.T) + np.cov(hearts.T) + np.eye(3)
    line = np.linalg.solve(spread, hearts.mean(axis=0) - ground.mean(axis=0))
    line /= np.linalg.norm(line) or 1
    first, second, third = line.tolist()
    colour = (first, second, third, float(0.5 - (np.median(hearts @ line) + np.median(ground @ line)) / 2))
    maps = (_leafiness(picture, colour) for picture in pictures)
    leaves, colours = np.array([(np.count_nonzero(one), one.sum()) for one in maps]).T + 1.0
    plants = np.array([len(each) for each in labels])

    def among_scenes(above: np.ndarray, below: np.ndarray) -> tuple[float, float]:
        ratios = np.append((above / below)[plants >= FEWEST_PLANTS], above.sum() / below.sum())
        return tuple(np.quantile(ratios, (0.05, 0.95), method="nearest").tolist())

    return Foliage(
        colour=colour,
        pixels_per_plant=among_scenes(leaves, plants),
        vividness=among_scenes(colours, leaves),
        density=plants.sum() / (len(ground) * step**2),
    )


def _around_centres(picture: np.ndarray, plants: Plants) -> np.ndarray:
    offsets = np.array([(0, 0), (2, 0), (-2, 0), (0, 2), (0, -2)])
    x, y = (plants.centres[:, None] + offsets).reshape(-1, 2).astype(int).clip(0, np.array(picture.shape[1::-1]) - 1).T
    return picture[y, x]
