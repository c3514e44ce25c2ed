"""The tables and charts of a comparison, from the outcomes of its runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from msdetect.evaluation.experiments import TOBACCO_TABLES, Line, Variant
from msdetect.evaluation.figures import Row
from msdetect.evaluation.ranking import mean_row, ranked
from msdetect.evaluation.runs import Outcome
from msdetect.reporting.evaluation_charts import radar_chart, scatter_chart, spread_chart
from msdetect.reporting.evaluation_folder import write_rows


@dataclass(frozen=True, eq=False)
class Comparison:
    tests: dict[Line, dict[int, Row]]  # Each line's results, by seed.

    @classmethod
    def of(cls, lines: Sequence[Line], outcomes: Mapping[Variant, Mapping[int, Outcome]]) -> "Comparison":
        """Lines for which no run succeeded are left out."""
        return cls(
            {
                line: {
                    seed: one["tests"][line.shift][line.date] for seed, one in sorted(outcomes[line.variant].items())
                }
                for line in lines
                if outcomes.get(line.variant)
            }
        )

    def tables(self) -> dict[str, list[Row]]:
        tables: dict[str, list[Row]] = {}
        for table, date in dict.fromkeys((line.table, line.date) for line in self.tests):
            lines = [line for line in self.tests if (line.table, line.date) == (table, date)]
            figures = [[test["figures"] for test in self.tests[line].values()] for line in lines]
            rows = ranked(figures, by_detection=table in TOBACCO_TABLES)
            tables.setdefault(table, []).extend(_names(line) | row for line, row in zip(lines, rows))
        return tables

    def write(self, tables: Mapping[str, list[Row]], folder: Path) -> None:
        for table, rows in tables.items():
            write_rows(folder / f"{table}.csv", rows)
            spread_chart(rows, folder / f"{table}.png")
            if table not in TOBACCO_TABLES:
                scatter_chart(self._counts(table), folder / f"{table}-scatter.png")
                radar_chart(rows, folder / f"{table}-radar.png")
        each = [
            ({"table": line.table} | _names(line) | {"seed": seed}, test)
            for line, seeds in self.tests.items()
            for seed, test in seeds.items()
        ]
        write_rows(folder / "runs.csv", [names | test["figures"] for names, test in each])
        write_rows(folder / "scenes.csv", [names | row for names, test in each for row in test["scenes"]])
        write_rows(folder / "whole_plot.csv", self._whole_plot())

    def _counts(self, table: str) -> dict[str, list[Row]]:
        return {
            line.model: [row for test in seeds.values() for row in test["scenes"]]
            for line, seeds in self.tests.items()
            if line.table == table
        }

    def _whole_plot(self) -> list[Row]:
        return [
            _names(line) | mean_row(rows, spread=False)
            for line, seeds in self.tests.items()
            if line.table in TOBACCO_TABLES
            for rows in zip(*(test["whole_plot"] for test in seeds.values()))
        ]


def _names(line: Line) -> Row:
    variant = line.variant
    return {"model": line.model, "channels": len(variant.bands), "trained_on": variant.date, "date": line.date}
