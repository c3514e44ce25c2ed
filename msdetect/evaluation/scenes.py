"""Scoring one scene against its labels, on the ground where they are complete."""

from dataclasses import dataclass, field, replace

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.classes import crop_classes, is_weed
from msdetect.core.model import Model
from msdetect.core.plants import ONE_CLASS, Plants
from msdetect.counting.counter import TiledCount
from msdetect.evaluation.detections import LEAST_CONFIDENCE, AllBoxes, CountSettings
from msdetect.evaluation.matching import IOUS, Radius, match_boxes, match_centres
from msdetect.formats.tables import folded
from msdetect.labels.dataset import LabelledScene

SWEEP = tuple(round(0.05 + step / 10, 2) for step in range(10))
MERGE_RULES = ("strip", "paper")


@dataclass(frozen=True, eq=False)
class Overlaps:
    """The figures that need box labels."""

    ranked: Plants  # AllBoxes down to the least confidence,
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
    """One scene's result. All but `by_class` is of the crop, or of the classes that the user chose."""

    actual: float
    count: float
    matched: Matched | None = None
    truth: Plants | None = None  # The labels that were scored.
    by_class: dict[str, Matched] = field(default_factory=dict)  # Where the model knows several labelled classes.


def centred_in(plants: Plants, areas: Areas | None) -> Plants:
    return plants if areas is None else plants[areas.locate(plants.centres) >= 0]


def true_plants(item: LabelledScene) -> Plants:
    return centred_in(item.labels.plants, item.labels.complete)


def total_of(counted: TiledCount) -> float:
    return round(counted.count.total, 2)


@dataclass(frozen=True)
class Scorer:
    model: Model
    radius: Radius | None  # None matches boxes at an IoU of 0.5.
    settings: CountSettings = field(default_factory=CountSettings)
    are_classes_chosen: bool = False  # By the user, so that exactly the labels' classes are scored, even weeds.

    def score(self, item: LabelledScene) -> tuple[Score, TiledCount]:
        """Count the ground whose labels are complete. Labels on ground with no data are left out."""
        complete, card = item.labels.complete, self.model.card
        if not card.is_detector:
            counted = self.settings.count(item.scene, self.model, complete)
            truth = self.scored_labels(centred_in(true_plants(item), counted.count.covered))
            return Score(len(truth), total_of(counted), truth=truth), counted
        counted, detections = self.settings.detect(item.scene, self.model, complete)
        assert counted.count.plants is not None
        labels = centred_in(true_plants(item), counted.count.covered)
        truth, by_class = self.scored_labels(labels), self._by_class(counted.count.plants, labels, item)
        names = self._scored_classes(item)
        crop = replace(counted.count, plants=counted.count.plants.of_classes(names), chosen_classes=names)
        counted = replace(counted, count=crop)
        matched = self._matched(item, truth, counted, detections)
        return Score(len(truth), total_of(counted), matched, truth, by_class), counted

    def scored_labels(self, labels: Plants) -> Plants:
        """Without weeds, unless the user chose them, or the model is a regressor that learnt to count them too."""
        card = self.model.card
        counts_weeds = not card.is_detector and any(map(is_weed, card.classes))
        return labels if self.are_classes_chosen or counts_weeds else labels.of_classes(crop_classes(labels.names))

    def _scored_classes(self, item: LabelledScene) -> tuple[str, ...]:
        """The model's classes that are compared with the scored labels."""
        names, labelled = self.model.card.classes, self._labelled_classes(item)
        same = tuple(name for name in names if folded(name) in labelled)
        if self._knows(labelled) and (self.are_classes_chosen or all(map(is_weed, same))):
            return same
        return tuple(name for name in names if name in same or name in crop_classes(names))

    def _labelled_classes(self, item: LabelledScene) -> tuple[str, ...]:
        names = item.labels.plants.names
        return _folded(names if self.are_classes_chosen else crop_classes(names))

    def _knows(self, names: tuple[str, ...]) -> bool:
        return set(names) <= set(_folded(self.model.card.classes))

    def _match(self, found: Plants, truth: Plants, item: LabelledScene) -> Matched:
        if self.radius:
            return Matched(found, truth, match_centres(found, truth, self.radius, item.scene.grid))
        return Matched(found, truth, match_boxes(found, truth, IOUS[:1])[0])

    def _by_class(self, found: Plants, labels: Plants, item: LabelledScene) -> dict[str, Matched]:
        ours = {folded(name): name for name in self.model.card.classes}
        shared = [name for name in labels.names if folded(name) in ours]
        return {
            name: self._match(
                _as_one_class(found.of_classes([ours[folded(name)]])), _as_one_class(labels.of_classes([name])), item
            )
            for name in shared * (len(shared) > 1)
        }

    def _matched(self, item: LabelledScene, labels: Plants, counted: TiledCount, detections: AllBoxes) -> Matched:
        card, names = self.model.card, self._scored_classes(item)
        knows_classes = self._knows(self._labelled_classes(item))

        def comparable(plants: Plants) -> Plants:
            if not knows_classes:
                return _as_one_class(plants)
            return replace(plants, names=_folded(plants.names)).with_names(_folded(card.classes))

        def scored(plants: Plants) -> Plants:
            return comparable(centred_in(plants.of_classes(names), item.labels.complete))

        assert counted.count.plants is not None
        found, truth = comparable(counted.count.plants), comparable(labels)
        matched = self._match(found, truth, item)
        matched.sweep[card.confidence] = len(found), matched.right
        for confidence in set(SWEEP) - {card.confidence}:
            plants = scored(detections.merged(card.merge, confidence).plants)
            matched.sweep[confidence] = len(plants), self._match(plants, truth, item).right
        shapes = np.where(truth.is_point, shapely.points(truth.centres), shapely.box(*truth.boxes.T))
        labels_in_tiles = shapely.STRtree(shapes).query(shapely.box(*counted.tiles.T)).shape[1]
        boxes_in_tiles = len(scored(detections.in_tiles()))
        for rule in MERGE_RULES:
            merged = len(scored(detections.merged(rule).plants))
            matched.seams[rule] = {
                "gt_1": labels_in_tiles,
                "detected_1": boxes_in_tiles,
                "detected_o": boxes_in_tiles - merged,
                "gt_2": len(truth),
                "detected_2": merged,
            }
        if truth.is_point.any():
            return matched
        # The paper's rule would chain good boxes together through the many unsure ones.
        ranked = scored(detections.merged("strip", LEAST_CONFIDENCE).plants)
        recalled = float((match_boxes(found, truth) >= 0).sum() / len(IOUS))
        return replace(matched, overlaps=Overlaps(ranked, match_boxes(ranked, truth) >= 0, recalled))


def _as_one_class(plants: Plants) -> Plants:
    return replace(plants, classes=np.zeros_like(plants.classes), names=ONE_CLASS)


def _folded(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(folded(name) for name in names)
