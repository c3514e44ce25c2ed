"""A corrected total and its 95% interval, from random patches that a person has checked."""

from dataclasses import dataclass

import numpy as np

FEWEST_PATCHES = 5


@dataclass(frozen=True)
class Interval:
    total: float
    low: float
    high: float


def corrected_total(detected: np.ndarray, checked: np.ndarray, total: float, patches: int) -> Interval | None:
    """The ratio estimate, total × sum(checked) / sum(detected), from a simple random sample of a field's `patches`.

    Its variance is the jackknife's, and never less than one miscounted plant would give: a sample that happens to
    hold no mistake does not prove that the field holds none. None if the sample is too small to say anything.
    """
    from scipy.special import stdtrit

    n = len(checked)
    if n == patches:
        return Interval(*[float(checked.sum())] * 3)
    if n < FEWEST_PATCHES or np.count_nonzero(detected) < 2:
        return None
    estimate = total * checked.sum() / detected.sum()
    without_each = total * (checked.sum() - checked) / (detected.sum() - detected)
    variance = max((n - 1) * without_each.var(), (total / detected.sum()) ** 2) * (1 - n / patches)
    # Bare patches say nothing of the ratio, so they add no degrees of freedom.
    margin = stdtrit(np.count_nonzero(detected + checked) - 1, 0.975) * np.sqrt(variance)
    return Interval(float(estimate), float(max(estimate - margin, checked.sum())), float(estimate + margin))
