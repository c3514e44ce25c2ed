"""Means over seeds, and whether a difference between them is more than noise."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from msdetect.evaluation.figures import Row

_CERTAINTY = 0.95


def mean_row(seeds: Sequence[Row], spread: bool = True) -> Row:
    """Each figure's mean, and its standard deviation as `NAME_sd`. A figure that any seed lacks is None."""
    row: Row = {}
    for key, first in seeds[0].items():
        values = [seed[key] for seed in seeds]
        is_known = None not in values and not isinstance(first, str)
        row[key] = float(np.mean(values)) if is_known else first if isinstance(first, str) else None
        if spread and key != "actual":
            row[f"{key}_sd"] = float(np.std(values, ddof=1)) if is_known and len(values) > 1 else None
    return row


def ranked(models: Sequence[Sequence[Row]], by_detection: bool) -> list[Row]:
    """A row for each model, from its seeds' figures, with verdicts on the leading figure and on the count's error."""
    rows = [mean_row(seeds) for seeds in models]
    leading = ("map50", "f1", "mae") if by_detection else ("mae",)
    key = next(key for key in leading if all(row[key] is not None for row in rows))
    noise, verdicts = judge([[seed[key] for seed in seeds] for seeds in models], lower_is_better=key == "mae")
    _, on_counts = judge([[seed["mae"] for seed in seeds] for seeds in models], lower_is_better=True)
    return [
        {"seeds": len(seeds), "ranked_by": key, "verdict": verdict, "noise": noise, "mae_verdict": on_count, **row}
        for seeds, row, verdict, on_count in zip(models, rows, verdicts, on_counts)
    ]


def judge(samples: Sequence[Sequence[float]], lower_is_better: bool) -> tuple[float | None, list[str]]:
    """The least difference that seeds do not explain, by Tukey's test at 95%, and each sample's standing.

    Tukey's test allows for the best being picked from many. One seed each gives no measure of noise.
    """
    losses = np.array([np.mean(sample) for sample in samples]) * (1 if lower_is_better else -1)
    freedom, noise = sum(len(sample) - 1 for sample in samples), None
    if freedom and len(samples) > 1:
        variance = sum(np.var(sample) * len(sample) for sample in samples) / freedom
        noise = _range_quantile(len(samples), freedom) * math.sqrt(variance / min(map(len, samples)))
    verdicts = [
        "one seed: cannot tell" if noise is None else "worse" if gap > noise else "within noise"
        for gap in losses - losses.min()
    ]
    verdicts[losses.argmin()] = "best"
    return noise, verdicts


@cache
def _range_quantile(models: int, freedom: int) -> float:
    from scipy.stats import studentized_range

    return float(studentized_range.ppf(_CERTAINTY, models, freedom))
