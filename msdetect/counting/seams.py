"""Making one plant of the boxes that several tiles drew around it."""

from dataclasses import dataclass

import numpy as np
import shapely

from msdetect.core.clusters import join_pairs
from msdetect.core.metrics import box_iou
from msdetect.core.plants import Plants
from msdetect.counting.tiles import Tiling

_MIN_STRIP_IOU = 0.3


@dataclass(frozen=True)
class Merged:
    plants: Plants
    sightings: np.ndarray  # How many boxes became each plant.


def merge_seams(found: Plants, tiles: np.ndarray, tiling: Tiling, rule: str = "strip") -> Merged:
    """Merge boxes that were clipped to the tiles which found them, numbered in `tiles`.

    "strip" matches boxes one to one by how alike they are in the strip that both tiles see, and believes a plant
    only if the tile that owns its centre saw it. "paper" joins any boxes from two tiles that overlap, which fuses
    touching plants.
    """
    first, second = _touching(found, tiles, tiling)
    if rule == "paper":
        overlapping = box_iou(found.boxes[first], found.boxes[second]) > 0
        return _unite(found, join_pairs(first[overlapping], second[overlapping], np.arange(len(found))))[0]
    first, second = _best_first(found.boxes, tiling.boxes[tiles], first, second)
    merged, members = _unite(found, join_pairs(first, second, tiles))
    seen_by_owner = np.zeros(len(merged.plants), bool)
    seen_by_owner[members[tiling.owner(merged.plants.centres)[members] == tiles]] = True
    return Merged(merged.plants[seen_by_owner], merged.sightings[seen_by_owner])


def _touching(found: Plants, tiles: np.ndarray, tiling: Tiling) -> tuple[np.ndarray, np.ndarray]:
    """Index pairs of boxes from different tiles that touch."""
    within = found.boxes - np.tile(tiling.boxes[tiles, :2], 2)
    overlap = tiling.side - tiling.step
    near = np.flatnonzero((within[:, :2] <= overlap).any(axis=1) | (within[:, 2:] >= tiling.step).any(axis=1))
    shapes = shapely.box(*found.boxes[near].T)
    first, second = near[shapely.STRtree(shapes).query(shapes)]
    keep = tiles[first] < tiles[second]
    return first[keep], second[keep]


def _best_first(
    boxes: np.ndarray, frames: np.ndarray, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    low = np.maximum(frames[first, :2], frames[second, :2])
    high = np.minimum(frames[first, 2:], frames[second, 2:])
    likeness = box_iou(*(boxes[side].clip(np.tile(low, 2), np.tile(high, 2)) for side in (first, second)))
    order = np.lexsort((second, first, -(high - low).prod(axis=1), -likeness.round(6)))
    order = order[likeness[order] >= _MIN_STRIP_IOU]
    return first[order], second[order]


def _unite(found: Plants, clusters: np.ndarray) -> tuple[Merged, np.ndarray]:
    """Each cluster as the union of its boxes with its surest box's score and class, and each box's new index."""
    order = np.lexsort((-found.scores, clusters))
    _, members, sightings = np.unique(clusters, return_inverse=True, return_counts=True)
    starts = np.cumsum(sightings) - sightings
    boxes, surest = found.boxes[order], order[starts]
    united = np.hstack([np.minimum.reduceat(boxes[:, :2], starts), np.maximum.reduceat(boxes[:, 2:], starts)])
    return Merged(Plants(united, found.scores[surest], found.classes[surest], found.names), sightings), members
