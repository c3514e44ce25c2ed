"""A person's corrections hold in every later total, and a rerun keeps the files that they changed."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import msdetect
from msdetect.core.corrections import Corrections
from msdetect.core.plants import Plants
from msdetect.formats.vectors import read_features, write_features
from tests.rasters import dotted, write_raster

FIELD, POINTS = dotted(3)


@pytest.fixture
def field(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    Path("models").mkdir()
    shutil.copy(model, "models")
    return write_raster(Path("a.tif"), FIELD)


def edit_layer(path, delete, add):
    layer = read_features(path)[np.arange(delete, len(read_features(path)))]
    new = shapely.points(np.multiply(add, (0.02, -0.02)) + np.array([500_000, 2_770_000]))
    columns = {name: values + [""] * len(new) for name, values in layer.attributes.items()}
    write_features(path, np.append(layer.shapes, new), columns, layer.crs)


def test_edits_to_the_layer_hold_in_reports_recounts_and_for_a_renamed_scene(field):
    msdetect.count(field)
    edit_layer("counts/a/plants.gpkg", 2, [(30, 30), (60, 30), POINTS[50] + (5, 0)])  # The last touches a plant.
    edited = Path("counts/a/plants.gpkg").read_bytes()
    assert msdetect.report("counts/a")["count"] == len(POINTS) + 1
    for options in ({}, {"tile": 256}):
        (scene,) = msdetect.count(field, **options)["scenes"]
        assert (scene["count"], scene["by_hand"]) == (len(POINTS) + 1, {"added": 3, "removed": 2})
    assert [path.read_bytes() for path in Path("counts/a").glob("kept*/*")] == [edited]
    assert msdetect.count(field.rename("b.tif"))["count"] == len(POINTS) + 1
    assert msdetect.count(write_raster(Path("b.tif"), dotted(4)[0]))["count"] == len(dotted(4)[1])


def test_edits_that_qgis_has_not_yet_merged_into_the_file_count_too(field):
    msdetect.count(field)
    with closing(sqlite3.connect("counts/a/plants.gpkg", isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode=WAL")
        database.execute("DELETE FROM plants WHERE fid <= 4")
        assert msdetect.count(field)["count"] == len(POINTS) - 4


def test_a_recount_keeps_a_workbook_with_a_column_added(field):
    plots = [shapely.box(0, 0, 200, 300)]
    msdetect.count(field, plots=plots)
    book = openpyxl.load_workbook("counts/a/plots.xlsx")
    book.active["Z1"] = "lodging"
    book.save("counts/a/plots.xlsx")
    result = msdetect.count(field, plots=plots)
    assert [path.name for path in Path("counts/a/kept").iterdir()] == ["plots.xlsx"]
    assert openpyxl.load_workbook("counts/a/kept/plots.xlsx").active["Z1"].value == "lodging"
    assert "changed-files-kept" in [note.code for note in result["notes"]]


def test_each_boundary_has_its_own_count_which_records_it(field):
    for name, left in (("west", 0), ("east", 210), ("west", 0)):
        Path(f"{name}.geojson").write_text(shapely.to_geojson(shapely.box(left, 0, left + 180, 300)))
        msdetect.count(field, boundary=f"{name}.geojson")
    assert sorted(path.name for path in Path("counts").iterdir()) == ["a", "a-east"]
    assert [msdetect.read_count(f"counts/{name}").boundary.union().bounds[0] for name in ("a", "a-east")] == [0, 210]


def test_counts_at_once_of_files_named_alike_do_not_share_a_folder(field):
    scenes = [write_raster(Path(f"{seed}/result.tif"), dotted(seed)[0]) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        folders = [result["scenes"][0]["folder"] for result in pool.map(msdetect.count, scenes)]
    assert [msdetect.read_count(folder).total for folder in folders] == [len(dotted(seed)[1]) for seed in range(4)]


def places(plants):
    return sorted(map(tuple, plants.centres.round(3).tolist()))


@given(st.integers(0, 10**6))
def test_corrections_give_back_what_the_person_left_however_close_the_plants(seed):
    rng = np.random.default_rng(seed)
    found = shown = Plants.from_centres(rng.uniform(0, 60, (rng.integers(30), 2)), 16)
    corrections = Corrections()
    for _ in range(3):
        added = Plants.from_centres(rng.uniform(0, 60, (rng.integers(4), 2)), 16)
        left = Plants.join([shown[rng.random(len(shown)) < 0.8], added])
        corrections, shown = corrections.followed_by(Corrections.between(shown, left)), left
        corrected, by_hand = corrections.apply(found)
        assert places(corrected) == places(left)
        assert len(corrected) == len(found) + by_hand.added - by_hand.removed


def test_a_better_model_that_finds_an_added_plant_does_not_count_it_twice():
    before, after = Plants.from_centres([(10, 10), (90, 10)], 16), Plants.from_centres([(10, 10), (50, 10)], 16)
    corrected, by_hand = Corrections.between(before, after).apply(Plants.from_centres([(11, 9), (52, 11), (88, 9)], 16))
    assert (places(corrected), by_hand) == ([(11, 9), (50, 10)], (0, 1))
