"""A field map: a table that says what was sown in each row and column of a trial."""

from dataclasses import dataclass, replace

import numpy as np

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError, some_of
from msdetect.core.files import PathLike
from msdetect.core.notes import warn
from msdetect.field.layout import rows_and_columns
from msdetect.field.plots import ID_COLUMNS
from msdetect.formats.tables import Table, find_heading, read_table

# Headings for the row and the column. Breeders who write "range" for a row of plots often write "row" for a column.
_HEADINGS = (
    *(("row", "column"), ("row", "col"), ("row_number", "col_number"), ("行", "列"), ("行号", "列号")),
    *(("range", name) for name in ("column", "col", "pass", "row")),
)


@dataclass(frozen=True, eq=False)
class FieldMap:
    table: Table  # Without its row and column.
    line_at: dict[tuple[int, int], int]  # The table's line for each row and column, counted from 0.


def read_field_map(path: PathLike) -> FieldMap:
    """Read a table that has a line for each plot, with its row and column from 1."""
    table = read_table(path, expect=[row for row, _ in _HEADINGS])
    headings = _place_headings(list(table.columns)) or [table.heading(name) for name in _HEADINGS[0]]
    line_at: dict[tuple[int, int], int] = {}
    for index, (row, column) in enumerate(zip(*(table.numbers(heading) for heading in headings))):
        where = f"{table.path}, line {table.lines[index]}"
        if min(row, column) < 1 or row % 1 or column % 1:
            raise InputError(f"{where}: no plot can be in row {row:g}, column {column:g}. Use whole numbers from 1.")
        if (first := line_at.setdefault((int(row), int(column)), index)) != index:
            raise InputError(f"{where}: row {row:g}, column {column:g} is also on line {table.lines[first]}. Keep one.")
    if not line_at:
        raise InputError(f"{table.path} lists no plots. Give it a line for each plot.")
    others = {heading: cells for heading, cells in table.columns.items() if heading not in headings}
    return FieldMap(replace(table, columns=others), line_at)


def join_field_map(plots: Areas, field_map: FieldMap) -> Areas:
    """The plots with the field map's columns, which replace any of the same name."""
    table, places = field_map.table, places_of(plots)
    size, mapped = places.max(axis=0), np.max(list(field_map.line_at), axis=0)
    if (mapped > size).any():
        raise InputError(
            f"{table.path} has {mapped[0]} rows of {mapped[1]} columns, but the trial has {size[0]} rows of {size[1]}. "
            "Check the field map, or give its numbers as --rows and --columns."
        )
    lines = [field_map.line_at.get((row, column)) for row, column in places.tolist()]
    labels = [f"R{row}C{column}" for row, column in places.tolist()]
    if missing := [label for label, line in zip(labels, lines) if line is None]:
        template = "{table} has no line for the plots in these rows and columns: {places}."
        warn("field-map-incomplete", template, table=table.path.name, places=some_of(missing))
    attributes = dict(plots.attributes)
    for heading, cells in table.columns.items():
        is_name = find_heading([heading], *ID_COLUMNS)  # No plot may be left without a name.
        values = [(label if is_name else "") if line is None else cells[line] for label, line in zip(labels, lines)]
        attributes[find_heading(list(plots.attributes), heading) or heading] = values
    return replace(plots, attributes=attributes)


def places_of(plots: Areas) -> np.ndarray:
    """(n, 2) rows and columns from 1: those that the plots state, or else counted from the top left."""
    stated = [plots.attributes[heading] for heading in _place_headings(list(plots.attributes))]
    if stated and all(value.isdecimal() for values in stated for value in values):
        return np.array(stated, int).T
    rows, columns = rows_and_columns(plots.shapes)
    return np.column_stack([rows.max() + 1 - rows if plots.crs else rows, columns])  # On a map, y grows upwards.


def _place_headings(headings: list[str]) -> list[str]:
    pairs = ([found for name in pair if (found := find_heading(headings, name))] for pair in _HEADINGS)
    return next((pair for pair in pairs if len(pair) == 2), [])
