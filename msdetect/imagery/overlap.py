"""Whether scenes show the same ground, so that their counts must not be added up."""

from collections.abc import Sequence

import numpy as np
import shapely

from msdetect.cameras.metadata import Metadata
from msdetect.cameras.poses import position_of
from msdetect.core.areas import Areas
from msdetect.core.grid import LONGITUDE_LATITUDE
from msdetect.imagery.scene import Scene

_SHARE_OF_ALL = 0.02
_SHARE_OF_ONE = 0.5
_PHOTOGRAPH_REACH = 0.002  # Degrees of latitude, or 220 m: more than a drone sees from the legal height of 120 m.


def scenes_overlap(scenes: Sequence[Scene], covered: Sequence[Areas]) -> bool:
    """Whether any ground was counted in more than one of these scenes. `covered` has each one's `Count.covered`.

    A drone's photograph with no place on the map may overlap any scene near its GPS position, or any at all if it has
    none. Other images with no place on Earth are taken to show different ground.
    """
    if len(scenes) < 2:
        return False
    outlines = []
    for scene, areas in zip(scenes, covered):
        if scene.grid.is_on_earth and scene.grid.pixel_metres:
            outlines.append(_in_degrees(scene, areas))
        elif scene.is_capture:
            if (position := position_of(Metadata(scene.layers[0].raster))) is None:
                return True
            outlines.append(shapely.Point(position).buffer(_PHOTOGRAPH_REACH))
    shapes = np.array(outlines, object)
    areas = shapely.area(shapes)
    shared_in_all = 0.0
    tree = shapely.STRtree(shapes)
    for index, shape in enumerate(shapes):
        earlier = (near := tree.query(shape))[near < index]
        shared = shapely.area(shapely.intersection(shape, shapes[earlier]))
        shared_in_all += shared.sum()
        if shared_in_all > _SHARE_OF_ALL * areas.sum() or any(
            shared > _SHARE_OF_ONE * np.minimum(areas[earlier], shape.area)
        ):
            return True
    return False


def _in_degrees(scene: Scene, covered: Areas) -> shapely.Geometry:
    outline = shapely.transform(covered.union(), lambda pixels: scene.grid.to_map(pixels, LONGITUDE_LATITUDE))
    return shapely.make_valid(outline) if np.isfinite(outline.bounds).all() else shapely.Polygon()
