"""The light that falls on level ground, from a MicaSense light sensor, as MicaSense's own library computes it."""

import math
import re
from datetime import datetime
from itertools import pairwise

import numpy as np

from msdetect.cameras.metadata import Metadata
from msdetect.cameras.poses import position_of, rotation

_FIRST_GOOD_FIRMWARE = {"RedEdge": (5, 1, 7), "RedEdge-M": (5, 1, 7), "Altum": (1, 2, 3)}
_DIFFUSE_SHARE = 1 / 6  # Of the direct light, under a clear sky.
_REFRACTIVE_INDICES = (1.0, 1.6, 1.38)  # Air, the sensor's cover and its diffuser.


def horizontal_irradiance(metadata: Metadata) -> float:
    """In W/m²/nm; 0 if the camera had no light sensor."""
    # The second generation of sensor writes microwatts a square centimetre.
    to_watts = metadata.number("IrradianceScaleToSIUnits", default=0.01 if "HorizontalIrradiance" in metadata else 1)
    written = metadata.number("HorizontalIrradiance", "SpectralIrradiance", "Irradiance")
    sun = _sun_direction(metadata)
    if sun is None or sun[2] >= 0 or ("HorizontalIrradiance" in metadata and not _has_faulty_firmware(metadata)):
        return written * to_watts
    direct, diffuse = metadata.number("DirectIrradiance"), metadata.number("ScatteredIrradiance")
    if not (direct and diffuse):  # The first generation gives only what fell on it, however it was tilted.
        attitude = (metadata.number(f"DLS:{angle}") for angle in ("Yaw", "Pitch", "Roll"))
        facing = float(sun @ rotation(*attitude) @ (0, 0, -1))
        if facing <= 0:
            return written * to_watts
        measured = metadata.number("SpectralIrradiance", "Irradiance")
        direct = measured / _transmission(math.acos(min(facing, 1))) / (facing + _DIFFUSE_SHARE)
        diffuse = direct * _DIFFUSE_SHARE
    return (direct * -sun[2] + diffuse) * to_watts


def _has_faulty_firmware(metadata: Metadata) -> bool:
    version = tuple(map(int, re.findall(r"\d+", metadata.text("TIFFTAG_SOFTWARE"))))
    return bool(version) and version < _FIRST_GOOD_FIRMWARE.get(metadata.text("RigName"), ())


def _transmission(angle: float) -> float:
    """The share of unpolarised light that passes the sensor's two surfaces, by Fresnel's equations."""
    share = 1.0
    for outer, inner in pairwise(_REFRACTIVE_INDICES):
        before, after = (math.sqrt(1 - (math.sin(angle) / index) ** 2) for index in (outer, inner))
        pairs = (outer * before, inner * after), (outer * after, inner * before)
        share *= 1 - sum(((a - b) / (a + b)) ** 2 for a, b in pairs) / 2
    return share


def _sun_direction(metadata: Metadata) -> np.ndarray | None:
    """North, east and down, by the Astronomical Almanac's short formulas. MicaSense's clocks keep UTC."""
    try:
        moment = datetime.strptime(metadata.text("EXIF_DateTimeOriginal"), "%Y:%m:%d %H:%M:%S")
    except ValueError:
        return None
    if (position := position_of(metadata)) is None:
        return None
    longitude, latitude = map(math.radians, position)
    days = (moment - datetime(2000, 1, 1, 12)).total_seconds() / 86400
    anomaly, obliquity = math.radians(357.529 + 0.98560028 * days), math.radians(23.436)
    along = math.radians(280.459 + 0.98564736 * days + 1.915 * math.sin(anomaly) + 0.02 * math.sin(2 * anomaly))
    declination = math.asin(math.sin(obliquity) * math.sin(along))
    ascension = math.atan2(math.cos(obliquity) * math.sin(along), math.cos(along))
    hour_angle = math.radians(280.4606 + 360.98564737 * days) + longitude - ascension
    to_pole, to_meridian = math.sin(declination), math.cos(declination) * math.cos(hour_angle)
    north = to_pole * math.cos(latitude) - to_meridian * math.sin(latitude)
    up = to_pole * math.sin(latitude) + to_meridian * math.cos(latitude)
    return np.array([north, -math.cos(declination) * math.sin(hour_angle), -up])
