"""`msdetect compare`."""

from itertools import groupby
from typing import Any

import typer

from msdetect.cli.common import command
from msdetect.options.compare import CompareOptions

_COLUMNS = {
    "precision": "precision {:6.1%}",
    "recall": "recall {:6.1%}",
    "map50": "mAP50 {:6.1%}",
    "f1": "F1 {:.3f}",
    "accuracy": "counted {:6.1%}",
    "mae": "MAE {:6.2f}",
    "trait_accuracy": "trait {:4.0%}",
}


@command(CompareOptions)
def compare(result: dict[str, Any]) -> str:
    """Compare band sets, dates and architectures, as the papers do."""
    for failure in result["failed"]:
        typer.echo(f"Error: {failure['run']}: {failure['error']}", err=True)
    blocks = [
        _block(table, date, list(part))
        for table, rows in result["tables"].items()
        for date, part in groupby(rows, lambda row: row["date"])
    ]
    ending = f"Tables and charts are in {result['folder']}" if result["folder"] else "Nothing was trained."
    return "\n\n".join([*blocks, ending])


def _block(table: str, date: str, rows: list[dict[str, Any]]) -> str:
    width, noise = max(len(row["model"]) for row in rows), rows[0]["noise"]
    aside = "" if noise is None else f"; a difference under {noise:.3g} is within the noise"
    lines = [f"{table}, {date}: ranked by {rows[0]['ranked_by']}{aside}"]
    for row in rows:
        cells = [form.format(row[key]) for key, form in _COLUMNS.items() if row[key] is not None]
        lines.append("  ".join(["", row["model"].ljust(width), *cells, row["verdict"]]))
    return "\n".join(lines)
