"""The charts of `evaluate` and `compare`."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from msdetect.core.metrics import count_errors
from msdetect.evaluation.figures import Row

GREEN, RED, BLUE, INK = "#2f7d4f", "#d7301f", "#2166ac", "#33413a"
HEADINGS = {
    "mae": "MAE",
    "rmse": "RMSE",
    "rmae": "rMAE, %",
    "rrmse": "rRMSE, %",
    "r2": "R²",
    "f1": "F1",
    "map50": "mAP50",
}
_RADAR = ("mae", "rmse", "rmae", "rrmse", "r2")
_CHART_STYLE = {
    "font.size": 8,
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), INK),
    **dict.fromkeys(("text.parse_math", "axes.spines.top", "axes.spines.right"), False),
}


@rc_context(_CHART_STYLE)
def sweep_chart(rows: Sequence[Row], confidence: float, path: Path) -> None:
    figure = Figure((7, 2.9), layout="constrained")
    hits, errors = figure.subplots(1, 2)
    x = _column(rows, "confidence")
    for name, colour in (("Precision", BLUE), ("Recall", RED), ("F1", GREEN)):
        hits.plot(x, _column(rows, name.lower()), "o-", color=colour, markersize=3, label=name)
    errors.plot(x, 100 * _column(rows, "accuracy"), "o-", color=GREEN, markersize=3)
    errors.axhline(100, color=INK, linewidth=0.5)
    errors.set(ylabel="Count, % of the true count", ylim=(0, min(200, errors.get_ylim()[1])))
    for axes in (hits, errors):
        axes.axvline(confidence, color=INK, linestyle=":", linewidth=1, label=f"In use: {confidence:g}")
        axes.set(xlabel="Confidence threshold", xlim=(0, 1))
    hits.set_ylim(0, 1.02)
    figure.legend(*hits.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(path, dpi=200)


@rc_context(_CHART_STYLE)
def scatter_chart(panels: Mapping[str, Sequence[Row]], path: Path) -> None:
    """A panel of counts against true counts for each title, all on one scale."""
    columns = min(len(panels), 4 if len(panels) > 6 or len(panels) == 4 else 3)
    lines = math.ceil(len(panels) / columns)
    figure = Figure((2.9 * columns, 2.9 * lines), layout="constrained")
    values = [row[key] for rows in panels.values() for row in rows for key in ("actual", "count")]
    margin = 0.06 * (max(values) - min(values)) + 1
    limits = (min(values) - margin, max(values) + margin)
    for number, (title, rows) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(lines, columns, number, xlim=limits, ylim=limits, aspect=1, title=title)
        actual, counts = _column(rows, "actual"), _column(rows, "count")
        axes.plot(limits, limits, color=INK, linewidth=0.6)
        axes.plot(actual, counts, "o", color=GREEN, markersize=3.5, alpha=0.7, markeredgewidth=0)
        errors = count_errors(counts, actual)
        text = "\n".join(
            f"{HEADINGS[key]} {errors[key]:.2f}" for key in ("mae", "rmse", "r2") if errors[key] is not None
        )
        axes.text(0.04, 0.97, text, transform=axes.transAxes, va="top")
        axes.set(xlabel="True count", ylabel="Count")
    figure.savefig(path, dpi=200)


@rc_context(_CHART_STYLE)
def radar_chart(rows: Sequence[Row], path: Path) -> None:
    """As in the soybean paper: each axis runs from the worst value to the best, and a tenth beyond both."""
    keys = [key for key in _RADAR if all(row[key] is not None for row in rows)]
    merit = np.array([_column(rows, key) * (1 if key == "r2" else -1) for key in keys]).T
    span = np.ptp(merit, axis=0)
    reach = (0.1 + np.divide(merit - merit.min(axis=0), span, out=np.ones_like(merit), where=span > 0)) / 1.2
    angles = np.linspace(0, 2 * np.pi, len(keys) + 1)
    figure = Figure((6, 5), layout="constrained")
    axes: Any = figure.add_subplot(projection="polar", theta_offset=np.pi / 2, theta_direction=-1, ylim=(0, 1))
    for row, values in zip(rows, reach):
        axes.plot(angles, [*values, values[0]], "o-", markersize=3, linewidth=1.2, label=row["model"])
    ends = np.array([merit.min(axis=0), merit.max(axis=0)]).T * [[1 if key == "r2" else -1] for key in keys]
    axes.set_xticks(
        angles[:-1], [f"{HEADINGS[key]}\n{worst:.3g} to {best:.3g}" for key, (worst, best) in zip(keys, ends)]
    )
    axes.set_yticks(np.linspace(0.25, 1, 4), [])
    axes.tick_params(pad=20)
    figure.legend(loc="outside lower center", ncols=2, frameon=False, title="Outer is better")
    figure.savefig(path, dpi=200)


@rc_context(_CHART_STYLE)
def spread_chart(rows: Sequence[Row], path: Path) -> None:
    """For each date, every model's mean and standard deviation over the seeds, and the noise around the best."""
    dates = list(dict.fromkeys(row["date"] for row in rows))
    columns, key = min(len(dates), 3), rows[0]["ranked_by"]
    lines = math.ceil(len(dates) / columns)
    figure = Figure((1.6 + 2.6 * columns, (1 + 0.25 * len(rows) / len(dates)) * lines + 0.3), layout="constrained")
    for number, date in enumerate(dates, 1):
        part = [row for row in rows if row["date"] == date]
        axes = figure.add_subplot(
            lines, columns, number, title=date, xlabel=HEADINGS[key], ylim=(len(part) - 0.5, -0.5)
        )
        places, best = range(len(part)), next(row for row in part if row["verdict"] == "best")
        axes.errorbar(_column(part, key), places, xerr=_column(part, f"{key}_sd"), fmt="o", color=GREEN, markersize=4)
        axes.set_yticks(places, [row["model"] for row in part])
        if best["noise"] is not None:
            edge = best[key] + best["noise"] * (1 if key == "mae" else -1)
            axes.axvspan(best[key], max(edge, 0), color=GREEN, alpha=0.12, linewidth=0)
    if any(row["noise"] is not None for row in rows):
        figure.supxlabel("Bars: standard deviation over the seeds. Shaded: within the noise of the best.", size=7)
    figure.savefig(path, dpi=200)


def _column(rows: Sequence[Row], key: str) -> np.ndarray:
    return np.array([row[key] for row in rows], float)
