"""Scenes of arrays, images and datasets; signatures; and what reading leaves unchanged."""

import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio.env import get_gdal_config
from rasterio.vrt import WarpedVRT

from msdetect.core.errors import InputError
from msdetect.core.parallel import ordered_map
from msdetect.imagery.in_memory import scene_in_memory
from msdetect.imagery.sources import open_scene
from msdetect.rasters.datasets import small_block_cache
from tests.rasters import dotted, write_raster

FIELD, _ = dotted(0, 120, 90)
PICTURE = np.moveaxis(FIELD, 0, -1)


def whole(scene):
    return scene.read(scene.grid.window)


@pytest.mark.parametrize("source", [PICTURE, PICTURE.astype(">u2"), PICTURE.astype("f2"), Image.fromarray(PICTURE)])
def test_an_array_or_image_is_a_colour_scene(source):
    scene = pickle.loads(pickle.dumps(scene_in_memory(source)))
    assert (scene.bands, scene.files, scene.grid.crs) == (("R", "G", "B"), (), None)
    np.testing.assert_array_equal(whole(scene).data, FIELD)
    assert scene.read(scene.grid.window, ["G"], (9, 12)).data.mean() == pytest.approx(FIELD[1].mean(), abs=0.5)


def test_masked_and_transparent_pixels_are_invalid_and_the_callers_array_is_unchanged():
    valid = np.broadcast_to(np.arange(120) >= 30, (90, 120))
    masked = np.ma.masked_array(FIELD[1].copy(), ~valid)
    transparent = Image.fromarray(np.dstack([PICTURE, valid * np.uint8(255)]))
    for scene in (scene_in_memory(masked, "NIR"), scene_in_memory(transparent)):
        np.testing.assert_array_equal(whole(scene).valid, valid)
    np.testing.assert_array_equal(masked.data, FIELD[1])


@pytest.mark.parametrize(("source", "cause"), [(FIELD, "moveaxis"), (PICTURE > 9, "bool"), (3, "of a int")])
def test_other_values_are_refused(source, cause):
    with pytest.raises(InputError, match=cause):
        scene_in_memory(source)


def test_a_dataset_keeps_its_georeference_nodata_and_band_names(tmp_path):
    data = np.where(np.arange(120) < 30, -1, FIELD).astype("int16")
    path = write_raster(tmp_path / "a.tif", data, names=("NIR", "NR", "NG"), nodata=-1)
    expected = open_scene(path)
    with rasterio.MemoryFile(path.read_bytes()) as file, file.open() as held, WarpedVRT(held) as warped:
        for scene in map(scene_in_memory, (held, warped)):
            assert (scene.bands, scene.signature) == (expected.bands, expected.signature)
            parts = list(ordered_map(scene.read, scene.grid.window.blocks(120, 7), 4))
            np.testing.assert_array_equal(np.hstack([part.data for part in parts]), whole(expected).data)
            np.testing.assert_array_equal(np.vstack([part.valid for part in parts]), whole(expected).valid)
    with pytest.raises(InputError, match="closed"):
        whole(scene)
    with rasterio.open(path) as on_disk:
        scene = scene_in_memory(on_disk)
    np.testing.assert_array_equal(whole(scene).data, whole(expected).data)


def test_a_signature_follows_the_pixels_and_the_georeference(tmp_path):
    first, second = (np.pad(dotted(seed)[0], ((0, 0), (0, 900), (0, 900))) for seed in (1, 2))
    signature = open_scene(write_raster(tmp_path / "a.tif", first)).signature
    with rasterio.open(write_raster(tmp_path / "b.tif", first, tiled=True, compress="lzw"), "r+") as file:
        file.build_overviews([2])
    assert open_scene(tmp_path / "b.tif", "NIR,NR,NG").signature == signature
    assert open_scene(write_raster(tmp_path / "a.tif", second)).signature != signature
    assert open_scene(write_raster(tmp_path / "a.tif", first, corner=(500_001, 2_770_000))).signature != signature


def test_a_photographs_signature_survives_renaming(tmp_path):
    Image.fromarray(PICTURE).save(tmp_path / "a.jpg")
    Image.fromarray(PICTURE[::-1]).save(tmp_path / "other.jpg")
    shutil.copy(tmp_path / "a.jpg", tmp_path / "copy.jpg")
    first, copy, other = (open_scene(tmp_path / f"{name}.jpg").signature for name in ("a", "copy", "other"))
    assert first == copy != other


def test_gdals_cache_is_small_only_while_reading(tmp_path, monkeypatch):
    monkeypatch.delenv("GDAL_CACHEMAX", raising=False)
    with rasterio.Env(GDAL_CACHEMAX=900 << 20):
        scene = open_scene(write_raster(tmp_path / "a.tif", FIELD))
        list(ordered_map(scene.read, scene.grid.window.blocks(9, 9), 4))
        assert get_gdal_config("GDAL_CACHEMAX") == 900 << 20
        with small_block_cache():
            assert get_gdal_config("GDAL_CACHEMAX") <= 400 << 20


def test_reading_neither_warns_nor_changes_the_warning_filters(tmp_path):
    Image.fromarray(PICTURE).save(tmp_path / "a.png")
    script = (
        "import sys, warnings; from msdetect.imagery.sources import open_scene; s = open_scene(sys.argv[1]); "
        "s.read(s.grid.window); assert 'NotGeoreferenced' not in str(warnings.filters)"
    )
    assert not subprocess.run(
        [sys.executable, "-c", script, tmp_path / "a.png"], check=True, capture_output=True
    ).stderr
