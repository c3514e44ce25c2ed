"""`msdetect label`."""

from typing import Annotated, Any

import typer

from msdetect.cli.common import Json, command
from msdetect.options.label import LabelOptions


@command(LabelOptions)
def label(
    result: dict[str, Any],
    no_open: Annotated[bool, typer.Option("--no-open", help="Do not open Labelme.")] = False,
    as_json: Json = False,
) -> str:
    """Suggest plants on a few patches, for you to correct."""
    from msdetect.workflows.label import open_in_labelme

    is_open = result["unchecked"] and not (no_open or as_json) and open_in_labelme(result["folder"])
    folder, added = result["folder"], len(result["patches"])
    lines = [f"New patches in {folder}/: {added}, with {result['count']:,} plants suggested by {result['model']}."]
    if result["unchecked"]:
        where = "in Labelme" if is_open else f"with `labelme {folder}`, or in the browser with `msdetect serve`"
        lines += [
            f"Correct the patches {where}.",
            "Save each one, or tick its 'accepted' flag. Then run `msdetect train`.",
        ]
    return "\n".join(lines)
