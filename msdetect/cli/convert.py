"""`msdetect convert`."""

from typing import Any

from msdetect.cli.common import command
from msdetect.cli.train import model_in_words
from msdetect.options.convert import ConvertOptions


@command(ConvertOptions)
def convert(result: dict[str, Any]) -> str:
    """Bring in an ultralytics checkpoint, or export a model."""
    return model_in_words(result)
