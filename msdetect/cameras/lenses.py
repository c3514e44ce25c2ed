"""Where a camera's lens puts each ray."""

import re
from dataclasses import dataclass, replace

import numpy as np

from msdetect.cameras.metadata import Metadata

_MM_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}  # EXIF's FocalPlaneResolutionUnit.
_FULL_FRAME_DIAGONAL_MM = 43.27
_THREE_BY_TWO_SENSORS = re.compile("FC6310[RS]?|L1D-20c|FC3411")  # Phantom 4 Pro and RTK, Mavic 2 Pro, Air 2S.


@dataclass(frozen=True)
class Lens:
    """A ray is (x, y) on the plane one focal length ahead; the rest is in pixels."""

    size: tuple[int, int]
    focal: tuple[float, ...]
    centre: tuple[float, ...]
    brown: tuple[float, ...] = (0, 0, 0, 0, 0)  # k1, k2, p1, p2, k3, as OpenCV orders them.
    fisheye: tuple[float, ...] = ()  # A polynomial in the ray's angle, as a share of a right angle.
    is_upside_down: bool = False  # The image is shown turned by half a circle from how the sensor saw it.

    def ideal(self) -> "Lens":
        """The same view without distortion."""
        focal = tuple(f * self.fisheye[1] * 2 / np.pi for f in self.focal) if self.fisheye else self.focal
        return replace(self, focal=focal, brown=(0, 0, 0, 0, 0), fisheye=())

    def pixels(self, rays: np.ndarray) -> np.ndarray:
        points = self._distorted(rays) * self.focal + self.centre
        return np.subtract(self.size, points) if self.is_upside_down else points

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        ideal = self.ideal()
        scale = np.array(ideal.focal) * (-1 if self.is_upside_down else 1)
        rays = np.zeros_like(pixels, float)
        for _ in range(1 if self == ideal else 25):
            rays += (pixels - self.pixels(rays)) / scale
        return rays

    def _distorted(self, rays: np.ndarray) -> np.ndarray:
        x, y = rays.T
        squared = x * x + y * y
        if self.fisheye:
            radius = np.maximum(np.sqrt(squared), 1e-9)
            return rays * (np.polyval(self.fisheye[::-1], np.arctan(radius) * 2 / np.pi) / radius)[:, None]
        k1, k2, p1, p2, k3 = self.brown
        # Beyond the frame's corners the polynomial is not calibrated, and folds back into the picture.
        held = np.minimum(squared, 1.3 * np.sum((np.divide(self.size, self.focal) / 2) ** 2))
        tangential = [2 * p1 * x * y + p2 * (squared + 2 * x * x), p1 * (squared + 2 * y * y) + 2 * p2 * x * y]
        return rays * (1 + held * (k1 + held * (k2 + held * k3)))[:, None] + np.column_stack(tangential)


def lens_of(metadata: Metadata, size: tuple[int, int], is_upside_down: bool = False) -> Lens:
    """From DJI's calibration or the Pix4D tags that other makers use; failing those, from the focal length.

    `size` is that of the image as the camera took it.
    """
    middle = tuple(metadata.number(f"CalibratedOpticalCenter{axis}", default=n / 2) for axis, n in zip("XY", size))
    guess = focal_pixels(metadata, size) or 0.8 * float(np.hypot(*size))
    lens = Lens(size, (guess, guess), middle, is_upside_down=is_upside_down)
    if len(dewarp := metadata.numbers("DewarpData")) == 9:
        lens = replace(lens, focal=dewarp[:2], centre=(middle[0] + dewarp[2], middle[1] + dewarp[3]))
        return lens if metadata.number("DewarpFlag") else replace(lens, brown=dewarp[4:])
    per_mm = _pixels_per_mm(metadata)
    if not per_mm or len(principal := metadata.numbers("PrincipalPoint")) != 2:
        return lens
    lens = replace(lens, centre=tuple(value * per_mm for value in principal))
    if len(affine := metadata.numbers("FisheyeAffineMatrix")) == 4:
        return replace(lens, focal=affine[::3], fisheye=metadata.numbers("FisheyePolynomial"))
    if len(distortion := metadata.numbers("PerspectiveDistortion")) == 5:
        k1, k2, k3, p1, p2 = distortion
        focal = metadata.number("PerspectiveFocalLength", default=guess)
        focal *= per_mm if focal < 100 else 1  # Some firmware writes millimetres and some pixels, often with no unit.
        return replace(lens, focal=(focal, focal), brown=(k1, k2, p1, p2, k3))
    return lens


def size_as_taken(metadata: Metadata, size: tuple[int, int]) -> tuple[int, int]:
    """The size to which the camera's tags refer. It differs from `size` if the image was later reduced."""
    calibrated = [2 * metadata.number(f"CalibratedOpticalCenter{axis}") for axis in "XY"]
    recorded = [metadata.number(f"EXIF_Pixel{axis}Dimension") for axis in "XY"]
    for width, height in (calibrated, recorded):
        factor = width / size[0]
        if factor > 1.1 and abs(height / size[1] / factor - 1) < 0.03:
            return round(width), round(height)
    return size


def focal_pixels(metadata: Metadata, size: tuple[int, int]) -> float:
    """The focal length in pixels of an image of this size; 0 if the tags do not give it."""
    exact = metadata.number("CalibratedFocalLength") or metadata.number("EXIF_FocalLength") * _pixels_per_mm(metadata)
    # The 35 mm equivalent is a whole number, and refers to the diagonal of the sensor even if the image is a crop.
    long, short = max(size), min(size)
    shape = 3 / 2 if _THREE_BY_TWO_SENSORS.fullmatch(metadata.text("EXIF_Model")) else 4 / 3
    is_crop = shape != 4 / 3 or long / short > 1.7
    diagonal = max(long / shape, short) * np.hypot(shape, 1) if is_crop else np.hypot(long, short)
    rough = metadata.number("EXIF_FocalLengthIn35mmFilm") * float(diagonal) / _FULL_FRAME_DIAGONAL_MM
    # Only the equivalent is still right after a program has reduced the image and has not said so.
    return rough if rough and not 0.8 < exact / rough < 1.25 else exact


def _pixels_per_mm(metadata: Metadata) -> float:
    unit = _MM_PER_UNIT.get(int(metadata.number("EXIF_FocalPlaneResolutionUnit", default=2)), 1.0)
    return metadata.number("EXIF_FocalPlaneXResolution") / unit
