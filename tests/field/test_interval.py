import numpy as np

from msdetect.field.interval import Interval, corrected_total
from tools.point_patterns import miscounted


def test_the_interval_holds_the_truth_19_times_in_20():
    rng, held = np.random.default_rng(1), 0
    for _ in range(1000):
        detected, true = miscounted(rng)
        interval = corrected_total(detected[:20], true[:20], detected.sum(), len(true))
        held += interval.low <= true.sum() <= interval.high
    assert 930 <= held <= 970


def test_a_sample_without_mistakes_still_leaves_doubt():
    interval = corrected_total(np.full(10, 30), np.full(10, 30), 30_000, 1000)
    assert interval.low < interval.total == 30_000 < interval.high


def test_a_whole_field_checked_leaves_none():
    assert corrected_total(np.array([5, 6]), np.array([7, 6]), 11, 2) == Interval(13, 13, 13)


def test_too_small_a_sample_gives_no_interval():
    assert corrected_total(np.full(4, 30), np.full(4, 33), 3000, 100) is None
    assert corrected_total(np.zeros(8), np.ones(8), 3000, 100) is None
