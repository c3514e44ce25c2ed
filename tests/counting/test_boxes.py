import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

from msdetect.core.model import Card
from msdetect.counting.boxes import counted, merits
from msdetect.counting.detections import Detections

CARD = Card(arch="yolov8n", bands=("NIR",), confidence=0.3, density_weight=0.8)


def density_of(points, side=320):
    edges = np.arange(0, side + 1, 8)
    across, down = (np.diff(ndtr((edges - at[:, None]) / 4)) for at in np.reshape(points, (-1, 2)).T)
    return [(down.T @ across).astype(np.float32)[None]]


def boxes_at(points, scores):
    return Detections.of(np.hstack([np.subtract(points, 8), np.add(points, 8)]), np.array(scores))


def test_the_density_map_tells_a_second_plant_from_a_second_box():
    pair, single = [(50, 50), (55, 52)], [(200, 200), (205, 202)]
    boxes = boxes_at([pair[0], single[0], single[1], pair[1]], [0.8, 0.8, 0.4, 0.05])
    density = density_of([*pair, single[0]])
    assert counted(boxes, density, CARD).scores.tolist() == [0.8, 0.8, 0.05]
    assert counted(boxes, density, CARD.with_changes(density_weight=0)).scores.tolist() == [0.8, 0.8, 0.4]


def test_a_sure_box_needs_no_density_and_density_makes_no_plant_without_a_box():
    assert len(counted(boxes_at([(50, 50)], [0.7]), density_of([(200, 200)]), CARD)) == 1


@given(st.integers(0, 1000), st.integers(1, 400))
def test_a_merit_depends_only_on_the_surer_boxes(seed, plants):
    rng = np.random.default_rng(seed)
    points = rng.uniform(0, 320, (plants, 2))
    boxes, density = boxes_at(points, np.sort(rng.random(plants))[::-1]), density_of(points[::2])
    half = plants // 2
    assert merits(boxes, density, 0.8)[:half] == pytest.approx(merits(boxes[:half], density, 0.8), abs=0.01)
