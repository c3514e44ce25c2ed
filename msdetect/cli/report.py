"""`msdetect report`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from msdetect.cli.common import Boundary, Classes, Json, PlotId, Plots, Seed, app, running, show


@app.command()
def report(
    results: Annotated[
        list[Path], typer.Argument(metavar="RESULT...", help="A count's folder or a file of points; one for each date.")
    ],
    plots: Plots = None,
    plot_id: PlotId = None,
    sowing: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Seeds sown in each plot, for emergence.")
    ] = None,
    boundary: Boundary = None,
    row_spacing: Annotated[float | None, typer.Option(metavar="M", help="Metres between rows, if known.")] = None,
    plant_spacing: Annotated[float | None, typer.Option(metavar="M", help="Metres between plants, as sown.")] = None,
    yield_per_plant: Annotated[float | None, typer.Option(metavar="KG", help="Estimate yield from this.")] = None,
    check: Annotated[
        int | None, typer.Option(metavar="N", help="Draw N random patches to correct, for an error bar.")
    ] = None,
    classes: Classes = None,
    crs: Annotated[str | None, typer.Option(metavar="EPSG:N", help="The CRS of a point file that states none.")] = None,
    acres: Annotated[bool, typer.Option("--acres", help="Give densities per acre, not per hectare.")] = False,
    canopy: Annotated[bool, typer.Option(help="Read the imagery again for canopy areas and indices.")] = True,
    seed: Seed = 0,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="DIR", help="Default: reports/NAME.")] = None,
    as_json: Json = False,
) -> None:
    """Report rows, gaps and plots; with several dates, survival."""
    options = {name: value for name, value in locals().items() if name not in ("as_json", "results")}
    from msdetect.workflows.report import report as workflow

    with running():
        result = workflow(results, **options)
    show(as_json, result, _in_words(result))


def _in_words(result: dict[str, Any]) -> str:
    lines = [f"{result['count']:,.0f} plants" + (f" on {result['hectares']:.4g} ha" if "hectares" in result else "")]
    if interval := result["interval"]:
        lines.append("Corrected: {total:,.0f} (95% interval {low:,.0f} to {high:,.0f})".format(**interval))
    if result["rows"]:
        lines.append("{rows:,} rows, {missing:,} missing plants, {likely_weeds:,} likely weeds".format(**result))
    for date in result["dates"]:
        if "survived" in date:
            lines.append("By {date}: {survived:,} survived, {lost:,} lost, {new:,} new".format(**date))
    if (check := result["check"]) and check["checked"] < check["drawn"]:
        lines.append(
            f"For the error bar, correct and save the {check['drawn'] - check['checked']} unchecked patches in "
            f"{check['folder']} with Labelme, then run this command again."
        )
    return "\n".join([*lines, f"Report: {result['report']}"])
