"""The count of each plot, as a table for spreadsheets and GIS."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.count import Count
from msdetect.core.errors import listed
from msdetect.core.notes import warn
from msdetect.field.ground import SQUARE_METRES, pixel_size, ratio, tally
from msdetect.field.plots import PlotCounts, Plots, check_plots, count_plots
from msdetect.formats.tables import write_table
from msdetect.reporting.field_book import field_book_table, write_field_book
from msdetect.reporting.layers import Layer
from msdetect.reporting.tables import Columns, as_records, rounded, with_own_columns


def write_plot_tables(count: Count, plots: Areas, folder: Path, plot_id: str | None = None) -> list[dict[str, Any]]:
    """Write plots.csv, plots.xlsx, plots.gpkg and a file for Field Book into `folder`, and return the table's lines.

    A plot that the imagery does not wholly cover has no `count`.
    """
    placed = check_plots(plots, count.grid, plot_id)
    counted = count_plots(count, placed)
    warn_of_cut_plots(count, placed, counted)
    table = plot_table(placed, count_columns(count, placed, counted))
    write_plots(folder, table, Layer.on(count.grid, placed.areas.shapes, table))
    field, dated = count.source.stem, {f"count_{count.date}" if count.date else "count": table["count"]}
    write_field_book(folder, field, field_book_table(field, placed, count.grid, dated))
    return as_records(table)


def warn_of_cut_plots(count: Count, plots: Plots, counted: PlotCounts) -> None:
    if cut := [name for name, is_whole in zip(plots.names, counted.is_whole) if not is_whole]:
        warn(
            "plots-not-covered",
            "{imagery} does not fully cover plots {plots}, so their figures are left blank.",
            imagery=count.source.name,
            plots=listed(cut),
        )


def count_columns(count: Count, plots: Plots, counted: PlotCounts, land: str = "ha") -> Columns:
    """`count` is of the crop. With several classes, each also has its own column, such as `count_weed`."""
    status = np.where(counted.is_whole, "covered", np.where(counted.covered > 0, "partly covered", "not covered"))
    columns = {"coverage": status.tolist(), "covered_percent": rounded(100 * counted.covered, 1)}
    area = shapely.area(plots.areas.shapes) * pixel_size(count.grid).prod()
    if count.plants is None and count.count_map is None:
        return columns | ({"area_m2": rounded(area, 2)} if count.grid.pixel_metres else {})
    digits = 0 if count.count_map is None else 1
    columns = {"count": rounded(counted.counts, digits)} | columns
    columns["count_on_covered_part"] = rounded(np.where(counted.covered > 0, counted.seen, np.nan), digits)
    if count.grid.pixel_metres:
        density = ratio(counted.counts, area)
        columns["area_m2"] = rounded(area, 2)
        columns |= {f"plants_per_{land}": rounded(density * SQUARE_METRES[land]), "plants_per_m2": rounded(density, 3)}
    if count.plants is not None and len(count.plants.names) > 1:
        for number, name in enumerate(count.plants.names):
            plants = tally(counted.plot_of_plant[count.plants.classes == number], len(plots))
            columns[f"count_{name}"] = rounded(np.where(counted.is_whole, plants, np.nan))
    return columns


def plot_table(plots: Plots, measured: Columns, joined: Mapping[str, list[str]] | None = None) -> Columns:
    """The identifier, the user's own columns, then the measured ones."""
    own = [*plots.areas.attributes.items(), *(joined or {}).items()]
    return with_own_columns({"plot": plots.names}, own, measured)


def write_plots(folder: Path, table: Columns, layer: Layer) -> None:
    write_table(folder / "plots.csv", table)
    write_table(folder / "plots.xlsx", table)
    layer.write(folder / "plots.gpkg")
