import pickle
import subprocess
import sys

import cv2
import numpy as np
import pytest
import rasterio
import tifffile
from affine import Affine
from PIL import Image, ImageOps

from msdetect.core.bands import band_set
from msdetect.core.errors import InputError
from msdetect.core.grid import Window
from msdetect.core.notes import collect_notes
from msdetect.core.parallel import ordered_map
from msdetect.imagery.sources import open_scene, scene_paths
from msdetect.rasters import photos


def noise(bands, dtype="uint8", size=(60, 80)):
    return np.random.default_rng(0).integers(2, 120, (bands, *size)).astype(dtype)


def whole(path, bands=None, **options):
    scene = open_scene(path, **options)
    return scene.read(scene.grid.window, bands)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16", "int32", "uint32", "float32", "float64"])
def test_three_plain_bands_of_any_type_are_colour(write, dtype):
    data = noise(3, dtype)
    scene = pickle.loads(pickle.dumps(open_scene(write("поле #1.tif", data, bigtiff="yes"))))
    pixels = scene.read(Window(10, 20, 50, 40), ["B", "R"])
    assert (scene.bands, pixels.valid, scene.is_8_bit("R")) == (("R", "G", "B"), None, dtype == "uint8")
    np.testing.assert_array_equal(pixels.data, data[[2, 0], 20:40, 10:50], strict=True)
    assert scene.read(scene.grid.window, shape=(30, 40)).data.mean() == pytest.approx(data.mean(), abs=0.5)


@pytest.mark.parametrize("kind", ["alpha", "unflagged", "mask", "nodata", "white", "nan", "far"])
def test_every_kind_of_background_is_invalid_and_does_not_bleed(write, kind):
    valid = np.ones((60, 80), bool)
    valid[:, :21] = False
    fill = {"white": 255, "nan": np.nan, "far": -10000}.get(kind, 0)
    data = np.where(valid, np.full((3, 60, 80), 100), fill).astype("float32" if kind in ("nan", "far") else "uint8")
    if kind in ("alpha", "unflagged"):
        data = np.concatenate([data, valid[None] * np.uint8(255)])
    nodata = fill if kind in ("nodata", "white", "far") else None
    path = write("a.tif", data, nodata=nodata, photometric="MINISBLACK" if kind != "alpha" else "RGB")
    if kind == "mask":
        with rasterio.open(path, "r+") as file:
            file.write_mask(valid)
    scene = open_scene(path)
    pixels, halved = (scene.read(scene.grid.window, ["G"], shape) for shape in (None, (30, 40)))
    assert scene.bands == ("R", "G", "B")
    np.testing.assert_array_equal(pixels.valid, valid)
    assert np.isfinite(pixels.data).all()
    assert set(halved.data[0][halved.valid].tolist()) == {100}
    assert scene.read(Window(30, 0, 80, 60)).valid is None


def test_bright_pixels_that_equal_nodata_are_valid(write):
    data = noise(3)
    data[0, 10:40, 10:40] = data[:, 45:48, 50:53] = 255
    assert whole(write("a.tif", data, nodata=255), ["R"]).valid is None


@pytest.mark.parametrize(
    ("descriptions", "bands"),
    [
        (("Red", "Green", "Blue", "NIR", "RedEdge"), "NR NG NB NIR RE"),
        (("red", "green", "blue", "nir"), "R G B NIR"),
        (("Green", "Red", "NIR (860 nm)"), "NG NR NIR"),
        (("Red", "Green", "Blue", "Green", "Red", "Red edge", "NIR"), "R G B NG NR RE NIR"),
        (("R", "G", "NIR"), "R G NIR"),
        (("plot_1", "plot_2", "plot_3"), "R G B"),
    ],
)
def test_descriptions_name_the_bands(write, descriptions, bands):
    assert open_scene(write("a.tif", noise(len(descriptions), "uint16"), descriptions)).bands == tuple(bands.split())


@pytest.mark.parametrize(("count", "dtype"), [(1, "uint8"), (2, "uint16"), (4, "uint8"), (4, "uint16"), (5, "float32")])
def test_an_ambiguous_order_is_refused_until_it_is_typed(write, count, dtype):
    path, names = write("a.tif", noise(count, dtype)), ("NIR", "RE", "NR", "NG", "NB")[:count]
    with pytest.raises(InputError, match="--source-bands"):
        open_scene(path)
    with pytest.raises(InputError, match="names 7"):
        open_scene(path, "Band-7")
    assert open_scene(path, ", ".join(names).lower()).bands == names


