"""One set of plants from several labellings of the same ground: patches that overlap or abut, or copies."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from msdetect.core.clusters import join_pairs
from msdetect.core.metrics import box_iou
from msdetect.core.plants import Plants

_EDGE_PX = 2.0  # A box drawn by hand that ends this near its patch's border may have been cut by it.
_ROUNDING_PX = 0.01
_LEAST_IOU = 0.3
_NEAR = 0.35  # Two clicks are one plant when they are closer than this share of the usual distance between plants.


def merge_plants(parts: Sequence[Plants], frames: np.ndarray, is_by_hand: Sequence[bool]) -> Plants:
    """Each part was labelled inside its frame, one of (n, 4) boxes. A part's own plants are never joined."""
    plants = Plants.join(parts)
    if sum(len(part) > 0 for part in parts) < 2:
        return plants
    owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    tolerance = np.where(is_by_hand, _EDGE_PX, _ROUNDING_PX)[owners, None]
    # Frames grow, and cut boxes with them, so that patches that only abut share a strip.
    reach = frames[owners] + np.array([-1, -1, 1, 1]) * tolerance
    is_cut = (np.abs(plants.boxes - frames[owners]) <= tolerance) & ~plants.is_point[:, None]
    boxes = np.where(is_cut, reach, plants.boxes)
    radius = _NEAR * usual_distance(parts) if plants.is_point.any() else 0.0
    padded = boxes + plants.is_point[:, None] * np.array([-1, -1, 1, 1]) * radius / 2
    first, second = shapely.STRtree(shapes := shapely.box(*padded.T)).query(shapes)
    first, second = (side[owners[first] < owners[second]] for side in (first, second))

    low = np.tile(np.maximum(reach[first, :2], reach[second, :2]), 2)
    high = np.tile(np.minimum(reach[first, 2:], reach[second, 2:]), 2)
    overlap = box_iou(np.clip(boxes[first], low, high), np.clip(boxes[second], low, high))
    distance = np.linalg.norm(plants.centres[first] - plants.centres[second], axis=1)
    has_point = plants.is_point[first] | plants.is_point[second]
    similarity = np.where(has_point, 1 - distance / max(radius, 1e-9), overlap - _LEAST_IOU)
    # Where patches meet only at a corner, any two boxes there look alike, so those pairs come last.
    is_corner = (high - low).max(axis=1, initial=0) <= 4 * _EDGE_PX
    best = np.lexsort((-similarity, is_corner))
    best = best[similarity[best] >= 0]
    return _one_per_cluster(plants, join_pairs(first[best], second[best], owners))


def usual_distance(parts: Sequence[Plants]) -> float:
    from scipy.spatial import KDTree

    nearest = [KDTree(part.centres).query(part.centres, [2])[0] for part in parts if len(part) > 1]
    return float(np.median(np.concatenate(nearest))) if nearest else 10 * _EDGE_PX


def _one_per_cluster(plants: Plants, clusters: np.ndarray) -> Plants:
    """A cluster is the box around its boxes, or else its first point."""
    boxes = plants.boxes.copy()
    sized = np.flatnonzero(~plants.is_point)
    boxes[clusters[sized]] = plants.boxes[sized]
    np.minimum.at(boxes[:, :2], clusters[sized], plants.boxes[sized, :2])
    np.maximum.at(boxes[:, 2:], clusters[sized], plants.boxes[sized, 2:])
    return replace(plants, boxes=boxes)[clusters == np.arange(len(plants))]
