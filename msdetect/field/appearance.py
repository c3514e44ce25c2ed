"""What the imagery shows at an empty place, judged by how the counted plants and the ground between them look."""

from dataclasses import dataclass

import cv2
import numpy as np

from msdetect.core.count import Count
from msdetect.core.errors import InputError
from msdetect.core.grid import Window
from msdetect.core.parallel import ordered_map
from msdetect.field.ground import pixel_size
from msdetect.field.plane import as_points, sample
from msdetect.imagery.scene import Scene
from msdetect.imagery.sources import open_scene

_SPOT = 5  # A spot is read as this many pixels each way.
_BLOCK = 512  # Spots are read in blocks of this many of those pixels each way.
_FEWEST_EXAMPLES = 20
_SHRINKAGE = 0.2  # Keeps the scale from resting on small differences between bands, which other foliage lacks.
_LEAST_LEAFY = 0.35  # The share of plants that must look unlike the ground. The rest may be too small to see.
_MOST_PLACES = 100  # That serve as examples of bare ground, which most of them are.


def imagery_of(count: Count) -> Scene | None:
    """The scene that was counted, if it is still there and unchanged."""
    if count.scene is not None or not count.bands:
        return count.scene
    try:
        scene = open_scene(count.tiles or count.source, count.bands)
    except InputError:
        return None
    is_same = scene.grid.window == count.grid.window and count.signature in (None, scene.signature)
    return scene if is_same else None


@dataclass(frozen=True, eq=False)
class Appearance:
    """A scale of colours that runs from the palest ground to the plants. Positions are complex, in metres or pixels."""

    scene: Scene
    side: float  # Of the spot that is read at each position.
    axis: np.ndarray
    foliage: float  # The scale's value above which a spot is foliage; infinite if plants look like the ground.
    pale: float  # Hardly any of the field's ground is below this.

    def of(self, positions: np.ndarray) -> np.ndarray:
        """Each position's value on the scale; NaN on nodata."""
        return (_colours(self.scene, positions.ravel(), self.side) @ self.axis).reshape(positions.shape)

    def on_track(self, positions: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Whether a narrow strip of pale ground leads from each position across its row, which runs along `steps`.

        A strip along the row may be a ridge or a film, and a wide one may be soil on which the crop failed.
        """
        ways = steps[:, None, None] * np.exp(1j * np.radians(np.r_[30:151:10, 210:331:10]))[:, None]
        values = self.of(positions[:, None, None] + ways * np.array([0.5, 1, 1.5, 1 + 0.8j, 1 - 0.8j]))
        return ((values[..., :3] < self.pale).all(axis=2) & (values[..., 3:] > self.pale).all(axis=2)).any(axis=1)


def learn_appearance(
    scene: Scene, places: np.ndarray, plants: np.ndarray, grounds: list[np.ndarray], side: float
) -> tuple[Appearance, np.ndarray] | None:
    """The scale that best tells some plants from every kind of ground, and the values of the empty places on it."""
    groups = [places, plants, *grounds]
    looks = np.split(_colours(scene, np.concatenate(groups), side), np.cumsum([len(group) for group in groups])[:-1])
    of_places, of_plants, *of_grounds = (values[np.isfinite(values).all(axis=1)] for values in looks)
    of_ground = np.vstack([*of_grounds, of_places[sample(len(of_places), min(_MOST_PLACES, len(of_plants) // 4))]])
    if min(len(of_plants), len(of_ground)) < _FEWEST_EXAMPLES:
        return None
    # Fisher's discriminant, about medians, since some of the ground lies under leaves.
    spread = _shrunk(np.cov(of_plants.T) + np.cov(of_ground.T))
    axis = np.linalg.solve(spread, np.median(of_plants, axis=0) - np.median(of_ground, axis=0))
    on_plants, on_ground = of_plants @ axis, of_ground @ axis
    limits = [np.quantile(values @ axis, 0.9) for values in of_grounds if len(values) >= _FEWEST_EXAMPLES]
    foliage = max((np.quantile(on_plants, 0.7) + np.median(on_ground)) / 2, np.quantile(on_plants, 0.05), *limits)
    foliage = foliage if np.mean(on_plants > foliage) > _LEAST_LEAFY else np.inf
    return Appearance(scene, side, axis, foliage, np.quantile(on_ground, 0.08)), looks[0] @ axis


def blend_into_canopy(scene: Scene, places: np.ndarray, plants: np.ndarray, side: float) -> np.ndarray:
    """Which places have colours that plants have too. In a closed canopy, a real gap shows as a hole."""
    of_places, of_plants = np.split(_colours(scene, np.r_[places, plants], side), [len(places)])
    of_plants = of_plants[np.isfinite(of_plants).all(axis=1)]
    if len(of_plants) < _FEWEST_EXAMPLES:
        return np.zeros(len(places), bool)
    middle, inverse = np.median(of_plants, axis=0), np.linalg.inv(_shrunk(np.cov(of_plants.T)))
    odd_places, odd_plants = (
        ((looks - middle) @ inverse * (looks - middle)).sum(1) for looks in (of_places, of_plants)
    )
    return odd_places <= np.quantile(odd_plants, 0.95)


def _shrunk(spread: np.ndarray) -> np.ndarray:
    return spread + _SHRINKAGE * np.diag(np.diag(spread)) + 1e-12 * np.eye(len(spread))


def _colours(scene: Scene, positions: np.ndarray, side: float) -> np.ndarray:
    """(n, 2 × bands): each band's mean in the spot around each position, and its share of them all."""
    scale = pixel_size(scene.grid)
    points, side = as_points(positions) / scale, side / scale.mean()
    shrink, limit = max(1, int(side / _SPOT)), np.array([scene.grid.width, scene.grid.height])
    width = max(1, round(side / shrink))
    points = points.clip(0, limit - 1)
    block = np.unique((points // (_BLOCK * shrink)) @ [1, limit[0]], return_inverse=True)[1]
    order = np.argsort(block, kind="stable")

    def read(group: np.ndarray) -> np.ndarray:
        low = ((points[group].min(axis=0) - side) // shrink * shrink).clip(0).astype(int)
        high = np.minimum(np.ceil((points[group].max(axis=0) + side + 1) / shrink) * shrink, limit).astype(int)
        size = -((low - high) // shrink)
        pixels = scene.read(Window(*low.tolist(), *high.tolist()), None, (int(size[1]), int(size[0])))
        x, y = ((points[group] - low) * size / (high - low)).astype(int).T
        means = np.stack(
            [cv2.blur(np.nan_to_num(band.astype(np.float32)), (width, width))[y, x] for band in pixels.data]
        )
        if pixels.valid is not None:
            means[:, cv2.erode(pixels.valid.view(np.uint8), np.ones((width, width), np.uint8))[y, x] == 0] = np.nan
        return means.T

    means = np.empty((len(points), len(scene.bands)))
    means[order] = np.vstack(list(ordered_map(read, np.split(order, np.flatnonzero(np.diff(block[order])) + 1))))
    return np.hstack([means, means / np.abs(means).sum(axis=1, keepdims=True).clip(1e-9)])
