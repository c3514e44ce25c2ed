"""Plots as a field that the Field Book app imports."""

import re
from pathlib import Path

import shapely

from msdetect.core.grid import LONGITUDE_LATITUDE, Grid
from msdetect.field.layout import rows_and_columns
from msdetect.field.plots import Plots
from msdetect.formats.tables import find_heading, write_table
from msdetect.reporting.tables import Columns, with_own_columns

_REFUSED_CHARACTERS = re.compile(r'[/\\?<>*|"\[\]`\']')
_RESERVED_HEADING = "id"


def field_book_table(field: str, plots: Plots, grid: Grid, measured: Columns) -> Columns:
    """A line for each of the plots of the `field`: its identifiers and place, its attributes, and what was measured."""
    attributes = plots.areas.attributes
    table: Columns = {"plot_id": _unique_ids(field, plots)}
    for names, found in zip((("row", "range"), ("column", "col")), rows_and_columns(plots.areas.shapes)):
        given = find_heading(list(attributes), *names)
        table[names[0]] = attributes[given] if given and all(attributes[given]) else [str(n) for n in found]
    table["plot"] = plots.names
    if grid.is_on_earth:
        centres = grid.to_map(shapely.get_coordinates(shapely.centroid(plots.areas.shapes)), LONGITUDE_LATITUDE)
        table["geo_coordinates"] = [f"{longitude:.8f};{latitude:.8f}" for longitude, latitude in centres]
    own = [(_allowed(heading), values) for heading, values in attributes.items()]
    return with_own_columns(table, own, {_allowed(heading): values for heading, values in measured.items()})


def write_field_book(folder: Path, field: str, table: Columns) -> None:
    """Write fieldbook_FIELD.xlsx. Field Book names a field after its file, and refuses a second of one name.

    It is a workbook because only that keeps every identifier as typed.
    """
    name = re.sub(r"[^\w+-]+", "_", field)[:100]
    write_table(folder / f"fieldbook_{name}.xlsx", table)


def _allowed(heading: str) -> str:
    heading = _REFUSED_CHARACTERS.sub("_", heading)
    return f"{heading}_input" if heading.strip().casefold() == _RESERVED_HEADING else heading


def _unique_ids(field: str, plots: Plots) -> list[str]:
    """Field Book needs identifiers that no other field has, so plain plot names get the field's name."""
    is_unique = find_heading([plots.id_column or ""], "plot_id", "unique_id")
    ids = [re.sub(r"[/\\]", "_", name if is_unique else f"{field}_{name}") for name in plots.names]
    return ids if len(set(ids)) == len(ids) else [f"{name}_{number}" for number, name in enumerate(ids, 1)]
