"""`msdetect demo`: the whole path, on a simulated field."""

from pathlib import Path
from typing import Any, cast

from msdetect.core.files import unused
from msdetect.core.notes import inform
from msdetect.options.demo import DemoOptions
from msdetect.workflows.count import count
from msdetect.workflows.running import workflow
from msdetect.workflows.simulate import TobaccoResult, simulate
from msdetect.workflows.stack import stack
from msdetect.workflows.train import train


@workflow(DemoOptions)
def demo(options: DemoOptions) -> dict[str, Any]:
    """Simulate a tobacco flight, stack it, train on its labels, and count a plot that they do not cover."""
    folder = Path(options.directory) if options.directory else unused(Path("msdetect-demo"))
    inform("demo-simulating", "1/4 Simulating a flight over tobacco in {folder}", folder=folder)
    field = cast(TobaccoResult, simulate(folder, seed=options.seed, force=options.force))
    inform("demo-stacking", "2/4 Aligning and stacking its seven bands")
    stack([folder], bands="Band-7", output=folder / "Band-7.tif")
    inform("demo-training", "3/4 Training for {minutes:g} minutes", minutes=options.minutes)
    model = train(
        folder,
        channels=7,
        minutes=options.minutes,
        seed=options.seed,
        output=folder / "models" / "demo.msd",
        force=options.force,
    )
    inform("demo-counting", "4/4 Counting a plot that the model has not seen")
    counted = count(field["plot"], model=model["model"], project=folder)
    return {
        "count": counted["count"],
        "truth": field["truth"],
        "simulated": True,
        "directory": str(folder),
        "model": model["model"],
        "preview": str(Path(counted["scenes"][0]["folder"], "preview.jpg")),
    }
