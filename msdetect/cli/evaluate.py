"""`msdetect evaluate`."""

from typing import Any

import typer

from msdetect.cli.common import command
from msdetect.options.evaluate import EvaluateOptions

_FIGURES = (
    {"mae": "MAE {:.2f}", "rmse": "RMSE {:.2f}", "rmae": "rMAE {:.2f}%", "rrmse": "rRMSE {:.2f}%"}
    | {"bias": "bias {:+.2f}", "r2": "R2 {:.3f}"},
    {"precision": "Precision {:.1%}", "recall": "recall {:.1%}", "f1": "F1 {:.3f}"},
    {"map50": "mAP50 {:.1%}", "map50_95": "mAP50-95 {:.1%}", "recall50_95": "recall over IoU 0.50-0.95 {:.1%}"},
    {"trait_accuracy": "Trait accuracy {:.1%}"},
)


@command(EvaluateOptions)
def evaluate(result: dict[str, Any]) -> str:
    """Score a model against labels or hand counts."""
    for doubt in result["doubts"]:
        typer.echo(f"Warning: {doubt}", err=True)
    rows, radius = result["scenes"], result["radius"]
    units = ("plot" if "plot" in rows[0] else "scene") + "s" * (len(rows) > 1)
    share = "" if result["accuracy"] is None else f" ({result['accuracy']:.1%})"
    counts, hits, *rest = (
        ", ".join(form.format(result[key]) for key, form in line.items() if result[key] is not None)
        for line in _FIGURES
    )
    match = f"within {radius['length']:.3g} {radius['unit']}" if radius else "at an IoU of 0.5"
    plants = f"{result['count']:,.0f} of {result['actual']:,.0f} plants{share}"
    lines = [
        f"{result['model']} counts {plants} in {len(rows)} {units}.",
        counts,
        hits and f"{hits}, matching {match}",
        *rest,
        *map(_class_line, result["classes"]),
        f"Tables and pictures are in {result['folder']}",
    ]
    return "\n".join(filter(None, lines))


def _class_line(row: dict[str, Any]) -> str:
    f1 = "" if row["f1"] is None else f", F1 {row['f1']:.3f}"
    return f"  {row['class']}: {row['count']:,} of {row['actual']:,}{f1}"
