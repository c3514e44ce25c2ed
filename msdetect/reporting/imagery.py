"""The imagery behind a count."""

from dataclasses import replace

import numpy as np

from msdetect.core.count import Count, Overview
from msdetect.core.errors import InputError
from msdetect.core.notes import warn
from msdetect.imagery.ground import valid_ground
from msdetect.imagery.pictures import picture
from msdetect.imagery.placement import with_grid
from msdetect.imagery.scene import Scene
from msdetect.imagery.sources import open_scene

_OVERVIEW_SIDE = 2560
_MOST_PIXELS = 150e6  # A larger mosaic with no reduced copies would take too long to decode for a picture.


def without_plants(scene: Scene) -> Count:
    """A scene that has not been counted, as a count with its ground and neither plants nor a count map."""
    about = {"bands": scene.bands, "date": scene.date, "signature": scene.signature, "tiles": scene.tiles}
    return Count(scene.path, scene.grid, valid_ground(scene), scene=scene, **about)


def imagery_of(count: Count) -> Scene | None:
    """The scene that was counted. None for a file of points, and with a note if it has moved or been replaced."""
    if count.scene is not None or not count.bands:
        return count.scene
    try:
        scene = open_scene(count.tiles or count.source, count.bands)
    except InputError:
        warn("imagery-gone", "{scene} has moved or cannot be read, so its canopy is left out.", scene=count.source.name)
        return None
    is_same_grid = (scene.grid.window, scene.grid.transform) == (count.grid.window, count.grid.transform)
    if scene.signature == count.signature if count.signature else is_same_grid:
        return with_grid(scene, count.grid)
    warn(
        "imagery-replaced",
        "{scene} has been replaced since it was counted, so this report is of the earlier imagery. Count it again.",
        scene=count.source.name,
    )
    return None


def with_overview(count: Count, scene: Scene | None) -> Count:
    """The count with a small picture of its scene, if it lacks one and that is quick to make."""
    size = np.array([count.grid.width, count.grid.height])
    if count.overview or scene is None or (size.prod() > _MOST_PIXELS and not scene.overviews):
        return count
    width, height = shrunk = np.ceil(size * min(1, _OVERVIEW_SIDE / size.max())).astype(int).tolist()
    return replace(count, overview=Overview(picture(scene, scene.grid.window, (height, width)), shrunk / size))
