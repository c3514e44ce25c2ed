"""Photographs have a scale and a place, and a flight of them gives its field's stand."""

import csv
from pathlib import Path

import numpy as np
import pytest
import shapely
from affine import Affine
from PIL import Image

import msdetect
from msdetect.core.errors import InputError
from msdetect.core.grid import LONGITUDE_LATITUDE, Grid
from msdetect.field.scouting import scout
from msdetect.formats.vectors import read_layers, write_features
from msdetect.imagery.placement import place
from msdetect.imagery.sources import open_scene
from msdetect.reporting.results import read_count
from msdetect.simulation.mission import Mission, fly, write_photograph
from tests.rasters import dotted, write_raster
from tools.benchmark_scouting import SimulatedField, sampling_trial

PHOTO, POINTS = dotted(0)
RGB = PHOTO.transpose(1, 2, 0)
UTM = "EPSG:32648"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def grid_at(east=0, heading=0, pixel=0.02, crs=UTM):
    turned = Affine.translation(620_000 + east, 2_770_000) @ Affine.rotation(-heading)
    return Grid(400, 300, turned @ Affine.scale(pixel, -pixel), crs)


@pytest.mark.parametrize(("heading", "crs"), [(0, UTM), (37, UTM), (200, "EPSG:32720")])
def test_a_photographs_tags_put_its_pixels_back_on_the_ground(tmp_path, heading, crs):
    grid, corners = grid_at(heading=heading, pixel=0.1, crs=crs), np.array([[0, 0], [400, 0], [400, 300]])
    write_photograph(tmp_path / "a.jpg", RGB, grid)
    opened = open_scene(tmp_path / "a.jpg")
    placed = place(opened)
    assert (placed.grid.crs, placed.signature, opened.grid.crs) == (crs, opened.signature, None)
    np.testing.assert_allclose(placed.grid.to_map(corners), grid.to_map(corners), atol=0.05, rtol=0)


def test_a_real_photograph_has_the_scale_that_its_maker_states(shared, tmp_path):
    """DJI gives the pixel of a P4 Multispectral as the height over 18.9, in cm. Its barrel lens sees a little more."""
    path = shared / "data/captures/p4m-rgb/DJI_0010.JPG"
    grid = place(open_scene(path)).grid
    assert 1 < grid.pixel_metres[0] / (25.05 / 1890) < 1.06
    centre = grid.to_map(np.array([800, 650]), LONGITUDE_LATITUDE)[0]
    np.testing.assert_allclose(centre, (-74.18558409, 11.2246986), atol=5e-6, rtol=0)
    with Image.open(path) as image:
        image.reduce(2).save(tmp_path / "half.jpg", exif=image.getexif(), xmp=image.info["xmp"])
    assert place(open_scene(tmp_path / "half.jpg")).grid.pixel_metres[0] == pytest.approx(
        2 * grid.pixel_metres[0], 0.002
    )


def test_a_pixel_size_or_a_row_spacing_gives_or_corrects_the_scale(model):
    rows = dotted(0, 600, 300, spacing=25, radius=7)[0]
    rows[:, np.arange(300) % 50 >= 25] = dotted(1, 600, 300, radius=0)[0][:, :150]
    Image.fromarray(rows.transpose(1, 2, 0)).save("plain.png")
    write_photograph(Path("slope.jpg"), rows.transpose(1, 2, 0), Grid(600, 300, grid_at(pixel=0.024).transform, UTM))
    write_raster(Path("mosaic.tif"), rows, pixel=0.023)
    for image, own in (("plain.png", None), ("slope.jpg", "height above take-off"), ("mosaic.tif", "georeference")):
        for given, source in (({}, own), ({"pixel_size": 0.02}, "pixel size"), ({"row_spacing": 1}, "row spacing")):
            (scene,) = msdetect.count(image, model=model, **given)["scenes"]
            assert scene["scale_from"] == read_count(scene["folder"]).details["scale_from"] == source
            if given:
                assert read_count(scene["folder"]).grid.pixel_metres == pytest.approx((0.02, 0.02), rel=0.03)
                assert scene["plants_per_ha"] == pytest.approx(scene["count"] / 72e-4, rel=0.06)
    one_row = msdetect.count_scene(rows[:, :40].transpose(1, 2, 0), model, row_spacing=1)
    assert one_row.grid.pixel_metres is None and "scale-without-rows" in [note.code for note in one_row.notes]
    with pytest.raises(InputError, match="one of them"):
        msdetect.count("plain.png", pixel_size=1, row_spacing=1)


