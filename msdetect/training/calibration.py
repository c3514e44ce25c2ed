"""Choosing thresholds on labelled ground, and saying how well they count on its held-out part."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from msdetect.core.grid import Window
from msdetect.core.metrics import count_errors, match_points
from msdetect.core.model import Card
from msdetect.core.parallel import ordered_map
from msdetect.core.plants import Plants
from msdetect.counting.boxes import FAINTEST, candidates, merits, suppress_overlaps
from msdetect.counting.count_maps import cell_counts, near_ground, padded_extent
from msdetect.counting.detections import Detections
from msdetect.counting.foliage_check import learn_foliage
from msdetect.counting.runtime import Runtime
from msdetect.counting.scale import typical_size
from msdetect.counting.scan import as_picture
from msdetect.imagery.brightness import FILL
from msdetect.training.samples import Sample, network_input

CONFIDENCES = np.arange(FAINTEST, 0.9, 0.005).round(3)
IOUS = (0.1, 0.2, 0.3, 0.4, 0.45, 0.5, 0.6, 0.7)
_DENSITY_WEIGHTS = (0.0, 0.5, 0.8)
USUAL_IOU, USUAL_DENSITY_WEIGHT = 0.45, 0.5
_USUAL_CONFIDENCE, _USUAL_RULE = 0.3, (USUAL_IOU, USUAL_DENSITY_WEIGHT)  # A rule is an IoU and a density weight.
MATCH_RADIUS = 0.6  # Of the plants' typical size.
_FOLDS = 10
_MOST_DESCRIBED, _MOST_LOOKED_AT = 60, 16
_LEARNT_WORTH = 1000  # In held-out plants, at most: a network errs less on what it has learnt, which misleads.

Figures = dict[str, float | None]


@dataclass(frozen=True)
class Tally:
    """Plants in each sample, and how many were found and right by each rule, at each confidence."""

    actual: np.ndarray  # (samples,)
    found: np.ndarray  # (samples, rules, confidences)
    right: np.ndarray

    def __getitem__(self, samples: np.ndarray) -> "Tally":
        return Tally(self.actual[samples], self.found[samples], self.right[samples])

    def best(self, rules: np.ndarray) -> tuple[int, int]:
        """The rule and the confidence that count without bias, closely in each sample, and for the right reason."""
        error = self.found - self.actual[:, None, None]
        mistakes = (self.found - 2 * self.right).sum(axis=0) + self.actual.sum()
        cost = np.abs(error.sum(axis=0)) + 0.3 * np.abs(error).sum(axis=0) + 0.5 * mistakes
        # Worth about one plant, so it decides only where the labels do not.
        unusual = 3 * np.abs(CONFIDENCES - _USUAL_CONFIDENCE) + np.abs(rules - _USUAL_RULE) @ [[8], [3]]
        smooth = gaussian_filter1d(cost + unusual, sigma=3, axis=1, mode="nearest")
        return divmod(int(smooth.argmin()), len(CONFIDENCES))


def calibrate_detector(
    card: Card, runtime: Runtime, held_out: Sequence[Sample], learnt: Sequence[Sample] = (), is_fixed: bool = False
) -> Card:
    """The card with thresholds, and validation figures in which no sample is scored by thresholds that it chose.

    Ground that was `learnt` from steadies the choice, and is never scored. The density map is tried only if the card
    already gives it a weight. With `is_fixed`, the card's thresholds stay.
    """
    samples = [*held_out, *learnt]
    ious = [card.iou] if is_fixed else IOUS
    weights = _DENSITY_WEIGHTS if card.density_weight and not is_fixed else [card.density_weight]
    rules = np.array(list(itertools.product(ious, weights)))
    found = list(ordered_map(lambda sample: _detections(runtime, sample, ious, weights), samples, runtime.workers))
    radius = MATCH_RADIUS * typical_size(Plants.join([sample.plants for sample in samples]))
    counts = np.array([[_sweep(one, s.plants, radius) for one in each] for each, s in zip(found, samples)])
    say = _say(held_out, learnt)
    counts = counts * say[:, None, None, None]
    tally = Tally(say * [len(sample.plants) for sample in samples], counts[:, :, 0], counts[:, :, 1])
    numbers = np.arange(len(samples))
    scored = numbers[: len(held_out)]
    folds = scored % _FOLDS
    if is_fixed:
        chosen = 0, int(np.abs(CONFIDENCES - card.confidence).argmin())
        by_fold = dict.fromkeys(folds, chosen)
    else:
        chosen = tally.best(rules)
        by_fold = {fold: tally[np.delete(numbers, scored[folds == fold])].best(rules) for fold in set(folds)}
    picks, actual = (scored, *np.array([by_fold[fold] for fold in folds]).T), tally.actual[scored]
    figures = _figures(tally.found[picks], actual)
    counted, right = tally.found[picks].sum(), tally.right[picks].sum()
    figures["f1"] = float(2 * right / max(counted + actual.sum(), 1))
    figures["margin"] = _margin(tally.found[picks] - actual, counted + actual.sum() - 2 * right, actual.sum())
    (iou, weight), confidence = rules[chosen[0]].tolist(), float(CONFIDENCES[chosen[1]])
    card = card.with_changes(iou=iou, density_weight=weight, confidence=confidence, validation=figures)
    kept = [found[number][chosen[0]] for number in scored]
    return _with_typical_plants(card, [one[one.reach(confidence)].plants(card.classes) for one in kept])


def _margin(errors: np.ndarray, mistakes: float, plants: float) -> float:
    """How far off, as a share, a count of like imagery may still be: the bias, and two standard errors of it.

    False and missed plants may cancel by luck on a few areas, so each counts as a chance event.
    """
    variance = max(mistakes + 1, len(errors) * errors.var(ddof=1) if len(errors) > 1 else 0)
    return float((abs(errors.sum()) + 2 * math.sqrt(variance)) / max(plants, 1))


def is_clearly_worse(new: Card, old: Card) -> bool:
    """Whether, on the same held-out ground, `new` makes more mistakes than `old` by more than chance would."""
    ours, theirs = (_mistakes(card.validation or {}) for card in (new, old))
    return ours - theirs > math.sqrt(ours + theirs)


def _mistakes(figures: Figures) -> float:
    """The false plants and the missed ones."""
    plants, accuracy, f1 = (figures[key] or 0 for key in ("plants", "accuracy", "f1"))
    return (1 - f1) * plants * (1 + accuracy)


def _say(held_out: Sequence[Sample], learnt: Sequence[Sample]) -> np.ndarray:
    """How much each sample weighs in a choice."""
    plants = sum(len(sample.plants) for sample in learnt)
    return np.repeat([1, _LEARNT_WORTH / max(plants, _LEARNT_WORTH)], [len(held_out), len(learnt)])


def score(card: Card, runtime: Runtime, samples: Sequence[Sample]) -> Figures:
    """The errors of a model as it stands."""
    if not card.is_detector:
        return calibrate_regressor(card, runtime, samples, is_fixed=True)[1]
    return calibrate_detector(card, runtime, samples, is_fixed=True).validation or {}


def counts_by_confidence(card: Card, runtime: Runtime, samples: Sequence[Sample]) -> np.ndarray:
    """How many plants the network counts in all the samples at each of `CONFIDENCES`."""
    found = ordered_map(
        lambda s: _detections(runtime, s, [card.iou], [card.density_weight])[0], samples, runtime.workers
    )
    return (Detections.join(found).merits >= CONFIDENCES[:, None]).sum(axis=1)


def confidence_for(plants: float, card: Card, runtime: Runtime, samples: Sequence[Sample]) -> float:
    """The confidence, near the card's, at which the runtime counts this many plants."""
    counts = counts_by_confidence(card, runtime, samples)
    change = np.abs(np.log(CONFIDENCES / card.confidence))
    cost = np.abs(counts - plants) + 10 * change  # A tenth's change must win a plant.
    return float(CONFIDENCES[np.where(change < math.log(2), cost, np.inf).argmin()])


