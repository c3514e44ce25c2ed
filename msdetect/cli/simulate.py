"""`msdetect simulate`."""

from typing import Any

from msdetect.cli.common import command
from msdetect.options.simulate import SimulateOptions


@command(SimulateOptions)
def simulate(result: dict[str, Any]) -> str:
    """Simulate a field whose true count is known."""
    return (
        f"Simulated {result['crop']} in {result['directory']}: {result['labelled']:,} labelled plants to train on, "
        f"and {result['truth']:,} more in {result.get('plot') or result['test']} to count."
    )
