"""`msdetect slice`."""

from pathlib import Path
from typing import Annotated

import typer

from msdetect.cli.common import Bands, Classes, Force, Json, PlotId, Plots, SourceBands, app, running, show


@app.command()
def slice(
    scene: Annotated[Path, typer.Argument(help="A mosaic, or a flight's folder.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where the images go.")] = Path(
        "slices"
    ),
    tile: Annotated[int, typer.Option(help="A patch's side in pixels.")] = 640,
    plots: Plots = None,
    plot_id: PlotId = None,
    format: Annotated[
        str, typer.Option(metavar="NAME", help="labelme, yolo, coco, geojson or ultralytics.")
    ] = "labelme",
    bands: Bands = None,
    source_bands: SourceBands = None,
    classes: Classes = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Cut a scene into patches or plot images, with their labels."""
    options = {name: value for name, value in locals().items() if name not in ("as_json", "scene")}
    from msdetect.workflows.slice import slice as workflow

    with running():
        result = workflow(scene, **options)
    split = f" ({result['train']:,} train, {result['val']:,} val)" if result["train"] else ""
    show(as_json, result, f"{result['images']:,} images{split}, {result['labelled']:,} labelled, in {result['path']}")
