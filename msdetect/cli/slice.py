"""`msdetect slice`."""

from typing import Any

from msdetect.cli.common import command
from msdetect.options.slice import SliceOptions


@command(SliceOptions)
def slice(result: dict[str, Any]) -> str:
    """Cut a scene into patches or plot images, with their labels."""
    split = f" ({result['train']:,} train, {result['val']:,} val)" if result["train"] else ""
    return f"{result['images']:,} images{split}, {result['labelled']:,} labelled, in {result['path']}"
