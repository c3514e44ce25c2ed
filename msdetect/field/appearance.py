"""What the imagery shows at an empty place, judged by how the counted plants and the ground between them look."""

import cv2
import numpy as np

from msdetect.core.count import Count
from msdetect.core.errors import InputError
from msdetect.core.grid import Window
from msdetect.core.parallel import ordered_map
from msdetect.field.plane import sample
from msdetect.imagery.scene import Scene
from msdetect.imagery.sources import open_scene

_SPOT = 5  # A spot is read as this many pixels each way.
_BLOCK = 512  # Spots are read in blocks of this many of those pixels each way.
_FEWEST_EXAMPLES = 20
_MOST_PLACES = 100  # That serve as examples of bare ground, which most of them are.


def imagery_of(count: Count) -> Scene | None:
    """The scene that was counted, if it is still there and unchanged."""
    if count.scene is not None or not count.bands:
        return count.scene
    try:
        scene = open_scene(count.source, count.bands)
    except InputError:
        return None
    is_same = scene.grid.window == count.grid.window and count.signature in (None, scene.signature)
    return scene if is_same else None


def looks_like_plants(
    scene: Scene, places: np.ndarray, plants: np.ndarray, grounds: list[np.ndarray], side: float
) -> np.ndarray:
    """Which places look as the plants do, and unlike every kind of ground. None do if plants and ground look alike.

    All points are (n, 2) pixel positions, and `side` is that of the spot that is compared at each.
    """
    groups = [places, plants, *grounds]
    looks = np.split(_colours(scene, np.vstack(groups), side), np.cumsum([len(group) for group in groups])[:-1])
    of_places, of_plants, *of_grounds = (values[np.isfinite(values).all(axis=1)] for values in looks)
    of_ground = np.vstack([*of_grounds, of_places[sample(len(of_places), min(_MOST_PLACES, len(of_plants) // 4))]])
    if min(len(of_plants), len(of_ground)) < _FEWEST_EXAMPLES:
        return np.zeros(len(places), bool)
    # Fisher's discriminant, about medians, since some of the ground lies under leaves.
    spread = np.cov(of_plants.T) + np.cov(of_ground.T)
    spread += 1e-3 * np.diag(np.diag(spread)) + 1e-12 * np.eye(len(spread))
    axis = np.linalg.solve(spread, np.median(of_plants, axis=0) - np.median(of_ground, axis=0))
    on_plants = of_plants @ axis
    halfway = (np.median(on_plants) + np.median(of_ground @ axis)) / 2
    limits = [np.quantile(values @ axis, 0.9) for values in of_grounds if len(values) >= _FEWEST_EXAMPLES]
    least = max(halfway, np.quantile(on_plants, 0.05), *limits)
    return (looks[0] @ axis > least) & (np.mean(on_plants > least) > 0.6)


def _colours(scene: Scene, points: np.ndarray, side: float) -> np.ndarray:
    """(points, 2 × bands): each band's mean in the spot around each point, and its share of them all."""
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
