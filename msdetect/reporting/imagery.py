"""The imagery behind a count."""

from dataclasses import replace

import cv2
import numpy as np

from msdetect.core.count import Count, Overview
from msdetect.core.grid import Window
from msdetect.core.parallel import ordered_map
from msdetect.imagery.ground import valid_ground
from msdetect.imagery.pictures import picture
from msdetect.imagery.scene import Scene

_OVERVIEW_SIDE = 2560
_STRIP_LINES = 256
_QUICK_PIXELS = 150e6  # A larger mosaic with no reduced copies takes long to decode.


def without_plants(scene: Scene) -> Count:
    """A scene that has not been counted, as a count with its ground and neither plants nor a count map."""
    count = Count(scene.path, scene.grid, valid_ground(scene), bands=scene.bands, date=scene.date)
    return replace(count, tiles=scene.tiles, signature=scene.signature, scene=scene)


def with_overview(count: Count, only_if_quick: bool = False) -> Count:
    """The count with a small picture of its `scene`, if it has one."""
    size, scene = np.array([count.grid.width, count.grid.height]), count.scene
    if count.overview or scene is None or (only_if_quick and size.prod() > _QUICK_PIXELS and not scene.overviews):
        return count
    shrink = int(np.ceil(size.max() / _OVERVIEW_SIDE))

    def strip(window: Window) -> np.ndarray:
        return picture(scene, window, (-(-window.height // shrink), -(-window.width // shrink)))

    pixels = np.vstack(list(ordered_map(strip, scene.grid.window.blocks(size[0].item(), _STRIP_LINES * shrink))))
    return replace(count, overview=Overview(pixels, pixels.shape[1::-1] / size))


def shrunk(overview: Overview, side: int) -> Overview:
    """The picture at no more than `side` pixels each way."""
    size = np.array(overview.pixels.shape[1::-1])
    smaller = np.ceil(size * min(1, side / size.max())).astype(int)
    return Overview(
        cv2.resize(overview.pixels, smaller.tolist(), interpolation=cv2.INTER_AREA), overview.scale * smaller / size
    )