def test_indices_and_substitutes(write):
    data = np.array([300, 100, 200, 900], "uint16")[:, None, None] * np.ones((4, 4), "uint16")
    data[:, 0, 0] = 0
    scene = open_scene(write("a.tif", data, ("NG", "NR", "RE", "NIR")))
    pixels = scene.read(scene.grid.window, ["NDVI", "NDRE", "GNDVI", "NIR"])
    np.testing.assert_allclose(pixels.data[:, 1, 1], [0.8, 7 / 11, 0.5, 900], rtol=1e-6)
    assert pixels.data.dtype == np.float32 and not pixels.data[:, 0, 0].any()
    with collect_notes() as notes:
        assert scene.resolve(band_set("RGN")) == scene.resolve(band_set("rgn")) == ("NR", "NG", "NIR")
    assert [(note.code, note.figures["given"]) for note in notes] == [("band-replaced", "NR"), ("band-replaced", "NG")]
    with pytest.raises(InputError, match="lacks R, G, B"):
        scene.resolve(band_set("Band-7"))
    assert whole(write("b.tif", data[[1, 0, 2]]), ["EXG"]).data[0, 1, 1] == pytest.approx(0.5)


def test_band_sets(tmp_path):
    (file := tmp_path / "mine.toml").write_bytes(b'\xef\xbb\xbfbands = ["Red edge", "ndvi"]\r\n')
    assert band_set(str(file)) == band_set("re; NDVI") == ("RE", "NDVI")
    for bad in ("RGX", "R,R", ",", str(tmp_path / "missing.toml")):
        with pytest.raises(InputError):
            band_set(bad)


def test_pages_of_a_tiff_are_bands(tmp_path):
    data = noise(4, "uint16")
    tifffile.imwrite(tmp_path / "a&b.tif", data, photometric="minisblack")
    np.testing.assert_array_equal(whole(tmp_path / "a&b.tif", source_bands="NG,NR,RE,NIR").data, data)


