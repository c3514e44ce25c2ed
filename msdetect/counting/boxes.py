"""From a detector's output to plants. A detection is a row of left, top, right, bottom, score and class."""

import cv2
import numpy as np

from msdetect.core.plants import Plants


def candidates(output: np.ndarray, confidence: float) -> np.ndarray:
    """The detections in one image's (4 + classes, anchors) output that reach the confidence."""
    x, y, width, height, *scores = output[:, output[4:].max(axis=0) >= confidence]
    corners = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    return np.column_stack([*corners, np.max(scores, axis=0), np.argmax(scores, axis=0).astype(np.float32)])


def suppress_overlaps(detections: np.ndarray, iou: float) -> np.ndarray:
    """Non-maximum suppression across classes, surest first, with no cap and no time limit."""
    rectangles = np.hstack([detections[:, :2], detections[:, 2:4] - detections[:, :2]])
    return detections[np.asarray(cv2.dnn.NMSBoxes(rectangles.tolist(), detections[:, 4].tolist(), 0, iou), int)]


def on_ground(detections: np.ndarray, shape: tuple[int, ...], valid: np.ndarray | None) -> np.ndarray:
    """Those centred on a valid pixel of an image of this height and width."""
    x, y = np.floor((detections[:, :2] + detections[:, 2:4]) / 2).astype(int).T
    keep = (x >= 0) & (y >= 0) & (x < shape[1]) & (y < shape[0])
    if valid is not None:
        keep[keep] = valid[y[keep], x[keep]]
    return detections[keep]


def as_plants(detections: np.ndarray, names: tuple[str, ...]) -> Plants:
    return Plants.from_boxes(detections[:, :4], detections[:, 4], detections[:, 5], names)
