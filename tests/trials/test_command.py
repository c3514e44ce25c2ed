from pathlib import Path

import numpy as np
import pytest
import shapely
from PIL import Image

import msdetect
from msdetect.core.errors import InputError
from msdetect.formats.vectors import read_areas
from tools.trial_images import draw_trial

GRID = {"corners": "0,0 30,0 30,20 0,20", "rows": 2, "columns": 3}


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    return draw_trial(tmp_path_factory.mktemp("trial") / "trial.tif", 1, "closed canopy", 2, 3, angle=20, pixel=0.08)


def test_the_command_writes_plots_and_a_picture_and_replaces_neither(cli, trial):
    result = cli("plots", trial.path, "-o", "trial.gpkg", "--first-plot", 11, "--serpentine")
    assert (result["plots"], result["rows"], result["columns"]) == (6, 2, 3)
    plots = read_areas("trial.gpkg")
    assert trial.score(plots)[0] == 6
    assert plots.attributes["plot"][3] == "14"
    assert plots.attributes["column"][3] == "3"
    assert (np.asarray(Image.open(result["picture"])) > (220, 220, -1)).all(axis=2).any()

    Path("trial.gpkg").unlink()
    Path(result["picture"]).write_text("mine")
    assert "--force" in cli("plots", trial.path, "-o", "trial.gpkg", fails=True)
    assert Path(result["picture"]).read_text() == "mine"
    assert not Path("trial.gpkg").exists()


def test_a_plot_file_is_nudged_into_a_new_file_only(cli, trial):
    cli("plots", trial.path, "-o", "may.geojson")
    assert cli("plots", trial.path, "--nudge", "may.geojson", "-o", "june.gpkg")["rows"] == 2
    assert read_areas("june.gpkg").attributes == read_areas("may.geojson").attributes
    assert "inputs" in cli("plots", trial.path, "--nudge", "may.geojson", "-o", "may.geojson", "--force", fails=True)


def test_the_margin_is_in_metres_whatever_the_crs(tmp_path):
    corners = "10,60 10.001,60 10.001,60.0005 10,60.0005"  # 55.8 m by 55.7 m.
    msdetect.plots(corners=corners, rows=1, columns=1, margin=5, output=tmp_path / "plots.gpkg")
    left, bottom, right, top = shapely.total_bounds(read_areas(tmp_path / "plots.gpkg").shapes)
    assert [(right - left) / 0.001, (top - bottom) / 0.0005] == pytest.approx([45.8 / 55.8, 45.7 / 55.7], abs=0.001)


@pytest.mark.parametrize("headings", ["行;列", "Row;Col", "Range;Row"])
def test_a_field_map_names_the_plots(tmp_path, headings):
    (table := tmp_path / "map.csv").write_text(f"{headings};Plot;Variety\n2;3;007;Blé\n1;2;102;Orge\n", "utf-8")
    result = msdetect.plots(**GRID, field_map=table, output=tmp_path / "plots.gpkg")
    attributes = read_areas(result["path"]).attributes
    assert attributes["plot"] == ["R1C1", "102", "R1C3", "R2C1", "R2C2", "007"]
    assert attributes["Variety"] == ["", "Orge", "", "", "", "Blé"]
    assert [note.code for note in result["notes"]] == ["field-map-incomplete"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("row,column,entry\n3,2,a\n", "3 rows of 2 columns"),
        ("row,column,entry\n1,1,a\n1,1,b\n", "also on line 2"),
        ("row,column,entry\n0,1,a\n", "whole numbers from 1"),
        ("row,entry\n1,a\n", "no column 'column'"),
        ("row,column\n", "lists no plots"),
    ],
)
def test_a_field_map_that_does_not_fit_is_refused(tmp_path, text, message):
    (table := tmp_path / "map.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        msdetect.plots(**GRID, field_map=table, output=tmp_path / "plots.gpkg")
    assert list(tmp_path.iterdir()) == [table]


def test_options_that_do_not_fit_together_are_refused(tmp_path, trial):
    for options, message in [
        ({}, "nothing to make plots from"),
        ({"corners": GRID["corners"]}, "--rows and --columns"),
        (GRID | {"margin": 6}, "leaves nothing of a plot 10 wide"),
        ({"scene": trial.path, "alley": 1}, "--alley does not apply"),
    ]:
        with pytest.raises(InputError, match=message):
            msdetect.plots(**options, output=tmp_path / "plots.gpkg")
