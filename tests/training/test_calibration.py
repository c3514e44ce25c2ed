import numpy as np
import pytest

from msdetect.core.model import Card
from msdetect.core.plants import Plants
from msdetect.networks.export import to_model
from msdetect.networks.weights import build
from msdetect.training import calibration, int8
from msdetect.training.calibration import calibrate_detector, calibrate_regressor, confidence_for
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


def test_learnt_ground_steadies_the_threshold_and_is_not_scored():
    odd_one = sample(40, 20)
    assert calibrate_detector(CARD, Scripted(), [odd_one]).confidence < 0.4
    card = calibrate_detector(CARD, Scripted(), [odd_one], [sample(90, 60)] * 4)
    assert card.confidence > 0.6
    assert (card.validation["areas"], card.validation["plants"], card.validation["mae"]) == (1, 50, 50)


def test_no_amount_of_learnt_ground_outvotes_enough_held_out_ground():
    card = calibrate_detector(CARD, Scripted(), [sample(90, 60)] * 30, [sample(40, 20)] * 90)
    assert card.confidence > 0.6


def test_a_regressors_gain_comes_from_all_ground_and_its_figures_from_the_others(monkeypatch):
    monkeypatch.setattr(calibration, "_regressor_counts", lambda *_: (np.array([50.0, 40, 40, 40]), []))
    gain, figures = calibrate_regressor(CARD, None, [sample(0, 0)], [sample(0, 0)] * 3)
    assert gain == pytest.approx(250 / 220)
    assert (figures["areas"], figures["mae"]) == (1, pytest.approx(50 * 200 / 170 - 50))


@pytest.mark.parametrize(("plants", "confidence"), [(50, 0.3), (100, 0.25), (0, 0.405), (60, 0.3)])
def test_the_confidence_moves_only_as_far_as_the_count_needs(plants, confidence):
    assert confidence_for(plants, CARD.with_changes(confidence=0.3), Scripted(), [sample(40, 25)]) == confidence


@pytest.mark.parametrize("arch", ["yolov8n-slim", "tasselnetv2plus"])
def test_a_sliver_of_ground_does_not_stop_quantising(arch, monkeypatch):
    monkeypatch.setattr(int8, "_FEWEST_PLANTS", 0)
    sliver = Sample(np.full((1, 20, 300), 90, np.uint8), np.ones((20, 300), bool), Plants.from_centres(PLACES[:9], 16))
    model = to_model("m", card := CARD.with_changes(arch=arch), build(card))
    assert int8.with_int8_if_free(model, [sliver]).card == card
