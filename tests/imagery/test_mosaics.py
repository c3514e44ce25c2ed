import pickle
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import rasterio
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.warp import Resampling, calculate_default_transform, reproject
from scipy import ndimage

from msdetect.core.errors import InputError
from msdetect.core.grid import Window
from msdetect.imagery.sources import open_scene, scene_paths
from msdetect.workflows.info import info
from msdetect.workflows.stack import stack
from tools.benchmark_stack import TRANSFORM, recovery_errors, row_crop, tile_offsets, write_flight

SEVEN = ("R", "G", "B", "NG", "NR", "RE", "NIR")


def offsets(path, first, second):
    scene = open_scene(path)
    pixels = scene.read(scene.grid.window, [first, second])
    return tile_offsets(*pixels.data, np.ones(pixels.data.shape[1:], bool) if pixels.valid is None else pixels.valid)


def counts(reflectance):
    return (reflectance[None] * 60000).astype("uint16")


@pytest.mark.parametrize("shift", [0.5, 1.5, 9])
def test_the_independent_measure_sees_a_shift(ground, shift):

    moved = ndimage.shift(ground["NIR"][:320, :320], (0, shift))
    found = tile_offsets(ground["Green"][:320, :320], moved, np.ones(moved.shape, bool))
    assert np.median(found) == pytest.approx(shift, abs=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_a_known_warp_of_rows_is_undone(tmp_path, ground, seed):
    errors = recovery_errors(tmp_path, ground["Red"], ground["NIR"], seed)
    assert np.median(errors) < 0.5 and np.percentile(errors, 95) < 1.5


@pytest.mark.parametrize("shift", [(0, 40), (0, -50), (25, 50), (-70, 75)])
def test_a_shift_of_about_a_row_does_not_slip(write, ground, tmp_path, shift):
    write("result_Red.tif", counts(ground["Red"]))
    write("result_NIR.tif", counts(ground["NIR"]), transform=TRANSFORM @ Affine.translation(*shift))
    found = open_scene(tmp_path).layers[1].fit().shifts.values
    assert np.percentile(np.linalg.norm(found - shift, axis=-1), 90) < 0.5


def test_blocks_at_half_size_join_into_one_field(tmp_path, monkeypatch):
    monkeypatch.setattr("msdetect.registration.layers._BLOCK", 400)
    monkeypatch.setattr("msdetect.registration.layers._MAX_UNREDUCED_PIXELS", 10**6)
    ground = row_crop(1500, 1)
    errors = recovery_errors(tmp_path, ground["Green"], ground["NIR"], 0, wavelength=2500)
    assert np.median(errors) < 0.5 and np.percentile(errors, 95) < 1.5


def test_the_command_stacks_the_current_folder(cli, flight, tmp_path):
    shutil.copytree(flight, tmp_path, dirs_exist_ok=True)
    result = cli("stack", "--bands", "RGN")
    assert result["bands"] == ["R", "G", "NIR"]
    assert result["residual_px"]["NIR"] < 0.5 < 10 < result["residual_before_px"]["NIR"]
    assert np.median(offsets(tmp_path / "RGN.tif", "G", "NIR")) < 0.5
    with rasterio.open(tmp_path / "RGN.tif") as made, rasterio.open(flight / "result.tif") as colour:
        assert (made.descriptions, made.dtypes[0], made.block_shapes[0]) == (("R", "G", "NIR"), "uint16", (256, 256))
        valid = made.dataset_mask() > 0
        same_ground = colour.read(1, window=colour.window(*made.bounds).round())
        np.testing.assert_array_equal(made.read(1)[valid], same_ground[valid])
    assert scene_paths(tmp_path) == [tmp_path, tmp_path / "RGN.tif"]
    assert open_scene(tmp_path).bands == SEVEN


def test_a_stack_borrows_from_its_own_sources_only(flight, ground, tmp_path):
    shutil.copytree(flight, tmp_path / "before")
    stack([tmp_path / "before"], bands="RGN", output=tmp_path / "before/RGN.tif")
    folder = (tmp_path / "before").rename(tmp_path / "after")
    scene = pickle.loads(pickle.dumps(open_scene(folder / "RGN.tif")))
    assert scene.flight == open_scene(folder).flight == open_scene(folder / "result.tif").flight
    assert [scene.is_8_bit(band) for band in ("R", "NIR", "B", "RE", "NDVI")] == [True, False, True, False, False]
    assert np.median(offsets(folder / "RGN.tif", "G", "RE")) < 0.5
    write_flight(folder, ground, 100)
    with pytest.raises(InputError, match="lacks RE"):
        open_scene(folder / "RGN.tif").resolve(["RE"])


@given(st.integers(0, 500), st.integers(0, 500), st.integers(1, 150), st.integers(1, 150))
def test_a_window_of_a_flight_is_part_of_a_larger_one(flight, left, top, width, height):
    scene, window, around = open_scene(flight), Window(left, top, left + width, top + height), Window(0, 0, 650, 650)
    part, whole = scene.read(window, ["NIR"]).data[0], scene.read(around, ["NIR"]).data[0][window.slices_in(around)]
    both = (part > 0) & (whole > 0)
    assert (np.abs(part.astype(int) - whole)[both] < 600).all()
    assert ((part > 0) != (whole > 0)).sum() <= 8


def test_aligned_bands_keep_every_bit(write, ground, tmp_path):
    bands = {name: ground[name][None, :300, :300] for name in ("Green", "NIR")}
    for name, data in bands.items():
        write(f"{name}.tif", data)
    with rasterio.open(stack([tmp_path], output=tmp_path / "out")["path"]) as made:
        np.testing.assert_array_equal(made.read(), np.concatenate(list(bands.values())), strict=True)


def test_another_crs_and_pixel_size_and_a_rotated_grid(write, ground, tmp_path):
    write("result.tif", (np.stack([ground[band] for band in "RGB"]) * 700).astype("uint8"))
    degrees = calculate_default_transform("EPSG:32617", "EPSG:4326", 500, 500, 500000, 3999984, 500016, 4000000)[0]
    turned = TRANSFORM @ Affine.translation(90, -60) @ Affine.rotation(12) @ Affine.scale(1.2, 1.4)
    for name, crs, transform in (("Green", "EPSG:4326", degrees), ("NIR", "EPSG:32617", turned)):
        data = np.zeros((1, 520, 520), "uint16")
        off = {"src_crs": "EPSG:32617", "src_transform": TRANSFORM @ Affine.translation(6, -4), "dst_nodata": 0}
        reproject(counts(ground[name]), data, dst_crs=crs, dst_transform=transform, resampling=Resampling.cubic, **off)
        write(f"result_{name}.tif", data, crs=crs, transform=transform, nodata=0)
    made = stack([tmp_path], output=tmp_path / "a.tif")["path"]
    assert open_scene(made).grid.transform.a == pytest.approx(degrees.a)
    finer = stack([tmp_path], output=tmp_path / "b.tif", resolution=0.025)["path"]
    assert open_scene(finer).grid.pixel_metres == pytest.approx((0.025, 0.025), rel=0.01)
    assert max(np.median(offsets(path, "G", band)) for path in (made, finer) for band in ("NG", "NIR")) < 0.5


@pytest.mark.parametrize(
    ("names", "bands"),
    [
        ("map/result map/result_Red map/result_NIR map/dsm map/index_map/NDVI", "R G B NR NIR"),
        ("result_Green result_Blue result_NDVI dsm ._result_Red counts/result_Red", "NB NG"),
        (
            "3_dsm_ortho/2_mosaic/p_transparent_mosaic_group1 4_index/reflectance/p_transparent_reflectance_red+edge "
            "3_dsm_ortho/2_mosaic/p_transparent_mosaic_red+edge 3_dsm_ortho/1_dsm/p_dsm",
            "R G B RE",
        ),
        ("odm_orthophoto/odm_orthophoto odm_orthophoto/odm_orthophoto.original odm_dem/dsm", "R G B"),
        ("june_RGB june_red_edge june_red june_DEM", "R G B NR RE"),
        ("ortho Green NIR", "R G B NG NIR"),
    ],
)
def test_each_programs_folder_is_one_scene(write, tmp_path, names, bands):
    for name in names.split():
        is_colour = name.endswith(("result", "group1", "orthophoto", "original", "RGB", "ortho"))
        write(f"{name.replace('+', ' ')}.tif", np.ones((3 if is_colour else 1, 8, 8), "uint8"))
    (path,) = scene_paths(tmp_path)
    assert open_scene(path).bands == open_scene(tmp_path).bands == tuple(bands.split())


@pytest.mark.parametrize(
    ("message", "profile"),
    [
        ("cannot be aligned", {}),
        ("does not overlap", {"transform": TRANSFORM @ Affine.translation(5000, 0)}),
        ("no georeference", {"transform": None, "crs": None}),
    ],
)
def test_bands_of_different_ground_leave_no_output(write, ground, tmp_path, message, profile):
    write("result_Green.tif", counts(ground["Green"]))
    write("result_NIR.tif", counts(row_crop(800, 5)["NIR"]), **profile)
    with pytest.raises(InputError, match=message):
        stack([tmp_path], output=tmp_path / "out/a.tif")
    assert not (tmp_path / "out").exists()


def test_only_a_flights_own_stack_is_replaced(flight, write, tmp_path):
    options = {"bands": "NIR", "output": tmp_path / "a.tif", "align": False}
    assert stack([flight], **options) == stack([flight], **options)
    other = write("other/NIR.tif", np.ones((1, 8, 8), "uint16"))
    with pytest.raises(InputError, match="--force"):
        stack([other], **options)
    with pytest.raises(InputError, match="one of the band files"):
        stack([other], output=other, force=True)


@pytest.mark.parametrize("change", ["sources", "pixel", "tag"])
def test_a_stack_that_cannot_be_made_again_is_not_replaced(write, ground, tmp_path, change):
    for band in ("Green", "NIR"):
        write(f"result_{band}.tif", counts(ground[band][:200, :200]))
    made = Path(stack([tmp_path], output=tmp_path / "a.tif")["path"])
    if change == "sources":
        write("result_NIR.tif", counts(ground["RedEdge"][:200, :200]))
    else:
        with rasterio.open(made, "r+") as file:
            if change == "tag":
                file.update_tags(note="mine")
            else:
                file.write(np.zeros((1, 1), "uint16"), 2, window=((70, 71), (30, 31)))
    content = made.read_bytes()
    with pytest.raises(InputError, match="replaced or removed" if change == "sources" else "has been changed"):
        stack([tmp_path], output=made)
    assert made.read_bytes() == content
    stack([tmp_path], output=made, force=True)
    assert made.read_bytes() != content


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_stored_stack_opens_and_is_replaced_only_if_unchanged(tmp_path, version):
    shutil.copytree(Path(__file__).parents[1] / "stored" / version / "stack", tmp_path, dirs_exist_ok=True)
    scene = open_scene(tmp_path / "NG.tif")
    assert (scene.bands, scene.resolve(["NIR"]), scene.flight) == (("NG",), ("NIR",), open_scene(tmp_path).flight)
    with rasterio.open(shutil.copy(tmp_path / "NG.tif", tmp_path / "edited.tif"), "r+") as file:
        file.write(np.zeros((1, 1), "uint8"), 1, window=((7, 8), (3, 4)))
    with pytest.raises(InputError, match="has been changed"):
        stack([tmp_path], output=tmp_path / "edited.tif")
    assert stack([tmp_path], output=tmp_path / "NG.tif")["bands"] == ["NG", "NIR"]


def test_the_bands_of_one_file_are_aligned_to_each_other(write, ground, tmp_path):
    noise = np.random.default_rng(0).random((400, 400))
    bands = ground["Green"][:400, 5:405], ground["NIR"][:400, :400], noise
    source = write("ortho.tif", counts(np.stack(bands))[0], descriptions=["Green", "NIR", "Thermal"])
    result = stack([source], output=tmp_path / "a.tif")
    assert result["residual_before_px"] == {"NG": 0, "NIR": pytest.approx(5, abs=0.2), "LWIR": None}
    assert np.median(offsets(result["path"], "NG", "NIR")) < 0.5
    assert stack([source], output=tmp_path / "b.tif", align=False)["residual_px"]["NIR"] is None


@pytest.mark.parametrize(("dtype", "order"), [("uint16", "NG,NR,RE,NIR"), ("uint8", "R,G,B,NIR")])
def test_the_example_for_four_unnamed_bands_suits_their_depth(write, dtype, order):
    with pytest.raises(InputError, match=f"{order}$"):
        open_scene(write("four.tif", np.random.default_rng(0).integers(1, 200, (4, 40, 40)).astype(dtype)))


def test_free_space_is_checked_first(flight, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(InputError, match="GB is free"):
        stack([flight], output=tmp_path / "a.tif")


def test_real_mosaics_on_two_grids(shared, tmp_path):
    files = [shared / "data/mosaics/plantcv-geo" / name for name in ("rgb.tif", "615.tif")]
    result = stack(files, source_bands="B,G,R,RE,NIR", output=tmp_path)
    assert result["bands"] == ["R", "G", "B", "NB", "NG", "NR", "RE", "NIR"]
    assert result["residual_px"]["NIR"] < 0.5


def test_info_describes_a_flight_without_aligning_it(flight, tmp_path, monkeypatch):
    monkeypatch.setenv("MSDETECT_CACHE", str(tmp_path))
    assert info(flight)["type"] == "uint16"
    assert list(tmp_path.rglob("*.npz")) == []
