"""Opening the imagery of a stored count again."""

from msdetect.core.count import Count
from msdetect.core.errors import InputError
from msdetect.core.notes import warn
from msdetect.imagery.placement import with_grid
from msdetect.imagery.scene import Scene
from msdetect.imagery.sources import open_scene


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
