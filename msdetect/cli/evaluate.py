from pathlib import Path
from typing import Annotated, Any

import typer

from msdetect.cli.common import (
    Classes,
    Conf,
    Device,
    Json,
    Merge,
    Model,
    Overlap,
    PlotId,
    Plots,
    Preset,
    Radius,
    SourceBands,
    Tile,
    Traits,
    app,
    running,
    show,
)

_FIGURES = (
    {"mae": "MAE {:.2f}", "rmse": "RMSE {:.2f}", "rmae": "rMAE {:.2f}%", "rrmse": "rRMSE {:.2f}%"}
    | {"bias": "bias {:+.2f}", "r2": "R2 {:.3f}"},
    {"precision": "Precision {:.1%}", "recall": "recall {:.1%}", "f1": "F1 {:.3f}"},
    {"map50": "mAP50 {:.1%}", "map50_95": "mAP50-95 {:.1%}", "recall50_95": "recall over IoU 0.50-0.95 {:.1%}"},
    {"trait_accuracy": "Trait accuracy {:.1%}"},
)


@app.command()
def evaluate(
    data: Annotated[
        list[Path] | None, typer.Argument(metavar="[DATA]...", help="Imagery that the model has not learnt from.")
    ] = None,
    model: Model = None,
    truth: Annotated[
        Path | None, typer.Option(metavar="COUNTS.csv", help="Hand counts instead of labels: a line an image or plot.")
    ] = None,
    truth_column: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column that holds them.")] = None,
    plots: Plots = None,
    plot_id: PlotId = None,
    traits: Traits = None,
    radius: Radius = None,
    conf: Conf = None,
    merge: Merge = None,
    preset: Preset = None,
    tile: Tile = None,
    overlap: Overlap = 60,
    classes: Classes = None,
    source_bands: SourceBands = None,
    device: Device = "auto",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Default: in evaluations/.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Score a model against labels or hand counts."""
    options = {name: value for name, value in locals().items() if name not in ("as_json", "data")}
    from msdetect.workflows.evaluate import evaluate as run

    with running():
        result = run(data or ".", **options)
    for doubt in result["doubts"]:
        typer.echo(f"Warning: {doubt}", err=True)
    show(as_json, result, _text(result))


def _text(result: dict[str, Any]) -> str:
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
        f"Tables and pictures are in {result['folder']}",
    ]
    return "\n".join(filter(None, lines))
