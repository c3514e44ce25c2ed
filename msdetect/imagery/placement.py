"""A scale and a place for imagery whose file has none, or a wrong one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Literal

import numpy as np
import shapely
from affine import Affine

from msdetect.cameras.lenses import Lens, focal_pixels, lens_of, size_as_taken
from msdetect.cameras.metadata import Metadata
from msdetect.cameras.poses import Pose, pose_of
from msdetect.core.errors import InputError
from msdetect.core.grid import LONGITUDE_LATITUDE, Grid, Window, reproject
from msdetect.imagery.captures import Frame
from msdetect.imagery.scene import Pixels, Scene

ScaleSource = Literal["georeference", "height above take-off", "laser", "pixel size", "row spacing"]

_MAX_TILT = (
    20  # Degrees. The pixels at one edge of a wide lens then cover three times the ground of those at the other.
)
_SAME_SCALE = 0.005
_LOCAL_METRES = 'LOCAL_CS["Image",LOCAL_DATUM["Image",32767],UNIT["metre",1],AXIS["X",EAST],AXIS["Y",NORTH]]'
_METRES_PER_DEGREE = 111_000


@dataclass(frozen=True, eq=False, kw_only=True)
class PlacedScene(Scene):
    """A scene with the same pixels and signature as its `original`, on a grid that its files do not have."""

    original: Scene
    scale_from: ScaleSource

    @property
    def signature(self) -> str:
        return self.original.signature

    def read(self, window: Window, bands: Sequence[str] | None = None, shape: tuple[int, int] | None = None) -> Pixels:
        return self.original.read(window, bands, shape)


def with_grid(scene: Scene, grid: Grid, scale_from: ScaleSource = "pixel size") -> Scene:
    """The same pixels on another grid of the same size, such as the one on which they were counted."""
    scene = as_opened(scene)
    if grid == scene.grid:
        return scene
    values = {field.name: getattr(scene, field.name) for field in fields(scene)}
    values["grid"] = grid
    return PlacedScene(**values, original=scene, scale_from=scale_from)


def as_opened(scene: Scene) -> Scene:
    """The scene on its files' own grid."""
    return scene.original if isinstance(scene, PlacedScene) else scene


def scale_source(scene: Scene) -> ScaleSource | None:
    """What gave the size of the scene's pixels; None if it is not known."""
    if isinstance(scene, PlacedScene):
        return scene.scale_from
    return "georeference" if scene.grid.pixel_metres else None


def place(scene: Scene, pixel_size: float | None = None, scale_from: ScaleSource = "pixel size") -> Scene:
    """The scene with pixels of `pixel_size` metres. A drone's photograph also gets what its tags tell.

    They give its scale, unless `pixel_size` does, and its position and heading, which put it in its UTM zone. An image
    with a scale and no position gets a local CRS. Raises `InputError` for an oblique photograph.
    """
    scene = as_opened(scene)
    grid = scene.grid
    if grid.pixel_metres:
        factor = (pixel_size or 0) / math.sqrt(math.prod(grid.pixel_metres))
        if not pixel_size or abs(factor - 1) < _SAME_SCALE:
            return scene
        centre = Affine.translation(grid.width / 2, grid.height / 2)
        transform = grid.transform @ centre @ Affine.scale(factor) @ ~centre
        return with_grid(scene, replace(grid, transform=transform), scale_from)

    pose, seen = _view_of(scene) if scene.is_capture else (Pose(None, None, False), None)
    if pose.tilt > _MAX_TILT:
        raise InputError(
            f"{scene.path} is an oblique view: the camera looked {pose.tilt:.0f}° away from straight down, and the "
            f"limit is {_MAX_TILT}°. Photograph the field with the camera pointing down."
        )
    if not pixel_size:
        if seen is None:
            return scene
        pixel_size = math.sqrt(seen.area / (grid.width * grid.height))
        scale_from = "laser" if pose.is_above_ground else "height above take-off"
    to_metres = Affine.scale(pixel_size, -pixel_size)
    if pose.position is None:
        local = replace(grid, transform=to_metres @ Affine.translation(0, -grid.height), crs=_LOCAL_METRES)
        return with_grid(scene, local, scale_from)
    from_camera = Affine.translation(*(seen.centroid.coords[0] if seen else (0, 0))) @ Affine.rotation(-pose.heading)
    crs, to_map = _in_utm(*pose.position)
    transform = to_map @ from_camera @ to_metres @ Affine.translation(-grid.width / 2, -grid.height / 2)
    return with_grid(scene, replace(grid, transform=transform, crs=crs), scale_from)


def _view_of(scene: Scene) -> tuple[Pose, shapely.Polygon | None]:
    """The camera's pose, and the ground that it saw in metres east and north of it, if its tags tell enough."""
    layer = scene.layers[0]
    metadata = Metadata(layer.raster)
    pose, size = pose_of(metadata), size_as_taken(metadata, (scene.grid.width, scene.grid.height))
    if not (pose.height and focal_pixels(metadata, size) > 0):
        return pose, None
    lens: Lens = layer.view if isinstance(layer, Frame) else lens_of(metadata, size)
    edge = shapely.get_coordinates(shapely.box(0, 0, *lens.size).segmentize(max(lens.size) / 8))
    with np.errstate(all="ignore"):
        outline = pose.height * pose.on_ground(lens.rays(edge))
    seen = shapely.Polygon(outline) if np.isfinite(outline).all() else None
    return pose, seen if seen and seen.is_valid else None


def _in_utm(longitude: float, latitude: float) -> tuple[str, Affine]:
    """A position's UTM zone, and the map from metres east and north of it to that zone, whose north is slightly off."""
    crs = f"EPSG:{(32601 if latitude >= 0 else 32701) + int((longitude + 180) / 6) % 60}"
    points = np.array([[longitude, latitude], [longitude, latitude - math.copysign(1 / _METRES_PER_DEGREE, latitude)]])
    here, nearer_equator = reproject(points, LONGITUDE_LATITUDE, crs)
    east, north = (here - nearer_equator) * math.copysign(1, latitude)
    return crs, Affine.translation(*here) @ Affine.rotation(-math.degrees(math.atan2(east, north)))
