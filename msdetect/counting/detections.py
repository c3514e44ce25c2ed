"""A detector's boxes, before they become plants."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from msdetect.core.grid import Window
from msdetect.core.plants import Plants
from msdetect.counting.edges import is_centred_on_ground


@dataclass(frozen=True, eq=False)
class Detections:
    """Parallel arrays. A box's score is the network's. Its merit decides whether it is counted: see `boxes.py`."""

    boxes: np.ndarray  # (n, 4) left, top, right and bottom.
    scores: np.ndarray
    classes: np.ndarray
    merits: np.ndarray

    @classmethod
    def of(cls, boxes: np.ndarray, scores: np.ndarray, classes: np.ndarray | None = None) -> "Detections":
        """With their scores for merits."""
        return cls(boxes, scores, np.zeros(len(scores), int) if classes is None else classes, scores)

    @classmethod
    def join(cls, parts: Iterable["Detections"]) -> "Detections":
        none = cls.of(np.empty((0, 4)), np.empty(0))
        return cls(*map(np.concatenate, zip(none.arrays(), *(part.arrays() for part in parts))))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, selection: np.ndarray | slice) -> "Detections":
        return Detections(*(array[selection] for array in self.arrays()))

    def arrays(self) -> list[np.ndarray]:
        """`Detections(*arrays)` gives them back."""
        return [self.boxes, self.scores, self.classes, self.merits]

    @property
    def centres(self) -> np.ndarray:
        return (self.boxes[:, :2] + self.boxes[:, 2:]) / 2

    def reach(self, confidence: float) -> np.ndarray:
        """Whether each merit is at least this, in the network's own precision."""
        return self.merits.astype(np.float32) >= np.float32(confidence)

    def with_boxes(self, boxes: np.ndarray) -> "Detections":
        return replace(self, boxes=boxes)

    def on_ground(self, shape: tuple[int, ...], valid: np.ndarray | None) -> "Detections":
        """Those centred on valid ground in an image of this height and width."""
        whole = Window(0, 0, shape[1], shape[0])
        return self[is_centred_on_ground(self.boxes, whole, valid, whole)]

    def plants(self, names: tuple[str, ...]) -> Plants:
        return Plants.from_boxes(self.boxes, self.scores, self.classes, names)
