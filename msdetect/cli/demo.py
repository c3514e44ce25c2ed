from pathlib import Path
from typing import Annotated

import typer

from msdetect.cli.common import Force, Json, Seed, app, running, show


@app.command()
def demo(
    directory: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Default: msdetect-demo.")] = None,
    minutes: Annotated[float, typer.Option(metavar="M", help="How long to train.")] = 1.5,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Simulate a field, then stack, train and count it."""
    from msdetect.workflows.demo import demo as run

    with running():
        result = run(directory, minutes=minutes, seed=seed, force=force)
    text = (
        f"Counted {result['count']:,} plants in a simulated plot that holds {result['truth']:,} "
        f"({result['count'] / result['truth'] - 1:+.1%}). See {result['preview']}"
    )
    show(as_json, result, text)
