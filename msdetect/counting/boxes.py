"""From a detector's output to plants. A detection is a row of left, top, right, bottom, score, class and merit."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from msdetect.core.cells import DENSITY_SIGMA, STRIDE
from msdetect.core.grid import Window
from msdetect.core.model import Card
from msdetect.core.plants import Plants
from msdetect.counting.edges import is_centred_on_ground

NO_DETECTIONS = np.empty((0, 7))
FAINTEST = 0.03  # No density makes a plant of a box with a lower score,
_SURE = 0.6  # and a box with this one needs none.
_REACH = 20.0  # The sigma, in working pixels, of the neighbourhood in which boxes share the density.
_CHUNK = 128


def lowest_score(card: Card, gain: float = 1) -> float:
    """Of the boxes that may be counted, once their merits are multiplied by `gain`."""
    least = card.confidence / gain
    return min(least, FAINTEST) if card.density_weight else least


def counted(boxes: np.ndarray, density: Sequence[np.ndarray], card: Card, gain: float = 1) -> np.ndarray:
    """The detections among suppressed boxes, surest first, given the network's density map if it has one."""
    merit = merits(boxes, density, card.density_weight) * np.float32(gain)
    return np.column_stack([boxes, merit])[merit >= np.float32(card.confidence)]


def merits(boxes: np.ndarray, density: Sequence[np.ndarray], weight: float) -> np.ndarray:
    """Each box's score, mixed with the plants that the density map shows around it beyond the surer boxes there.

    A score cannot tell a second plant in a clump from a second box on one plant. The density map can, as its sum
    is a count.
    """
    scores = boxes[:, 4].astype(np.float32)
    unsure = np.flatnonzero((scores >= np.float32(FAINTEST)) & (scores < _SURE))
    if not (weight and len(density) and len(unsure)):
        return scores
    centres = ((boxes[:, :2] + boxes[:, 2:4]) / 2).astype(np.float32)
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


def candidates(output: np.ndarray, confidence: float) -> np.ndarray:
    """The boxes, without a merit, in one image's (4 + classes, anchors) output that reach the confidence."""
    x, y, width, height, *scores = output[:, output[4:].max(axis=0) >= confidence]
    corners = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    return np.column_stack([*corners, np.max(scores, axis=0), np.argmax(scores, axis=0).astype(np.float32)])


def suppress_overlaps(detections: np.ndarray, iou: float) -> np.ndarray:
    """Non-maximum suppression across classes, surest first, with no cap and no time limit."""
    rectangles = np.hstack([detections[:, :2], detections[:, 2:4] - detections[:, :2]])
    return detections[np.asarray(cv2.dnn.NMSBoxes(rectangles.tolist(), detections[:, 4].tolist(), 0, iou), int)]


def on_ground(detections: np.ndarray, shape: tuple[int, ...], valid: np.ndarray | None) -> np.ndarray:
    """Those centred on a valid pixel of an image of this height and width."""
    whole = Window(0, 0, shape[1], shape[0])
    return detections[is_centred_on_ground(detections[:, :4], whole, valid, whole)]


def as_plants(detections: np.ndarray, names: tuple[str, ...]) -> Plants:
    return Plants.from_boxes(detections[:, :4], detections[:, 4], detections[:, 5], names)


def by_merit(detections: np.ndarray, names: tuple[str, ...]) -> Plants:
    """With merits for scores, the highest first."""
    ranked = detections[np.argsort(-detections[:, 6], kind="stable")]
    return Plants.from_boxes(ranked[:, :4], ranked[:, 6], ranked[:, 5], names)
