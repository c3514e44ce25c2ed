from pathlib import Path
from typing import Annotated, Any

import typer

from msdetect.cli.common import (
    BAD_INPUT,
    Boundary,
    Conf,
    Device,
    Json,
    Merge,
    Model,
    Overlap,
    PlotId,
    Plots,
    Preset,
    Scheduler,
    SourceBands,
    Tile,
    app,
    running,
    show,
)


@app.command()
def count(
    scenes: Annotated[list[Path], typer.Argument(metavar="SCENE...", help="Mosaics, flights, or folders of images.")],
    model: Model = None,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where results go.")] = Path("counts"),
    tile: Tile = None,
    overlap: Overlap = 60,
    merge: Merge = None,
    conf: Conf = None,
    preset: Preset = None,
    boundary: Boundary = None,
    plots: Plots = None,
    plot_id: PlotId = None,
    source_bands: SourceBands = None,
    device: Device = "auto",
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Count the plants in whole scenes, each plant once."""
    options = {name: value for name, value in locals().items() if name != "as_json"}
    from msdetect.workflows.count import count as run

    with running():
        result = run(**options)
    for scene in result["scenes"]:
        for doubt in scene["doubts"]:
            typer.echo(f"Warning: {scene['path']}: {doubt}", err=True)
    for failure in result["failed"]:
        typer.echo(f"Error: {failure['error']}", err=True)
    lines = [_line(scene) for scene in result["scenes"]]
    if len(lines) > 1 and result["count"] is not None:
        lines.append(f"Total: {result['count']:,.0f} plants")
    show(as_json, result, "\n".join(lines))
    if result["failed"]:
        raise typer.Exit(BAD_INPUT)


def _line(scene: dict[str, Any]) -> str:
    details = [f"{plants:,} {name}" for name, plants in scene["classes"].items()] if scene["classes"] else []
    details = details if len(details) > 1 else []
    if scene.get("trait"):
        details.append(f"{scene['trait']}, probability {scene['trait_probability']:.2f}")
    aside = f" ({', '.join(details)})" if details else ""
    return f"{scene['path']}: {scene['count']:,.0f} plants{aside} by {scene['model']}. Results are in {scene['folder']}"
