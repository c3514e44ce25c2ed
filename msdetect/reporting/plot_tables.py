"""One line per plot, for spreadsheets, GIS and Field Book."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.count import Count
from msdetect.core.errors import listed
from msdetect.core.grid import LONGITUDE_LATITUDE, Grid
from msdetect.core.notes import warn
from msdetect.field.ground import SQUARE_METRES, pixel_size
from msdetect.field.layout import rows_and_columns
from msdetect.field.plots import PlotCounts, Plots, check_plots, count_plots
from msdetect.formats.tables import find_heading, write_table
from msdetect.formats.vectors import write_features
from msdetect.reporting.layers import map_shapes

Columns = dict[str, list[Any]]

_NOT_IN_FIELD_BOOK = re.compile(r'[/\\?<>*|"\[\]`\']')


def write_plot_tables(count: Count, plots: Areas, folder: Path, plot_id: str | None = None) -> list[dict[str, Any]]:
    """Write plots.csv, plots.xlsx, plots.gpkg and fieldbook.xlsx. A plot not wholly covered has no `count`."""
    placed = check_plots(plots, count.grid, plot_id)
    counted = count_plots(count, placed)
    warn_of_cut_plots(placed, counted)
    table = plot_table(placed, count_columns(count, placed, counted))
    write_plots(folder, table, placed, count.grid)
    dated = {f"count_{count.date}" if count.date else "count": table["count"]}
    write_field_book(folder, count.source.stem, placed, count.grid, dated)
    return as_records(table)


def warn_of_cut_plots(plots: Plots, counted: PlotCounts, imagery: str = "The imagery") -> None:
    if cut := [name for name, is_whole in zip(plots.names, counted.is_whole) if not is_whole]:
        warn(
            "plots-not-covered",
            "{imagery} does not fully cover plots {plots}, so their counts are left blank.",
            imagery=imagery,
            plots=listed(cut),
        )


def count_columns(count: Count, plots: Plots, counted: PlotCounts, per: str = "ha") -> Columns:
    digits = 0 if count.count_map is None else 1
    status = np.where(counted.is_whole, "covered", np.where(counted.covered > 0, "partly covered", "not covered"))
    columns = {
        "count": rounded(counted.counts, digits),
        "coverage": status.tolist(),
        "covered_percent": rounded(100 * counted.covered, 1),
        "count_on_covered_part": rounded(np.where(counted.covered > 0, counted.seen, np.nan), digits),
    }
    if count.grid.pixel_metres:
        area = shapely.area(plots.areas.shapes) * pixel_size(count.grid).prod()
        columns |= {
            "area_m2": rounded(area, 2),
            f"plants_per_{per}": rounded(counted.counts / area * SQUARE_METRES[per]),
        }
    return columns


def rounded(values: np.ndarray, digits: int = 0) -> list[Any]:
    """Plain numbers, whole if there are no digits, and None for NaN."""
    return [None if v != v else v if digits else int(v) for v in np.round(values, digits).tolist()]


def plot_table(plots: Plots, measured: Columns, joined: Mapping[str, list[str]] | None = None) -> Columns:
    """The identifier, the user's own columns, then the measured ones."""
    table: Columns = {"plot": plots.names}
    return _with_own_columns(table, [*plots.areas.attributes.items(), *(joined or {}).items()], measured)


def as_records(table: Columns) -> list[dict[str, Any]]:
    return [dict(zip(table, line)) for line in zip(*table.values())]


def write_plots(folder: Path, table: Columns, plots: Plots, grid: Grid) -> None:
    write_table(folder / "plots.csv", table)
    write_table(folder / "plots.xlsx", table)
    write_features(folder / "plots.gpkg", map_shapes(grid, plots.areas.shapes), table, grid.crs)


def write_field_book(folder: Path, field: str, plots: Plots, grid: Grid, counts: Columns) -> None:
    """A field for Field Book to import. It is a workbook because only that keeps every identifier as typed."""
    attributes = plots.areas.attributes
    table: Columns = {"plot_id": _unique_ids(field, plots)}
    for names, found in zip((("row", "range"), ("column", "col")), rows_and_columns(plots.areas.shapes)):
        given = find_heading(list(attributes), *names)
        table[names[0]] = attributes[given] if given and all(attributes[given]) else [str(n) for n in found]
    table["plot"] = plots.names
    if grid.crs:
        centres = grid.to_map(shapely.get_coordinates(shapely.centroid(plots.areas.shapes)), LONGITUDE_LATITUDE)
        table["geo_coordinates"] = [f"{longitude:.8f};{latitude:.8f}" for longitude, latitude in centres]
    own = [(_NOT_IN_FIELD_BOOK.sub("_", heading), values) for heading, values in attributes.items()]
    dated = {_NOT_IN_FIELD_BOOK.sub("_", heading): values for heading, values in counts.items()}
    write_table(folder / "fieldbook.xlsx", _with_own_columns(table, own, dated))


def _unique_ids(field: str, plots: Plots) -> list[str]:
    """Field Book needs identifiers that no other field has, so plain plot names get the field's name."""
    is_unique = find_heading([plots.id_column or ""], "plot_id", "unique_id")
    ids = [re.sub(r"[/\\]", "_", name if is_unique else f"{field}_{name}") for name in plots.names]
    return ids if len(set(ids)) == len(ids) else [f"{name}_{number}" for number, name in enumerate(ids, 1)]


def _with_own_columns(first: Columns, own: Iterable[tuple[str, Sequence[str]]], last: Columns) -> Columns:
    """A user's column whose heading is taken, in any letter case, gets `_input`, unless it only repeats the other."""
    table = dict(first)
    taken = {heading.casefold(): values for heading, values in (first | last).items()}
    for heading, values in own:
        while heading.casefold() in taken and taken[heading.casefold()] != values:
            heading += "_input"
        if heading.casefold() not in taken:
            table[heading] = taken[heading.casefold()] = list(values)
    return table | last
