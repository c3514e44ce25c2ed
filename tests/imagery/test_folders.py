"""Which scenes a folder or a list of files holds, and what is left out."""

import itertools
import pickle
import shutil
from collections import Counter

import cv2
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from rasterio.vrt import WarpedVRT

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError
from msdetect.core.grid import Window
from msdetect.core.notes import collect_notes
from msdetect.imagery.elevation import find_elevation_model
from msdetect.imagery.overlap import scenes_overlap
from msdetect.imagery.sources import find_scenes, open_scene, scene_paths
from msdetect.rasters.masks import outline_of
from msdetect.rasters.raster import Raster
from msdetect.workflows.stack import stack
from tests.rasters import dotted, write_raster

FIELD, POINTS = dotted(0)
LATER = dotted(0, radius=11)[0]
WHOLE = Window(0, 0, 400, 300)


def cut(path, window=WHOLE, data=FIELD, **options):
    corner = 500_000 + 0.02 * window.left, 2_770_000 - 0.02 * window.top
    return write_raster(path, data[:, *window.slices_in(WHOLE)], corner=corner, **options)


def tile(folder, width=150, height=120, overlap=0, name="tile", data=FIELD, **options):
    windows = [Window(x, y, right + overlap, bottom + overlap) for x, y, right, bottom in WHOLE.blocks(width, height)]
    return [cut(folder / f"{name}_{w.left}_{w.top}.tif", w.intersection(WHOLE), data, **options) for w in windows]


def picture(path, data=FIELD, size=None):
    image = Image.fromarray(data.transpose(1, 2, 0))
    image.resize(size or image.size).save(path)
    return path


def pixels(source):
    scene = open_scene(source)
    return scene.read(scene.grid.window)


def found(*paths):
    """The names of the scenes, and the reason for each file that is left out."""
    result = find_scenes(paths)
    reasons = {image.path.name: image.reason.code.removeprefix("left-out-") for image in result.left_out}
    return [source.path.name for source in result.sources], reasons


@given(st.integers(100, 399), st.integers(100, 299), st.sampled_from([0, 0, 1, 30, 90]))
def test_any_grid_of_tiles_reads_as_the_mosaic(tmp_path_factory, width, height, overlap):
    folder = tmp_path_factory.mktemp("tiles")
    tile(folder, width, height, overlap)
    result = pixels(folder)
    np.testing.assert_array_equal(result.data, FIELD)
    assert result.valid is None


def test_tiles_of_any_shape_with_background_are_one_scene(tmp_path):
    data = np.concatenate([FIELD, np.full_like(FIELD[:1], 255)])
    data[:, :110, :130] = 0
    pinwheel = [(0, 0, 100, 100), (100, 0, 260, 100), (0, 100, 260, 180), (260, 0, 400, 220), (0, 180, 120, 300)]
    windows = [*pinwheel, (110, 170, 270, 300), (270, 220, 400, 300)]
    files = [cut(tmp_path / f"{'pqrstuv'[n] * 2}.tif", Window(*window), data) for n, window in enumerate(windows)]
    for source in (tmp_path, files[::-1]):
        scene = pickle.loads(pickle.dumps(open_scene(source)))
        assert (scene.path, scene.tiles, scene.bands) == (tmp_path, tuple(files), ("R", "G", "B"))
        np.testing.assert_array_equal(scene.read(WHOLE).data, data[:3])
        np.testing.assert_array_equal(scene.read(WHOLE).valid, data[3] > 0)
    reduced = scene.read(WHOLE, shape=(30, 40)).data[1]
    np.testing.assert_allclose(reduced, cv2.resize(data[1], (40, 30), interpolation=cv2.INTER_AREA), atol=1)
    assert scene_paths(tmp_path) == files


def test_lossy_tiles_that_lie_between_pixels_are_one_scene(tmp_path):
    cut(tmp_path / "west.tif", Window(0, 0, 240, 300), compress="jpeg", photometric="ycbcr")
    write_raster(tmp_path / "east.tif", FIELD[:, :, 163:], corner=(500_000 + 0.02 * 163.3, 2_770_000.004))
    assert np.abs(pixels(tmp_path).data.astype(int) - FIELD).mean() < 4


