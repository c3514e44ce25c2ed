"""A drone's photographs of a mosaic, with the tags that a DJI camera writes and the error of its GPS."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import shapely
import shapely.affinity
from affine import Affine
from numpy.random import Generator

from msdetect.core.bands import COLOUR
from msdetect.core.grid import LONGITUDE_LATITUDE, Grid, Window
from msdetect.core.progress import track
from msdetect.formats.vectors import write_features
from msdetect.imagery.scene import Scene
from msdetect.imagery.sources import open_scene
from msdetect.simulation.flight import COLOUR_FILE
from msdetect.simulation.tobacco import VERGE, TobaccoField

PHOTO_FOLDER, PHOTO_PATTERN, BOUNDARY_FILE = "photos", "PHOTO_*.JPG", "boundary.geojson"
_FOCAL_35MM, _FULL_FRAME_DIAGONAL_MM = 24, math.hypot(36, 24)
_EXIF, _GPS, _MAKE, _MODEL, _DATE, _FOCAL = 0x8769, 0x8825, 271, 272, 36867, 41989
_XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:drone-dji="http://www.dji.com/drone-dji/1.0/" drone-dji:RelativeAltitude="{height:+.2f}" '
    'drone-dji:GimbalYawDegree="{heading:+.1f}" drone-dji:GimbalPitchDegree="{pitch:+.1f}" '
    'drone-dji:GimbalRollDegree="+0.00"/></rdf:RDF></x:xmpmeta>'
)


@dataclass(frozen=True)
class Mission:
    """Lines of photographs, flown back and forth. A negative `overlap` leaves gaps, as a share of a photograph."""

    size: tuple[int, int] = (640, 480)
    overlap: float = 0.0
    heading: float = 0.0  # Of the first line, in degrees clockwise from north.
    gps_error: float = 2.0  # The root mean square distance in metres between a true and a recorded position.

    def views(self, field: shapely.Geometry, pixel: float, rng: Generator) -> Iterator[tuple[Affine, Affine]]:
        """For each photograph that shows some of `field`, the true and the recorded map from its pixels to metres."""
        steps = np.multiply(self.size, pixel * (1 - self.overlap))
        left, bottom, right, top = field.bounds
        reach = np.ceil((math.hypot(right - left, top - bottom) + math.hypot(*self.size) * pixel) / 2 / steps).astype(
            int
        )
        middle = Affine.translation((left + right) / 2, (bottom + top) / 2) @ Affine.rotation(-self.heading)
        from_pixels = Affine.scale(pixel, -pixel) @ Affine.translation(*np.divide(self.size, -2))
        start, frame = rng.random(2), shapely.box(0, 0, *self.size)
        for line in range(-reach[0] - 1, reach[0] + 1):
            for shot in range(-reach[1] - 1, reach[1] + 1)[:: -1 if line % 2 else 1]:
                centre = Affine.translation(*(start + np.array([line, shot])) * steps)
                true = middle @ centre @ Affine.rotation(180 * (line % 2)) @ from_pixels
                if shapely.affinity.affine_transform(frame, true.to_shapely()).intersects(field):
                    yield true, Affine.translation(*rng.normal(0, self.gps_error / math.sqrt(2), 2)) @ true


def write_mission(folder: Path, seed: int, stage: int, size: float, overlap: float) -> tuple[int, int]:
    """Photograph the simulated flight in `folder`, and write its boundary. Returns the photographs and the plants."""
    mosaic, field = open_scene(folder / COLOUR_FILE), TobaccoField(seed, stage, size)
    sown = shapely.box(VERGE / 2, VERGE / 2, size - VERGE / 2, size - VERGE / 2)
    boundary = shapely.transform(sown, lambda metres: mosaic.grid.to_map(metres / mosaic.grid.transform.a))
    write_features(folder / BOUNDARY_FILE, np.array([boundary]), {}, mosaic.grid.crs)
    mission = Mission(overlap=overlap, heading=np.random.default_rng(seed).uniform(0, 360))
    photographs = fly(mosaic, boundary, mission, folder / PHOTO_FOLDER, seed)
    return len(photographs), int(shapely.contains_xy(sown, *field.plants.centres.T).sum())


def fly(mosaic: Scene, field: shapely.Geometry, mission: Mission, folder: Path, seed: int) -> list[Path]:
    """Write photographs of `field`, cut out of an 8-bit colour mosaic. Both are in one CRS whose unit is the metre.

    Ground beyond the mosaic is black.
    """
    views = list(mission.views(field, abs(mosaic.grid.transform.a), np.random.default_rng(seed)))
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / PHOTO_PATTERN.replace("*", f"{number:04}") for number in range(1, len(views) + 1)]
    for path, (true, recorded) in track(zip(paths, views), "Photographing", len(views)):
        pixels = _cut_out(mosaic, ~mosaic.grid.transform @ true, mission.size)
        write_photograph(path, pixels, Grid(*mission.size, recorded, mosaic.grid.crs), mosaic.date)
    return paths


def write_photograph(path: Path, rgb: np.ndarray, grid: Grid, date: str | None = None, tilt: float = 0) -> None:
    """A JPEG of (height, width, 3) pixels, whose tags give the scale, place and heading of `grid`."""
    from PIL import Image
    from pyproj import Geod

    assert grid.pixel_metres
    centre, top = grid.to_map(np.array([[1, 1], [1, 0]]) * grid.window[2:] / 2, LONGITUDE_LATITUDE)
    heading = Geod(ellps="WGS84").inv(*centre, *top)[0]
    focal = _FOCAL_35MM * math.hypot(grid.width, grid.height) / _FULL_FRAME_DIAGONAL_MM
    exif = Image.Exif()
    exif[_MAKE], exif[_MODEL] = "msdetect", "Simulated camera"
    exif[_EXIF] = {_FOCAL: _FOCAL_35MM} | ({_DATE: f"{date.replace('-', ':')} 12:00:00"} if date else {})
    longitude, latitude = centre
    exif[_GPS] = {
        1: "NS"[int(latitude < 0)],
        2: _sexagesimal(latitude),
        3: "EW"[int(longitude < 0)],
        4: _sexagesimal(longitude),
    }
    xmp = _XMP.format(height=focal * grid.pixel_metres[0], heading=heading, pitch=tilt - 90)
    Image.fromarray(rgb).save(path, "JPEG", quality=92, exif=exif, xmp=xmp.encode())


def _cut_out(mosaic: Scene, to_mosaic: Affine, size: tuple[int, int]) -> np.ndarray:
    corners = np.array([to_mosaic @ (x, y) for x in (0, size[0]) for y in (0, size[1])]).astype(int)
    window = Window(*(corners.min(axis=0) - 2).tolist(), *(corners.max(axis=0) + 3).tolist())
    window = window.intersection(mosaic.grid.window)
    if window.is_empty:
        return np.zeros((size[1], size[0], 3), np.uint8)
    pixels = np.ascontiguousarray(mosaic.read(window, COLOUR).data.transpose(1, 2, 0))
    # OpenCV puts whole numbers at the centres of pixels.
    to_window = Affine.translation(-window.left - 0.5, -window.top - 0.5) @ to_mosaic @ Affine.translation(0.5, 0.5)
    return cv2.warpAffine(pixels, np.reshape(to_window[:6], (2, 3)), size, flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)


def _sexagesimal(degrees: float) -> tuple[Fraction, ...]:
    whole, rest = divmod(round(abs(degrees) * 36_000_000), 36_000_000)
    return Fraction(whole), Fraction(rest // 600_000), Fraction(rest % 600_000, 10_000)
