"""Telling foliage from soil, by one threshold on a vegetation index for the whole scene."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from msdetect.core.bands import COLOUR, INDICES
from msdetect.core.errors import InputError
from msdetect.core.grid import Window
from msdetect.core.parallel import ordered_map
from msdetect.core.plants import Plants
from msdetect.imagery.scene import Scene


class _Limits(NamedTuple):
    most_soil: float  # Anything above this is foliage, in any field.
    least_contrast: float  # Two groups of pixels that differ by less are both soil.


# Colour imagery, whose index is EXG, is judged by excess green minus excess red, which a blue shadow hardly changes.
_LIMITS = {
    "NDVI": _Limits(0.45, 0.12),
    "NDRE": _Limits(0.2, 0.06),
    "GNDVI": _Limits(0.45, 0.1),
    "EXG": _Limits(0, 0.15),
}
_BLACK = 45  # Of R + G + B in 8 bits. The hue of a darker pixel is noise, so it is never foliage.
_SAMPLES = 14  # A box is sampled at this many places each way.
_BLOCK = 1024  # Boxes are read in blocks of this many pixels each way, after any shrinking.
_LATTICE, _LATTICE_SIDE = 6, 160  # The scene is judged from 6 × 6 windows of 160 pixels.
_BOXES_AT_ONCE = 2048
_LEAST_ON_PLANTS = 0.3  # The share of foliage in the middle of the plants, below which the index does not see them.


@dataclass(frozen=True, eq=False)
class Foliage:
    """Which pixels of a scene are leaves. Crop and weeds are not told apart."""

    scene: Scene
    index: str
    threshold: float

    def read(self, window: Window, shape: tuple[int, int] | None = None, indices: Sequence[str] = ()) -> np.ndarray:
        """A window, resampled to `shape` if given, as (1 + indices, height, width) floats that are NaN on nodata.

        The first plane is 1 on foliage and 0 on soil. The others hold the vegetation `indices`.
        """
        planes = _read_greenness(self.scene, self.index, window, shape, indices)
        planes[0] = np.heaviside(planes[0] - self.threshold, 0)
        return planes

    def in_boxes(self, boxes: np.ndarray, indices: Sequence[str] = ()) -> np.ndarray:
        """(1 + indices, boxes): the share of each (left, top, right, bottom) box that is foliage, then each index's
        mean over that foliage. NaN where a box has no data, or no foliage to take a mean of.
        """

        def measure(group: np.ndarray) -> np.ndarray:
            parts = _sample_boxes(self.scene, boxes[group], lambda window, shape: self.read(window, shape, indices))
            return np.hstack([_share_and_means(samples) for samples in parts])

        measured = np.full((1 + len(indices), len(boxes)), np.nan)
        groups = _groups(boxes)
        for group, values in zip(groups, ordered_map(measure, groups)):
            measured[:, group] = values
        return measured


def available_indices(scene: Scene) -> list[str]:
    """The vegetation indices that the scene's bands give, the best for finding foliage first."""
    found: list[str] = []
    for index in INDICES:
        with suppress(InputError):
            found += scene.resolve([index])
    return found


def find_foliage(scene: Scene, plants: Plants | None = None) -> Foliage | None:
    """Choose the threshold between foliage and soil. `plants`, if the scene has been counted, sharpen and test it.

    Returns None where no threshold can be trusted: the bands give no index, nothing is clearly greener than the
    rest, or the plants are no greener than the ground between them.
    """
    indices = available_indices(scene)
    if not indices:
        return None
    index = indices[0]
    ground = _finite([_read_greenness(scene, index, window)[0] for window in _lattice(scene.grid.window)])
    on_plants = _greenness_of_plants(scene, index, plants) if plants else np.empty(0)
    # Seedlings cover too little ground to form a group of their own, so they are given as much weight as the rest.
    values = np.r_[ground, np.resize(on_plants, len(ground))] if len(on_plants) else ground
    if len(values) < 2:
        return None
    split, contrast = _otsu(values)
    most_soil, least_contrast = _LIMITS[index]
    if split < most_soil and contrast < least_contrast:
        return None
    threshold = min(split, most_soil)
    if len(on_plants) and np.mean(on_plants > threshold) < max(_LEAST_ON_PLANTS, 0.9 * np.mean(ground > threshold)):
        return None
    return Foliage(scene, index, threshold)


