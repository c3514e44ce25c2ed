"""`msdetect demo`."""

from typing import Any

from msdetect.cli.common import command
from msdetect.options.demo import DemoOptions


@command(DemoOptions)
def demo(result: dict[str, Any]) -> str:
    """Simulate a field, then stack, train and count it."""
    return (
        f"Counted {result['count']:,} plants in a simulated plot that holds {result['truth']:,} "
        f"({result['count'] / result['truth'] - 1:+.1%}). See {result['preview']}"
    )
