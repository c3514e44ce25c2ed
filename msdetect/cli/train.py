"""`msdetect train`."""

from typing import Any

from msdetect.cli.common import command
from msdetect.options.train import TrainOptions


@command(TrainOptions)
def train(result: dict[str, Any]) -> str:
    """Train a model on labelled imagery."""
    return model_in_words(result)


def model_in_words(result: dict[str, Any]) -> str:
    figures = result["validation"]
    if not figures:
        return f"Wrote {result['model']}. No labels were held out, so its error is not known."
    words = (
        f"Wrote {result['model']}. On {figures['plants']:,.0f} held-out plants in {figures['areas']:,.0f} areas, it "
        f"counts {figures['accuracy']:.1%} of the total, with a mean error of {figures['mae']:.2f} plants an area."
    )
    if figures.get("margin") is None:
        return words
    return f"{words} Its F1 there is {figures['f1']:.2f}. A count of like imagery may be {figures['margin']:.0%} off."
