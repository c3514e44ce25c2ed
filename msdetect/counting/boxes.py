"""From a detector's output to the boxes that are counted."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from msdetect.core.cells import DENSITY_SIGMA, STRIDE
from msdetect.core.model import Card
from msdetect.counting.detections import Detections

FAINTEST = 0.03  # No density makes a plant of a box with a lower score,
_SURE = 0.6  # and a box with this one needs none.
_REACH = 20.0  # The sigma, in working pixels, of the neighbourhood in which boxes share the density.
_CHUNK = 128


def lowest_score(card: Card, gain: float = 1) -> float:
    """Of the boxes that may be counted, once their merits are multiplied by `gain`."""
    least = card.confidence / gain
    return min(least, FAINTEST) if card.density_weight else least


def counted(found: Detections, density: Sequence[np.ndarray], card: Card, gain: float = 1) -> Detections:
    """Those of the suppressed boxes, surest first, that are counted, given the network's density map if it has one."""
    found = replace(found, merits=merits(found, density, card.density_weight) * np.float32(gain))
    return found[found.reach(card.confidence)]


def merits(found: Detections, density: Sequence[np.ndarray], weight: float) -> np.ndarray:
    """Each box's score, mixed with the plants that the density map shows around it beyond the surer boxes there.

    A score cannot tell a second plant in a clump from a second box on one plant. The density map can, as its sum
    is a count.
    """
    scores = found.scores.astype(np.float32)
    unsure = np.flatnonzero((scores >= np.float32(FAINTEST)) & (scores < _SURE))
    if not (weight and len(density) and len(unsure)):
        return scores
    centres = found.centres.astype(np.float32)
    spare = _plants_around(density[0][0], centres[unsure]) - _surer_around(centres, unsure)
    mixed = (1 - weight) * scores[unsure] + weight * spare.clip(0, 1)
    scores[unsure] = mixed.clip(FAINTEST / 2, _SURE)  # Still a box for those who ask for all, but never a sure one.
    return scores


def _plants_around(density: np.ndarray, points: np.ndarray) -> np.ndarray:
    sigma = math.sqrt(_REACH**2 - DENSITY_SIGMA**2) / STRIDE
    blurred = cv2.GaussianBlur(density, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT)
    x, y = (points / STRIDE - 0.5).T
    values = [
        cv2.remap(blurred, x[None, part], y[None, part], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0]
        for part in (slice(start, start + 2**14) for start in range(0, len(x), 2**14))  # OpenCV's limit is 2**15.
    ]
    return np.concatenate(values) * (2 * math.pi * (_REACH / STRIDE) ** 2)


def _surer_around(centres: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """For each chosen centre, the sum of a Gaussian of its distance from those before it. Only near rows meet."""
    x, y = (centres / (_REACH * math.sqrt(2))).T
    by_row, sums = np.argsort(y), np.zeros(len(centres), np.float32)
    for part in np.array_split(chosen[np.argsort(y[chosen])], math.ceil(len(chosen) / _CHUNK)):
        near = by_row[slice(*np.searchsorted(y[by_row], (y[part[0]] - 2.5, y[part[-1]] + 2.5)))]
        distances = np.minimum((x[part, None] - x[near]) ** 2 + (y[part, None] - y[near]) ** 2, 30)
        sums[part] = (np.exp(-distances) * (near < part[:, None])).sum(axis=1)
    return sums[chosen]


def candidates(output: np.ndarray, confidence: float) -> Detections:
    """The boxes in one image's (4 + classes, anchors) output whose scores reach the confidence."""
    x, y, width, height, *scores = output[:, output[4:].max(axis=0) >= confidence]
    corners = np.column_stack([x - width / 2, y - height / 2, x + width / 2, y + height / 2])
    return Detections.of(corners, np.max(scores, axis=0), np.argmax(scores, axis=0))


def suppress_overlaps(found: Detections, iou: float) -> Detections:
    """Non-maximum suppression across classes, surest first, with no cap and no time limit."""
    rectangles = np.hstack([found.boxes[:, :2], found.boxes[:, 2:] - found.boxes[:, :2]])
    return found[np.asarray(cv2.dnn.NMSBoxes(rectangles.tolist(), found.scores.tolist(), 0, iou), int)]
