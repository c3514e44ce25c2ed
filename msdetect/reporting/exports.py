"""The tables and map layers of a report. Those of several fields are joined, with a column that names the scene."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from msdetect.core.errors import listed
from msdetect.core.grid import Grid
from msdetect.core.notes import inform
from msdetect.core.plants import Plants
from msdetect.field.stand_map import OFF_ROW, Stand, Zones
from msdetect.formats.tables import write_table
from msdetect.reporting.field_book import field_book_table, write_field_book
from msdetect.reporting.layers import Layer
from msdetect.reporting.plot_columns import long_table, mean_and_spread, wide_table
from msdetect.reporting.survey import SIZE_CLASSES, Survey, size_limits
from msdetect.reporting.tables import Columns, line_count, rounded, stacked

MOST_TABLE_LINES = 250_000  # More are slow to write and to open in a spreadsheet. The GeoPackage has them all.

Files = Iterator[tuple[str, Layer | Columns]]  # One field's part of each file, by the file's name.


def write_plot_files(folder: Path, name: str, surveys: Sequence[Survey], yield_per_plant: float | None) -> Columns:
    """Write the plot tables of the report called `name`, and return the one in plots.csv."""
    wide = {survey: wide_table(survey, yield_per_plant) for survey in surveys}

    def files(survey: Survey) -> Files:
        yield from (("plots.csv", wide[survey]), ("plots.xlsx", wide[survey]))
        yield "plots.gpkg", Layer.on(survey.count.grid, survey.latest.plots.areas.shapes, wide[survey])
        if len(survey.flights) > 1:
            yield "plots_long.csv", long_table(survey)

    _write(folder, surveys, files)
    if books := [_field_book(survey, wide[survey]) for survey in surveys if survey.has_plots]:
        write_field_book(folder, name, stacked(books))
    return stacked([_named(wide[survey], survey, len(surveys)) for survey in surveys])


def write_map_layers(folder: Path, surveys: Sequence[Survey]) -> None:
    """Write the plants, rows, gaps, replant points, uncertain ground, poor zones and lost plants."""
    _write(folder, surveys, _map_files)
    unplaced = [survey.name for survey in surveys if not _shares_a_map(survey, surveys)]
    if unplaced:
        inform(
            "scenes-not-on-map",
            "{scenes} cannot be put on the same map as the other scenes, so only the tables hold them.",
            scenes=listed(unplaced),
        )


def _write(folder: Path, surveys: Sequence[Survey], files: Callable[[Survey], Files]) -> None:
    tables: dict[str, list[Columns]] = defaultdict(list)
    layers: dict[str, list[Layer]] = defaultdict(list)
    for survey in surveys:
        for name, content in files(survey):
            if not isinstance(content, Layer):
                tables[name].append(_named(content, survey, len(surveys)))
            elif name.endswith(".gpkg") and _shares_a_map(survey, surveys):
                layers[name].append(replace(content, columns=_named(content.columns, survey, len(surveys))))
            elif survey.count.grid.is_on_earth:  # KML and GPX, for a phone or a receiver, which shows only a name.
                prefix = f"{survey.name} " if len(surveys) > 1 else ""
                names = [prefix + name for name in content.columns["name"]]
                layers[name].append(replace(content, columns=content.columns | {"name": names}))
    for name, parts in tables.items():
        if name != "plants.csv" or sum(map(line_count, parts)) <= MOST_TABLE_LINES:
            write_table(folder / name, stacked(parts))
    for name, pieces in layers.items():
        Layer.join(pieces).write(folder / name)


def _shares_a_map(survey: Survey, surveys: Sequence[Survey]) -> bool:
    """One layer holds the scenes that are on Earth; if there are none, those in the first one's coordinates."""
    grid = survey.count.grid
    if grid.is_on_earth:
        return True
    return grid.crs == surveys[0].count.grid.crs and not any(other.count.grid.is_on_earth for other in surveys)


def _named(table: Columns, survey: Survey, fields: int) -> Columns:
    if fields == 1:
        return table
    renamed = {f"{h}_input" if h.casefold() == "scene" else h: values for h, values in table.items()}
    return {"scene": [survey.name] * line_count(table)} | renamed


def _field_book(survey: Survey, wide: Columns) -> Columns:
    first, measure = survey.flights[0], "count" if survey.latest.is_counted else "cover_percent"
    if len(survey.flights) > 1:
        headings = {f"{measure}_{flight.label}": f"{measure}_{flight.label}" for flight in survey.flights}
    else:
        headings = {f"{measure}_{first.count.date}" if first.count.date else measure: measure}
    measured = {shown: wide[heading] for shown, heading in headings.items() if heading in wide}
    return field_book_table(first.count.source.stem, survey.latest.plots, survey.count.grid, measured)


def _map_files(survey: Survey) -> Files:
    if survey.count.plants is not None:
        yield from _plants(survey, survey.count.plants)
    if survey.stand:
        yield from _rows(survey, survey.stand)
        yield from _gaps(survey, survey.stand)
        yield from _doubtful_places(survey, survey.stand)
    if survey.zones:
        yield from _zones(survey, survey.zones)
    first, latest = survey.flights[0], survey.latest
    if latest.fates and latest.pairing and first.count.plants is not None:
        places = latest.pairing.to_later(first.count.plants.centres[latest.fates.lost])
        plot = _plot_column(survey, first.plot_of_crop[latest.fates.lost])
        yield "lost.gpkg", Layer.of_points(survey.count.grid, places, plot or {"lost": np.ones(len(places), int)})