def plants_found(card: Card, runtime: Runtime, samples: Sequence[Sample]) -> list[Plants]:
    """What the network counts in each sample by the card's thresholds, the surest first."""

    def detect(sample: Sample) -> Plants:
        (found,) = runtime.detect([network_input(sample.data)], card)
        return found.on_ground(sample.valid.shape, sample.valid).plants(card.classes)

    return list(ordered_map(detect, samples, runtime.workers))


def mistakes_on(samples: Sequence[Sample], card: Card, runtime: Runtime, plant_pixels: float) -> int:
    """The false plants and the missed ones, by the card's thresholds."""
    pairs = [(found.centres, one.plants.centres) for found, one in zip(plants_found(card, runtime, samples), samples)]
    return sum(len(a) + len(b) - 2 * len(match_points(a, b, MATCH_RADIUS * plant_pixels)) for a, b in pairs)


def with_plants_found(card: Card, runtime: Runtime, samples: Sequence[Sample]) -> Card:
    """The card with the size and the score of the plants that its network counts in some of these samples."""
    return _with_typical_plants(
        card, plants_found(card, runtime, samples[:: math.ceil(len(samples) / _MOST_LOOKED_AT)])
    )


def _with_typical_plants(card: Card, kept: Sequence[Plants]) -> Card:
    pooled = Plants.join(kept)
    if not len(pooled):
        return card
    sizes = [typical_size(plants) for plants in (pooled, *(plants for plants in kept if len(plants) >= 8))]
    return card.with_changes(plant_pixels=(min(sizes), max(sizes)), typical_score=float(np.median(pooled.scores)))


