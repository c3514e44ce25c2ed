"""Plants that a person added to a count or removed from it, kept so that they hold for any later count."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import shapely

from msdetect.core.clusters import join_pairs
from msdetect.core.grid import Window
from msdetect.core.plants import Plants

_SAME_PLACE = 0.05  # Pixels. Stored positions are rounded less than this.
_REACH = 0.5  # Of a plant's size: how far from a mark another model may centre the same plant.


class ByHand(NamedTuple):
    """How many plants a person's corrections added to a count, and how many they removed."""

    added: int = 0
    removed: int = 0


@dataclass(frozen=True, eq=False)
class Corrections:
    """Marks in a scene's pixels.

    `neighbours` are the plants next to the marks that the person left alone. Without them, a plant added beside a
    touching one would be taken for that one.
    """

    added: Plants = field(default_factory=Plants.from_boxes)
    removed: Plants = field(default_factory=Plants.from_boxes)
    neighbours: Plants = field(default_factory=Plants.from_boxes)

    @classmethod
    def between(cls, before: Plants, after: Plants) -> "Corrections":
        """What turns one set of plants into the other. A moved or renamed plant is removed and added."""
        partner = _partners(before, after, _SAME_PLACE)
        is_kept = partner >= 0
        is_kept[is_kept] = before.class_names[is_kept] == after.class_names[partner[is_kept]]
        return cls._beside(before[is_kept], after[~np.isin(np.arange(len(after)), partner[is_kept])], before[~is_kept])

    @classmethod
    def among(cls, plants: Plants, added: Plants, removed: Plants) -> "Corrections":
        """Marks made while `plants` were shown. Making the same marks again changes nothing."""
        return cls._beside(without(plants, Plants.join([added, removed])), added, removed)

    @classmethod
    def to_match(cls, plants: Plants, window: Window, checked: Plants) -> "Corrections":
        """What gives a window the `checked` plants and no others. The boxes of those may be cut off at its edges."""
        plants = touching(plants, window)
        shown = clipped(plants, window)
        partner = _partners(checked, shown, _reach(shown))
        is_found = partner >= 0
        given, counted = checked.class_names[is_found], plants.class_names[partner[is_found]]
        is_found[is_found] = (given == counted) | ~np.isin(given, plants.names)  # Models call a crop by other names.
        is_inside = ((plants.centres >= window[:2]) & (plants.centres < window[2:])).all(axis=1)
        is_wrong = is_inside & ~np.isin(np.arange(len(plants)), partner[is_found])
        return cls._beside(plants[~is_wrong], checked[~is_found], plants[is_wrong])

    @classmethod
    def _beside(cls, kept: Plants, added: Plants, removed: Plants) -> "Corrections":
        marks = Plants.join([added, removed])
        return cls(added, removed, kept[np.unique(_near_pairs(kept, marks, 2 * _reach(marks))[0])])

    def __len__(self) -> int:
        return len(self.added) + len(self.removed)

    def followed_by(self, later: "Corrections") -> "Corrections":
        """Both. Where they mark the same place, the later one holds."""
        changed = Plants.join([later.added, later.removed])
        added = Plants.join([without(self.added, changed), later.added])
        removed = Plants.join([without(self.removed, changed), later.removed])
        neighbours = Plants.join([without(self.neighbours, later.neighbours), later.neighbours])
        return Corrections(added, removed, without(neighbours, Plants.join([added, removed])))

    def apply(self, plants: Plants) -> tuple[Plants, ByHand]:
        """The corrected plants. Where the model has found an added plant itself, the person's mark stands for it."""
        marks = Plants.join([self.added, self.removed, self.neighbours])
        mark = _partners(plants, marks, _reach(marks))
        is_replaced = (mark >= 0) & (mark < len(self))
        found_itself = int(np.sum(is_replaced & (mark < len(self.added))))
        corrected = Plants.join([plants[~is_replaced], self.added.of_classes(self.added.names_in_use)])
        return corrected, ByHand(len(self.added) - found_itself, int(is_replaced.sum()) - found_itself)


def without(plants: Plants, others: Plants) -> Plants:
    """The plants that do not stand exactly where one of the others does."""
    return plants[_partners(plants, others, _SAME_PLACE) < 0]


def touching(plants: Plants, window: Window) -> Plants:
    """The plants whose boxes show in the window."""
    overlaps = (plants.boxes[:, :2] <= window[2:]) & (plants.boxes[:, 2:] >= window[:2])
    return plants[overlaps[:, 0] & overlaps[:, 1]]


def clipped(plants: Plants, window: Window) -> Plants:
    """The plants with their boxes cut off at the window's edges."""
    return replace(plants, boxes=np.clip(plants.boxes, np.tile(window[:2], 2), np.tile(window[2:], 2)))


def _reach(marks: Plants) -> np.ndarray:
    return np.maximum(_REACH * marks.sizes.mean(axis=1), _SAME_PLACE)


def _near_pairs(plants: Plants, marks: Plants, reach: float | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of plants, and of the marks within reach of them."""
    tree = shapely.STRtree(shapely.points(plants.centres))
    mark, plant = tree.query(shapely.points(marks.centres), "dwithin", reach)
    return plant, mark


def _partners(plants: Plants, marks: Plants, reach: float | np.ndarray) -> np.ndarray:
    """For each plant, the index of its mark, or -1. Pairs are one to one, and the nearest are made first."""
    plant, mark = _near_pairs(plants, marks, reach)
    order = np.argsort(np.linalg.norm(plants.centres[plant] - marks.centres[mark], axis=1), kind="stable")
    is_plant = np.arange(len(marks) + len(plants)) >= len(marks)
    leaders = join_pairs(mark[order], len(marks) + plant[order], is_plant)[len(marks) :]
    return np.where(leaders < len(marks), leaders, -1)
