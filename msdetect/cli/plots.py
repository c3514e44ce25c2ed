"""`msdetect plots`."""

from typing import Any

import typer

from msdetect.cli.common import command
from msdetect.options.plots import PlotsOptions


def _joined_corners(context: typer.Context) -> dict[str, Any]:
    """The corners may come as one quoted word or as several, some of which begin with a minus sign."""
    if unknown := [word for word in context.args if word.startswith("--")]:
        context.fail(f"No such option: {unknown[0]}")
    return {"corners": " ".join([context.params["corners"], *context.args])}


@command(PlotsOptions, _joined_corners)
def plots(result: dict[str, Any]) -> str:
    """Draw a grid of plot boundaries from four corners."""
    return f"{result['plots']:,} plots in {result['path']}"
