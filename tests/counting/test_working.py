from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import rasterio

from msdetect.core.grid import Window
from msdetect.imagery.brightness import FILL, Tones
from msdetect.imagery.local_means import REACH
from msdetect.imagery.scene import Pixels, Scene
from msdetect.imagery.sources import open_scene
from msdetect.imagery.surroundings import with_outside_like_inside
from msdetect.imagery.working import WorkingImage
from tests.rasters import dotted, write_raster

RGB = ("R", "G", "B")
FIELD, _ = dotted(0, 1301, 703)


def working(path, scale=1.0, bands=RGB, rule="scene"):
    scene = open_scene(path)
    return WorkingImage(scene, bands, Tones.of(scene, bands, rule), (scale, scale))


@pytest.mark.parametrize("scale", [0.11, 0.25, 0.6, 1, 1.5])
def test_features_stay_where_the_scale_says(tmp_path, scale):
    data = np.full((3, 703, 1301), 90, np.uint8)
    data[:, 470:550, 980:1060] = 200
    image = working(write_raster(tmp_path / "a.tif", data), scale, rule="8-bit")
    moments = cv2.moments(image.read(image.window).data[0].clip(90) - 90)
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
    assert np.median(seen, axis=(1, 2)) == pytest.approx([FILL] * 3, abs=5)
    assert seen[0, 0, 0] == 0


@pytest.mark.parametrize("flagged", [True, False])
def test_a_wide_border_does_not_change_the_gain(tmp_path, flagged):
    bordered = np.pad(FIELD, ((0, 0), (1500, 900), (1200, 1700)), constant_values=255 * (not flagged))
    image = working(write_raster(tmp_path / "b.tif", bordered, nodata=0 if flagged else None, tiled=True))
    plain = working(write_raster(tmp_path / "a.tif", FIELD))
    seen = image.read(Window(1200, 1500, 2501, 2203)).data
    assert np.abs(seen.astype(int) - plain.read(plain.window).data).mean() < 1


def test_nodata_is_filled_and_never_bleeds_into_valid_pixels(tmp_path):
    data = np.full((3, 300, 300), 0.2, np.float32) + np.random.default_rng(0).random((3, 300, 300), np.float32) / 100
    data[:, :, :101] = -10000
    pixels = working(write_raster(tmp_path / "a.tif", data, nodata=-10000), 0.37).read(Window(-8, 0, 100, 100))
    assert (pixels.data[:, ~pixels.valid] == FILL).all()
    assert pixels.data[:, pixels.valid].min() > 105
    assert pixels.valid[0].sum() in (61, 62, 63)


def seen(path, data, scale=1.0, rule="scene", **options):
    image = working(write_raster(path / "a.tif", data.astype(np.uint8), **options), scale, rule=rule)
    return image.read(image.window).data.astype(int)


def test_an_index_has_a_fixed_scale():
    values = np.float32([[[-1, -0.5, 0, 0.5, 2]]])
    assert Tones(("EXG",)).apply(Pixels(values, None)).ravel().tolist() == [0, 44, FILL, 184, 255]


def test_a_soft_shadow_is_undone(tmp_path):
    light = np.interp(np.arange(1301), (500, 800), (1, 0.25))
    difference = np.abs(seen(tmp_path, (FIELD * light).round()) - seen(tmp_path, FIELD))
    assert difference.mean(axis=(0, 1)).max() < 0.2 * FILL
    assert difference[..., 950:].mean() < 2


@pytest.mark.parametrize("other", [FIELD // 5, FIELD // 4 + 180])
def test_distant_ground_changes_no_tone(tmp_path, other):
    far = np.s_[..., : 1296 - REACH]
    np.testing.assert_array_equal(seen(tmp_path, np.dstack([FIELD, other, other]))[far], seen(tmp_path, FIELD)[far])


@pytest.mark.parametrize("scale", [0.3, 0.6, 1.3])
def test_strips_and_tiles_give_the_very_same_tones(tmp_path, scale):
    streams = []
    for name, layout in {"strips": {}, "tiles": {"tiled": True, "blockxsize": 512, "blockysize": 512}}.items():
        image = working(write_raster(tmp_path / f"{name}.tif", FIELD, **layout), scale)
        with ThreadPoolExecutor(1) as pool:
            streams.append([tile.result().data.tobytes() for tile in image.stream(image.window.blocks(320, 320), pool)])
    assert streams[0] == streams[1]


def test_large_crowns_keep_their_contrast(tmp_path):
    data, points = dotted(0, 700, 700, spacing=100, radius=40)
    x, y = points.astype(int).T
    tones = seen(tmp_path, data)
    assert tones[0, y, x].mean() / tones[0, y - 45, x - 45].mean() == pytest.approx(50 / 105, rel=0.05)


def test_a_checkpoint_sees_usual_light_unchanged_and_deep_shadow_lifted(tmp_path):
    np.testing.assert_array_equal(seen(tmp_path, FIELD, rule="8-bit"), FIELD)
    assert seen(tmp_path, FIELD // 4, rule="8-bit").mean() == pytest.approx(0.6 * FILL, rel=0.02)


def test_only_greener_surroundings_take_the_colour_of_the_field():
    inside = np.broadcast_to(np.arange(1301) < 640, FIELD.shape[1:])
    forest = np.where(inside, FIELD, FIELD[[2, 0, 2]])
    changed = with_outside_like_inside(Pixels(forest, None), RGB, inside)
    np.testing.assert_array_equal(changed[:, inside], FIELD[:, inside])
    assert changed[..., 640:720].mean(axis=(1, 2)) == pytest.approx(FIELD.mean(axis=(1, 2)), rel=0.05)
    for data, mask in ((FIELD, inside), (forest, ~inside)):
        assert np.abs(with_outside_like_inside(Pixels(data, None), RGB, mask) - data.astype(int)).mean() < 0.05


def test_overviews_give_the_same_picture(tmp_path):
    plain = working(write_raster(tmp_path / "a.tif", FIELD, tiled=True), 0.2)
    with rasterio.open(write_raster(tmp_path / "b.tif", FIELD, tiled=True), "r+") as raster:
        raster.build_overviews([2, 4], rasterio.enums.Resampling.average)
    reduced = working(tmp_path / "b.tif", 0.2)
    assert reduced.scene.overviews == (2, 4)
    assert np.abs(plain.read(plain.window).data.astype(int) - reduced.read(plain.window).data).mean() < 2
