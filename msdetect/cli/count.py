"""`msdetect count`."""

from typing import Any

import typer

from msdetect.cli.common import command
from msdetect.options.count import CountOptions


@command(CountOptions)
def count(result: dict[str, Any]) -> str:
    """Count the plants in whole scenes, each plant once."""
    for scene in result["scenes"]:
        for doubt in scene["doubts"]:
            typer.echo(f"Warning: {scene['path']}: {doubt}", err=True)
    for failure in result["failed"]:
        typer.echo(f"Error: {failure['error']}", err=True)
    lines = [_line(scene) for scene in result["scenes"]]
    if len(lines) > 1 and result["count"] is not None:
        lines.append(f"Total: {result['count']:,.0f} plants")
    if result["table"]:
        lines.append(f"The table of all scenes is {result['table']}")
    return "\n".join(lines)


def _line(scene: dict[str, Any]) -> str:
    details = [f"{plants:,} {name}" for name, plants in scene["classes"].items()] if scene["classes"] else []
    details = details if len(details) > 1 else []
    if any(scene["by_hand"].values()):
        details.append("{added:,} added and {removed:,} removed by hand".format(**scene["by_hand"]))
    if scene.get("trait"):
        details.append(f"{scene['trait']}, probability {scene['trait_probability']:.2f}")
    aside = f" ({', '.join(details)})" if details else ""
    return f"{scene['path']}: {scene['count']:,.0f} plants{aside} by {scene['model']}. Results are in {scene['folder']}"
