"""A sowing table, joined to the plots."""

import logging
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from msdetect.core.errors import InputError
from msdetect.core.files import PathLike
from msdetect.core.tables import Table, find_heading, read_table
from msdetect.field.plots import ID_COLUMNS, Plots, listed

SEED_COLUMNS = (
    *("seeds_sown", "seeds", "sown", "seeds_planted", "seeds_per_plot", "seed_count", "n_seeds", "number_of_seeds"),
    *("planted", "plants_planted", "transplants", "transplanted", "plants_set"),
)

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Sowing:
    seeds: np.ndarray  # One value a plot; NaN where the table gives none.
    attributes: dict[str, list[str]]  # The table's other columns.


def read_sowing(path: PathLike, plots: Plots) -> Sowing:
    table = read_table(path, expect=SEED_COLUMNS)
    id_column = table.heading(plots.id_column or "plot", *ID_COLUMNS)
    seed_column = table.heading(*SEED_COLUMNS)
    # Plots may have two kinds of identifier, and the table may use the other one.
    names = plots.areas.attributes.get(find_heading(list(plots.areas.attributes), id_column) or "", [])
    names = names if len(set(names)) == len(plots) else plots.names
    lines = lines_of_plots(table, id_column, names)
    if not lines:
        raise InputError(
            f"{path} names none of the plots: its column {id_column!r} has {listed(table.columns[id_column])}, and "
            f"the plots are {listed(names)}. Choose the plots' matching column with --plot-id."
        )
    seeds = np.full(len(plots), np.nan)
    seeds[list(lines)] = _whole_numbers(table, seed_column, list(lines.values()))
    if unsown := [name for name, sown in zip(plots.names, seeds) if np.isnan(sown)]:
        logger.warning(
            "%s gives no seeds for plots %s, so they have no emergence rate.", table.path.name, listed(unsown)
        )
    others = {heading: cells for heading, cells in table.columns.items() if heading not in (id_column, seed_column)}
    return Sowing(seeds, {h: [c[lines[p]] if p in lines else "" for p in range(len(plots))] for h, c in others.items()})


def _whole_numbers(table: Table, heading: str, rows: list[int]) -> np.ndarray:
    """Seeds are whole, so 1,200 and 1.200 are both 1200. Only a column of nothing but .000 may be either."""
    cells, lines = [table.columns[heading][row] for row in rows], [table.lines[row] for row in rows]
    if all(re.fullmatch(r"\d+[.,]000|", cell) for cell in cells) and any(cells):
        raise InputError(
            f"{table.path}, column {heading}: {max(cells)!r} could have thousands or decimals. Write whole numbers."
        )
    plain = [re.sub("[.,]", "", cell) if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell) else cell for cell in cells]
    numbers = Table(table.path, {heading: plain}, lines).numbers(heading, allow_blank=True)
    for number, cell, line in zip(numbers, cells, lines):
        if number < 0 or number % 1 > 0:
            raise InputError(f"{table.path}, line {line}: {cell!r} is not a whole number of seeds. Correct it.")
    return numbers


def lines_of_plots(table: Table, id_column: str, names: list[str]) -> dict[int, int]:
    """For each plot that the table names, the index of its line."""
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
        logger.warning("%s names plots that have no shape: %s.", table.path.name, listed([*filter(None, unknown)]))
    return lines


def _as_a_spreadsheet_keeps(name: str) -> str:
    """Spreadsheets turn 007 into 7 or 7.0, and people vary case and spaces."""
    number = re.fullmatch(r"'?0*(\d+)([.,]0{1,2})?", name)
    return number[1] if number else " ".join(name.casefold().split())
