"""The report's histograms, as bars and ticks that the page draws."""

from dataclasses import dataclass

import numpy as np

from msdetect.reporting.canvas import round_step

_BARS = 40


@dataclass(frozen=True)
class Histogram:
    """Heights and the ticks' places are shares of their axes."""

    heights: list[float]
    kinds: list[str]  # For each bar: "low", "usual" or "high".
    x_ticks: list[tuple[float, float]]  # The place and the value of each.
    y_ticks: list[tuple[float, float]]
    unit: str


def histogram(lengths: np.ndarray, unit: str, top: float, limits: np.ndarray) -> Histogram | None:
    """Lengths from 0 to `top`, which also takes all the longer ones. The two `limits` divide the kinds of bar."""
    lengths = lengths[np.isfinite(lengths)]
    if not len(lengths):
        return None
    heights, edges = np.histogram(lengths.clip(max=top), _BARS, (0, top))
    kinds = np.array(["low", "usual", "high"])[np.digitize((edges[:-1] + edges[1:]) / 2, limits)]
    factor, unit = (100, "cm") if unit == "m" and top < 4 else (1, unit)
    tallest = int(heights.max())
    return Histogram(
        (heights / tallest).round(3).tolist(), kinds.tolist(), _ticks(top * factor), _ticks(tallest, 1), unit
    )


def _ticks(top: float, least_step: float = 0) -> list[tuple[float, float]]:
    step = max(round_step(top / 3), least_step)
    return [(round(value / top, 4), round(value, 6)) for value in np.arange(0, top * 1.001, step).tolist()]
