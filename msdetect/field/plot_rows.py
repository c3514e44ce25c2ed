"""Which row of a user's table belongs to each plot."""

import re
from collections import Counter

from msdetect.core.errors import InputError, listed
from msdetect.core.notes import warn
from msdetect.field.plots import ID_COLUMNS, Plots
from msdetect.formats.tables import Table, find_heading, folded


def id_heading(table: Table, plots: Plots) -> str:
    return table.heading(plots.id_column or "plot", *ID_COLUMNS, *([] if table.has_header else ["1"]))


def rows_of_plots(table: Table, plots: Plots) -> dict[int, int]:
    """The table's row for each plot that it names."""
    column = id_heading(table, plots)
    # Plots may have two kinds of identifier, and the table may use the other one.
    names = plots.areas.attributes.get(find_heading(list(plots.areas.attributes), column) or "", [])
    names = names if len(set(names)) == len(plots) else plots.names
    if rows := _rows(table, column, names):
        return rows
    raise InputError(
        f"{table.path} names none of the plots: its column {column!r} has {listed(table.columns[column])}, and the "
        f"plots are {listed(names)}. Choose the plots' matching column with --plot-id."
    )


def _rows(table: Table, id_column: str, names: list[str]) -> dict[int, int]:
    exact = {name.strip(): plot for plot, name in enumerate(names)}
    loose = {_as_a_spreadsheet_keeps(name): plot for name, plot in exact.items()}
    alike = Counter(map(_as_a_spreadsheet_keeps, exact))
    lines: dict[int, int] = {}
    unknown = []
    for index, cell in enumerate(table.columns[id_column]):
        key, where = _as_a_spreadsheet_keeps(cell), f"{table.path}, line {table.lines[index]}"
        if cell not in exact and alike[key] > 1:
            raise InputError(f"{where}: {cell!r} could be several plots. Type its identifier exactly, as text.")
        if (plot := exact.get(cell, loose.get(key))) is None:
            unknown.append(cell)
        elif lines.setdefault(plot, index) != index:
            raise InputError(f"{where}: plot {cell!r} is also on line {table.lines[lines[plot]]}. Keep one of them.")
    if lines and any(unknown):
        warn(
            "plots-without-shape",
            "{table} names plots that have no shape: {plots}.",
            table=table.path.name,
            plots=listed([*filter(None, unknown)]),
        )
    return lines


def _as_a_spreadsheet_keeps(name: str) -> str:
    """Spreadsheets turn 007 into 7 or 7.0, and people vary case and spaces."""
    number = re.fullmatch(r"'?0*(\d+)([.,]0{1,2})?", name)
    return number[1] if number else folded(name)
