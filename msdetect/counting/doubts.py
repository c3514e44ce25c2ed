"""Reasons why a count may be far off."""

import shapely

from msdetect.core.model import Card
from msdetect.core.notes import Note
from msdetect.core.plants import Plants
from msdetect.counting.scale import FEWEST_PLANTS, has_usual_size, is_unsure, typical_size, usual_size

NEARLY_COUNTED = 0.4  # Of the threshold. Detections from here up to it are not counted, but show doubt.
_MOST_NEARLY_COUNTED = 0.25  # Of the plants that are counted.
_SIZE_TOLERANCE = 1.3
_LEAST_F1 = 0.75
_EMPTY_GROUND = 250**2  # Working pixels. Any crop has many plants on so much ground.

FEW_PLANTS = Note.of(
    "few-plants-found",
    "The model finds hardly any plants. If there is a crop here, it is unlike what the model learnt from. "
    "Check the preview and the bands. Label a few patches with `msdetect label`, and train again.",
)


def doubts_of_model(card: Card) -> list[Note]:
    """Those that hold for every count by this model."""
    if card.validation is not None or card.labelled_ground:
        return _doubts_of_validation(card)
    if not card.is_auto:
        return [Note.of("model-uncalibrated", "The model is uncalibrated, so this count is only a rough first look.")]
    if card.typical_score is None:
        return [
            Note.of(
                "crop-not-recognised",
                "Too few plants stand out in this imagery to tell what the crop is, so the count may be far off. "
                "Mark the plants in a few patches with `msdetect label` or `msdetect serve`, and train.",
            )
        ]
    return [
        Note.of(
            "model-unchecked",
            "The model learnt this field without labels, and its count is unchecked. Look at the preview. "
            "Correct any mistakes with `msdetect serve` or `msdetect label`.",
        )
    ]


def _doubts_of_validation(card: Card) -> list[Note]:
    """A total can be right because false plants make up for missed ones. That luck does not hold elsewhere."""
    f1 = (card.validation or {}).get("f1")
    if f1 is None or f1 >= _LEAST_F1:
        return []
    return [
        Note.of(
            "model-poor",
            "On its held-out labels the model missed or invented many plants (F1 {f1:.2f}), so its counts may be far "
            "off even where the total looks right. Check that every plant in the labelled ground is marked. "
            "Label more patches with `msdetect label`, and train again.",
            f1=f1,
        )
    ]


def doubts_of_plants(card: Card, plants: Plants, nearly_counted: float, ground: shapely.Geometry) -> list[Note]:
    """The first sign that a detector's plants are unlike those that it learnt. Lengths are in working pixels."""
    if card.typical_score is None:
        return []
    if len(plants) < ground.area / _EMPTY_GROUND - 1:
        return [FEW_PLANTS]
    if len(plants) < FEWEST_PLANTS:
        return []
    if nearly_counted > _MOST_NEARLY_COUNTED * len(plants) + 1 or is_unsure(plants, card):
        return [
            Note.of(
                "plants-unsure",
                "This imagery is unlike what the model learnt from: it is unsure of many plants, so the count may be "
                "far off. Check the preview and the bands. Label a few patches with `msdetect label`, and train again.",
            )
        ]
    if card.plant_pixels and not has_usual_size(plants, card, _SIZE_TOLERANCE):
        return [
            Note.of(
                "plants-differ-in-size",
                "This imagery is unlike what the model learnt from: the plants are {times:.1f} times their usual "
                "size, so the count may be far off. Label a few patches with `msdetect label`, and train again.",
                times=typical_size(plants) / usual_size(card),
            )
        ]
    return []
