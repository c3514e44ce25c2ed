import numpy as np
import pytest

from msdetect.core.model import Card
from msdetect.core.plants import Plants
from msdetect.training.calibration import calibrate_detector
from msdetect.training.samples import Sample

CARD = Card(arch="yolov8n", bands=("NIR",))
PLACES = np.stack(np.meshgrid(np.arange(10), np.arange(10)), axis=-1).reshape(-1, 2) * 30.0 + 15


class Scripted:
    """Sees 50 real plants and 50 weeds in every sample, with the two scores that the sample's first pixels give."""

    batch = workers = 1

    def infer(self, images):
        scores = np.repeat(images[0][0, 0, :2] / 100, 50)
        return [[np.vstack([PLACES.T, np.full((2, 100), 16), scores])]]


def sample(plant_score, weed_score):
    data = np.zeros((1, 300, 300), np.uint8)
    data[0, 0, :2] = plant_score, weed_score
    return Sample(data, np.ones((300, 300), bool), Plants.from_centres(PLACES[:50], 16))


@pytest.mark.parametrize(("plant", "weed"), [(80, 55), (20, 6)])
def test_the_threshold_falls_between_plants_and_weeds(plant, weed):
    card = calibrate_detector(CARD, Scripted(), [sample(plant, weed)] * 3)
    assert weed < 100 * card.confidence < plant
    assert (card.validation["mae"], card.validation["f1"], card.plant_pixels) == (0, 1, (16, 16))


def test_no_sample_is_scored_by_thresholds_that_it_chose():
    card = calibrate_detector(CARD, Scripted(), [sample(90, 10), sample(90, 70)])
    assert card.confidence > 0.7  # Right for both; but the first alone would choose less, and so count weeds.
    assert card.validation["mae"] == 25
