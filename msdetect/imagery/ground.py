"""The part of a scene that shows ground."""

import math
from weakref import WeakKeyDictionary

import shapely
from cachetools import cached

from msdetect.core.areas import Areas
from msdetect.core.grid import Window
from msdetect.core.parallel import ordered_map
from msdetect.imagery.scene import Scene
from msdetect.rasters.masks import outline_of

_TRACED_PIXELS = 4e6
_BLOCK_PIXELS = 2048


@cached(WeakKeyDictionary(), key=lambda scene: scene)
def valid_ground(scene: Scene) -> Areas:
    """The scene without its nodata and any white or black border, as polygons in its pixels.

    The outline is exact up to four megapixels, and traced on a reduced copy above that. A scene that can have no
    gaps is not read.
    """
    whole = scene.grid.window
    if all(layer.fills(scene.grid) for layer in scene.layers):
        return Areas.of([shapely.box(*whole)])
    step = math.ceil(math.sqrt(whole.width * whole.height / _TRACED_PIXELS))
    bands = [layer.bands[0] for layer in scene.layers]

    def outline(block: Window) -> shapely.Geometry:
        valid = scene.read(block, bands, (math.ceil(block.height / step), math.ceil(block.width / step))).valid
        return shapely.box(*block) if valid is None else outline_of(valid, block, step)

    width = max(scene.block[0], _BLOCK_PIXELS)
    blocks = whole.blocks(*(math.ceil(side / step) * step for side in (width, _BLOCK_PIXELS**2 / width)))
    parts = shapely.get_parts(shapely.union_all(list(ordered_map(outline, blocks))).simplify(0))
    return Areas(parts[shapely.area(parts) > 0])
