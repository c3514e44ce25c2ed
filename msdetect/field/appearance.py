"""What the imagery shows at an empty place, judged by how the counted plants and the ground between them look."""

from dataclasses import dataclass

import cv2
import numpy as np

from msdetect.core.grid import Window
from msdetect.core.parallel import ordered_map
from msdetect.core.plants import Plants
from msdetect.field.ground import pixel_size
from msdetect.field.plane import as_points, sample
from msdetect.imagery.foliage import find_foliage
from msdetect.imagery.scene import Scene

_SPOT = 5  # A spot is read as this many pixels each way.
_BLOCK = 512  # Spots are read in blocks of this many of those pixels each way.
_FEWEST_EXAMPLES = 20
_MOST_PALE = 2000  # Only the palest places are searched for a track, which bounds the time.
_ALL_OVER = 0.95  # Of a spot.
_SHRINKAGE = 0.2  # Keeps the scale from resting on small differences between bands, which other foliage lacks.
_LEAST_LEAFY = 0.35  # The share of plants that must look unlike the ground. The rest may be too small to see.
_MOST_PLACES = 100  # That serve as examples of bare ground, which most of them are.


@dataclass(frozen=True)
class Spots:
    """Reads a scene's mean colour in small squares. Positions are complex, and in metres or pixels, as `side` is."""

    scene: Scene
    side: float

    def colours_of(self, *groups: np.ndarray) -> list[np.ndarray]:
        """For each group of positions, (n, bands) means; NaN on nodata. The scene is read once for all."""
        means = _read_spots(self.scene, np.concatenate(groups), self.side)
        return np.split(means, np.cumsum([len(group) for group in groups])[:-1])


def looks_like_plants(places: np.ndarray, plants: np.ndarray, grounds: list[np.ndarray]) -> np.ndarray:
    """Which places have the plants' colours, and not those of any kind of ground. None do if these look alike."""
    looks = [np.hstack([c, c / np.abs(c).sum(axis=1, keepdims=True).clip(1e-9)]) for c in (places, plants, *grounds)]
    of_places, of_plants, *of_grounds = (values[np.isfinite(values).all(axis=1)] for values in looks)
    of_ground = np.vstack([*of_grounds, of_places[sample(len(of_places), min(_MOST_PLACES, len(of_plants) // 4))]])
    if min(len(of_plants), len(of_ground)) < _FEWEST_EXAMPLES:
        return np.zeros(len(places), bool)
    # Fisher's discriminant, about medians, since some of the ground lies under leaves.
    spread = np.cov(of_plants.T) + np.cov(of_ground.T)
    spread += _SHRINKAGE * np.diag(np.diag(spread)) + 1e-12 * np.eye(len(spread))
    axis = np.linalg.solve(spread, np.median(of_plants, axis=0) - np.median(of_ground, axis=0))
    on_plants = of_plants @ axis
    halfway = (np.quantile(on_plants, 0.7) + np.median(of_ground @ axis)) / 2
    limits = [np.quantile(values @ axis, 0.9) for values in of_grounds if len(values) >= _FEWEST_EXAMPLES]
    least = max(halfway, np.quantile(on_plants, 0.05), *limits)
    return (looks[0] @ axis > least) & (np.mean(on_plants > least) > _LEAST_LEAFY)


def on_track(
    spots: Spots, places: np.ndarray, steps: np.ndarray, colours: np.ndarray, ground: np.ndarray
) -> np.ndarray:
    """Whether a narrow strip, paler than the `ground`'s colours, leads from each place across its row.

    `steps` point along the rows. A strip along a row may be a ridge or a film, and a wide one may be poor soil.
    """
    is_track, usual = np.zeros(len(places), bool), ground.sum(axis=1)[np.isfinite(ground).all(axis=1)]
    if len(usual) < _FEWEST_EXAMPLES:
        return is_track
    pale = max(np.quantile(usual, 0.92), 1.1 * np.median(usual))
    palest = np.argsort(-colours.sum(axis=1))[: min(_MOST_PALE, np.sum(colours.sum(axis=1) > pale))]
    if len(palest):
        ways = steps[palest, None, None] * np.exp(1j * np.radians(np.r_[30:151:10, 210:331:10]))[:, None]
        probes = places[palest, None, None] + ways * np.array([0.5, 1, 1.5, 1 + 0.8j, 1 - 0.8j])
        is_pale = spots.colours_of(probes.ravel())[0].sum(axis=1).reshape(probes.shape) > pale
        is_track[palest] = (is_pale[..., :3].all(axis=2) & ~is_pale[..., 3:].any(axis=2)).any(axis=1)
    return is_track


def under_canopy(scene: Scene, places: np.ndarray, side: float) -> np.ndarray:
    """Which places are green all over. In a closed canopy, a real gap shows as a hole."""
    foliage, scale = find_foliage(scene), pixel_size(scene.grid)
    if foliage is None:
        return np.zeros(len(places), bool)
    return foliage.in_boxes(Plants.from_centres(as_points(places) / scale, side / scale).boxes)[0] > _ALL_OVER


def _read_spots(scene: Scene, positions: np.ndarray, side: float) -> np.ndarray:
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
    return means