def test_two_dates_in_tiles_stay_two_mosaics(tmp_path):
    tile(tmp_path, name="may")
    tile(tmp_path, name="june", data=LATER)
    june, may = find_scenes([tmp_path]).sources
    np.testing.assert_array_equal(pixels(may).data, FIELD)
    np.testing.assert_array_equal(pixels(june.files).data, LATER)
    assert (may.name, june.name) == ("may", "june")
    with pytest.raises(InputError, match="2 separate"):
        open_scene(tmp_path)


def test_two_dates_that_partly_overlap_stay_apart(tmp_path):
    cut(tmp_path / "a.tif", Window(0, 0, 250, 300))
    cut(tmp_path / "c.tif", Window(200, 0, 400, 300), LATER)
    assert found(tmp_path) == (["a.tif", "c.tif"], {})


def test_neighbouring_parcels_stay_apart_and_do_not_overlap(tmp_path):
    y, x = np.mgrid[:300, :400]
    is_west = np.abs(x - 150) + np.abs(y - 120) < 120
    is_east = ~is_west & (np.abs(x - 250) + np.abs(y - 180) < 120)
    windows = Window(30, 0, 270, 240), Window(130, 60, 370, 300)
    for name, inside, window in zip(("1.tif", "2.tif"), (is_west, is_east), windows):
        cut(tmp_path / name, window, np.where(inside, FIELD, 255).astype("uint8"), nodata=255)
    assert found(tmp_path) == (["1.tif", "2.tif"], {})
    scenes = [open_scene(path) for path in scene_paths(tmp_path)]
    covered = [Areas.of([outline_of(pixels(scene).valid, scene.grid.window, 1)]) for scene in scenes]
    assert not scenes_overlap(scenes, covered) and scenes_overlap(scenes[:1] * 2, covered[:1] * 2)


def test_samples_that_touch_by_chance_stay_apart(tmp_path):
    for left, top in [(0, 0), (40, 0), *itertools.product((0, 100, 200), (100, 200))]:
        cut(tmp_path / f"{left}_{top}.tif", Window(left, top, left + 50, top + 50))
    assert len(found(tmp_path)[0]) == 8


@pytest.mark.parametrize("data", ["olive/val", "trees-rgbn/train", "maize/val", "mosaics/eucalyptus"])
def test_real_parcels_and_samples_stay_as_they_are(shared, data):
    folder = shared / "data" / data
    assert [source.path for source in find_scenes([folder]).sources] == scene_paths(folder)


def test_a_folder_with_no_images_gives_those_of_a_data_set_or_a_card(tmp_path):
    for name in ("images/train/a.png", "images/val/c.png", "DCIM/100MEDIA/DJI_0001.JPG", "counts/a/preview.jpg"):
        (tmp_path / name).parent.mkdir(parents=True)
        picture(tmp_path / name)
    assert found(tmp_path) == (["DJI_0001.JPG", "a.png", "c.png"], {})
    with pytest.raises(InputError, match="3 separate images"):
        open_scene(tmp_path)
    picture(tmp_path / "top.png")
    assert found(tmp_path) == (["top.png"], {"DCIM": "folder", "images": "folder"})


def test_tiles_of_one_band_take_its_name_from_theirs(tmp_path):
    for band, data in (("NIR", FIELD[:1]), ("red", FIELD[1:2])):
        tile(tmp_path, name=band, data=data)
    assert [open_scene(source).bands for source in find_scenes([tmp_path]).sources] == [("NIR",), ("NR",)]


def test_tiles_can_be_stacked_and_the_stack_is_not_counted_again(tmp_path):
    tile(tmp_path)
    made = stack([tmp_path], bands="R,G", output=tmp_path / "two.tif")["path"]
    np.testing.assert_array_equal(open_scene(made).read(WHOLE, ["R", "G", "B"]).data, FIELD)
    assert found(tmp_path) == ([tmp_path.name], {"two.tif": "stack"})


