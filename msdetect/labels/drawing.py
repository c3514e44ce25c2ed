"""What a label file holds, in the file's own coordinates, and how that is placed on an image."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import ArrayLike
from shapely.affinity import rotate

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError
from msdetect.core.grid import Grid
from msdetect.core.labels import Labels
from msdetect.core.notes import warn
from msdetect.core.plants import ONE_CLASS, Plants
from msdetect.formats.documents import check_shape_count
from msdetect.formats.vectors import coordinate_kind, enclosed_ground
from msdetect.rasters.raster import Raster

COMPLETE = "complete"  # The class of a shape inside which every plant is labelled.
EDGE_TOLERANCE_PX = 8  # Real sets have clicks a little beyond the edge.
_WIDEST_PLANT = 5  # Parts that spread over more than this many times the largest of them are separate plants.
_CLOSEST_PX = 16  # Labels nearer together than this, all in one corner, are not in pixels.

# For each EXIF orientation that swaps the axes, whether x and y are mirrored first.
_FLIPS = {"5": (False, False), "6": (False, True), "7": (True, True), "8": (True, False)}


class NotLabels(InputError):
    """An undamaged file of some other kind, such as a table of hand counts."""


@dataclass(frozen=True, eq=False)
class Drawing:
    """The shapes that one file puts on one image, or on the map if there is a `crs`."""

    path: Path
    shapes: np.ndarray
    classes: np.ndarray  # One name a shape.
    crs: str | None = None
    image: str | None = None  # As the file names it.
    size: tuple[int, int] | None = None  # Width and height of that image, where the file records them.
    in_fractions: bool = False  # Of the image's width and height, instead of pixels.
    is_accepted: bool = False  # Declared to hold every plant of its image.
    is_saved: bool = True  # False for a Labelme file that msdetect wrote and no person has saved.
    link: dict[str, Any] | None = None  # A patch's record of its source.

    @classmethod
    def of(cls, path: Path, shapes: Sequence[Any] | np.ndarray, classes: Sequence[str], **rest: Any) -> "Drawing":
        check_shape_count(path, len(shapes))
        geometries = np.array(shapes, object)
        if shapely.is_missing(geometries).any() or not np.isfinite(shapely.get_coordinates(geometries)).all():
            raise InputError(f"{path} has a coordinate that is not a number. Correct or delete that shape.")
        spelling = {name: " ".join(name.split()) or ONE_CLASS[0] for name in set(classes)}
        spelling |= {name: COMPLETE for name in spelling if name.strip().casefold() == COMPLETE}
        return cls(path, geometries, np.array([spelling[name] for name in classes], object), **rest)

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, chosen: np.ndarray) -> "Drawing":
        return replace(self, shapes=self.shapes[chosen], classes=self.classes[chosen])

    def moved(self, move: Callable[[np.ndarray], np.ndarray]) -> "Drawing":
        """In the pixels that `move` gives for (n, 2) coordinates."""
        return replace(self, shapes=shapely.transform(self.shapes, move), crs=None, in_fractions=False)

    def labels(self) -> Labels:
        """Each plant is the upright box around its shape."""
        is_area = self.classes == COMPLETE
        areas = np.array([enclosed_ground(shape) for shape in self.shapes[is_area]], object)
        if not (shapely.area(areas) > 0).all():
            raise InputError(
                f"{self.path} has a {COMPLETE!r} shape that crosses itself or has no area. Redraw it as a polygon."
            )
        index = {name: number for number, name in enumerate(dict.fromkeys(self.classes[~is_area]))}
        classes = [index[name] for name in self.classes[~is_area]]
        plants = Plants.from_boxes(shapely.bounds(self.shapes[~is_area]), classes=classes, names=tuple(index))
        return Labels(plants, Areas(areas) if len(areas) else None)

    def crs_on(self, grid: Grid) -> str | None:
        """The file's CRS. Coordinates of no stated CRS take the grid's if they fit it only as map coordinates."""
        if self.crs or not grid.crs or self.in_fractions or self.size or not len(self):
            return self.crs
        return grid.crs if coordinate_kind(self.shapes, grid, prefer_pixels=True) == "map" else None

    def indices_on(self, grid: Grid) -> np.ndarray:
        """Indices of the shapes in map coordinates that touch the grid's ground."""
        if not (grid.crs and (crs := self.crs_on(grid))):
            return np.empty(0, int)
        edge = shapely.segmentize(shapely.box(*grid.window), max(grid.width, grid.height) / 8)
        ring = grid.to_map(shapely.get_coordinates(edge), crs)
        if not np.isfinite(ring).all():
            return np.empty(0, int)
        return np.sort(self._tree.query(shapely.Polygon(ring), "intersects"))

    def in_pixels(self, grid: Grid, image: Path) -> "Drawing":
        """In the pixels of `image`. Map shapes on other ground are left out; pixel shapes beyond it are refused."""
        if crs := self.crs_on(grid):
            on_ground = self[self.indices_on(grid)]
            if len(self) and not len(on_ground):
                cause = "lie outside it" if grid.crs else "are not in pixels, and it has no georeference"
                raise InputError(
                    f"{self.path} does not fit {image}: its labels {cause}. "
                    "Check their unit or CRS, and that the two files belong together."
                )
            return on_ground.moved(lambda xy: grid.to_pixels(xy, crs))
        placed = self._upright(grid, image)
        boxes = shapely.bounds(placed.shapes).reshape(-1, 4)
        outside = ~_touches(boxes, np.array(grid.window) + EDGE_TOLERANCE_PX * np.array([-1, -1, 1, 1]))
        if outside.any():
            x, y = boxes[outside][0, :2]
            raise InputError(
                f"{self.path}: {outside.sum()} of {len(self)} labels lie outside {image}, which is {grid.width} × "
                f"{grid.height} pixels; the first is at ({x:.0f}, {y:.0f}). Check that the two files belong "
                "together, and that the image was not resized or cropped after labelling."
            )
        if self.size is None and not self.in_fractions and COMPLETE not in self.classes:
            placed._check_unit(grid, image)
        return placed

    def _check_unit(self, grid: Grid, image: Path) -> None:
        """ImageJ measures in inches or centimetres if the image has a print size. As pixels, those fill one corner."""
        if len(self) < 3:
            return
        width, height = shapely.total_bounds(self.shapes)[2:]
        is_in_corner = max(width / grid.width, height / grid.height) < 1 / 20
        if max(width, height) ** 2 / len(self) < (_CLOSEST_PX**2 if is_in_corner else 2):
            raise InputError(
                f"The {len(self)} labels in {self.path} cover only {width:.0f} × {height:.0f} pixels of {image}, which "
                f"is {grid.width} × {grid.height}. They may be in inches or centimetres. Export them in pixels; in "
                "ImageJ, first choose Analyze > Set Scale > Click to Remove Scale."
            )

    def _upright(self, grid: Grid, image: Path) -> "Drawing":
        """In pixels as the scene shows them. Most programs apply EXIF orientation; the size shows if one did not."""
        shown = (grid.width, grid.height)
        if self.in_fractions:
            return self.moved(lambda xy: xy * shown)
        if self.size is None and len(self) and (kind := coordinate_kind(self.shapes, grid, True)) != "pixels":
            return self.moved(grid.to_pixels if kind == "map" else lambda xy: xy * (1, -1))
        if self.size is None or self.size == shown:
            return self
        if (
            self.size == shown[::-1]
            and image.is_file()
            and (orientation := Raster(image).tags.get("EXIF_Orientation", "")) in _FLIPS
        ):
            return self.moved(lambda xy: np.where(_FLIPS[orientation], shown[::-1] - xy, xy)[:, ::-1])
        raise InputError(
            f"{self.path} was drawn on an image of {self.size[0]} × {self.size[1]} pixels, but {image} is "
            f"{grid.width} × {grid.height}. Put the image that was labelled beside it."
        )

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.shapes)


