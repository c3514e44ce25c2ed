import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import msdetect
from msdetect.core.errors import InputError
from msdetect.core.grid import reproject
from msdetect.field.layout import plot_grid, rows_and_columns
from msdetect.formats.vectors import read_areas

CORNERS = np.array([[0, 0], [34, 0], [34, 22], [0, 22]], float)


def test_serpentine_numbers_and_uneven_alleys():
    grid = plot_grid(CORNERS, None, 2, 3, [2], [1, 3], serpentine=True)
    assert grid.attributes == {"plot": list("123456"), "row": list("111222"), "column": list("123321")}
    assert shapely.bounds(grid.shapes[[1, 3]]) == pytest.approx(np.array([[11, 0, 21, 10], [24, 12, 34, 22]]))


@given(st.integers(1, 8), st.integers(1, 8), st.floats(-0.7, 0.7))
def test_rows_and_columns_are_recognised_from_the_shapes(rows, columns, angle):
    turned = CORNERS @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    grid = plot_grid(turned, None, rows, columns, [0.5], [0.2])
    found = [[str(number) for number in numbers] for numbers in rows_and_columns(grid.shapes)]
    assert found == [grid.attributes["row"], grid.attributes["column"]]


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".shp", ".kml"])
def test_corners_in_degrees_have_alleys_in_metres(tmp_path, suffix):
    corners = reproject(CORNERS + np.array([500_000, 4_000_000]), "EPSG:32615", "EPSG:4326")
    path = msdetect.plots(corners=corners, rows=2, columns=3, alley=2, output=tmp_path / f"plots{suffix}")["path"]
    plots = read_areas(path)
    in_metres = shapely.transform(plots.shapes, lambda xy: reproject(xy, plots.crs, "EPSG:32615"))
    assert shapely.area(in_metres) == pytest.approx([100] * 6, rel=0.002)
    assert plots.attributes["plot"] == list("123456")


def test_the_command_takes_negative_corners_and_replaces_nothing(cli, tmp_path):
    corners = ["-93.0,36.1", "-92.999,36.1", "-92.999,36.101", "-93.0,36.101"]
    assert cli("plots", "--corners", *corners, "--rows", 3, "--columns", 4, "-o", "p.geojson")["plots"] == 12
    assert "--force" in cli(
        "plots", "--corners", " ".join(corners), "--rows=1", "--columns=1", "-o", "p.geojson", fails=True
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"corners": "0,0 5,0 5,5"}, "not four corners"),
        ({"corners": "0,0 5,0 9,0 12,0"}, "do not enclose"),
        ({"corners": "36.1,-93.1 36.1,-93.2 36.2,-93.2 36.2,-93.1"}, "longitude first"),
        ({"alley": 40}, "do not fit"),
        ({"rows": 10**6}, "cannot have"),
        ({"crs": "UTM"}, "not a known CRS"),
    ],
)
def test_bad_grids_are_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        msdetect.plots(**{"corners": CORNERS, "rows": 2, "columns": 2, "output": tmp_path / "p.gpkg"} | options)
    assert not list(tmp_path.iterdir())
