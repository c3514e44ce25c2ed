"""What counts as ground: borders that a file does not mark, and local coordinate systems."""

import cv2
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError
from msdetect.core.grid import Grid
from msdetect.imagery import ground
from msdetect.imagery.ground import valid_ground
from msdetect.imagery.in_memory import scene_in_memory
from msdetect.imagery.sources import open_scene
from tests.rasters import dotted, write_raster

FIELD, _ = dotted(0, 1700, 1600)
CORNERS = np.array([(600, 30), (1650, 500), (1100, 1590), (20, 1100)])
INSIDE = cv2.fillPoly(np.zeros(FIELD.shape[1:], np.uint8), [CORNERS], 1) > 0


def validity(scene, bands=None):
    return scene.read(scene.grid.window, bands).valid


@pytest.mark.parametrize(
    ("dtype", "value", "tiled"),
    [
        *(("uint8", 255, True), ("uint8", 245, True), ("uint8", 0, False), ("uint8", 5, False)),
        *(("uint16", 65535, False), ("uint16", 65280, True), ("uint16", 4095, True), ("int16", -9999, True)),
        *(("float32", 0, True), ("float32", 3.4e38, True)),
    ],
)
def test_an_unmarked_border_is_not_ground(tmp_path, dtype, value, tiled):
    scene = open_scene(write_raster(tmp_path / "a.tif", np.where(INSIDE, FIELD.astype(dtype), value), tiled=tiled))
    assert (validity(scene, ["G"]) != INSIDE).sum() < 50
    assert scene.read(scene.grid.window, shape=(100, 100)).valid.mean() == pytest.approx(INSIDE.mean(), abs=0.01)


@pytest.mark.parametrize("rows", [slice(0, 900), slice(None)], ids=["a notch", "between two fields"])
def test_a_border_needs_no_corner(rows):
    is_field = np.ones(INSIDE.shape, bool)
    is_field[rows, 500:1100] = False
    assert (validity(scene_in_memory(np.dstack(np.where(is_field, FIELD, 255)))) != is_field).sum() < 50


@pytest.mark.parametrize("nodata", [0, None])
def test_a_white_border_inside_a_black_one_is_not_ground(tmp_path, nodata):
    warped = np.pad(np.where(INSIDE, FIELD, 255), ((0, 0), (90, 90), (90, 90)))
    scene = open_scene(write_raster(tmp_path / "a.tif", warped, nodata=nodata))
    assert valid_ground(scene).union().area == pytest.approx(INSIDE.sum(), rel=0.01)


@pytest.mark.parametrize("traced_pixels", [4e6, 1e5])
def test_the_ground_of_a_jpeg_with_a_white_border_is_the_field(tmp_path, monkeypatch, traced_pixels):
    monkeypatch.setattr(ground, "_TRACED_PIXELS", traced_pixels)
    cv2.imwrite(tmp_path / "a.jpg", np.dstack(np.where(INSIDE, FIELD, 255)), [cv2.IMWRITE_JPEG_QUALITY, 80])
    found, field = valid_ground(open_scene(tmp_path / "a.jpg")).union(), shapely.Polygon(CORNERS)
    assert (found ^ field).area < 0.015 * field.area


@pytest.mark.parametrize("value", [0, 255])
@pytest.mark.parametrize("has_border", [True, False])
def test_white_film_and_black_shadow_in_a_field_are_ground(value, has_border):
    data = FIELD.copy()
    data[:, 600:900, 700:1000] = data[:, 1000:1100] = value
    valid = validity(scene_in_memory(np.dstack(np.where(INSIDE | (not has_border), data, value))))
    assert valid[600:900, 700:1000].all() and valid[1000:1100, 150:1250].all() if has_border else valid is None


def test_marked_nodata_is_not_ground_and_a_full_scene_is_all_ground(tmp_path):
    scene = open_scene(write_raster(tmp_path / "a.tif", FIELD * INSIDE, nodata=0))
    assert valid_ground(scene).union().area == INSIDE.sum()
    assert valid_ground(scene_in_memory(np.dstack(FIELD))).union().equals(shapely.box(0, 0, 1700, 1600))
    assert len(valid_ground(scene_in_memory(np.full((50, 50, 3), 255, np.uint8)))) == 0


@pytest.mark.parametrize(("unit", "metres"), [('"metre",1', 1), ('"foot",0.3048', 0.3048)])
def test_a_local_crs_works_in_its_own_units(tmp_path, unit, metres):
    crs, place = f'LOCAL_CS["Site",UNIT[{unit}]]', Affine(0.1, 0, 100, 0, -0.1, 200)
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 80, 60, 3, crs, place, "uint8") as file:
        file.write(FIELD[:, :60, :80])
    grid = open_scene(tmp_path / "a.tif").grid
    assert not grid.is_on_earth
    assert grid.pixel_metres == pytest.approx((0.1 * metres, 0.1 * metres))
    assert Grid.restored(80, 60, place[:6], grid.crs) == grid
    plot = shapely.box(*np.multiply((101, 197, 102, 199), metres))
    in_metres = Areas.of([plot], 'LOCAL_CS["Plots",LOCAL_DATUM["Plots",0],UNIT["metre",1]]')
    assert in_metres.in_pixels(grid).union().bounds == pytest.approx((10, 10, 20, 30))
    with pytest.raises(InputError, match="no place on Earth"):
        Areas.of([plot], "EPSG:32617").in_pixels(grid)
