"""`msdetect stack`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from msdetect.cli.common import BAD_INPUT, Bands, Force, Json, SourceBands, app, running, show


@app.command()
def stack(
    sources: Annotated[
        list[Path] | None, typer.Argument(metavar="[SOURCE]...", help="Band files, or their folder. Default: this one.")
    ] = None,
    bands: Bands = None,
    resolution: Annotated[
        float | None, typer.Option(metavar="M", help="Pixel size in metres. Default: the coarsest band's.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: SET.tif, or stacks/ for several raw captures.")
    ] = None,
    source_bands: SourceBands = None,
    align: Annotated[bool, typer.Option(help="Remove the shift that remains between the bands.")] = True,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Align band files and write them as one GeoTIFF."""
    options = {name: value for name, value in locals().items() if name not in ("as_json", "sources")}
    from msdetect.workflows.stack import stack as run

    with running():
        result = run(sources or [], **options)
    show(as_json, result, _summary(result))
    if result.get("failed"):
        raise typer.Exit(BAD_INPUT)


def _summary(result: dict[str, Any]) -> str:
    stacks = f"{len(result['stacks'])} stacks in " if "stacks" in result else ""
    lines = [f"Wrote {stacks}{result['path']} with the bands {', '.join(result['bands'])}."]
    for band, after in result["residual_px"].items():
        if before := result["residual_before_px"][band]:
            lines.append(f"  {band:<4} was {before:.2f} px out of line, and is now {after:.2f} px")
    if failed := result.get("failed"):
        lines.append(f"Left out: {', '.join(failure['capture'] for failure in failed)}")
    return "\n".join(lines)