def test_exports_and_copies_are_left_out_but_other_pictures_are_not(tmp_path):
    original = cut(tmp_path / "field.tif")
    shutil.copy(original, tmp_path / "field copy.tif")
    cut(tmp_path / "corner.tif", Window(0, 0, 90, 90))
    cut(tmp_path / "field_june.tif", data=LATER)
    picture(tmp_path / "field.jpg")
    picture(tmp_path / "for the slides.png", size=(240, 180))
    picture(tmp_path / "field_2.png", dotted(1)[0])
    reasons = {"field.jpg": "export", "for the slides.png": "export", "field copy.tif": "part", "corner.tif": "part"}
    with collect_notes() as notes:
        assert found(tmp_path) == (["field.tif", "field_2.png", "field_june.tif"], reasons)
    assert all(any(name in note for note in notes) for name in reasons)
    named = [tmp_path / name for name in ("field.jpg", "field.tif", "corner.tif")]
    assert found(*named) == (["field.tif", "corner.tif"], {"field.jpg": "export"})


def test_a_resampled_or_reprojected_mosaic_and_a_copied_photograph_are_exports(tmp_path):
    with (
        rasterio.open(cut(tmp_path / "ortho.tif")) as original,
        WarpedVRT(original, crs="EPSG:4326", nodata=0) as warped,
    ):
        rasterio.shutil.copy(warped, tmp_path / "degrees.tif")
    for name, data in (("small", FIELD), ("june", LATER)):
        half = cv2.resize(data.transpose(1, 2, 0), (200, 150), interpolation=cv2.INTER_AREA)
        write_raster(tmp_path / f"{name}.tif", half.transpose(2, 0, 1), pixel=0.04)
    shutil.copy(picture(tmp_path / "IMG_1.jpg", dotted(5)[0]), tmp_path / "IMG_1 - Copy.jpg")
    names, reasons = found(tmp_path)
    assert set(names) - {"ortho.tif", "degrees.tif"} == {"IMG_1.jpg", "june.tif"} and len(names) == 3
    assert list(reasons.values()) == ["export"] * 3


def test_an_export_of_a_whole_mosaic_is_not_added_to_its_tiles(tmp_path):
    tile(tmp_path)
    picture(tmp_path / "overview.jpg")
    assert found(tmp_path) == ([tmp_path.name], {"overview.jpg": "export"})


def test_every_image_is_a_scene_or_has_a_reason(tmp_path):
    scenes = ["plot_1.jpg", "plot_2.bmp", "plot_3.webp", "plot_4.jp2", "vari_5.jpg"]
    for name in [*scenes, "plot_6.gif", "DJI_0007_T.JPG"]:
        picture(tmp_path / name)
    coloured = cv2.applyColorMap(FIELD[1], cv2.COLORMAP_JET).transpose(2, 0, 1)
    picture(tmp_path / "plot_ndvi.jpg", coloured)
    (tmp_path / "._plot_1.jpg").touch()
    assert found(cut(tmp_path / "t/a.tif"), cut(tmp_path / "t/a 热红外.tif", data=FIELD[:1]))[1] == {
        "a 热红外.tif": "thermal"
    }
    shutil.rmtree(tmp_path / "t")
    assert found(tmp_path) == (scenes, {"plot_6.gif": "format", "DJI_0007_T.JPG": "thermal", "plot_ndvi.jpg": "index"})
    assert {pixels(tmp_path / name).data.shape for name in scenes} == {FIELD.shape}


