"""A small map of how much of the ground is foliage. Plots are found on this map, whatever the mosaic's size."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError
from msdetect.core.grid import Window
from msdetect.core.parallel import ordered_map
from msdetect.core.progress import track
from msdetect.field.ground import on_grid
from msdetect.imagery.foliage import Foliage, available_indices, find_foliage
from msdetect.imagery.scene import Scene

FULL = 255
_MOST_CELLS, _LONGEST_SIDE = 9_000_000, 6000
_BLOCK = 1024
_SURROUNDINGS_SIDE = 1000


@dataclass(frozen=True, eq=False)
class CoverMap:
    """Square cells of ground. Axis 0 is x, across the map, and axis 1 is y, down it."""

    foliage: np.ndarray  # (height, width) uint8, from 0 for bare or unseen ground to FULL.
    seen: np.ndarray  # The same for the share of each cell that has imagery.
    to_pixels: Affine  # From positions on this map to the scene's pixels.
    cell_metres: float | None

    def turned(self, x_normal: float, y_normal: float) -> "CoverMap":
        """The map on which x and y are distances along two directions of this one, given in radians."""
        forward = Affine(math.cos(x_normal), math.sin(x_normal), 0, math.cos(y_normal), math.sin(y_normal), 0)
        height, width = self.foliage.shape
        corners = np.array([forward @ (x, y) for x in (0, width) for y in (0, height)])
        forward = Affine.translation(*-corners.min(axis=0)) @ forward
        between_centres = Affine.translation(-0.5, -0.5) @ forward @ Affine.translation(0.5, 0.5)
        size = np.ceil(np.ptp(corners, axis=0)).astype(int).tolist()
        matrix = np.reshape(between_centres[:6], (2, 3))
        foliage, seen = (cv2.warpAffine(plane, matrix, size) for plane in (self.foliage, self.seen))
        return CoverMap(foliage, seen, self.to_pixels @ ~forward, self.cell_metres)

    def without_surroundings(self, least_length: float = 0.0) -> "CoverMap":
        """Without the closed foliage that reaches the edge of the imagery, such as grass, hedges and other crops.

        Stretches that are shorter than `least_length`, as a share of the map's side, are kept.
        """
        height, width = self.foliage.shape
        scale = min(1, _SURROUNDINGS_SIDE / max(height, width))
        foliage, seen = (
            shrunk(plane, round(width * scale), round(height * scale)) for plane in (self.foliage, self.seen)
        )
        _, labels, boxes, _ = cv2.connectedComponentsWithStats((foliage > seen // 2).view(np.uint8), connectivity=4)
        at_edge = np.unique(labels[cv2.erode(seen, np.ones((5, 5)), borderValue=0) < FULL // 2])
        is_long = (boxes[at_edge, 2:4] > least_length * np.array(labels.shape[::-1])).any(axis=1)
        around = at_edge[is_long & (at_edge > 0)]
        is_around = cv2.dilate(np.isin(labels, around).view(np.uint8), np.ones((3, 3)))
        is_around = cv2.resize(is_around, (width, height), interpolation=cv2.INTER_NEAREST)
        return replace(self, foliage=self.foliage * (1 - is_around))

    def sums(self, axis: int, strips: np.ndarray) -> np.ndarray:
        """(2, length) foliage and seen ground along an axis, summed over (n, 2) spans of the other axis."""
        planes = [plane.T if axis else plane for plane in (self.foliage, self.seen)]
        spans = np.rint(strips).clip(0).astype(int)
        total = np.zeros((2, planes[0].shape[1]))
        for start, stop in spans:
            total += [plane[start:stop].sum(axis=0, dtype=np.uint32) for plane in planes]
        return total / FULL

    def means(self, boxes: np.ndarray) -> np.ndarray:
        """(2, n) shares of (n, 2 axes, start and stop) boxes that are foliage, and that are seen."""
        edges = np.rint(boxes).astype(int)
        totals = [
            [cv2.sumElems(plane[top:bottom, left:right])[0] for (left, right), (top, bottom) in edges.clip(0)]
            for plane in (self.foliage, self.seen)
        ]
        return np.array(totals) / (FULL * np.diff(edges).prod(axis=(1, 2)).clip(1))


def read_cover(scene: Scene, boundary: Areas | None = None) -> CoverMap:
    """Map the scene's foliage, or that inside a boundary, reading it block by block."""
    foliage = find_foliage(scene)
    if foliage is None and "EXG" in available_indices(scene):
        # Seedlings may cover too little ground to set a threshold. Zero is that of Meyer and Neto (2008).
        foliage = Foliage(scene, "EXG", 0.0)
    if foliage is None:
        raise _no_foliage(scene)
    inside = on_grid(boundary, scene.grid, "boundary").shapes if boundary is not None else None
    window = scene.grid.window
    if inside is not None:
        low, high = shapely.total_bounds(inside).reshape(2, 2)
        window = Window(*map(math.floor, low), *map(math.ceil, high)).intersection(window)
    cell = math.ceil(
        max(math.sqrt(window.width * window.height / _MOST_CELLS), max(window.width, window.height) / _LONGEST_SIDE, 1)
    )
    samples = min(cell, 2 if cell < 6 else 3)  # Foliage is told from soil before averaging, or seedlings would be lost.
    cells = Window(0, 0, max(1, window.width // cell), max(1, window.height // cell))
    to_pixels = Affine.translation(*window[:2]) @ Affine.scale(cell)

    def read(block: Window) -> list[np.ndarray]:
        source = Window(*(edge * cell + start for edge, start in zip(block, window[:2] * 2))).intersection(window)
        is_leaf = foliage.read(source, (block.height * samples, block.width * samples))[0]
        masks = (is_leaf == 1, np.isfinite(is_leaf))
        return [shrunk(mask * np.uint8(FULL), block.width, block.height) for mask in masks]

    planes = np.zeros((2, cells.height, cells.width), np.uint8)
    side = max(1, _BLOCK // cell)
    blocks = cells.blocks(max(side, scene.block[0] // cell), side)
    for block, parts in zip(blocks, track(ordered_map(read, blocks), "Finding foliage", len(blocks))):
        planes[:, *block.slices_in(cells)] = parts
    if inside is not None:
        planes *= rasterize(list(inside), planes.shape[1:], transform=to_pixels, dtype="uint8")
    if not planes[0].any():
        raise _no_foliage(scene)
    return _with_square_cells(planes, to_pixels, scene.grid.pixel_metres)


def foliage_share(sums: np.ndarray) -> np.ndarray:
    """A profile from `CoverMap.sums`. It fades where little ground is seen, since a few cells prove nothing."""
    foliage, seen = sums
    return foliage / seen.clip(max(0.25 * seen.max(), 1))


def transformed(shapes: np.ndarray, transform: Affine) -> np.ndarray:
    """Shapes brought from a cover map to the scene's pixels, or back."""
    matrix = np.reshape(transform[:6], (2, 3))
    return shapely.transform(shapes, lambda points: points @ matrix[:, :2].T + matrix[:, 2])


def shrunk(plane: np.ndarray, width: int, height: int) -> np.ndarray:
    return cv2.resize(plane, (max(1, width), max(1, height)), interpolation=cv2.INTER_AREA)


def _with_square_cells(planes: np.ndarray, to_pixels: Affine, pixel_metres: tuple[float, float] | None) -> CoverMap:
    """Pixels in degrees are not square, and a right angle among them is none on the ground."""
    sides = np.array(pixel_metres or (1.0, 1.0))
    old_size = np.array(planes.shape[:0:-1])
    size = np.rint(old_size * sides / sides.max()).clip(1).astype(int)
    foliage, seen = (shrunk(plane, *size.tolist()) for plane in planes)
    cell_metres = float(sides.max() * to_pixels.a) if pixel_metres else None
    return CoverMap(foliage, seen, to_pixels @ Affine.scale(*(old_size / size)), cell_metres)


def _no_foliage(scene: Scene) -> InputError:
    return InputError(
        f"No plots were found in {scene.path}: no foliage can be told from the soil. That needs a green crop, and "
        "colour or near-infrared bands. Draw the plots from their corners with --corners."
    )
