"""Foliage and vegetation indices, for each plant and for each plot."""

import numpy as np
import shapely

from msdetect.core.grid import Window
from msdetect.core.parallel import ordered_map
from msdetect.core.plants import Plants
from msdetect.core.progress import track
from msdetect.field.ground import ratio
from msdetect.imagery.foliage import Foliage, available_indices
from msdetect.imagery.scene import Scene
from msdetect.reporting.masks import numbers_of

_BLOCK = 1024
_LARGE_PLOT = 1e6  # Plots of more pixels are measured at half size.


def plant_canopies(foliage: Foliage, plants: Plants) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The square pixels of foliage in each plant's box, and each index's mean over it. Points get NaN."""
    indices = available_indices(foliage.scene)
    measured = np.full((1 + len(indices), len(plants)), np.nan)
    measured[:, ~plants.is_point] = foliage.in_boxes(plants.boxes[~plants.is_point], indices)
    return measured[0] * plants.sizes.prod(axis=1), dict(zip(map(str.lower, indices), measured[1:]))


def plot_canopies(scene: Scene, foliage: Foliage | None, plots: np.ndarray) -> dict[str, np.ndarray]:
    """One value for each of the `plots`, which are polygons in the scene's pixels, by heading.

    `plot_ndvi` and the like are means over the whole plot. With `foliage`, there are also `cover_percent`, and
    `mean_ndvi` and the like over the foliage alone.
    """
    indices = available_indices(scene)
    if not indices:
        return {}
    shrink = 2 if np.median(shapely.area(plots)) > _LARGE_PLOT else 1
    blocks, tree = scene.grid.window.blocks(_BLOCK * shrink, _BLOCK * shrink), shapely.STRtree(plots)

    def sums_in(block: Window) -> tuple[np.ndarray, np.ndarray]:
        """The plots in a block, and for each the sums of 1 and of every index: over all pixels, and over foliage."""
        inside = tree.query(shapely.box(*block), "intersects")
        if not len(inside):
            return inside, np.empty((2, 1 + len(indices), 0))
        shape = -(-block.height // shrink), -(-block.width // shrink)
        planes = foliage.read(block, shape, indices) if foliage else _without_foliage(scene, block, shape, indices)
        plot = np.where(np.isfinite(planes[0]), numbers_of(plots[inside], block, shape), 0)
        group = (2 * plot + (planes[0] == 1)).ravel()
        sums = [np.bincount(group, weights, 2 * len(inside) + 2) for weights in (None, *map(np.ravel, planes[1:]))]
        soil, leaves = np.reshape(sums, (len(sums), -1, 2))[:, 1:].transpose(2, 0, 1)
        return inside, np.array([soil + leaves, leaves])

    totals = np.zeros((2, 1 + len(indices), len(plots)))
    for inside, sums in track(ordered_map(sums_in, blocks), "Measuring cover", len(blocks)):
        totals[..., inside] += sums
    (pixels, *over_plot), (leaves, *over_leaves) = totals
    names = [index.lower() for index in indices]
    columns = {f"plot_{name}": ratio(total, pixels) for name, total in zip(names, over_plot)}
    if foliage is None:
        return columns
    means = {f"mean_{name}": ratio(total, leaves) for name, total in zip(names, over_leaves)}
    return {"cover_percent": 100 * ratio(leaves, pixels)} | means | columns


def _without_foliage(scene: Scene, window: Window, shape: tuple[int, int], indices: list[str]) -> np.ndarray:
    """What `Foliage.read` would give if every pixel were soil."""
    pixels = scene.read(window, indices, shape)
    soil = np.zeros(shape) if pixels.valid is None else np.where(pixels.valid, 0, np.nan)
    return np.concatenate([soil[None], pixels.data])
