"""The library: values in and out, options declared once, notes as data, and projects."""

import inspect
import json
import logging
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
import typer
from PIL import Image
from pydantic import ValidationError
from typer.testing import CliRunner

import msdetect
from msdetect.cli import common
from msdetect.options.count import CountOptions
from msdetect.options.declaration import Option
from msdetect.web.schemas import request_fields
from msdetect.workflows.running import workflow
from tests.rasters import dotted, write_raster

FIELD, POINTS = dotted(7, 600, 450)
API_PAGE = (Path(__file__).parents[2] / "docs/api.md").read_text("utf-8")


@pytest.fixture(autouse=True)
def empty(tmp_path, monkeypatch):
    (folder := tmp_path / "empty").mkdir()
    monkeypatch.chdir(folder)
    return folder


def test_the_manuals_example_writes_nothing_and_finds_the_commands_plants(empty, tmp_path, cli):
    image = FIELD.transpose(1, 2, 0)
    exec(re.search(r"```python\n(.*?)```", API_PAGE, re.DOTALL)[1], names := {"image": image})
    assert list(empty.iterdir()) == []
    inside = POINTS[shapely.contains_xy(names["boundary"], POINTS)]
    assert len(names["plants"]) == names["count"].total == pytest.approx(len(inside), rel=0.05)
    assert len(names["replant"]) == names["stand"].missing > 0
    assert names["figure"].axes[0].lines[0].get_xydata() == pytest.approx(names["count"].plants.centres)

    Image.fromarray(image).save(tmp_path / "field.png")
    (tmp_path / "boundary.geojson").write_text(shapely.to_geojson(names["boundary"]))
    cli("count", "field.png", "--model", "starter", "--boundary", "boundary.geojson")
    assert np.array_equal(msdetect.read_count(tmp_path / "counts/field").plants.boxes, names["count"].plants.boxes)


def test_a_dataset_and_a_geodataframe_give_plants_on_the_map_and_a_count_that_saves(model, tmp_path):
    half = shapely.box(500_000, 2_769_991, 500_006, 2_770_000)
    plots = geopandas.GeoDataFrame({"plot": [7]}, geometry=[half], crs=32648).to_crs(4326)
    with rasterio.open(write_raster(tmp_path / "a.tif", FIELD)) as dataset:
        count = msdetect.count_scene(msdetect.open_scene(dataset), msdetect.load_model(model), plots=plots)
    frame = count.to_geodataframe()
    assert (len(frame), frame.crs.to_epsg(), frame.within(half).all()) == ((POINTS[:, 0] < 300).sum(), 32648, True)
    again = msdetect.read_count(count.save("saved"))
    assert (again.total, again.plots.attributes) == (count.total, {"plot": ["7"]})


@pytest.mark.parametrize("shapes", [shapely.Point(1, 1), [], 5, shapely.Polygon()])
def test_a_boundary_must_be_polygons(model, shapes):
    with pytest.raises(msdetect.InputError, match="polygons"):
        msdetect.count_scene(FIELD.transpose(1, 2, 0), model, boundary=shapes)


def test_every_public_name_is_described_and_on_the_api_page():
    for name in dir(msdetect):
        assert len(inspect.getdoc(getattr(msdetect, name))) > 60, name
        assert re.search(rf"`{name}[`(]", API_PAGE), name


def test_one_declaration_gives_an_option_to_the_function_the_command_and_the_api(monkeypatch):
    @dataclass(frozen=True, kw_only=True)
    class MoreOptions(CountOptions):
        least_size: Annotated[float, Option("Leave out smaller plants.", least=0)] = 2.0

    def count(result):
        return str(result["used"])

    monkeypatch.setitem(vars(msdetect), "count", workflow(MoreOptions)(lambda options: {"used": options.least_size}))
    monkeypatch.setattr(common, "app", typer.Typer())
    common.command(MoreOptions)(count)
    assert msdetect.count("a.tif", least_size=3)["used"] == 3
    assert CliRunner().invoke(common.app, ["a.tif", "--least-size", "4"]).output == "4.0\n"
    assert request_fields(MoreOptions)(least_size="5").least_size == 5
    with pytest.raises(msdetect.InputError, match="--least-size cannot be -1"):
        msdetect.count("a.tif", least_size=-1)


def test_a_misspelt_option_or_card_key_is_an_error(model):
    for call in (msdetect.count, msdetect.count_scene):
        with pytest.raises(TypeError, match="overlab"):
            call("a.tif", overlab=3)
    with pytest.raises(ValidationError, match="overlab"):
        request_fields(CountOptions)(overlab=3)
    with pytest.raises(ValidationError, match="confidense"):
        msdetect.load_model(model).with_changes(confidense=0.5)


def test_a_report_has_its_warnings_with_logging_switched_off(model):
    count = msdetect.count_scene(write_raster(Path("a.tif"), FIELD), model)
    count.save("counted")
    beyond = [shapely.box(0, 0, 300, 450), shapely.box(300, 0, 900, 450)]
    loud = msdetect.report("counted", plots=beyond, output="loud")
    logging.disable()
    try:
        quiet = msdetect.report("counted", plots=beyond, output="quiet")
    finally:
        logging.disable(logging.NOTSET)
    assert quiet["notes"] == loud["notes"]
    (cut,) = (note for note in quiet["notes"] if "'2'" in note)
    assert cut.code and cut.is_warning and "'2'" in cut.figures.values()
    assert cut.partition(" ")[2][:20] in Path("quiet/report.html").read_text("utf-8")


def test_two_projects_work_at_once_each_with_its_own_model_and_results(model, tmp_path, empty):
    def work(name, width):
        project = msdetect.Project(tmp_path / name)
        project.models.mkdir(parents=True)
        shutil.copy(model, project.models / f"{name}.msd")
        counted = msdetect.count(write_raster(project.root / "a.tif", FIELD[:, :, :width]), project=project)
        report = msdetect.report(project.counts / "a", project=project)
        return counted["model"], json.loads((project.reports / "a/report.json").read_bytes())["count"], report["count"]

    with ThreadPoolExecutor(2) as pool:
        north, south = pool.map(work, ("north", "south"), (300, 600))
    left = (POINTS[:, 0] < 300).sum()
    assert (north, south) == (("north.msd", left, left), ("south.msd", len(POINTS), len(POINTS)))
    assert list(empty.iterdir()) == []


def test_weeds_are_listed_by_class_and_left_out_of_the_total(model):
    count = msdetect.count_scene(FIELD.transpose(1, 2, 0), model)
    is_weed = np.arange(count.total) < 30
    mixed = replace(count, plants=replace(count.plants, classes=is_weed.astype(int), names=("maize", "Weeds")))
    assert (mixed.total, len(mixed.crop.plants)) == (count.total - 30,) * 2
    assert (mixed.of_classes("weeds").total, mixed.of_classes(["maize", "weeds"]).total) == (30, count.total)
    record = json.loads((mixed.save("mixed") / "result.json").read_bytes())
    assert (record["count"], record["classes"]["Weeds"]) == (count.total - 30, 30)
    with pytest.raises(msdetect.InputError, match="no class 'weed'"):
        msdetect.count_scene(FIELD.transpose(1, 2, 0), model, classes="weed")