def test_bad_photographs_are_named_and_the_rest_give_the_field(model):
    Path("flight").mkdir()
    for number in range(7):
        write_photograph(Path(f"flight/{number}.jpg"), RGB, grid_at(40 * number), tilt=45 * (number == 4))
    Path("flight/5.jpg").write_bytes(Path("flight/5.jpg").read_bytes()[:9000])
    with Image.open("flight/6.jpg") as image:
        del (exif := image.getexif())[0x8825]
        image.copy().save("flight/6.jpg", exif=exif, xmp=image.info["xmp"])
    result = msdetect.count("flight", model=model)
    oblique, damaged = (failure["error"] for failure in result["failed"])
    assert "4.jpg is an oblique view" in oblique and "5.jpg cannot be read" in damaged
    assert [note.figures for note in result["notes"] if note.code == "not-scouted"] == [{"images": "6.jpg"}]
    assert result["scouting"]["photographs"] == 4
    assert result["scouting"]["plants_per_ha"] == pytest.approx(len(POINTS) / 48e-4, rel=0.1)
    with Path(result["table"]).open(encoding="utf-8-sig") as table:
        assert [bool(line["plants_per_ha"]) for line in csv.DictReader(table)] == [True] * 5 + [False] * 2


def test_overlapping_photographs_give_the_total_of_their_mosaic(cli, model):
    mosaic = open_scene(write_raster(Path("mosaic.tif"), dotted(3, 1500, 1500)[0]))
    field = shapely.box(500_004.8, 2_769_974.8, 500_025.2, 2_769_995.2)
    write_features("field.gpkg", np.array([field]), {}, UTM)
    photographs = fly(mosaic, field, Mission((480, 360), overlap=0.2, heading=25), Path("flight"), seed=0)
    write_photograph(
        Path("flight/yard.jpg"), RGB, Grid(400, 300, mosaic.grid.transform @ Affine.translation(4e3, 0), UTM)
    )
    result = cli("count", "flight", "--model", model, "--boundary", "field.gpkg", "--min-stand", "1000")
    assert (len(result["scenes"]), [Path(image["path"]).name for image in result["left_out"]]) == (
        len(photographs),
        ["yard.jpg"],
    )
    assert result["count"] == pytest.approx(
        msdetect.count("mosaic.tif", model=model, boundary="field.gpkg")["count"], rel=0.03
    )
    assert result["scouting"]["below_min_stand_ha"] == 0
    assert round(scout([read_count(scene["folder"]) for scene in result["scenes"]]).total) == result["count"]
    layers = {layer.name: layer for layer in read_layers(Path(result["scouting"]["folder"], "scouting.gpkg"))}
    assert shapely.area(layers["zones"].shapes).sum() == pytest.approx(field.area)


def test_ground_that_many_photographs_show_weighs_once():
    rng = np.random.default_rng(0)
    field, size = SimulatedField("even", rng, side=100), (24, 18)
    field.density[:, :30] *= 0.2
    views = list(field.views(Mission(size, heading=30), rng))
    thin = [view for _ in range(5) for view in field.views(Mission(size), rng) if view[0].c < 25]
    found = field.scouted(views + thin, size, rng)
    assert found.total == pytest.approx(field.density.sum(), rel=0.03)
    assert found.area_below(42_000) == pytest.approx((field.density[:, :30] > 0).sum() / 1e4, rel=0.2)


def test_gps_error_does_not_lose_the_plants_at_the_fields_edge():
    rng = np.random.default_rng(1)
    field, size = SimulatedField("even", rng, side=40), (12, 9)
    views = list(field.views(Mission(size, overlap=0.6, gps_error=2.8), rng))
    assert field.scouted(views, size, rng).total == pytest.approx(field.total, rel=0.03)


def test_the_interval_holds_the_truth_and_is_no_wider_than_it_must_be():
    holds, errors, margins = np.array([sampling_trial("smooth", "grid", seed) for seed in range(25)]).T
    assert holds.sum() >= 22 and margins.mean() < 3.5 * errors.std()


def test_scouting_needs_a_placed_photograph(model):
    with pytest.raises(InputError, match="GPS position"):
        scout([msdetect.count_scene(RGB, model)])
