"""Tables as columns by heading."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

Columns = dict[str, Any]  # Each is a list or an array, with one value a line.


def rounded(values: np.ndarray, digits: int = 0) -> list[Any]:
    """Plain numbers, whole if there are no digits, and None for NaN."""
    return [None if v != v else v if digits else int(v) for v in np.round(values, digits).tolist()]


def as_records(table: Columns) -> list[dict[str, Any]]:
    return [dict(zip(table, line)) for line in zip(*table.values())]


def line_count(table: Columns) -> int:
    return len(next(iter(table.values()), ()))


def stacked(tables: Sequence[Columns]) -> Columns:
    """The lines of all the tables, in order. A table that lacks a column has None there."""
    if len(tables) == 1:
        return tables[0]
    headings = dict.fromkeys(heading for table in tables for heading in table)
    return {h: [cell for table in tables for cell in table.get(h, [None] * line_count(table))] for h in headings}


def with_own_columns(first: Columns, own: Iterable[tuple[str, Sequence[str]]], last: Mapping[str, Any]) -> Columns:
    """The user's `own` columns between ours.

    One whose heading is taken, in any letter case, gets the ending `_input`, unless it only repeats the other.
    """
    table = dict(first)
    taken = {heading.casefold(): values for heading, values in {**first, **last}.items()}
    for heading, values in own:
        while heading.casefold() in taken and taken[heading.casefold()] != values:
            heading += "_input"
        if heading.casefold() not in taken:
            table[heading] = taken[heading.casefold()] = list(values)
    return {**table, **last}