def _read_greenness(
    scene: Scene, index: str, window: Window, shape: tuple[int, int] | None = None, others: Sequence[str] = ()
) -> np.ndarray:
    """The plane that is compared with the threshold, then the `others`; NaN on nodata."""
    inputs = COLOUR if index == "EXG" else (index,)
    bands = list(dict.fromkeys([*inputs, *others]))
    pixels = scene.read(window, bands, shape)
    data = pixels.data.astype(np.float32, copy=False)
    greenness = data[0]
    if index == "EXG":  # Meyer and Neto (2008).
        red, green, blue = data[:3]
        total = red + green + blue
        is_lit = total > (_BLACK if scene.is_8_bit("G") else 0)
        greenness = np.divide(3 * green - 2.4 * red - blue, total, out=np.full_like(total, -np.inf), where=is_lit)
    planes = np.stack([greenness, *(data[bands.index(name)] for name in others)])
    if pixels.valid is not None:
        planes[:, ~pixels.valid] = np.nan
    return planes


def _lattice(whole: Window) -> list[Window]:
    def starts(length: int) -> list[int]:
        across = min(_LATTICE, -(-length // _LATTICE_SIDE))
        return [max(0, int((step + 0.5) * length / across) - _LATTICE_SIDE // 2) for step in range(across)]

    corners = [(left, top) for top in starts(whole.height) for left in starts(whole.width)]
    return [Window(x, y, x + _LATTICE_SIDE, y + _LATTICE_SIDE).intersection(whole) for x, y in corners]


def _greenness_of_plants(scene: Scene, index: str, plants: Plants) -> np.ndarray:
    """Samples from the middle halves of some plants, in a few parts of the scene."""
    boxes = Plants.from_centres(plants.centres, np.maximum(plants.sizes / 2, 3)).boxes
    groups = _groups(boxes)
    chosen = [boxes[group[:: 1 + len(group) // 200]] for group in groups[:: 1 + len(groups) // _LATTICE]]

    def read(window: Window, shape: tuple[int, int]) -> np.ndarray:
        return _read_greenness(scene, index, window, shape)

    return _finite([samples for some in chosen for samples in _sample_boxes(scene, some, read)])


def _groups(boxes: np.ndarray) -> list[np.ndarray]:
    """The indices of boxes that lie close enough to be read together."""
    if not len(boxes):
        return []
    column, row = ((boxes[:, :2] + boxes[:, 2:]) // (2 * _BLOCK * _shrinkage(boxes))).astype(int).T
    keys = row * (np.ptp(column) + 1) + column
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)


def _shrinkage(boxes: np.ndarray) -> int:
    return max(1, int(np.median(boxes[:, 2:] - boxes[:, :2]) / _SAMPLES))


def _sample_boxes(
    scene: Scene, boxes: np.ndarray, read: Callable[[Window, tuple[int, int]], np.ndarray]
) -> Iterator[np.ndarray]:
    """Read the ground under some boxes once, and yield (planes, boxes, samples) for a few of them at a time."""
    shrink, limit = _shrinkage(boxes), np.array([scene.grid.width, scene.grid.height])
    low = (boxes[:, :2].min(axis=0) // shrink * shrink).clip(0, limit - 1).astype(int)
    high = (np.ceil(boxes[:, 2:].max(axis=0) / shrink) * shrink).clip(low + 1, limit).astype(int)
    size = -((low - high) // shrink)
    planes = read(Window(*low.tolist(), *high.tolist()), (int(size[1]), int(size[0])))
    shares = ((np.arange(_SAMPLES) + 0.5) / _SAMPLES)[:, None]
    for some in np.split(boxes, range(_BOXES_AT_ONCE, len(boxes), _BOXES_AT_ONCE)):
        places = (some[:, None, :2] * (1 - shares) + some[:, None, 2:] * shares - low) * size / (high - low)
        x, y = places.clip(0, size - 1).astype(int).transpose(2, 0, 1)
        yield planes[:, y[:, :, None], x[:, None, :]].reshape(len(planes), len(some), -1)


def _share_and_means(samples: np.ndarray) -> np.ndarray:
    is_leaf = samples[0] == 1
    leaves, seen = is_leaf.sum(axis=1), np.isfinite(samples[0]).sum(axis=1)
    with np.errstate(invalid="ignore"):
        return np.vstack([leaves / seen, samples[1:].sum(axis=2, where=is_leaf) / leaves])


def _finite(parts: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([part[np.isfinite(part)] for part in parts])


def _otsu(values: np.ndarray) -> tuple[float, float]:
    """The level that best splits values into two groups (Otsu 1979), and the difference between their means."""
    ordered = np.sort(values[:: 1 + len(values) // 200_000]).astype(float)
    ordered = ordered.clip(ordered[len(ordered) // 50])  # A few odd pixels must not form the lower group.
    below = np.arange(1, len(ordered))
    excess = np.cumsum(ordered - ordered.mean())[:-1]
    split = int(np.argmax(excess**2 / (below * below[::-1]))) + 1
    return float(ordered[split - 1 : split + 1].mean()), float(ordered[split:].mean() - ordered[:split].mean())
