"""`msdetect demo`: the whole path, on a simulated field."""

import logging
from pathlib import Path
from typing import Any

from msdetect.core.files import PathLike, unused
from msdetect.workflows.count import count
from msdetect.workflows.simulate import simulate
from msdetect.workflows.stack import stack
from msdetect.workflows.train import train

logger = logging.getLogger(__name__)


def demo(
    directory: PathLike | None = None, *, minutes: float = 1.5, seed: int = 0, force: bool = False
) -> dict[str, Any]:
    """Simulate a tobacco flight, stack it, train on its labels, and count a plot that they do not cover."""
    folder = Path(directory) if directory else unused(Path("msdetect-demo"))
    logger.info(f"1/4 Simulating a flight over tobacco in {folder}")
    field = simulate(folder, seed=seed, force=force)
    logger.info("2/4 Aligning and stacking its seven bands")
    stack([folder], bands="Band-7", output=folder / "Band-7.tif")
    logger.info(f"3/4 Training for {minutes:g} minutes")
    model = train(folder, channels=7, minutes=minutes, seed=seed, output=folder / "models" / "demo.msd", force=force)
    logger.info("4/4 Counting a plot that the model has not seen")
    counted = count(field["plot"], model=model["model"], output=folder / "counts")
    return {
        "count": counted["count"],
        "truth": field["truth"],
        "simulated": True,
        "directory": str(folder),
        "model": model["model"],
        "preview": str(Path(counted["scenes"][0]["folder"], "preview.jpg")),
    }
