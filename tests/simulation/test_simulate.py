import csv
from pathlib import Path

import cv2
import numpy as np
import pytest
import rasterio
import shapely
from pyogrio import raw
from rasterio.vrt import WarpedVRT

from msdetect.core.errors import InputError
from msdetect.core.grid import reproject
from msdetect.simulation import flight
from msdetect.workflows.simulate import simulate


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("field") / "champ d'été", size=18, seed=2)


def shapes(path, crs):
    """Plant boxes, and the ground on which they are complete."""
    about, _, geometry, columns = raw.read(path)
    found = shapely.transform(shapely.from_wkb(geometry), lambda xy: reproject(xy, about["crs"], str(crs)))
    labels = columns[list(about["fields"]).index("label")]
    return found[labels == "tobacco"], shapely.union_all(found[labels == "complete"])


def offset_from_plot(mosaic, plot, band):
    with rasterio.open(mosaic) as source:
        grid = {key: plot.profile[key] for key in ("crs", "transform", "width", "height")}
        with WarpedVRT(source, resampling=rasterio.enums.Resampling.bilinear, **grid) as warped:
            shift, _ = cv2.phaseCorrelate(warped.read(1).astype(float), plot.read(band).astype(float))
    return np.hypot(*shift)


def test_the_colour_mosaic_is_exact_and_the_narrow_bands_are_a_few_pixels_off(field):
    with rasterio.open(field["plot"]) as plot:
        assert plot.descriptions == ("R", "G", "B", "NG", "NR", "RE", "NIR")
        assert set(plot.dtypes) == {"uint16"}
        assert plot.read([1, 2, 3]).max() <= 255
        assert plot.tags()["TIFFTAG_DATETIME"].startswith(field["date"].replace("-", ":"))
        colour, *narrow = (offset_from_plot(path, plot, band) for path, band in zip(field["mosaics"], (1, 4, 5, 6, 7)))
    assert colour < 0.1
    assert all(1 < offset < 4.6 for offset in narrow)


def test_labels_stand_on_plants_and_keep_out_of_the_plot(field):
    with rasterio.open(field["mosaics"][0]) as colour, rasterio.open(field["plot"]) as plot:
        labels, complete = shapes(field["labels"], plot.crs)
        truth, _ = shapes(field["truth_labels"], plot.crs)
        extent = shapely.box(*plot.bounds)
        for raster, boxes in ((colour, labels), (plot, truth)):
            red, green = np.array(list(raster.sample(shapely.get_coordinates(shapely.centroid(boxes)), (1, 2)))).T
            assert (green > red).all()
        edge = shapely.get_coordinates(shapely.segmentize(complete, 0.2))
        assert all(alpha == 255 for (alpha,) in colour.sample(edge, 4))
        assert colour.read(4)[0, 0] == 0
    assert len(truth) == field["truth"] == field["count"] > 30
    assert len(labels) == field["labelled"] > 30
    assert extent.contains(truth).all()
    assert complete.contains(labels).all()
    assert not complete.intersects(extent)


def test_a_seed_gives_the_same_pixels_and_force_leaves_other_files(field, tmp_path):
    (tmp_path / "labels").mkdir()
    for name in ("labels/mine.json", "result_NIR.tif"):
        (tmp_path / name).write_bytes(b"mine")
    with pytest.raises(InputError, match=r"result_NIR\.tif already exists"):
        simulate(tmp_path, size=18, seed=2)
    assert (tmp_path / "result_NIR.tif").read_bytes() == b"mine"
    again = simulate(tmp_path, size=18, seed=2, force=True)
    assert (tmp_path / "labels/mine.json").read_bytes() == b"mine"
    with rasterio.open(field["plot"]) as first, rasterio.open(again["plot"]) as second:
        assert np.array_equal(first.read(), second.read())


def test_a_mission_replaces_the_photographs_of_an_earlier_one(tmp_path):
    close = simulate(tmp_path, size=15, mission=0.5)
    apart = simulate(tmp_path, size=15, mission=0, force=True)
    assert close["photographs"] > apart["photographs"] == len(list(Path(apart["photos"]).iterdir()))
    assert apart["field_truth"] == apart["truth"] + apart["labelled"]
    assert Path(apart["boundary"]).is_file()


def test_an_interrupted_run_leaves_nothing(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(flight, "_write_plants", interrupt)
    with pytest.raises(KeyboardInterrupt):
        simulate(tmp_path / "field", size=15)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"crop": "rice"}, "tobacco.*soybean"),
        ({"stage": 6}, "from 1 to 5"),
        ({"size": 5000}, "from 15 to 175"),
        ({"size": float("nan")}, "from 15 to 175"),
        ({"seed": -1}, "--seed"),
        ({"crop": "soybean", "mission": 0}, "--crop tobacco"),
        ({"plots": 10}, "--crop soybean"),
        ({"crop": "soybean", "plots": 1}, "from 5 to 2000"),
        ({"crop": "soybean", "size": 20}, "--crop tobacco"),
    ],
)
def test_bad_options_are_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        simulate(tmp_path / "field", **options)
    assert not list(tmp_path.iterdir())


def test_a_soybean_trial_agrees_with_its_table_and_replaces_only_an_earlier_trial(cli, tmp_path):
    (tmp_path / "train").mkdir()
    for name in ("mine.jpg", "soybean_0099.jpg"):
        (tmp_path / "train" / name).write_bytes(b"earlier")
    command = ("simulate", tmp_path, "--crop", "soybean", "--plots", 5)
    assert "--force" in cli(*command, fails=True)
    result = cli(*command, "--force")
    with Path(result["table"]).open(encoding="utf-8-sig") as table:
        rows = {row["plot"]: row for row in csv.DictReader(table)}
    points = {path.stem: len(np.loadtxt(path, delimiter=",")) for path in tmp_path.glob("*/*.txt")}
    assert points == {plot: int(row["count"]) for plot, row in rows.items()}
    assert {path.stem for path in tmp_path.glob("*/*.jpg")} == {*rows, "mine"}
    assert result["simulated"]
    assert result["truth"] == sum(points[path.stem] for path in tmp_path.glob("test/*.jpg")) > 0
    assert len({row["variety"] for row in rows.values()}) == 2
