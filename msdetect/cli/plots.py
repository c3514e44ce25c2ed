"""`msdetect plots`."""

from pathlib import Path
from typing import Annotated

import typer

from msdetect.cli.common import Force, Json, app, running, show


# The corners may come as one quoted word or as several, some of which begin with a minus sign.
@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def plots(
    context: typer.Context,
    corners: Annotated[
        str,
        typer.Option(
            metavar="X,Y X,Y X,Y X,Y",
            help="Outer corners, longitude first, or a file of them. Row 1 runs from the first to the second.",
        ),
    ],
    rows: Annotated[int, typer.Option(min=1, help="Rows of plots.")],
    columns: Annotated[int, typer.Option(min=1, help="Plots in a row.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="SHAPES", help="A .gpkg, .geojson, .shp or .kml file.")
    ] = Path("plots.gpkg"),
    crs: Annotated[
        str | None, typer.Option(metavar="EPSG:N", help="The corners' CRS, if not degrees or pixels.")
    ] = None,
    alley: Annotated[
        float, typer.Option(min=0, metavar="M", help="Metres between plots; the corners' unit if they have no CRS.")
    ] = 0.0,
    row_alley: Annotated[
        list[float] | None, typer.Option(min=0, metavar="M", help="Between rows. Repeat it for widths that take turns.")
    ] = None,
    column_alley: Annotated[list[float] | None, typer.Option(min=0, metavar="M", help="Between columns.")] = None,
    serpentine: Annotated[bool, typer.Option("--serpentine", help="Number every second row backwards.")] = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Draw a grid of plot boundaries from four corners."""
    from msdetect.workflows.plots import plots as workflow

    if unknown := [word for word in context.args if word.startswith("--")]:
        context.fail(f"No such option: {unknown[0]}")
    with running():
        result = workflow(
            corners=" ".join([corners, *context.args]),
            rows=rows,
            columns=columns,
            output=output,
            crs=crs,
            alley=alley,
            row_alley=row_alley or (),
            column_alley=column_alley or (),
            serpentine=serpentine,
            force=force,
        )
    show(as_json, result, f"{result['plots']:,} plots in {result['path']}")