def test_a_world_file_places_a_picture(tmp_path):
    Image.fromarray(noise(3).transpose(1, 2, 0)).save(tmp_path / "a.png")
    (tmp_path / "a.pgw").write_text("0.02\n0\n0\n-0.02\n500000.01\n3999999.99\n")
    (tmp_path / "a.prj").write_text(rasterio.CRS.from_epsg(32617).to_wkt())
    grid = open_scene(tmp_path / "a.png").grid
    assert grid.transform.almost_equals(Affine(0.02, 0, 500000, 0, -0.02, 4000000))
    assert grid.pixel_metres == pytest.approx((0.02, 0.02), rel=0.01)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_photographs_are_turned_as_labelling_programs_show_them(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(noise(3).transpose(1, 2, 0)).save(tmp_path / "a.jpg", exif=exif)
    with Image.open(tmp_path / "a.jpg") as picture:
        shown = np.asarray(ImageOps.exif_transpose(picture))
    np.testing.assert_allclose(whole(tmp_path / "a.jpg").data.transpose(1, 2, 0), shown, atol=2)


@pytest.mark.parametrize("suffix", [".bmp", ".webp", ".jp2"])
def test_other_picture_formats_are_read(tmp_path, suffix):
    Image.fromarray(noise(3).transpose(1, 2, 0)).save(tmp_path / f"a{suffix}", lossless=True)
    np.testing.assert_array_equal(whole(tmp_path / f"a{suffix}").data, noise(3))


@pytest.mark.parametrize(
    ("tag", "text"), [("TIFFTAG_DATETIME", "2024:06:03 10:00:00"), ("acquisition_date", "2024-06-03")]
)
def test_a_mosaics_tags_give_its_date(write, tag, text):
    with rasterio.open(path := write("a.tif", noise(3)), "r+") as file:
        file.update_tags(**{tag: text})
    assert open_scene(path).date == "2024-06-03"


def test_a_palette_gives_colours(tmp_path):
    picture = Image.fromarray(noise(3).transpose(1, 2, 0)).quantize(16)
    picture.save(tmp_path / "a.png")
    np.testing.assert_array_equal(whole(tmp_path / "a.png").data.transpose(1, 2, 0), picture.convert("RGB"))


@pytest.mark.parametrize("limit", [photos.MAX_WHOLE_BYTES, 100])
def test_threads_share_a_picture_of_any_size(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(photos, "MAX_WHOLE_BYTES", limit)
    data = noise(3)
    Image.fromarray(data.transpose(1, 2, 0)).save(tmp_path / "a.png")
    scene = open_scene(tmp_path / "a.png")
    parts = ordered_map(scene.read, scene.grid.window.blocks(80, 7), 4)
    np.testing.assert_array_equal(np.concatenate([part.data for part in parts], axis=1), data)


@pytest.mark.parametrize("suffix", [".tif", ".png", ".jpg", ".bmp", ".webp", ".jp2"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.7])
def test_a_truncated_file_gives_one_message(tmp_path, suffix, kept, capfd):
    content = cv2.imencode(suffix, noise(3, size=(300, 300)).transpose(1, 2, 0))[1].tobytes()
    (path := tmp_path / f"a{suffix}").write_bytes(content[: int(kept * len(content))])
    with pytest.raises(InputError, match="truncated"):
        whole(path)
    assert not capfd.readouterr().err


def test_damage_found_while_reading_gives_the_same_message(write):
    path = write("a.tif", noise(3, size=(600, 600)), tiled=True, compress="deflate")
    content = bytearray(path.read_bytes())
    content[100_000:400_000] = bytes(300_000)
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        whole(path)


def test_a_raster_past_the_limit_is_refused(tmp_path):
    (tmp_path / "a.vrt").write_text(
        '<VRTDataset rasterXSize="900000" rasterYSize="900000"><VRTRasterBand/></VRTDataset>'
    )
    with pytest.raises(InputError, match="50 gigapixels"):
        open_scene(tmp_path / "a.vrt")


def vrt(path, *sources):
    bands = "".join(
        f'<VRTRasterBand dataType="{kind}"><SimpleSource><SourceFilename relativeToVRT="1">{name}</SourceFilename>'
        "</SimpleSource></VRTRasterBand>"
        for name, kind in sources
    )
    path.write_text(f'<VRTDataset rasterXSize="80" rasterYSize="60">{bands}</VRTDataset>')
    return path


def test_a_vrt_of_mixed_types_keeps_its_values(write, tmp_path):
    red, infrared = noise(1), noise(1, "uint16") * 300
    files = write("r.tif", red), write("n.tif", infrared)
    path = vrt(tmp_path / "a.vrt", ("r.tif", "Byte"), ("n.tif", "UInt16"))
    np.testing.assert_array_equal(whole(path, source_bands="R,NIR").data, np.concatenate([red, infrared]))
    assert open_scene(path, "R,NIR").files == (path, *files)


@pytest.mark.parametrize("source", ["/vsimem/a.tif", "missing.tif", "notes.tif", "a.vrt", "GTIFF_DIR:1:r.tif"])
def test_a_vrt_may_name_only_image_files(tmp_path, source):
    (tmp_path / "notes.tif").write_text("<GDAL_WMS></GDAL_WMS>")
    with pytest.raises(InputError):
        open_scene(vrt(tmp_path / "a.vrt", (source, "Byte")), "NIR")


def test_overviews_are_reported_and_used(write):
    path = write("a.tif", np.full((3, 64, 64), 50, "uint8"))
    with rasterio.open(path, "r+") as file:
        file.build_overviews([2, 4])
        file.write(np.full((3, 64, 64), 90, "uint8"))
    scene = open_scene(path)
    assert scene.overviews == (2, 4)
    assert scene.read(scene.grid.window, shape=(16, 16)).data.max() == 50


def test_reading_a_raster_leaves_the_slow_imports_alone(write):
    script = (
        "import sys; from msdetect.imagery.sources import open_scene; s = open_scene(sys.argv[1]); "
        "s.read(s.grid.window); assert not {'scipy', 'tifffile'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, write("a.tif", noise(3))], check=True)


def test_every_real_raster_reads_or_names_the_option(shared):
    ambiguous = {"615.tif", "test_multispectral.tif", "test.tif"}
    for path in (shared / "data").rglob("*.[tT][iI][fF]"):
        if path.name in ambiguous:
            with pytest.raises(InputError, match="--source-bands"):
                open_scene(path)
        elif "trees-rgbn" in path.parts:
            assert open_scene(path).bands == ("R", "G", "B", "NIR")
            assert whole(path).valid is None
        else:
            assert len(whole(path).data) in (1, 3)
    mosaics = shared / "data/mosaics"
    assert whole(mosaics / "plantcv-geo/rgb.tif").valid.mean() == pytest.approx(0.41, abs=0.01)
    assert whole(mosaics / "plantcv-geo/615.tif", source_bands="B,G,R,RE,NIR").valid.mean() == pytest.approx(0.41, 0.02)
    assert len(whole(mosaics / "d2s-plots/test_multispectral.tif", source_bands="NB,NG,NR,RE,NIR").data) == 5
    assert len(scene_paths(shared / "data/maize/val")) == 20