def with_foliage(card: Card, samples: Sequence[Sample]) -> Card:
    """The card with a description of the labelled plants, by which `count` checks a regressor."""
    planted = [sample for sample in samples if len(sample.plants)]
    chosen = planted[:: math.ceil(len(planted) / _MOST_DESCRIBED)]
    return card.with_changes(
        foliage=learn_foliage([as_picture(s.data, card.bands) for s in chosen], [s.plants for s in chosen])
    )


def calibrate_regressor(
    card: Card, runtime: Runtime, held_out: Sequence[Sample], learnt: Sequence[Sample] = (), is_fixed: bool = False
) -> tuple[float, Figures]:
    """The gain that removes its bias, and figures in which each count is scaled by the gain that the others call for.

    Ground that was `learnt` from steadies the gain, and is never scored. With `is_fixed`, the gain is 1.
    """
    learnt = () if is_fixed else learnt
    samples, say, scored = [*held_out, *learnt], _say(held_out, learnt), np.arange(len(held_out))
    counts, traits = _regressor_counts(card, runtime, samples)
    totals, actual = say * counts, say * [len(sample.plants) for sample in samples]
    gains = 1.0 if is_fixed else _gain(totals.sum() - totals[scored], actual.sum() - actual[scored])
    figures = _figures(totals[scored] * gains, actual[scored])
    if judged := [trait == sample.trait for trait, sample in zip(traits, held_out) if sample.trait >= 0]:
        figures["trait_accuracy"] = float(np.mean(judged))
    return 1.0 if is_fixed else float(_gain(totals.sum(), actual.sum())), figures


def _regressor_counts(card: Card, runtime: Runtime, samples: Sequence[Sample]) -> tuple[np.ndarray, list[int]]:
    """Each sample's count in one pass, and its trait if the network classifies."""

    def count(sample: Sample) -> tuple[float, list[int]]:
        image = Window(0, 0, *sample.valid.shape[::-1])
        extent = padded_extent(image, card.border)
        ((windows, *logits),) = runtime.infer([_padded(sample.data, extent, FILL)])
        windows = near_ground(windows, _padded(sample.valid[None], extent, False)[0])
        return cell_counts(windows[0], image, card.border).sum(dtype=float), [int(one.argmax()) for one in logits]

    totals, traits = zip(*ordered_map(count, samples, runtime.workers))
    return np.array(totals), [trait for own in traits for trait in own]


def _gain(found: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """Drawn towards 1 where the plants are few."""
    return np.clip((actual + 50) / (found + 50), 0.8, 1.25)


def _figures(found: np.ndarray, actual: np.ndarray) -> Figures:
    return {**count_errors(found, actual), "plants": int(actual.sum()), "areas": len(actual)}


def _padded(planes: np.ndarray, extent: Window, fill: int) -> np.ndarray:
    height, width = planes.shape[1:]
    margins = ((0, 0), (-extent.top, extent.bottom - height), (-extent.left, extent.right - width))
    return np.pad(planes, margins, constant_values=fill)


def _detections(runtime: Runtime, sample: Sample, ious: Sequence[float], weights: Sequence[float]) -> list[Detections]:
    """All of them, however faint, by each rule."""
    ((output, *density),) = runtime.infer([network_input(sample.data)])
    boxes, found = candidates(output, FAINTEST), []
    for kept in (suppress_overlaps(boxes, iou) for iou in ious):
        found += [replace(kept, merits=merits(kept, density, weight)) for weight in weights]
    return [one.on_ground(sample.valid.shape, sample.valid) for one in found]


def _sweep(found: Detections, truth: Plants, radius: float) -> np.ndarray:
    """(2, confidences) detections, and right ones. Surest first, each takes the nearest plant still free."""
    found = found[np.argsort(-found.merits, kind="stable")]
    taken, is_right = {len(truth)}, np.zeros(len(found), bool)
    for index, near in enumerate(
        KDTree(truth.centres).query(found.centres, 3, distance_upper_bound=radius)[1].tolist()
    ):
        if free := [plant for plant in near if plant not in taken]:
            taken.add(free[0])
            is_right[index] = True
    above = found.merits >= CONFIDENCES[:, None]
    return np.array([above.sum(axis=1), (above & is_right).sum(axis=1)])
