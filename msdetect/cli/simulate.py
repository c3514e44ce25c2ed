from pathlib import Path
from typing import Annotated

import typer

from msdetect.cli.common import Force, Json, Seed, app, running, show


@app.command()
def simulate(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to write into.")],
    crop: Annotated[str, typer.Option(metavar="NAME", help="tobacco (a flight) or soybean (plot images).")] = "tobacco",
    stage: Annotated[int, typer.Option(help="Tobacco: 1 transplants, 4 closed canopy, 5 after pruning.")] = 2,
    size: Annotated[float | None, typer.Option(metavar="M", help="Tobacco: the field's side. Default: 54 m.")] = None,
    plots: Annotated[int | None, typer.Option(metavar="N", help="Soybean: how many plots. Default: 60.")] = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Simulate a field whose true count is known."""
    from msdetect.workflows.simulate import simulate as run

    with running():
        result = run(directory, crop=crop, stage=stage, seed=seed, size=size, plots=plots, force=force)
    text = (
        f"Simulated {result['crop']} in {directory}: {result['labelled']:,} labelled plants to train on, "
        f"and {result['truth']:,} more in {result.get('plot') or result['test']} to count."
    )
    show(as_json, result, text)
