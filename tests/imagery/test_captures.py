import shutil

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from msdetect.cameras.profiles import find_captures
from msdetect.core.errors import InputError
from msdetect.imagery.sources import open_scene, scene_paths
from msdetect.rasters.opened import OpenedFiles
from msdetect.workflows.stack import stack
from tools.benchmark_stack import residuals_against_green, tile_offsets

SIDE, FOCAL, K1 = 520, 600, -0.2


def xmp(**values):
    attributes = " ".join(f'drone-dji:{name}="{value}"' for name, value in values.items())
    spaces = 'xmlns:x="adobe:ns:meta/" xmlns:drone-dji="urn:dji"'
    return f"<x:xmpmeta {spaces}><Description {attributes}/></x:xmpmeta>".encode()


def photographed(reflectance, shift, zoom=1):
    """The ground through a barrel lens, by OpenCV's model of one."""
    side, focal = SIDE * zoom, FOCAL * zoom
    camera = np.array([[focal, 0, side / 2], [0, focal, side / 2], [0, 0, 1]])
    ground = np.array([[FOCAL, 0, 400 + shift], [0, FOCAL, 400 - shift], [0, 0, 1]], float)
    maps = cv2.initInverseRectificationMap(camera, np.array([K1, 0, 0, 0]), None, ground, (side, side), cv2.CV_32FC1)
    return cv2.remap(reflectance, *maps, cv2.INTER_CUBIC), f"2024-01-01;{focal},{focal},0,0,{K1},0,0,0,0"


def write_mavic(folder, ground, number):
    """A simulated Mavic 3M capture, made by running DJI's formula backwards."""
    folder.mkdir(exist_ok=True)
    radius = np.hypot(*np.mgrid[:SIDE, :SIDE] - SIDE / 2)
    for step, (ending, band) in enumerate({"G": "Green", "R": "Red", "RE": "RedEdge", "NIR": "NIR"}.items()):
        image, lens = photographed(ground[band], 6 * step)
        gain, microseconds, irradiance = 1 + step / 2, 900 - 150 * step, 1000 + 50 * step
        raw = 3200 + image * irradiance / 0.8 * gain * microseconds / 1e6 * 65536 / (1 + 3e-6 * radius**2)
        light = {
            "SensorGain": gain,
            "ExposureTime": microseconds,
            "Irradiance": irradiance,
            "SensorGainAdjustment": 0.8,
        }
        packet = xmp(BandName=band, BlackLevel=3200, DewarpData=lens, VignettingData="0,3e-6,0,0,0,0", **light)
        path = folder / f"DJI_20240601120001_{number:04}_MS_{ending}.TIF"
        tifffile.imwrite(path, raw.astype("uint16"), extratags=[(700, "B", len(packet), packet)])
    colours = [photographed(ground[band], -9, zoom=2) for band in "RGB"]
    picture = Image.fromarray((np.dstack([image for image, _ in colours]) * 700).astype("uint8"))
    picture.save(folder / f"DJI_20240601120000_{number:04}_D.JPG", quality=95, xmp=xmp(DewarpData=colours[0][1]))


def test_a_capture_comes_back_as_the_grounds_reflectance(tmp_path, ground):
    write_mavic(tmp_path, ground, 1)
    scene = open_scene(tmp_path)
    assert (scene_paths(tmp_path), scene.is_capture, len(scene.bands)) == ([tmp_path], True, 7)
    pixels = scene.read(scene.grid.window, ["NG", "NIR", "R"])
    for found, truth in zip(pixels.data, (ground["Green"], ground["NIR"], 700 * ground["R"])):
        error = found / truth[140:660, 140:660] - 1
        assert np.median(np.abs(error if pixels.valid is None else error[pixels.valid])) < 0.01


def test_one_bad_capture_is_reported_and_the_rest_go_on(cli, tmp_path, ground):
    for number in (1, 2, 3):
        write_mavic(tmp_path, ground, number)
    broken = next(tmp_path.glob("*0002_MS_R.TIF"))
    broken.write_bytes(broken.read_bytes()[:9000])
    (failure,) = [line for line in cli("stack", "--bands", "RGN", fails=True).splitlines() if "Left out the" in line]
    assert broken.name in failure
    made = scene_paths(tmp_path / "stacks")
    assert [path.name for path in made] == ["DJI_20240601120000_0001.tif", "DJI_20240601120000_0003.tif"]
    leads = scene_paths(tmp_path)
    assert len(leads) == 3 and open_scene(made[0]).flight == open_scene(leads[0]).flight
    for scene in map(open_scene, (made[0], leads[0])):  # Both take red edge from the raw frames.
        pixels = scene.read(scene.grid.window, ["G", "RE"])
        assert scene.is_capture and np.median(tile_offsets(*pixels.data, pixels.valid)) < 0.5
    with pytest.raises(InputError, match="3 raw captures"):
        open_scene(tmp_path)


def test_tiles_named_like_frames_are_not_captures(write):
    files = [write(f"IMG_0001_{number}.tif", np.ones((3, 8, 8), "uint8")) for number in (1, 2)]
    assert find_captures(files, OpenedFiles()) == ([], files)


def test_a_real_capture_aligns_and_keeps_its_position(shared, tmp_path):
    folder = shared / "data/captures/rededge-rows"
    path = stack([folder], output=tmp_path)["path"]
    assert max(residuals_against_green(path).values()) < 0.5
    scene = open_scene(path)
    assert (scene.is_capture, scene.date) == (True, "2019-07-17")
    assert 0.2 < np.median(scene.read(scene.grid.window, ["NDVI"]).data) < 0.95
    with tifffile.TiffFile(path) as made, tifffile.TiffFile(folder / "IMG_0007_2.tif") as raw:
        kept, original = (file.pages.first.tags["GPSTag"].value for file in (made, raw))
    assert kept["GPSLongitudeRef"] == "W"
    for name in ("GPSLatitude", "GPSLongitude", "GPSAltitude"):
        ours, theirs = (np.divide(tags[name][::2], tags[name][1::2]) for tags in (kept, original))
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "band"),
    [
        ("rededge-orchard/IMG_0001_4.tif", "NIR"),
        ("p4m-grass/DJI_0014.TIF", "RE"),
        ("sequoia/IMG_180413_080658_0000_RED.TIF", "NR"),
    ],
)
def test_a_real_frame_knows_its_band_under_any_name(shared, tmp_path, name, band):
    frame = shared / "data/captures" / name
    for scene in map(open_scene, (frame, shutil.copy(frame, tmp_path / "renamed.tif"))):
        assert (scene.bands, scene.is_capture) == ((band,), True)
