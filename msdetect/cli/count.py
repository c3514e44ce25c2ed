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
    field = result["scouting"]
    if len(lines) > 1 and result["count"] is not None and not (field and field["area_ha"]):
        lines.append(f"Total: {result['count']:,.0f} plants")
    lines += _field_lines(field) if field else []
    if result["table"]:
        lines.append(f"The table of all scenes is {result['table']}")
    return "\n".join(lines)


def _line(scene: dict[str, Any]) -> str:
    details = [f"{plants:,} {name}" for name, plants in scene["classes"].items()] if scene["classes"] else []
    details = details if len(details) > 1 else []
    if any(scene["by_hand"].values()):
        details.append("{added:,} added and {removed:,} removed by hand".format(**scene["by_hand"]))
    if scene["scale_from"] not in (None, "georeference") and "plants_per_ha" in scene:
        details.append(f"{scene['plants_per_ha']:,.0f} per ha at {100 * scene['pixel_size']:.3g} cm a pixel")
    if scene.get("trait"):
        details.append(f"{scene['trait']}, probability {scene['trait_probability']:.2f}")
    aside = f" ({', '.join(details)})" if details else ""
    return f"{scene['path']}: {scene['count']:,.0f} plants{aside} by {scene['model']}. Results are in {scene['folder']}"


def _field_lines(field: dict[str, Any]) -> list[str]:
    def between(interval: list[float] | None) -> str:
        return " (95% interval {:,.0f} to {:,.0f})".format(*interval) if interval and interval[0] < interval[1] else ""

    density = f"{field['plants_per_ha']:,.0f} plants per ha{between(field['plants_per_ha_interval'])}"
    lines = [f"Field: {density}, from {field['photographs']:,} photographs that show {field['photographed_ha']:.3g} ha"]
    if field["total"] is not None:
        lines.append(f"Total: {field['total']:,} plants{between(field['total_interval'])} on {field['area_ha']:.3g} ha")
    if field["below_min_stand_ha"] is not None:
        lines.append(f"Under {field['min_stand']:,.0f} plants per ha: {field['below_min_stand_ha']:.3g} ha")
    return [*lines, f"The map is in {field['folder']}"]
