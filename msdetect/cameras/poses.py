"""Where a camera was and which way it looked, from a photograph's EXIF and XMP."""

import math
from dataclasses import dataclass

import numpy as np

from msdetect.cameras.metadata import Metadata

_MIN_HEIGHT = 1.0  # Metres. A barometer cannot tell less from the ground.


@dataclass(frozen=True)
class Pose:
    """Angles are in degrees. With all three at 0, the camera looks straight down and the top of the image is north."""

    position: tuple[float, float] | None  # Longitude and latitude.
    height: float | None  # In metres.
    is_above_ground: bool  # If not, the height is above the place of take-off.
    heading: float = 0.0  # Clockwise from north.
    pitch: float = 0.0  # Towards the top of the image.
    roll: float = 0.0

    @property
    def tilt(self) -> float:
        """The angle between the camera's axis and straight down."""
        return math.degrees(math.acos(math.cos(math.radians(self.pitch)) * math.cos(math.radians(self.roll))))

    def on_ground(self, rays: np.ndarray) -> np.ndarray:
        """Where a `Lens`'s rays meet level ground: east and north of the camera, for each metre of height."""
        forward_right_down = np.column_stack([-rays[:, 1], rays[:, 0], np.ones(len(rays))])
        north, east, down = rotation(*np.radians([self.heading, self.pitch, self.roll])) @ forward_right_down.T
        return np.column_stack([east, north]) / np.maximum(down, 0.1)[:, None]


def pose_of(metadata: Metadata) -> Pose:
    """From DJI's and Parrot's own tags, or the Pix4D tags that other makers use."""
    heading, pitch, roll = _attitude(metadata)
    laser = metadata.number("LRFTargetDistance") * (metadata.text("LRFStatus") == "Normal")
    measured = laser * math.cos(math.radians(pitch)) or metadata.number("AboveGroundAltitude")
    height = measured or metadata.number("RelativeAltitude")
    return Pose(position_of(metadata), height if height >= _MIN_HEIGHT else None, bool(laser), heading, pitch, roll)


def position_of(metadata: Metadata) -> tuple[float, float] | None:
    """Longitude and latitude, or None if the camera had no GPS fix."""
    longitude, latitude = (
        sum(part / 60**power for power, part in enumerate(metadata.numbers(f"EXIF_GPS{axis}")))
        * (-1 if metadata.text(f"EXIF_GPS{axis}Ref").upper() in ("W", "S") else 1)
        or metadata.number(*(f"drone-dji:{name}" for name in names))
        for axis, names in (("Longitude", ("GpsLongitude", "GpsLongtitude")), ("Latitude", ("GpsLatitude",)))
    )
    return (longitude, latitude) if (longitude or latitude) and abs(longitude) <= 180 and abs(latitude) <= 90 else None


def rotation(yaw: float, pitch: float, roll: float) -> np.ndarray:
    """From an aircraft's forward, right and down to north, east and down. Angles are in radians."""
    (cy, cp, cr), (sy, sp, sr) = np.cos([yaw, pitch, roll]), np.sin([yaw, pitch, roll])
    turned = np.array([[cy, -sy, 0], [sy, cy, 0], [0, 0, 1]])
    return turned @ np.array([[cp, 0, sp], [0, 1, 0], [-sp, 0, cp]]) @ np.array([[1, 0, 0], [0, cr, -sr], [0, sr, cr]])


def _attitude(metadata: Metadata) -> tuple[float, float, float]:
    for template in ("Gimbal{}Degree", "Camera{}Degree"):
        yaw, pitch, roll = (metadata.number(template.format(angle)) for angle in ("Yaw", "Pitch", "Roll"))
        # A gimbal's pitch is -90 when it looks down, and its roll then turns the image just as its yaw does.
        if (yaw or pitch or roll) and template.format("Pitch") in metadata:  # A DJI Mini 2 writes three zeros.
            has_yaw = template.format("Yaw") in metadata
            return (yaw + roll if has_yaw else metadata.number("FlightYawDegree")), pitch + 90, 0
    if "DLS:Yaw" in metadata:  # The light sensor is fixed to the aircraft, and the camera may not be.
        return math.degrees(metadata.number("DLS:Yaw")), 0, 0
    heading = metadata.number("Camera:Yaw", "FlightYawDegree", "GimbalYawDegree", "EXIF_GPSImgDirection")
    return heading, metadata.number("Camera:Pitch"), metadata.number("Camera:Roll")
