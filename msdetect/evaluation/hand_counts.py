"""A table of counts made by hand, with a line for each image or each plot."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msdetect.core.errors import InputError
from msdetect.core.files import PathLike
from msdetect.field.plot_rows import rows_of_plots
from msdetect.field.plots import Plots
from msdetect.formats.tables import Table, folded, read_table
from msdetect.labels.plot_values import rows_of_images

_TRUTH_COLUMNS = (
    *("truth", "true_count", "hand_count", "manual_count", "ground_truth", "actual"),
    *("人工计数", "实际株数", "实测株数", "真实株数", "实际数量", "真值"),
)
# These may hold a program's counts, so they are taken only where none of the above is there.
_COUNT_COLUMNS = (
    *("count", "counts", "plants", "plant_count", "stand_count", "seedlings"),
    *("株数", "苗数", "出苗数", "植株数", "计数", "数量"),
)


@dataclass(frozen=True, eq=False)
class HandCounts:
    table: Table
    column: str

    @classmethod
    def read(cls, path: PathLike, column: str | None = None) -> "HandCounts":
        table = read_table(path, expect=[column] if column else _TRUTH_COLUMNS + _COUNT_COLUMNS)
        if column:
            return cls(table, table.heading(column))
        found = table.count_heading(*_TRUTH_COLUMNS) or table.count_heading(*_COUNT_COLUMNS)
        if found or (len(table.columns) == 2 and not table.has_header):
            return cls(table, found or "2")
        raise InputError(
            f"{path} has no column named count. Its columns are {', '.join(table.columns) or 'missing'}. "
            "Name the one that holds the counts with --truth-column."
        )

    def of_images(self, paths: Sequence[Path]) -> dict[Path, float]:
        refuse_namesakes(paths, self.table.path)
        _, rows = rows_of_images(self._names, paths)
        return {path: count for path, count in zip(rows, self._counts(list(rows.values()))) if not math.isnan(count)}

    def of_plots(self, plots: Plots) -> dict[int, float]:
        rows = rows_of_plots(self._names, plots)
        return {plot: count for plot, count in zip(rows, self._counts(list(rows.values()))) if not math.isnan(count)}

    @property
    def _names(self) -> Table:
        """The other columns, since counts could pass for the numbers of plots."""
        return self.table.without(self.column)

    def _counts(self, rows: list[int]) -> list[float]:
        path, lines = self.table.path, [self.table.lines[row] for row in rows]
        cells = [self.table.columns[self.column][row] for row in rows]
        counts = Table(path, {self.column: cells}, lines).numbers(self.column, allow_blank=True).tolist()
        dotted = [cell for cell in cells if "." in cell.strip(".")]
        if dotted and all(re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", cell) for cell in dotted):
            raise InputError(f"{path}: {dotted[0]!r} could have thousands or decimals. Write it without the point.")
        for count, line in zip(counts, lines):
            if count < 0:
                raise InputError(f"{path}, line {line}: a count of {count:g} is below zero. Correct it.")
        if all(map(math.isnan, counts)):
            raise InputError(f"The column {self.column!r} of {path} is empty for this imagery. Fill in the counts.")
        return [int(count) if count.is_integer() else count for count in counts]


def refuse_namesakes(paths: Sequence[Path], table: PathLike) -> None:
    names = Counter(folded(path.resolve().stem) for path in paths)
    if repeated := [name for name, times in names.items() if times > 1]:
        raise InputError(f"Several scenes are named {repeated[0]}, so {table} cannot tell them apart. Rename them.")
