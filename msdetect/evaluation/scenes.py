"""Scoring one scene against its labels, on the ground where they are complete."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.model import Model
from msdetect.core.plants import ONE_CLASS, Plants
from msdetect.counting.counter import TiledCount
from msdetect.evaluation.detections import LEAST_CONFIDENCE, Counting, Detections
from msdetect.evaluation.matching import IOUS, Radius, match_boxes, match_centres
from msdetect.formats.tables import folded
from msdetect.labels.dataset import LabelledScene

SWEEP = tuple(round(0.05 + step / 10, 2) for step in range(10))
MERGE_RULES = ("strip", "paper")


@dataclass(frozen=True, eq=False)
class Overlaps:
    """What box labels add."""

    ranked: Plants  # Detections down to the least confidence,
    is_right: np.ndarray  # and whether each is right at each IoU.
    recalled: float  # Labels that the counted plants match, averaged over the IoUs.


@dataclass(frozen=True, eq=False)
class Matched:
    """A detector's plants beside the labels. Both have one class, unless the model knows the labels' classes."""

    found: Plants
    truth: Plants
    label_of: np.ndarray  # For each plant found, or -1.
    overlaps: Overlaps | None = None
    sweep: dict[float, tuple[int, int]] = field(default_factory=dict)  # Plants found, and right ones, by confidence.
    seams: dict[str, dict[str, int]] = field(default_factory=dict)  # The tobacco paper's sums, by merge rule.

    @property
    def right(self) -> int:
        return int((self.label_of >= 0).sum())

    @property
    def false(self) -> Plants:
        return self.found[self.label_of < 0]

    @property
    def missed(self) -> Plants:
        return self.truth[np.isin(np.arange(len(self.truth)), self.label_of, invert=True)]


@dataclass(frozen=True, eq=False)
class Score:
    actual: float
    count: float
    matched: Matched | None = None


def on_complete_ground(plants: Plants, complete: Areas | None) -> np.ndarray:
    """Whether each plant is centred there. Labels and detections are held to the same rule."""
    return np.ones(len(plants), bool) if complete is None else complete.locate(plants.centres) >= 0


def true_plants(item: LabelledScene) -> Plants:
    return item.labels.plants[on_complete_ground(item.labels.plants, item.labels.complete)]


def total_of(counted: TiledCount) -> float:
    return round(counted.count.total, 2)


@dataclass(frozen=True)
class Scorer:
    model: Model
    radius: Radius | None  # None matches boxes at an IoU of 0.5.
    counting: Counting = field(default_factory=Counting)
    only_labelled_classes: bool = False  # Whether the model's other classes are left out, or are false plants.

    def score(self, item: LabelledScene) -> tuple[Score, TiledCount]:
        truth, complete, card = true_plants(item), item.labels.complete, self.model.card
        if not card.is_detector:
            counted = self.counting.count(item.scene, self.model, complete)
            return Score(len(truth), total_of(counted)), counted
        counted, detections = self.counting.detect(item.scene, self.model, complete)
        assert counted.count.plants is not None
        is_chosen = self._is_chosen(counted.count.plants, item)
        counted = replace(counted, count=replace(counted.count, plants=counted.count.plants[is_chosen]))
        return Score(len(truth), total_of(counted), self._matched(item, counted, detections)), counted

    def _matched(self, item: LabelledScene, counted: TiledCount, detections: Detections) -> Matched:
        card, classed = self.model.card, self._class_rule(item)
        truth = classed(true_plants(item))

        def scored(plants: Plants) -> Plants:
            return classed(plants[self._is_scored(plants, item)])

        def match(found: Plants) -> np.ndarray:
            if self.radius:
                return match_centres(found, truth, self.radius, item.scene.grid)
            return match_boxes(found, truth, IOUS[:1])[0]

        assert counted.count.plants is not None
        found = classed(counted.count.plants)
        matched = Matched(found, truth, match(found))
        matched.sweep[card.confidence] = len(found), matched.right
        for confidence in set(SWEEP) - {card.confidence}:
            plants = scored(detections.merged(card.merge, confidence).plants)
            matched.sweep[confidence] = len(plants), int((match(plants) >= 0).sum())
        matched.seams.update({rule: self._seam_sums(item, counted, detections, rule) for rule in MERGE_RULES})
        if truth.is_point.any():
            return matched
        # The paper's rule would chain good boxes together through the many unsure ones.
        ranked = scored(detections.merged("strip", LEAST_CONFIDENCE).plants)
        recalled = float((match_boxes(found, truth) >= 0).sum() / len(IOUS))
        return replace(matched, overlaps=Overlaps(ranked, match_boxes(ranked, truth) >= 0, recalled))

    def _seam_sums(self, item: LabelledScene, counted: TiledCount, detections: Detections, rule: str) -> dict[str, int]:
        merged, truth = detections.merged(rule), true_plants(item)
        sightings = merged.sightings[self._is_scored(merged.plants, item)]
        labels = np.where(truth.is_point, shapely.points(truth.centres), shapely.box(*truth.boxes.T))
        return {
            "gt_1": shapely.STRtree(labels).query(shapely.box(*counted.tiles.T)).shape[1],
            "detected_1": int(self._is_scored(detections.in_tiles(), item).sum()),
            "detected_o": int((sightings > 1).sum()),
            "gt_2": len(truth),
            "detected_2": len(sightings),
        }

    def _is_scored(self, plants: Plants, item: LabelledScene) -> np.ndarray:
        return self._is_chosen(plants, item) & on_complete_ground(plants, item.labels.complete)

    def _is_chosen(self, plants: Plants, item: LabelledScene) -> np.ndarray:
        labelled = _folded(item.labels.plants.names)
        if not (self.only_labelled_classes and self._knows(labelled)):
            return np.ones(len(plants), bool)
        return np.isin(_folded(plants.names), labelled)[plants.classes]

    def _knows(self, names: tuple[str, ...]) -> bool:
        return set(names) <= set(_folded(self.model.card.classes))

    def _class_rule(self, item: LabelledScene) -> Callable[[Plants], Plants]:
        if self._knows(_folded(item.labels.plants.names)):
            return lambda p: replace(p, names=_folded(p.names)).with_names(_folded(self.model.card.classes))
        return lambda p: replace(p, classes=np.zeros_like(p.classes), names=ONE_CLASS)


def _folded(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(folded(name) for name in names)
