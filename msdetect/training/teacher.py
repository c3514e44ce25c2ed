"""Labels made by a network: the crop plants on which several views of the same ground agree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial import KDTree

from msdetect.core.model import Card
from msdetect.core.parallel import ordered_map
from msdetect.core.plants import Plants
from msdetect.core.progress import track
from msdetect.counting.boxes import FAINTEST
from msdetect.counting.runtime import Runtime
from msdetect.imagery.brightness import FILL
from msdetect.training.calibration import USUAL_IOU
from msdetect.training.samples import Sample, network_input
from msdetect.training.spacing import is_crop

_FAINTEST_MEAN = 0.06  # A detection whose mean score over the views is lower is no candidate.
_SAME_PLANT = 0.5  # Of a box's size: boxes from two views whose centres are closer show one plant.
_CONTRAST, _CONTRAST_CHANGE = 36, (0.7, 2.0)  # A balanced view's standard deviation, and the limits on its gain.


@dataclass(frozen=True)
class View:
    """One way of showing the ground to a network. Its mistakes differ from view to view, and the plants do not."""

    zoom: float = 1.0
    flips: tuple[int, ...] = ()  # 0 mirrors from left to right, and 1 from top to bottom.
    is_balanced: bool = False  # Without the imagery's colour cast, and at a usual contrast.


# A starter has never seen this crop, so it is not known at which size and in which colours it will do best.
WIDE_VIEWS = (
    View(0.67, (0,)),
    View(0.67, (1,), is_balanced=True),
    View(0.95),
    View(0.95, (0, 1), is_balanced=True),
    View(1.34, (1,)),
    View(1.34, (0,), is_balanced=True),
)
NEAR_VIEWS = (View(0.85, (0,)), View(1.0, (0, 1)), View(1.2, (1,)))


def teach(samples: Sequence[Sample], card: Card, runtime: Runtime, views: Sequence[View]) -> list[Sample]:
    """The samples, labelled with the crop plants that the network finds. Each has its mean score over the views."""
    found = candidates_in(samples, card, runtime, views)
    return [replace(one, plants=plants[keep]) for one, plants, keep in zip(samples, found, is_crop(found))]


def candidates_in(samples: Sequence[Sample], card: Card, runtime: Runtime, views: Sequence[View]) -> list[Plants]:
    """In each sample, everything that may be a plant."""
    faint = card.with_changes(confidence=FAINTEST, iou=USUAL_IOU, density_weight=0, int8_gain=1)
    jobs = [(sample, view) for sample in samples for view in views]
    seen = ordered_map(lambda job: _detect(*job, faint, runtime), jobs, runtime.workers)
    found = list(track(seen, "Looking for plants", len(jobs)))
    return [consensus(found[start : start + len(views)]) for start in range(0, len(found), len(views))]


def consensus(views: Sequence[Plants]) -> Plants:
    """Each plant once, with its mean box and its mean score. A view that misses a plant scores it 0."""
    every, view_of = Plants.join(views), np.repeat(np.arange(len(views)), [len(view) for view in views])
    centres, is_free = every.centres, np.ones(len(every), bool)
    reaches = KDTree(centres).query_ball_point(centres, _SAME_PLANT * np.sqrt(every.sizes.prod(axis=1)))
    boxes, scores, classes = [], [], []
    for surest in np.argsort(-every.scores):
        if not is_free[surest]:
            continue
        near = np.array(reaches[surest])[is_free[reaches[surest]]]
        near = near[np.argsort(np.linalg.norm(centres[near] - centres[surest], axis=1))]
        group = near[np.unique(view_of[near], return_index=True)[1]]  # The nearest from each view.
        is_free[group] = False
        boxes.append(np.average(every.boxes[group], 0, every.scores[group]))
        scores.append(every.scores[group].sum() / len(views))
        classes.append(every.classes[surest])
    merged = Plants.from_boxes(boxes, scores, classes, every.names)
    return merged[merged.scores >= _FAINTEST_MEAN]


def _detect(sample: Sample, view: View, card: Card, runtime: Runtime) -> Plants:
    size = np.array(sample.valid.shape[::-1])
    zoomed = np.maximum(np.round(size * view.zoom), 1).astype(int)
    data = np.stack([cv2.resize(plane, zoomed) for plane in (_balanced(sample) if view.is_balanced else sample.data)])
    (found,) = runtime.detect([network_input(np.flip(data, tuple(2 - axis for axis in view.flips)))], card)
    boxes = found.boxes * np.tile(size / zoomed, 2)
    for axis in view.flips:
        boxes[:, [axis, axis + 2]] = size[axis] - boxes[:, [axis + 2, axis]]
    return found.with_boxes(boxes).on_ground(sample.valid.shape, sample.valid).plants(card.classes)


def _balanced(sample: Sample) -> np.ndarray:
    mask = sample.valid.view(np.uint8)
    means, deviations = np.reshape([cv2.meanStdDev(plane, mask=mask) for plane in sample.data], (-1, 2)).T
    gain = np.clip(_CONTRAST / (np.sqrt(np.mean(deviations**2)) + 1e-6), *_CONTRAST_CHANGE)
    planes = [cv2.addWeighted(plane, gain, plane, 0, FILL - gain * mean) for plane, mean in zip(sample.data, means)]
    return np.where(sample.valid, planes, np.uint8(FILL))