def test_a_flight_keeps_its_thermal_file_maps_and_stack(tmp_path):
    cut(tmp_path / "result.tif")
    picture(tmp_path / "result.jpg")
    for name in ("result_NIR", "result_Thermal", "dsm", "result_NDVI", "heights"):
        cut(tmp_path / f"{name}.tif", data=FIELD[1:2])
    stack([tmp_path], bands="RGN", output=tmp_path, align=False)
    names, reasons = found(tmp_path)
    assert names == [tmp_path.name]
    assert list(map(reasons.get, sorted(reasons))) == ["stack", "surface", "extra-band", "version", "index", "thermal"]
    cut(tmp_path / "result.tif", data=LATER)
    assert found(tmp_path)[0] == [tmp_path.name, "RGN.tif"]
    assert open_scene(tmp_path / "RGN.tif").flight != open_scene(tmp_path).flight


def test_a_bad_path_spares_the_rest(tmp_path):
    for name in ("may_red", "may_nir", "june_red", "june_nir"):
        cut(tmp_path / f"mixed/{name}.tif", data=FIELD[:1])
    mixed, missing, good = find_scenes([tmp_path / "mixed", tmp_path / "no.tif", cut(tmp_path / "good.tif")]).sources
    for source, message in ((mixed, "several flights"), (missing, "does not exist")):
        with pytest.raises(InputError, match=message):
            open_scene(source)
    assert open_scene(good).bands == ("R", "G", "B")


def test_each_file_is_opened_once(flight, tmp_path, monkeypatch):
    tile(tmp_path, overlap=10)
    opened, open_file = Counter(), Raster.__init__
    monkeypatch.setattr(Raster, "__init__", lambda self, path: opened.update([path]) or open_file(self, path))
    for source in find_scenes([flight, tmp_path]).sources:
        open_scene(source)
    assert set(opened.values()) == {1} and len(opened) == 9 + 5


@pytest.mark.parametrize(
    ("mosaic", "surface"),
    [
        ("map/result", "map/dsm"),
        ("odm_orthophoto/odm_orthophoto", "odm_dem/dsm"),
        ("3_dsm_ortho/2_mosaic/p_transparent_mosaic_group1", "3_dsm_ortho/1_dsm/p_dsm"),
        ("june_ortho", "june_DEM"),
    ],
)
def test_a_flights_surface_model_is_found(tmp_path, mosaic, surface):
    heights = FIELD[:1].astype("float32")
    scene = open_scene(cut(tmp_path / f"{mosaic}.tif"))
    write_raster((tmp_path / surface).with_name("elsewhere_dsm.tif"), heights, corner=(600_000, 2_770_000))
    assert find_elevation_model(scene) is None
    if mosaic == "june_ortho":
        cut(tmp_path / "may_DEM.tif", data=heights)
    path = cut(tmp_path / f"{surface}.tif", data=heights)
    assert find_elevation_model(scene).path == path
    assert find_elevation_model(scene, "terrain") is None


def test_photographs_overlap_only_near_each_other(tmp_path):
    def photograph(latitude):
        place = f'drone-dji:GpsLatitude="{latitude}" drone-dji:GpsLongitude="{latitude and 100}"'
        Image.new("RGB", (8, 8)).save(path := tmp_path / f"{latitude}.jpg", xmp=f"<a {place}/>".encode())
        return open_scene(path)

    covered = [Areas.of([shapely.box(0, 0, 8, 8)])] * 2
    assert [scenes_overlap([photograph(25), photograph(y)], covered) for y in (25.0002, 32, 0)] == [True, False, True]


def test_tiles_with_and_without_a_mask_are_one_mosaic(tmp_path):
    is_ground = np.broadcast_to(np.arange(400) < 350, (1, 300, 400))
    cut(tmp_path / "a.tif", Window(0, 0, 220, 300))
    cut(tmp_path / "b.tif", Window(200, 0, 400, 300), np.concatenate([FIELD, is_ground * np.uint8(255)]))
    scene = open_scene(tmp_path)
    pixels = scene.read(WHOLE)
    assert (scene.bands, len(scene.tiles)) == (("R", "G", "B"), 2)
    np.testing.assert_array_equal(pixels.valid, is_ground[0])
    np.testing.assert_array_equal(pixels.data, FIELD * is_ground)
