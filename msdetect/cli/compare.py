from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import typer

from msdetect.cli.common import (
    BAD_INPUT,
    Batch,
    Classes,
    Device,
    Epochs,
    Json,
    Minutes,
    Preset,
    Radius,
    Scheduler,
    Seed,
    SourceBands,
    Stratify,
    Traits,
    Weights,
    app,
    running,
    show,
)

_COLUMNS = {
    "precision": "precision {:6.1%}",
    "recall": "recall {:6.1%}",
    "map50": "mAP50 {:6.1%}",
    "f1": "F1 {:.3f}",
    "accuracy": "counted {:6.1%}",
    "mae": "MAE {:6.2f}",
    "trait_accuracy": "trait {:4.0%}",
}


@app.command()
def compare(
    data: Annotated[
        list[Path] | None, typer.Argument(metavar="[DATA]...", help="Labelled imagery. A subfolder is a date.")
    ] = None,
    test: Annotated[
        Path | None, typer.Option(metavar="DATA", help="What to test on. Default: a fifth of DATA.")
    ] = None,
    tables: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Of bands, mixed, architectures, subimages, tasks, detectors and colour."),
    ] = None,
    bands: Annotated[
        list[str] | None, typer.Option(metavar="SET", help="A band set; repeat for more. Default: all that fit.")
    ] = None,
    arch: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Architectures. Default: the papers'.")] = None,
    traits: Traits = None,
    task: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Traits for a regressor to classify.")] = None,
    stratify: Stratify = None,
    preset: Preset = None,
    weights: Weights = None,
    minutes: Minutes = None,
    epochs: Epochs = None,
    batch: Batch = None,
    seeds: Annotated[int, typer.Option(help="How many times each model is trained.")] = 3,
    seed: Seed = 0,
    radius: Radius = None,
    classes: Classes = None,
    source_bands: SourceBands = None,
    device: Device = "auto",
    scheduler: Scheduler = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say how many runs and how long, and stop.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Default: in comparisons/.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Compare band sets, dates and architectures, as the papers do."""
    options = {name: value for name, value in locals().items() if name not in ("as_json", "data")}
    from msdetect.workflows.compare import compare as run

    with running():
        result = run(data or ".", **options)
    for failure in result["failed"]:
        typer.echo(f"Error: {failure['run']}: {failure['error']}", err=True)
    blocks = [
        _block(table, date, list(part))
        for table, rows in result["tables"].items()
        for date, part in groupby(rows, lambda row: row["date"])
    ]
    ending = "Nothing was trained." if dry_run else f"Tables and charts are in {result['folder']}"
    show(as_json, result, "\n\n".join([*blocks, ending]))
    if result["failed"]:
        raise typer.Exit(BAD_INPUT)


def _block(table: str, date: str, rows: list[dict[str, Any]]) -> str:
    width, noise = max(len(row["model"]) for row in rows), rows[0]["noise"]
    aside = "" if noise is None else f"; a difference under {noise:.3g} is within the noise"
    lines = [f"{table}, {date}: ranked by {rows[0]['ranked_by']}{aside}"]
    for row in rows:
        cells = [form.format(row[key]) for key, form in _COLUMNS.items() if row[key] is not None]
        lines.append("  ".join(["", row["model"].ljust(width), *cells, row["verdict"]]))
    return "\n".join(lines)
