"""Which row of a user's table belongs to each plot."""

from collections import Counter

from msdetect.core.errors import InputError, listed
from msdetect.core.notes import warn
from msdetect.field.plots import ID_COLUMNS, Plots
from msdetect.formats.tables import Table, find_heading, matching_headings, spreadsheet_form


def id_heading(table: Table, plots: Plots) -> str:
    """The table's column of plot identifiers: the plots' own column, or else the one that names most of the plots."""
    own = matching_headings(list(table.columns), plots.id_column or "plot")
    others = matching_headings(list(table.columns), *ID_COLUMNS, *([] if table.has_header else ["1"]))
    for headings in (own, others):
        hits = {heading: _plots_named(table, heading, plots) for heading in headings}
        if best := [heading for heading in hits if hits[heading] == max(hits.values()) > 0]:
            shared = [heading for heading in best if find_heading(list(plots.areas.attributes), heading)]
            return shared[0] if shared else table.only(best) or best[0]
    return (own + others)[0] if own or others else table.heading(plots.id_column or "plot")


def rows_of_plots(table: Table, plots: Plots) -> dict[int, int]:
    """The table's row for each plot that it names."""
    column = id_heading(table, plots)
    names = _plot_names(plots, column)
    if rows := _rows(table, column, names):
        return rows
    raise InputError(
        f"{table.path} names none of the plots: its column {column!r} has {listed(table.columns[column])}, and the "
        f"plots are {listed(names)}. Choose the plots' matching column with --plot-id."
    )


def _plots_named(table: Table, heading: str, plots: Plots) -> int:
    names = set(map(spreadsheet_form, _plot_names(plots, heading)))
    return len(names.intersection(map(spreadsheet_form, table.columns[heading])))


def _plot_names(plots: Plots, heading: str) -> list[str]:
    """Plots may have two kinds of identifier, and the table may use the other one."""
    names = plots.areas.attributes.get(find_heading(list(plots.areas.attributes), heading) or "", [])
    return names if len(set(names)) == len(plots) else plots.names


def _rows(table: Table, id_column: str, names: list[str]) -> dict[int, int]:
    exact = {name.strip(): plot for plot, name in enumerate(names)}
    loose = {spreadsheet_form(name): plot for name, plot in exact.items()}
    alike = Counter(map(spreadsheet_form, exact))
    lines: dict[int, int] = {}
    unknown = []
    for index, cell in enumerate(table.columns[id_column]):
        key, where = spreadsheet_form(cell), f"{table.path}, line {table.lines[index]}"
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
