"""Matching detections to labels: by overlap, as COCO does, or by distance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from msdetect.core.errors import InputError
from msdetect.core.grid import Grid
from msdetect.core.lengths import Length
from msdetect.core.metrics import box_iou, match_points
from msdetect.core.plants import Plants
from msdetect.field.ground import pixel_size
from msdetect.labels.dataset import LabelledScene

IOUS = np.linspace(0.5, 0.95, 10)
_RECALLS = np.linspace(0, 1, 101)
_LONE_RADIUS = 1 / 20  # Of an image's shorter side, where labels are too few to show a spacing.


@dataclass(frozen=True)
class Radius:
    """How far a detection may be from its label."""

    length: float
    unit: str  # "m" or "px"

    def __str__(self) -> str:
        return f"{self.length:.3g} {self.unit}"

    def per_pixel(self, grid: Grid) -> np.ndarray:
        return pixel_size(grid) if self.unit == "m" else np.ones(2)


def choose_radius(given: str | float | None, labelled: Sequence[LabelledScene]) -> Radius | None:
    """The radius given; else one from the spacing of point labels; None for boxes, which match by overlap."""
    unplaced = [item.scene.path for item in labelled if not item.scene.grid.pixel_metres]
    if given is None:
        has_points = any(item.labels.plants.is_point.any() for item in labelled)
        return _from_spacing(labelled, "px" if unplaced else "m") if has_points else None
    length = Length.parse(given, "--radius")
    if length.unit == "m" and unplaced:
        raise InputError(f"{unplaced[0]} has no georeference, so it has no metres. Give --radius in pixels, as 12px.")
    return Radius(length.value, length.unit)


def _from_spacing(labelled: Sequence[LabelledScene], unit: str) -> Radius:
    """Half the usual distance to the second nearest label, which pairs of plants in one hole do not shrink."""
    from scipy.spatial import KDTree

    distances, sides = [], []
    for item in labelled:
        grid = item.scene.grid
        pixel = Radius(1, unit).per_pixel(grid)
        centres = item.labels.plants.centres * pixel
        distances.append(KDTree(centres).query(centres, [3])[0].ravel())
        sides.append(min(pixel * grid.window[2:]))
    pooled = np.concatenate(distances)
    pooled = pooled[np.isfinite(pooled) & (pooled > 0)]
    return Radius(float(np.median(pooled) / 2 if len(pooled) else _LONE_RADIUS * np.median(sides)), unit)


def match_centres(found: Plants, truth: Plants, radius: Radius, grid: Grid) -> np.ndarray:
    """For each detection, the index of its label of the same class, or -1."""
    labels, pixel = np.full(len(found), -1), radius.per_pixel(grid)
    for kind in np.unique(truth.classes):
        ours, theirs = np.flatnonzero(found.classes == kind), np.flatnonzero(truth.classes == kind)
        pairs = match_points(found.centres[ours] * pixel, truth.centres[theirs] * pixel, radius.length)
        labels[ours[pairs[:, 0]]] = theirs[pairs[:, 1]]
    return labels


def match_boxes(found: Plants, truth: Plants, ious: np.ndarray = IOUS) -> np.ndarray:
    """(ious, detections) label indices, or -1. Surest first, each takes the free label that it overlaps most."""
    ours, theirs = shapely.STRtree(shapely.box(*truth.boxes.T)).query(shapely.box(*found.boxes.T))
    overlaps = box_iou(found.boxes[ours], truth.boxes[theirs]) * (found.classes[ours] == truth.classes[theirs])
    order = np.flatnonzero(overlaps >= ious.min())
    order = order[np.lexsort((-theirs[order], -overlaps[order], ours[order], -found.scores[ours[order]]))]
    labels = np.full((len(ious), len(found)), -1)
    for row, least in zip(labels, ious):
        pairs, label_of, taken = order[overlaps[order] >= least], {}, set()
        for detection, label in zip(ours[pairs].tolist(), theirs[pairs].tolist()):
            if detection not in label_of and label not in taken:
                label_of[detection] = label
                taken.add(label)
        row[list(label_of)] = list(label_of.values())
    return labels


def average_precisions(found: Plants, is_right: np.ndarray, truth_classes: np.ndarray) -> np.ndarray:
    """For each row of `is_right`, COCO's 101-point average precision, averaged over the labelled classes."""
    by_class = []
    for kind, labels in zip(*np.unique(truth_classes, return_counts=True)):
        ranked = np.flatnonzero(found.classes == kind)
        ranked = ranked[np.argsort(-found.scores[ranked], kind="stable")]
        by_class.append([_area_under(row[ranked], labels) for row in is_right])
    return np.mean(by_class, axis=0)


def _area_under(is_right: np.ndarray, labels: int) -> float:
    right = np.cumsum(is_right)
    precision = np.append(right / np.arange(1, len(right) + 1), 0)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return float(envelope[np.searchsorted(right / labels, _RECALLS)].mean())
