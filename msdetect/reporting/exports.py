"""A survey as map layers and tables."""

from pathlib import Path
from typing import Any

import numpy as np
import shapely

from msdetect.core.grid import Grid
from msdetect.core.plants import Plants
from msdetect.field.plane import ranks_in_runs
from msdetect.field.stand import Stand
from msdetect.formats.tables import write_table
from msdetect.formats.vectors import write_features
from msdetect.reporting.layers import map_points, map_shapes
from msdetect.reporting.plot_tables import Columns, write_field_book, write_plots
from msdetect.reporting.survey import Survey

MOST_TABLE_PLANTS = 250_000  # More are slow to write and to open in a spreadsheet. The GeoPackage has them all.


def write_plot_files(folder: Path, survey: Survey, wide: Columns, long: Columns) -> None:
    plots, first = survey.latest.plots, survey.flights[0]
    assert plots is not None
    write_plots(folder, wide, plots, survey.count.grid)
    if len(survey.flights) > 1:
        write_table(folder / "plots_long.csv", long)
        counts = {f"count_{flight.label}": wide[f"count_{flight.label}"] for flight in survey.flights}
    else:
        counts = {f"count_{first.count.date}" if first.count.date else "count": wide["count"]}
    write_field_book(folder, first.count.source.stem, plots, survey.count.grid, counts)


def write_map_layers(folder: Path, survey: Survey) -> None:
    if survey.count.plants is not None:
        _write_plants(folder, survey, survey.count.plants)
    if survey.stand:
        _write_rows(folder, survey, survey.stand)
        _write_gaps(folder, survey, survey.stand)
    _write_lost(folder, survey)


def _write_plants(folder: Path, survey: Survey, plants: Plants) -> None:
    grid, counted, fates = survey.count.grid, survey.latest.counted, survey.latest.fates
    columns: dict[str, Any] = {}
    if len(plants.names) > 1:
        columns["class"] = np.array(plants.names, object)[plants.classes]
    if counted:
        columns["plot"] = _plot_names(survey, counted.plot_of_plant)
    if survey.stand:
        row = survey.stand.rows.of_each(len(plants)) + 1
        columns |= {"row": row.astype(np.int32), "likely_weed": (row == 0).astype(np.int16)}
    columns |= {name: values.round(4) for name, values in survey.traits.items()}
    if fates:
        columns["fate"], growth = np.full(len(plants), "", object), np.full(len(plants), np.nan)
        columns["fate"][fates.survived[:, 1]], columns["fate"][fates.new] = "survived", "new"
        growth[fates.survived[:, 1]] = fates.growth
        columns["growth_percent"] = growth.round(1)
    if len(plants) <= MOST_TABLE_PLANTS:
        write_table(folder / "plants.csv", _places(grid, plants.centres) | columns)
    write_features(folder / "plants.gpkg", shapely.points(map_points(grid, plants.centres)), columns, grid.crs)


def _write_rows(folder: Path, survey: Survey, stand: Stand) -> None:
    """A row is drawn in several parts where a lane, an alley or nodata cuts it."""
    rows, gaps, grid = stand.rows, stand.gaps, survey.count.grid
    goes_on = np.isfinite(gaps.distances)
    drawn = np.flatnonzero(goes_on | np.roll(goes_on, 1))
    is_start = ~np.roll(goes_on, 1)[drawn]
    parts = shapely.linestrings(stand.pixels(rows.centre[drawn]), indices=np.cumsum(is_start) - 1)
    parts = shapely.simplify(parts, 0.05 * rows.spacing / stand.scale.max(), preserve_topology=False)
    row, line = np.unique(rows.row[drawn[is_start]], return_inverse=True)
    columns = {
        "row": row + 1,
        "plants": np.bincount(rows.row)[row],
        "missing": np.bincount(gaps.row, gaps.missing, len(rows))[row].astype(int),
        f"length_{survey.unit}": np.bincount(rows.row, np.nan_to_num(gaps.distances))[row].round(2),
    }
    lines = shapely.multilinestrings(parts, indices=line) if len(parts) else parts
    write_features(folder / "rows.gpkg", map_shapes(grid, lines), columns, grid.crs)


def _write_gaps(folder: Path, survey: Survey, stand: Stand) -> None:
    gaps, grid, plots = stand.gaps, survey.count.grid, survey.latest.plots
    gap, rank = ranks_in_runs(gaps.missing)
    places = stand.pixels(gaps.replant)
    plot = {"plot": _plot_names(survey, plots.areas.locate(places))} if plots else {}
    columns = {"gap": np.arange(len(gaps.row)) + 1, "row": gaps.row + 1} | {k: v[rank == 0] for k, v in plot.items()}
    columns |= {"missing": gaps.missing, f"length_{survey.unit}": np.abs(gaps.end - gaps.start).round(3)}
    ends = np.stack([map_points(grid, stand.pixels(end)) for end in (gaps.start, gaps.end)], axis=1)
    write_features(folder / "gaps.gpkg", shapely.linestrings(ends), columns, grid.crs)
    write_table(folder / "gaps.csv", columns | _places(grid, stand.pixels((gaps.start + gaps.end) / 2)))

    points = shapely.points(map_points(grid, places))
    write_features(folder / "replant.gpkg", points, {"gap": gap + 1, "row": gaps.row[gap] + 1} | plot, grid.crs)
    if grid.crs:  # For a phone or a handheld receiver, which shows a name and a description.
        names = {"name": [f"R{row}-{number}" for number, row in enumerate((gaps.row[gap] + 1).tolist(), 1)]}
        for file, field in (("replant.kml", "description"), ("replant.gpx", "desc")):
            write_features(folder / file, points, names | ({field: plot["plot"]} if plot else {}), grid.crs)


def _write_lost(folder: Path, survey: Survey) -> None:
    """Where the first date's lost plants stood, on the latest date's imagery."""
    first, latest, grid = survey.flights[0], survey.latest, survey.count.grid
    if latest.fates and latest.pairing and first.count.plants is not None:
        places = latest.pairing.to_later(first.count.plants.centres[latest.fates.lost])
        plot = {"plot": _plot_names(survey, first.counted.plot_of_plant[latest.fates.lost])} if first.counted else {}
        write_features(folder / "lost.gpkg", shapely.points(map_points(grid, places)), plot, grid.crs)


def _plot_names(survey: Survey, places: np.ndarray) -> np.ndarray:
    assert survey.latest.plots is not None
    return np.array([*survey.latest.plots.names, ""], object)[places]


def _places(grid: Grid, pixels: np.ndarray) -> dict[str, np.ndarray]:
    columns = dict(zip(("x", "y"), pixels.round(1 if grid.crs else 3).T))
    if grid.crs and grid.pixel_metres:
        digits = 3 + max(0, round(np.log10(grid.pixel_metres[0] / np.hypot(grid.transform.a, grid.transform.d))))
        columns |= dict(zip(("map_x", "map_y"), grid.to_map(pixels).round(digits).T))
    return columns
