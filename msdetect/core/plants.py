"""Plants as parallel arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

ONE_CLASS = ("plant",)


@dataclass(frozen=True, eq=False)
class Plants:
    """Plants as parallel arrays, in a scene's pixels: x runs right and y down from the top left corner.

    `boxes` is (n, 4): left, top, right and bottom. A point label is a box of no size. `scores` is each plant's
    confidence from 0 to 1, and `classes` its index into `names`. `centres` and `sizes` follow from the boxes.
    Indexing with a mask, an index array or a slice gives a `Plants`.
    """

    boxes: np.ndarray
    scores: np.ndarray
    classes: np.ndarray
    names: tuple[str, ...] = ONE_CLASS

    def __post_init__(self) -> None:
        shapes = (self.boxes.shape, self.scores.shape, self.classes.shape)
        if shapes != ((len(self), 4), (len(self),), (len(self),)):
            raise ValueError(f"Expected boxes (n, 4), scores (n,) and classes (n,), but got {shapes}")

    @classmethod
    def from_boxes(
        cls,
        boxes: ArrayLike = (),
        scores: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        names: Sequence[str] = ONE_CLASS,
    ) -> "Plants":
        corners = np.asarray(boxes, float).reshape(-1, 4)
        return cls(
            corners,
            np.ones(len(corners)) if scores is None else np.asarray(scores, float),
            np.zeros(len(corners), int) if classes is None else np.asarray(classes, int),
            tuple(names),
        )

    @classmethod
    def from_centres(cls, centres: ArrayLike, sizes: ArrayLike = 0.0, **rest: Any) -> "Plants":
        """`sizes` is one side for all, or (n, 1) sides, or (n, 2) widths and heights."""
        points, half = np.asarray(centres, float).reshape(-1, 2), np.asarray(sizes) / 2
        return cls.from_boxes(np.hstack([points - half, points + half]), **rest)

    @classmethod
    def join(cls, parts: Sequence["Plants"]) -> "Plants":
        """All the parts' plants, with classes matched by name."""
        if not parts:
            return cls.from_boxes()
        names = tuple(dict.fromkeys(name for part in parts for name in part.names))
        return cls(
            np.concatenate([part.boxes for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.with_names(names).classes for part in parts]),
            names,
        )

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, selection: np.ndarray | slice) -> "Plants":
        return Plants(self.boxes[selection], self.scores[selection], self.classes[selection], self.names)

    @property
    def centres(self) -> np.ndarray:
        return (self.boxes[:, :2] + self.boxes[:, 2:]) / 2

    @property
    def sizes(self) -> np.ndarray:
        """(n, 2) widths and heights."""
        return self.boxes[:, 2:] - self.boxes[:, :2]

    @property
    def is_point(self) -> np.ndarray:
        return self.sizes.sum(axis=1) == 0

    @property
    def class_names(self) -> np.ndarray:
        """The name of each plant's class."""
        return np.array(self.names, object)[self.classes]

    @property
    def names_in_use(self) -> tuple[str, ...]:
        return tuple(name for name, plants in self.per_class().items() if plants)

    def of_classes(self, names: Sequence[str]) -> "Plants":
        """Only the plants of these classes."""
        return self[np.array([name in names for name in self.names], bool)[self.classes]].with_names(tuple(names))

    def per_class(self) -> dict[str, int]:
        return dict(zip(self.names, np.bincount(self.classes, minlength=len(self.names)).tolist()))

    def with_names(self, names: tuple[str, ...]) -> "Plants":
        """The same plants, indexed into a list that includes every class they use."""
        if names == self.names:
            return self
        numbers = [names.index(name) if plants else 0 for name, plants in self.per_class().items()]
        return replace(self, classes=np.array(numbers, int)[self.classes], names=names)

    def moved(self, offset: ArrayLike = (0, 0), scale: ArrayLike = (1, 1)) -> "Plants":
        """Scaled by (x, y) about the origin, then shifted by (x, y)."""
        return replace(self, boxes=self.boxes * np.tile(np.asarray(scale), 2) + np.tile(np.asarray(offset), 2))
