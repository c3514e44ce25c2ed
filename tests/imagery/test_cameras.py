"""What cameras write about themselves."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile

from msdetect.cameras.irradiance import horizontal_irradiance
from msdetect.cameras.lenses import focal_pixels
from msdetect.cameras.metadata import Metadata
from msdetect.cameras.poses import pose_of
from msdetect.cameras.radiometry import radiometry_of
from msdetect.rasters.raster import Raster

# At the equinox and on the Greenwich meridian, the sun is due south at 12:07 and 45° high at a latitude of 45°.
NOON = {"EXIF_DateTimeOriginal": "2023:03:21 12:07:00", "EXIF_GPSLatitude": "(45) (0) (0)"}


def metadata(xmp="", **tags):
    return Metadata(SimpleNamespace(xmp=xmp, tags={name: str(value) for name, value in tags.items()}))


@pytest.mark.parametrize(
    "fault", ["", 'a:Note="R&D <1>"', 'a:Gain="9"', 'a:Serial="\x01\x00"'], ids=["prefix", "markup", "twice", "control"]
)
def test_xmp_that_is_not_well_formed_keeps_its_values(fault):
    items = "<a:Terms><rdf:Seq><rdf:li>1e-3</rdf:li><rdf:li>5/2</rdf:li></rdf:Seq></a:Terms>"
    found = metadata(f'<x:xmpmeta><rdf:Description a:Gain="2.5" {fault}>{items}<a:Band>NIR</a:Band></x:xmpmeta>\0')
    assert (found.number("Gain"), found.numbers("a:Terms"), found.text("Band")) == (2.5, (0.001, 2.5), "NIR")


@pytest.mark.parametrize(
    ("camera", "firmware", "is_trusted"),
    [
        ("RedEdge-M", "v5.1.6", False),
        ("RedEdge-M", "v5.1.12", True),
        ("Altum", "v1.2.0", False),
        ("Altum", "v2.0.1", True),
    ],
)
def test_early_firmware_gets_its_horizontal_irradiance_from_the_sun(camera, firmware, is_trusted):
    light = {"HorizontalIrradiance": 50, "DirectIrradiance": 100, "ScatteredIrradiance": 20}
    found = horizontal_irradiance(metadata(RigName=camera, TIFFTAG_SOFTWARE=firmware, **light, **NOON))
    assert found == pytest.approx(0.5 if is_trusted else 0.2 + math.sin(math.radians(45)), rel=0.01)


@pytest.mark.parametrize(("yaw", "pitch", "from_sun"), [(0, 0, 45), (0, 20, 25), (180, 10, 55)])
def test_the_first_light_sensor_is_corrected_for_its_tilt(yaw, pitch, from_sun):
    passed = {25: 0.940, 45: 0.930, 55: 0.910}[from_sun]
    reading = (math.cos(math.radians(from_sun)) + 1 / 6) * passed
    attitude = {"DLS:Yaw": math.radians(yaw), "DLS:Pitch": math.radians(pitch)}
    found = horizontal_irradiance(metadata(SpectralIrradiance=reading, **attitude, **NOON))
    assert found == pytest.approx(math.sin(math.radians(45)) + 1 / 6, rel=0.015)


@pytest.mark.parametrize(("camera", "seconds"), [("RedEdge", 0.000274), ("Altum", 1 / 6329)])
def test_the_exposure_that_old_firmware_miswrites_is_mended(tmp_path, camera, seconds):
    tifffile.imwrite(path := tmp_path / "a.tif", np.ones((4, 4), "uint16"))
    found = radiometry_of("micasense", Raster(path), metadata(RigName=camera, EXIF_ExposureTime="(0.000158003)"))
    assert found.row_scale[0] == pytest.approx(1 / 65536 / seconds, rel=1e-4)


@pytest.mark.parametrize(
    ("tags", "heading", "tilt"),
    [
        ({"GimbalYawDegree": 30, "GimbalPitchDegree": -89.9, "GimbalRollDegree": 180}, 210, 0.1),
        ({"GimbalYawDegree": 0, "GimbalPitchDegree": 0, "GimbalRollDegree": 0, "FlightYawDegree": 70}, 70, 0),
        ({"GimbalYawDegree": 5, "GimbalPitchDegree": 0}, 5, 90),
        ({"Camera:Yaw": -60, "Camera:Pitch": 3, "Camera:Roll": 4}, -60, 5),
    ],
)
def test_each_makers_angles(tags, heading, tilt):
    pose = pose_of(metadata(**tags))
    assert (pose.heading, pose.tilt) == pytest.approx((heading, tilt), abs=0.01)


@pytest.mark.parametrize("size", [(5472, 3648), (4864, 3648), (5472, 3078)])
def test_a_cropped_format_keeps_the_focal_length(size):
    """A Phantom 4 Pro has an 8.8 mm lens, and 5472 pixels across 13.2 mm."""
    found = focal_pixels(metadata(EXIF_Model="FC6310", EXIF_FocalLengthIn35mmFilm=24), size)
    assert found == pytest.approx(8.8 * 5472 / 13.2, rel=0.005)


@pytest.mark.parametrize(
    ("name", "position", "height", "heading", "focal"),
    [
        ("p4m-rgb/DJI_0010.JPG", (-74.18558409, 11.2246986), 25.05, 17.1, 1913.3),
        ("p4m-grass/DJI_0022.TIF", (-87.0010835, 40.49215419), 19.95, 89.6, 1913.3),
        ("rededge-rows/IMG_0007_2.tif", (-119.569375, 36.5422546), None, -176.9, 5.5 / 0.00375),
        ("sequoia/IMG_180413_080658_0000_RGB.JPG", None, None, -63.8, 4.88 / 0.00134),
    ],
)
def test_real_photographs(shared, name, position, height, heading, focal):
    raster = Raster(shared / "data/captures" / name)
    pose = pose_of(Metadata(raster))
    assert pose.position == (position and pytest.approx(position, abs=2e-7))
    assert (pose.height, round(pose.heading, 1), pose.tilt < 2) == (height, heading, True)
    assert focal_pixels(Metadata(raster), raster.grid.window[2:]) == pytest.approx(focal, rel=0.001)
