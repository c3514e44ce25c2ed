"""`msdetect info`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from msdetect.cli.common import Json, SourceBands, app, running, show

_MOST_LISTED = 8


@app.command()
def info(
    path: Annotated[Path, typer.Argument(help="A scene, a folder, a label file or a model.")],
    source_bands: SourceBands = None,
    as_json: Json = False,
) -> None:
    """Show what msdetect sees in a scene, label file or model."""
    from msdetect.workflows.info import info as workflow

    with running():
        result = workflow(path, source_bands=source_bands)
    lines = [
        f"{key.replace('_', ' ')}: {_in_words(value)}" for key, value in result.items() if value not in (None, [], {})
    ]
    show(as_json, result, "\n".join(lines))


def _in_words(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_in_words(item)}" for key, item in value.items())
    if isinstance(value, list):
        more = f" and {len(value) - _MOST_LISTED:,} more" if len(value) > _MOST_LISTED else ""
        return ", ".join(map(_in_words, value[:_MOST_LISTED])) + more
    return f"{value:.4g}" if isinstance(value, float) else str(value)
