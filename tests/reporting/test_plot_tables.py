import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import shapely
from affine import Affine
from openpyxl import load_workbook

from msdetect.core.areas import Areas
from msdetect.core.count import Count, CountMap
from msdetect.core.errors import InputError
from msdetect.core.grid import Grid
from msdetect.core.plants import Plants
from msdetect.field.plots import check_plots
from msdetect.formats.tables import read_table
from msdetect.formats.vectors import read_areas
from msdetect.reporting.plot_tables import write_plot_tables

GRID = Grid(400, 100, Affine(0.1, 0, 500_000, 0, -0.1, 4_000_000), "EPSG:32615")
WHOLE = Areas.of([shapely.box(0, 0, 400, 100)])
NAMES = ["007", "=1+1", "<b>", "烟田一", "far"]
STRIPS = [shapely.box(left, 0, left + 100, 100) for left in (0, 100, 200, 350, 600)]
PLOTS = Areas(np.array(STRIPS), {"Name": NAMES, "count": list("abcde"), "seed/lot": ["01"] * 5, "ID": list("vwxyz")})
PLANTS = Plants.from_centres([(10, 10), (20, 20), (100, 50), (150, 50), (360, 50)], 4)
COUNT = Count(Path("north.tif"), GRID, WHOLE, PLANTS, date="2026-05-20")


def sheet(path):
    header, *lines = load_workbook(path).active.iter_rows()
    assert all(cell.data_type != "f" for line in lines for cell in line)
    return {heading.value: [line[i].value for line in lines] for i, heading in enumerate(header)}


def test_each_plant_has_one_plot_and_a_cut_plot_has_no_count(tmp_path):
    lines = write_plot_tables(COUNT, PLOTS, tmp_path)
    assert [line["count"] for line in lines] == [3, 1, 0, None, None]
    assert [line["coverage"] for line in lines[2:]] == ["covered", "partly covered", "not covered"]
    assert (lines[3]["covered_percent"], lines[3]["count_on_covered_part"]) == (50, 1)
    assert (lines[0]["plants_per_ha"], lines[0]["count_input"]) == (300, "a")


def test_names_stay_text_in_every_format(tmp_path):
    write_plot_tables(COUNT, PLOTS, tmp_path)
    assert read_table(tmp_path / "plots.csv").columns["plot"] == NAMES
    assert sheet(tmp_path / "plots.xlsx")["plot"] == NAMES
    assert read_areas(tmp_path / "plots.gpkg").attributes["plot"] == NAMES
    book = sheet(tmp_path / "fieldbook_north.xlsx")
    assert (book["plot"], book["plot_id"][0], book["seed_lot"][0]) == (NAMES, "north_007", "01")
    assert ("ID" in book, book["ID_input"]) == (False, list("vwxyz"))
    assert (book["row"], book["column"]) == (["1"] * 5, list("12345"))
    assert book["count_2026-05-20"] == [3, 1, 0, None, None]
    assert [float(part) for part in book["geo_coordinates"][0].split(";")] == pytest.approx([-93, 36.14], abs=0.01)


def test_plots_in_another_crs_or_with_none_stated_count_alike(tmp_path):
    degrees = Areas(
        shapely.transform(PLOTS.shapes[1:3], lambda xy: GRID.to_map(xy + np.array([1, 0]), "EPSG:4326")),
        {},
        "EPSG:4326",
    )
    unstated = Areas(shapely.transform(PLOTS.shapes[1:3], lambda xy: GRID.to_map(xy + np.array([1, 0]))))
    for plots in (degrees, unstated):
        assert [(line["plot"], line["count"]) for line in write_plot_tables(COUNT, plots, tmp_path)] == [
            ("1", 1),
            ("2", 0),
        ]


def test_a_count_map_is_shared_out_by_area_of_covered_ground(tmp_path):
    values = np.ones((2, 8))
    values[:, 7] = 0.5  # Half of these cells is nodata, so their plants stand in the other half.
    count = Count(Path("a.tif"), GRID, Areas.of([shapely.box(0, 0, 375, 100)]), count_map=CountMap(values, (50, 50)))
    plots = Areas.of([shapely.box(0, 0, 75, 100), shapely.box(50, 0, 200, 100), shapely.box(350, 0, 375, 100)])
    assert [line["count"] for line in write_plot_tables(count, plots, tmp_path)] == [3, 5, 1]


@pytest.mark.parametrize(
    ("plots", "plot_id", "message"),
    [
        (Areas.of(STRIPS[4:]), None, "do not overlap"),
        (Areas.of([shapely.box(10, 10, 10.001, 10.001)], "EPSG:4326"), None, "do not overlap"),
        (PLOTS, "seed/lot", "duplicate identifiers: '01'"),
        (PLOTS, "entry", "no column 'entry'.*Name, count"),
        (Areas(np.array(STRIPS[:2]), {"plot": ["a", " "]}), None, "number 2 has no identifier"),
        (Areas.of([STRIPS[0], STRIPS[0]]), None, "'2' lies wholly under plot '1'"),
    ],
)
def test_bad_plots_are_refused(plots, plot_id, message):
    with pytest.raises(InputError, match=message):
        check_plots(plots, GRID, plot_id)


def test_plot_tables_load_no_heavy_library():
    script = (
        "import sys, msdetect.reporting.plot_tables; sys.exit(bool({'scipy', 'matplotlib', 'torch'} & {*sys.modules}))"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
