"""A sowing table, joined to the plots."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from msdetect.core.errors import InputError, listed
from msdetect.core.files import PathLike
from msdetect.core.notes import warn
from msdetect.field.plot_rows import id_heading, rows_of_plots
from msdetect.field.plots import Plots
from msdetect.formats.tables import Table, read_table
from msdetect.labels.plot_values import rows_of_images

SEED_COLUMNS = (
    *("seeds_sown", "seeds", "sown", "seeds_planted", "seeds_per_plot", "seed_count", "n_seeds", "number_of_seeds"),
    *("planted", "plants_planted", "transplants", "transplanted", "plants_set"),
    *("播种数", "播种粒数", "播种数量", "播种量", "种子数", "种子粒数", "每小区播种粒数", "播種數"),
    *("移栽数", "移栽株数", "定植数", "定植株数", "种植株数"),
    *("körner", "samen", "sementes", "semillas", "graines"),
)


@dataclass(frozen=True, eq=False)
class Sowing:
    seeds: np.ndarray  # One value a plot; NaN where the table gives none.
    attributes: dict[str, list[str]]  # The table's other columns.


def read_sowing(path: PathLike, plots: Plots) -> Sowing:
    """Read a table with a line for each plot: its identifier, and the number of seeds sown or plants set."""
    table = read_table(path, expect=SEED_COLUMNS)
    return _sowing(table, id_heading(table, plots), rows_of_plots(table, plots), plots.names)


def read_sowing_of_images(path: PathLike, images: Sequence[Path]) -> Sowing:
    """Like `read_sowing`, where each image shows one plot and the table names the images."""
    table = read_table(path, expect=SEED_COLUMNS)
    seed_column = _seed_heading(table)
    column, rows = rows_of_images(table.without(seed_column), images)
    lines = {index: rows[image] for index, image in enumerate(images) if image in rows}
    return _sowing(table, column, lines, [image.name for image in images])


def _seed_heading(table: Table) -> str:
    return table.count_heading(*SEED_COLUMNS) or table.heading(*SEED_COLUMNS)


def _sowing(table: Table, id_column: str, lines: dict[int, int], names: list[str]) -> Sowing:
    """`lines` has the table's row for each plot that it names."""
    seed_column, seeds = _seed_heading(table), np.full(len(names), np.nan)
    seeds[list(lines)] = _whole_numbers(table, seed_column, list(lines.values()))
    if unsown := [name for name, sown in zip(names, seeds) if np.isnan(sown)]:
        warn(
            "plots-without-seeds",
            "{table} gives no seeds for plots {plots}, so they have no emergence rate.",
            table=table.path.name,
            plots=listed(unsown),
        )
    others = {heading: cells for heading, cells in table.columns.items() if heading not in (id_column, seed_column)}
    return Sowing(seeds, {h: [c[lines[p]] if p in lines else "" for p in range(len(names))] for h, c in others.items()})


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
