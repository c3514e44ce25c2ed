"""`msdetect stack`."""

from typing import Any

from msdetect.cli.common import command
from msdetect.options.stack import StackOptions


@command(StackOptions)
def stack(result: dict[str, Any]) -> str:
    """Align band files and write them as one GeoTIFF."""
    stacks = f"{len(result['stacks'])} stacks in " if "stacks" in result else ""
    lines = [f"Wrote {stacks}{result['path']} with the bands {', '.join(result['bands'])}."]
    for band, after in result["residual_px"].items():
        if before := result["residual_before_px"][band]:
            lines.append(f"  {band:<4} was {before:.2f} px out of line, and is now {after:.2f} px")
    if failed := result.get("failed"):
        lines.append(f"Left out: {', '.join(failure['capture'] for failure in failed)}")
    return "\n".join(lines)
