"""`msdetect info`."""

from typing import Any

from msdetect.cli.common import command
from msdetect.core.errors import some_of
from msdetect.options.info import InfoOptions


@command(InfoOptions)
def info(result: dict[str, Any]) -> str:
    """Show what msdetect sees in a scene, label file or model."""
    shown = {key: value for key, value in result.items() if key != "notes" and value not in (None, [], {})}
    return "\n".join(f"{key.replace('_', ' ')}: {_in_words(value)}" for key, value in shown.items())


def _in_words(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_in_words(item)}" for key, item in value.items())
    if isinstance(value, list):
        return some_of(map(_in_words, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)
