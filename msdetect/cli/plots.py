"""`msdetect plots`."""

import re
from typing import Any

import typer

from msdetect.cli.common import command
from msdetect.options.plots import PlotsOptions


def _scene_and_corners(context: typer.Context) -> dict[str, Any]:
    """The corners may come as one quoted word or as several, some of which begin with a minus sign."""
    corners, words = context.params["corners"], [*filter(None, [context.params["scene"]]), *context.args]
    numbers = [word for word in words if corners and re.fullmatch(r"[-+\d.eE\s,;()\[\]]+", word)]
    scenes = [word for word in words if word not in numbers]
    if unknown := [word for word in scenes if word.startswith("-")]:
        context.fail(f"No such option: {unknown[0]}")
    if len(scenes) > 1:
        context.fail(f"Plots are found in one scene at a time, but {len(scenes)} were given.")
    return {"scene": scenes[0] if scenes else None, "corners": corners and " ".join([corners, *numbers])}


@command(PlotsOptions, _scene_and_corners)
def plots(result: dict[str, Any]) -> str:
    """Find a trial's plots in its imagery, move a plot file onto the crop, or draw a grid from four corners."""
    written = f"{result['plots']:,} plots in {result['path']}"
    if not result["picture"]:
        return written
    return f"{written}, in {result['rows']} rows and {result['columns']} columns. Check them in {result['picture']}"
