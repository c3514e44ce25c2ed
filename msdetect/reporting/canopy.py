"""Each plant's canopy area and mean vegetation indices, read from the imagery inside its box."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from msdetect.core.bands import INDICES
from msdetect.core.errors import InputError
from msdetect.core.grid import Window
from msdetect.core.parallel import ordered_map
from msdetect.core.plants import Plants
from msdetect.core.progress import track
from msdetect.field.plane import chunks, sample
from msdetect.imagery.scene import Scene

_SAMPLES = 14  # A box is sampled at this many places each way.
_BLOCK = 1024  # In the pixels that are read.
_MOST_SOIL = {"NDVI": 0.45, "NDRE": 0.2, "GNDVI": 0.45, "EXG": 0.15}  # Above these, it is foliage in any field.


def available_indices(scene: Scene) -> list[str]:
    found: list[str] = []
    for index in INDICES:
        with suppress(InputError):
            found += scene.resolve([index])
    return found


def measure_canopies(scene: Scene, plants: Plants, indices: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Square pixels of foliage in each box, and (plants, indices) means over that foliage; NaN where there is none.

    The first index tells foliage from soil, by one threshold for the scene.
    """
    shrink = max(1, int(np.median(plants.sizes) / _SAMPLES))
    cells = (plants.centres // (_BLOCK * shrink)).astype(int)
    keys = cells[:, 1] * (scene.grid.width + 1) + cells[:, 0]
    order = np.argsort(keys, kind="stable")
    blocks = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)

    def around(block: np.ndarray) -> np.ndarray:
        some = plants[block[sample(len(block), 200)]]
        return _reader(scene, Plants.from_centres(some.centres, 1.6 * some.sizes), indices[:1], shrink)(slice(None))

    values = np.concatenate([around(blocks[i]).ravel() for i in sample(len(blocks), 6)])
    threshold = min(_otsu(values[np.isfinite(values)]), _MOST_SOIL[indices[0]])
    areas, means = np.full(len(plants), np.nan), np.full((len(plants), len(indices)), np.nan)

    def measure(block: np.ndarray) -> None:
        read = _reader(scene, plants[block], indices, shrink)
        for part in chunks(len(block), 2048):
            samples = read(part)
            is_leaf = samples[0] > threshold
            leaves = is_leaf.sum(axis=1)
            areas[block[part]] = leaves / _SAMPLES**2
            means[block[part]] = (samples.sum(axis=2, where=is_leaf) / np.where(leaves, leaves, np.nan)).T

    for _ in track(ordered_map(measure, blocks), "Measuring canopies", len(blocks)):
        pass
    areas[plants.is_point], means[plants.is_point] = np.nan, np.nan
    return areas * plants.sizes.prod(axis=1), means


def _reader(scene: Scene, plants: Plants, indices: list[str], shrink: int) -> Callable[[slice], np.ndarray]:
    """Read the ground under some plants. The result gives (indices, plants, samples) for a slice of them."""
    limit = np.array([scene.grid.width, scene.grid.height])
    low = (plants.boxes[:, :2].min(axis=0) // shrink * shrink).clip(0, limit - 1).astype(int)
    high = (np.ceil(plants.boxes[:, 2:].max(axis=0) / shrink) * shrink).clip(low + 1, limit).astype(int)
    size = -((low - high) // shrink)
    pixels = scene.read(Window(*low.tolist(), *high.tolist()), indices, (int(size[1]), int(size[0])))
    data = pixels.data if pixels.valid is None else np.where(pixels.valid, pixels.data, np.float32("nan"))
    shares = ((np.arange(_SAMPLES) + 0.5) / _SAMPLES)[:, None]

    def read(part: slice) -> np.ndarray:
        places = (plants.boxes[part, None, :2] + plants.sizes[part, None] * shares - low) * size / (high - low)
        x, y = places.clip(0, size - 1).astype(int).transpose(2, 0, 1)
        return data[:, y[:, :, None], x[:, None, :]].reshape(len(indices), len(x), -1)

    return read


def _otsu(values: np.ndarray) -> float:
    """The level that best splits values into two groups (Otsu 1979)."""
    if len(values) < 2:
        return np.inf
    ordered = np.sort(values).astype(float)
    below = np.arange(1, len(ordered))
    excess = np.cumsum(ordered - ordered.mean())[:-1]
    split = int(np.argmax(excess**2 / (below * below[::-1])))
    return float(ordered[split : split + 2].mean())
