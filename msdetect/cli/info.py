"""`msdetect info`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from msdetect.cli.common import Json, SourceBands, app, running, show
from msdetect.core.errors import some_of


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
        return some_of(map(_in_words, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)