def plants_of_parts(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One shape for each plant, and the index of the shape that it came from.

    A shape in several parts is one plant, as when a shadow divides it. Its parts are separate plants if they are all
    points, or lie far apart, as in a dissolved layer.
    """
    multipart = np.flatnonzero(shapely.get_num_geometries(shapes) > 1)
    parts, owners = shapely.get_parts(shapes[multipart], return_index=True)
    largest = np.zeros(len(multipart))
    np.maximum.at(largest, owners, _longer_sides(parts))
    is_several = _longer_sides(shapes[multipart]) > _WIDEST_PLANT * largest
    single = np.delete(np.arange(len(shapes)), multipart[is_several])
    sources = np.concatenate([single, multipart[owners[is_several[owners]]]])
    order = np.argsort(sources, kind="stable")
    return np.concatenate([shapes[single], parts[is_several[owners]]])[order], sources[order]


def join_groups(marks: Sequence[tuple[shapely.Geometry, str, object]]) -> tuple[list[shapely.Geometry], list[str]]:
    """The plants and their classes, from shapes that each have a class and a group (None if they are in no group).

    The shapes of one class in a group are parts of one plant. Points on those shapes are its keypoints.
    """
    groups = defaultdict(list)
    for number, (shape, name, group) in enumerate(marks):
        groups[number if group is None else str(group)].append((shape, name))
    shapes, classes = [], []
    for members in groups.values():
        if len(members) > 1:
            boxes = shapely.envelope([shape for shape, name in members if shape.area and name != COMPLETE])
            near = shapely.union_all(shapely.buffer(boxes, EDGE_TOLERANCE_PX))
            members = [(shape, name) for shape, name in members if shape.area or not near.intersects(shape)]
        for name in dict.fromkeys(name for _, name in members):
            parts = [shape for shape, other in members if other == name]
            if len(parts) > 1:
                parts = plants_of_parts(np.array([shapely.GeometryCollection(parts)]))[0].tolist()
            shapes += parts
            classes += [name] * len(parts)
    return shapes, classes


def turned(shape: shapely.Geometry, degrees: float) -> shapely.Geometry:
    """Rotated about its centre."""
    return rotate(shape, degrees) if degrees else shape


def outline(points: ArrayLike) -> shapely.Geometry:
    corners = np.asarray(points, float).reshape(-1, 2)
    if not len(corners):
        raise ValueError("a shape has no points")
    return shapely.Polygon(corners) if len(corners) > 2 else shapely.multipoints(corners)


def box_shapes(boxes: ArrayLike) -> np.ndarray:
    """Rectangles for (n, 4) boxes, and points for those of no size."""
    corners = np.asarray(boxes, float).reshape(-1, 4)
    is_point = (corners[:, :2] == corners[:, 2:]).all(axis=1)
    shapes = np.empty(len(corners), object)
    shapes[is_point], shapes[~is_point] = shapely.points(corners[is_point, :2]), shapely.box(*corners[~is_point].T)
    return shapes


def named_shapes(labels: Labels) -> tuple[np.ndarray, list[str]]:
    """Every plant and complete area as a shape with its class. Areas come without holes, which few formats have."""
    areas = [] if labels.complete is None else _without_holes(labels.complete.shapes)
    classes = [labels.plants.names[index] for index in labels.plants.classes] + [COMPLETE] * len(areas)
    return np.concatenate([box_shapes(labels.plants.boxes), np.array(areas, object)]), classes


def note_skipped(path: Path, kinds: Sequence[str]) -> None:
    if kinds:
        listed = ", ".join(f"{count} {kind}" for kind, count in Counter(kinds).items())
        warn(
            "shapes-skipped",
            "Shapes in {file} that do not mark one plant are left out: {shapes}.",
            file=path,
            shapes=listed,
        )


def _without_holes(shapes: np.ndarray) -> list[shapely.Polygon]:
    pieces = []
    for polygon in shapely.get_parts(shapes):
        if shapely.get_num_interior_rings(polygon):  # Cut through the first hole.
            left, top, right, bottom = polygon.bounds
            middle = polygon.interiors[0].centroid.x
            pieces += _without_holes(polygon.intersection(shapely.box([left, middle], top, [middle, right], bottom)))
        elif polygon.area:
            pieces.append(polygon)
    return pieces


def _longer_sides(shapes: np.ndarray) -> np.ndarray:
    return np.ptp(shapely.bounds(shapes).reshape(-1, 2, 2), axis=1).max(axis=1)


def _touches(boxes: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    return np.asarray(((boxes[:, 2:] >= bounds[:2]) & (boxes[:, :2] <= bounds[2:])).all(axis=1))
