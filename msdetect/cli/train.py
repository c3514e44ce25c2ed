from pathlib import Path
from typing import Annotated, Any

import typer

from msdetect.cli.common import (
    Bands,
    Batch,
    Classes,
    Device,
    Epochs,
    Force,
    Json,
    Minutes,
    Preset,
    Seed,
    SourceBands,
    Stratify,
    Traits,
    Val,
    Weights,
    app,
    running,
    show,
)


@app.command()
def train(
    data: Annotated[
        list[Path] | None, typer.Argument(metavar="[DATA]...", help="Labelled imagery. Default: here.")
    ] = None,
    val: Val = None,
    channels: Annotated[
        int | None, typer.Option(min=1, help="1: NIR. 3: RGN, or RGB. 7: Band-7. Default: all.")
    ] = None,
    bands: Bands = None,
    arch: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="yolov8n-slim (default), yolov8n to yolov8x, plotcounter and others."),
    ] = None,
    weights: Weights = None,
    fresh_stem: Annotated[bool, typer.Option("--fresh-stem", help="Start the first convolution afresh.")] = False,
    preset: Preset = None,
    minutes: Minutes = None,
    epochs: Epochs = None,
    batch: Batch = None,
    traits: Traits = None,
    task: Annotated[str | None, typer.Option(metavar="COLUMN", help="The trait that a regressor classifies.")] = None,
    stratify: Stratify = None,
    classes: Classes = None,
    source_bands: SourceBands = None,
    seed: Seed = 0,
    device: Device = "auto",
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="M.msd", help="Default: in models/.")] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Train a model on labelled imagery."""
    options = {name: value for name, value in locals().items() if name not in ("as_json", "data")}
    from msdetect.workflows.train import train as run

    with running():
        result = run(data or ".", **options)
    show(as_json, result, _wrote(result))


@app.command()
def convert(
    source: Annotated[str, typer.Argument(metavar="IN", help="An ultralytics .pt, an .msd, or starter.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT", help="An .msd, .pt or .onnx file.")],
    bands: Bands = None,
    val: Val = None,
    classes: Classes = None,
    source_bands: SourceBands = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Bring in an ultralytics checkpoint, or export a model."""
    options = {name: value for name, value in locals().items() if name != "as_json"}
    from msdetect.workflows.convert import convert as run

    with running():
        result = run(**options)
    show(as_json, result, _wrote(result))


def _wrote(result: dict[str, Any]) -> str:
    figures = result["validation"]
    if not figures:
        return f"Wrote {result['model']}, uncalibrated."
    return (
        f"Wrote {result['model']}. On {figures['plants']:,.0f} held-out plants in {figures['areas']:,.0f} areas, it "
        f"counts {figures['accuracy']:.1%} of the total, with a mean error of {figures['mae']:.2f} plants an area."
    )
