from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import rasterio

from msdetect.core.grid import Window
from msdetect.imagery.brightness import FILL, measure_tones
from msdetect.imagery.scene import Scene
from msdetect.imagery.sources import open_scene
from msdetect.imagery.working import WorkingImage
from tests.rasters import dotted, write_raster

RGB = ("R", "G", "B")
FIELD, _ = dotted(0, 1301, 703)


def working(path, scale=1.0, bands=RGB, rule="scene"):
    scene = open_scene(path)
    return WorkingImage(scene, bands, measure_tones(scene, bands, rule), (scale, scale))


@pytest.mark.parametrize("scale", [0.11, 0.25, 0.6, 1, 1.5])
def test_features_stay_where_the_scale_says(tmp_path, scale):
    data = np.zeros((3, 703, 1301), np.uint8)
    data[:, 470:550, 980:1060] = 200
    image = working(write_raster(tmp_path / "a.tif", data), scale, rule="8-bit")
    moments = cv2.moments(image.read(image.window).data[0])
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
    assert centre == pytest.approx(np.array([1020, 510]) * image.scale, abs=0.15)


@pytest.mark.parametrize("tiled", [True, False])
@pytest.mark.parametrize("scale", [0.3, 0.6, 1])
def test_streamed_windows_match_one_read_and_decode_each_pixel_once(tmp_path, monkeypatch, tiled, scale):
    image = working(write_raster(tmp_path / "a.tif", FIELD, tiled=tiled), scale)
    whole = image.read(image.window).data
    windows = [w._replace(right=w.right + 40, bottom=w.bottom + 40) for w in image.window.blocks(96, 96)]
    decoded, read = [], Scene.read
    monkeypatch.setattr(Scene, "read", lambda scene, w, *rest: decoded.append(w) or read(scene, w, *rest))
    with ThreadPoolExecutor(2) as pool:
        for window, pending in zip(windows, image.stream(windows, pool)):
            inside = window.intersection(image.window)
            got = pending.result().data[:, *inside.slices_in(window)]
            assert np.abs(got.astype(int) - whole[:, *inside.slices_in(image.window)]).max() <= 2
    assert sum(window.width * window.height for window in decoded) == FIELD[0].size


@pytest.mark.parametrize(("dtype", "gain"), [("uint16", 16), ("uint16", 257), ("float32", 1 / 255), ("int32", 9999)])
def test_bit_depth_does_not_change_what_the_network_sees(tmp_path, dtype, gain):
    usual = working(write_raster(tmp_path / "a.tif", FIELD))
    deep = working(write_raster(tmp_path / "b.tif", (FIELD * float(gain)).astype(dtype)))
    assert np.abs(usual.read(usual.window).data.astype(int) - deep.read(deep.window).data).max() <= 1


def test_each_narrow_band_has_its_own_gain_and_negative_reflectance_is_black(tmp_path):
    data = FIELD * np.float32([[[1e-3]], [[5]], [[40]]])
    data[0, 0, 0] = -0.5
    bands = ("NR", "NG", "NIR")
    seen = working(write_raster(tmp_path / "a.tif", data, names=bands), bands=bands).read(Window(0, 0, 1301, 703)).data
    assert np.median(seen, axis=(1, 2)) == pytest.approx([FILL] * 3, abs=2)
    assert seen[0, 0, 0] == 0


@pytest.mark.parametrize("flagged", [True, False])
def test_a_wide_border_does_not_change_the_gain(tmp_path, flagged):
    bordered = np.pad(FIELD, ((0, 0), (1500, 900), (1200, 1700)), constant_values=255 * (not flagged))
    image = working(write_raster(tmp_path / "b.tif", bordered, nodata=0 if flagged else None, tiled=True))
    assert image.tones[0].gain == pytest.approx(
        working(write_raster(tmp_path / "a.tif", FIELD)).tones[0].gain, rel=0.01
    )


def test_nodata_is_filled_and_never_bleeds_into_valid_pixels(tmp_path):
    data = np.full((3, 300, 300), 0.2, np.float32) + np.random.default_rng(0).random((3, 300, 300), np.float32) / 100
    data[:, :, :101] = -10000
    pixels = working(write_raster(tmp_path / "a.tif", data, nodata=-10000), 0.37).read(Window(-8, 0, 100, 100))
    assert (pixels.data[:, ~pixels.valid] == FILL).all()
    assert pixels.data[:, pixels.valid].min() > 105
    assert pixels.valid[0].sum() in (61, 62, 63)


def test_overviews_give_the_same_picture(tmp_path):
    plain = working(write_raster(tmp_path / "a.tif", FIELD, tiled=True), 0.2)
    with rasterio.open(write_raster(tmp_path / "b.tif", FIELD, tiled=True), "r+") as raster:
        raster.build_overviews([2, 4], rasterio.enums.Resampling.average)
    reduced = working(tmp_path / "b.tif", 0.2)
    assert reduced.scene.overviews == (2, 4)
    assert np.abs(plain.read(plain.window).data.astype(int) - reduced.read(plain.window).data).mean() < 2
