"""`msdetect label`."""

from pathlib import Path
from typing import Annotated

import typer

from msdetect.cli.common import Boundary, Conf, Json, Model, Seed, SourceBands, app, running, show


@app.command()
def label(
    scene: Annotated[Path, typer.Argument(help="A mosaic, or a flight's folder.")],
    model: Model = None,
    patches: Annotated[int, typer.Option(metavar="N", help="How many patches to add.")] = 6,
    conf: Conf = None,
    boundary: Boundary = None,
    source_bands: SourceBands = None,
    seed: Seed = 0,
    no_open: Annotated[bool, typer.Option("--no-open", help="Do not open Labelme.")] = False,
    as_json: Json = False,
) -> None:
    """Suggest plants on a few patches, for you to correct."""
    from msdetect.workflows.label import label as workflow
    from msdetect.workflows.label import open_in_labelme

    with running():
        result = workflow(
            scene, model=model, patches=patches, conf=conf, boundary=boundary, source_bands=source_bands, seed=seed
        )
        is_open = result["unchecked"] and not (no_open or as_json) and open_in_labelme(result["folder"])
    folder, added = result["folder"], len(result["patches"])
    lines = [f"New patches in {folder}/: {added}, with {result['count']:,} plants suggested by {result['model']}."]
    if result["unchecked"]:
        where = "in Labelme" if is_open else f"with `labelme {folder}`, or in the browser with `msdetect serve`"
        lines += [
            f"Correct the patches {where}.",
            "Save each one, or tick its 'accepted' flag. Then run `msdetect train`.",
        ]
    show(as_json, result, "\n".join(lines))