def _plants(survey: Survey, plants: Plants) -> Files:
    grid, fates = survey.count.grid, survey.latest.fates
    columns: Columns = {"class": plants.class_names} if survey.class_names else {}
    columns |= _plot_column(survey, survey.latest.counted.plot_of_plant)
    if stand := survey.stand:
        off_row = (stand.row_of_plant == OFF_ROW).astype(np.int16)
        row = np.r_[stand.rows.number, 0][stand.row_of_plant.clip(-1)].astype(np.int32)
        columns |= {"row": row, "off_row": off_row, "likely_weed": off_row}
    columns |= {name: values.round(4) for name, values in survey.traits.items()}
    if len(survey.widths):
        widths = survey.traits[f"size_{survey.units.length}"]
        size_class = np.where(survey.count.is_crop & (widths > 0), np.digitize(widths, size_limits(survey.widths)), -1)
        columns["size_class"] = np.array([*SIZE_CLASSES, ""], object)[size_class]
    if fates:
        columns["fate"], growth = np.full(len(plants), "", object), np.full(len(plants), np.nan)
        columns["fate"][fates.survived[:, 1]], columns["fate"][fates.new] = "survived", "new"
        growth[fates.survived[:, 1]] = fates.growth
        columns["growth_percent"] = growth.round(1)
    yield "plants.csv", _places(grid, plants.centres) | columns
    yield "plants.gpkg", Layer.of_points(grid, plants.centres, columns or {"class": plants.class_names})


def _rows(survey: Survey, stand: Stand) -> Files:
    rows, unit = stand.rows, survey.units.length
    means, spreads = mean_and_spread(stand.row_of_plant.clip(-1), stand.distance_to_next, len(rows))
    columns = _plot_column(survey, rows.plot) | {
        "row": rows.number,
        "block": rows.block + 1,
        "plants": rows.plants,
        "missing": rows.missing,
        f"length_{unit}": rows.length.round(2),
        f"mean_spacing_{unit}": means.round(3),
        f"spacing_sd_{unit}": spreads.round(3),
    }
    yield from (("rows.csv", columns), ("rows.gpkg", Layer.on(stand.grid, rows.line, columns)))


def _gaps(survey: Survey, stand: Stand) -> Files:
    gaps, gap, grid = stand.gaps, stand.gap_of_replant, stand.grid
    row, plot = stand.rows.number[gaps.row], _plot_column(survey, survey.plot_of_replant)
    first_places = np.cumsum(gaps.missing) - gaps.missing
    columns = {"gap": np.arange(len(gaps)) + 1, "row": row} | {h: names[first_places] for h, names in plot.items()}
    columns |= {"missing": gaps.missing, f"length_{survey.units.length}": gaps.length.round(3)}
    yield "gaps.csv", columns | _places(grid, gaps.ends.mean(axis=1))
    yield "gaps.gpkg", Layer.on(grid, shapely.linestrings(gaps.ends), columns)

    replant = Layer.of_points(grid, stand.replant, {"gap": gap + 1, "row": row[gap]} | plot)
    yield "replant.gpkg", replant
    names = {"name": [f"R{number}-{place}" for place, number in enumerate(row[gap].tolist(), 1)]}
    for file, description in (("replant.kml", "description"), ("replant.gpx", "desc")):
        yield file, replace(replant, columns=names | ({description: plot["plot"]} if plot else {}))


def _doubtful_places(survey: Survey, stand: Stand) -> Files:
    for name, places in (("uncertain", stand.uncertain), ("overgrown", stand.overgrown)):
        if len(places):
            numbers = {"place": np.arange(len(places)) + 1} | _plot_column(survey, survey.plots_at(places))
            yield f"{name}.gpkg", Layer.of_points(stand.grid, places, numbers)
    if patches := len(stand.uncertain_ground):
        yield "uncertain_ground.gpkg", Layer.on(stand.grid, stand.uncertain_ground, {"patch": np.arange(patches) + 1})


def _zones(survey: Survey, zones: Zones) -> Files:
    columns: Columns = {
        "zone": np.arange(len(zones)) + 1,
        f"area_{survey.units.length}2": zones.area.round(1),
        "plants": zones.plants,
        "missing": zones.missing,
        "stand_percent": rounded(100 * zones.plants / np.maximum(zones.plants + zones.missing, 1), 1),
    }
    layer = Layer.on(survey.count.grid, zones.outline, columns)
    yield "zones.gpkg", layer
    yield "zones.kml", replace(layer, columns={"name": [f"Z{number}" for number in columns["zone"]]})


def _plot_column(survey: Survey, plots: np.ndarray) -> Columns:
    return {"plot": np.array([*survey.latest.plots.names, ""], object)[plots]} if survey.has_plots else {}


def _places(grid: Grid, pixels: np.ndarray) -> Columns:
    columns = dict(zip(("x", "y"), pixels.round(1 if grid.crs else 3).T))
    if grid.crs and grid.pixel_metres:
        digits = 3 + max(0, round(np.log10(grid.pixel_metres[0] / np.hypot(grid.transform.a, grid.transform.d))))
        columns |= dict(zip(("map_x", "map_y"), grid.to_map(pixels).round(digits).T))
    return columns
