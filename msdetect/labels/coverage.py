"""Which ground was labelled, where the labels do not say."""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio.features import shapes as traced

from msdetect.core.grid import Window
from msdetect.core.plants import Plants

_TILE = 640
_FEWEST_TO_JUDGE = 6  # Fewer labels may lie together by chance.
_FEWEST_IN_A_SET = 10
_NEIGHBOURS = 10  # This many usually reach into the next row.
_WIDEST_ROWS = 3  # Where they do not, the rows may be this many times farther apart.
_FARTHEST_SHARE = 0.02
_MOST_TRIANGULATED = 20_000
_MOST_CELLS = 4096


def are_labelled_tiles(images: Sequence[tuple[np.ndarray, Window]]) -> bool:
    """Whether these label boxes and their images are a data set whose images were labelled throughout.

    Plants grow in clumps, so in such a set a few tiles have labels in one corner only.
    """
    crowded = [_are_crowded(boxes, window) for boxes, window in images if len(boxes) >= _FEWEST_TO_JUDGE]
    return len(crowded) >= _FEWEST_IN_A_SET and bool(np.mean(crowded) < 0.25)


def ground_of_labels(plants: Plants, frame: shapely.Geometry, is_tile_set: bool = False) -> shapely.Geometry:
    """All of a frame whose labels are spread over it; otherwise just the ground among the labels.

    That ground reaches half a plant's distance beyond the outer labels, so the next plant along stays outside.
    """
    if _is_whole_picture(plants, frame, is_tile_set):
        return frame
    if len(plants) < _FEWEST_TO_JUDGE:
        return shapely.union_all(shapely.box(*plants[~plants.is_point].boxes.T))
    from scipy.spatial import KDTree

    tree = KDTree(plants.centres)
    sample = plants.centres[:: 1 + len(plants) // 10_000]
    step, reach = np.maximum(np.median(tree.query(sample, [2, min(_NEIGHBOURS + 1, len(plants))])[0], axis=0), 1)
    left, top, right, bottom = frame.bounds
    probes = np.dstack(np.meshgrid(np.linspace(left, right, 200), np.linspace(top, bottom, 200))).reshape(-1, 2)
    farthest = np.clip(0.75 * _across_rows(plants.centres), reach, _WIDEST_ROWS * reach)
    probes = probes[shapely.intersects_xy(frame, probes)]
    is_far = np.isinf(tree.query(probes, distance_upper_bound=farthest)[0])
    if is_far.sum() <= _FARTHEST_SHARE * len(probes) and not _are_crowded(plants.boxes, frame.bounds):
        return frame
    return _ground_among(plants.centres, bridge=0.75 * reach, margin=step / 2)


def _across_rows(centres: np.ndarray) -> float:
    """How far most plants are from their farthest natural neighbour, which is in the next row if rows are dense."""
    some = centres[np.argsort(np.abs(centres - centres[0]).max(axis=1))[:_MOST_TRIANGULATED]]
    edges = shapely.get_parts(shapely.delaunay_triangles(shapely.multipoints(some), only_edges=True))
    _, plant = np.unique(shapely.get_coordinates(edges), axis=0, return_inverse=True)
    longest = np.zeros(plant.max(initial=0) + 1)
    np.maximum.at(longest, plant.ravel(), shapely.length(edges).repeat(2))
    return float(np.median(longest))


def _is_whole_picture(plants: Plants, frame: shapely.Geometry, is_tile_set: bool) -> bool:
    """People label all of a tile, a small image or a plot's strip, unless the labels show that they stopped."""
    narrowest = min(np.subtract(frame.bounds[2:], frame.bounds[:2]))
    is_tile = frame.area <= _TILE**2
    if frame.area > (5 if narrowest <= _TILE else 2.6) * _TILE**2:
        return False
    if len(plants) < _FEWEST_TO_JUDGE or (is_tile and is_tile_set):
        return True
    if is_tile or len(plants) <= 2 * _NEIGHBOURS:
        return not _are_crowded(plants.boxes, frame.bounds)
    return shapely.multipoints(plants.boxes.reshape(-1, 2)).convex_hull.area > 0.35 * frame.area


def _are_crowded(boxes: np.ndarray, bounds: Sequence[float]) -> bool:
    """Whether all the boxes are in one corner, along one edge or in one small clump."""
    shares = (boxes.reshape(-1, 2) - bounds[:2]) / np.subtract(bounds[2:], bounds[:2])
    low, high = shares.min(axis=0), shares.max(axis=0)
    return bool(np.minimum(high, 1 - low).prod() < 0.35 or (high - low).max() < 0.4)


def _ground_among(points: np.ndarray, bridge: float, margin: float) -> shapely.Geometry:
    """The morphological closing of the points by a disc of radius `bridge`, and the ground within `margin` of each."""
    corner = points.min(axis=0) - 2 * bridge
    extent = points.max(axis=0) + 2 * bridge - corner
    cell = max(margin / 5, extent.max() / _MOST_CELLS)
    is_empty = np.ones(np.ceil(extent / cell).astype(int)[::-1] + 1, np.uint8)
    is_empty[tuple(((points - corner) / cell).astype(int).T[::-1])] = 0
    distance = cv2.distanceTransform(is_empty, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    is_near = distance <= bridge / cell
    depth = cv2.distanceTransform(is_near.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    is_inside = (depth > bridge / cell) | (distance <= margin / cell)
    outlines = traced(is_inside.view(np.uint8), is_inside, transform=Affine.translation(*corner) @ Affine.scale(cell))
    return shapely.union_all([shapely.geometry.shape(outline).simplify(cell) for outline, _ in outlines])
