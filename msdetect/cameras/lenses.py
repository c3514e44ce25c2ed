"""Where a camera's lens puts each ray."""

from dataclasses import dataclass, replace

import numpy as np

from msdetect.cameras.metadata import Metadata
from msdetect.rasters.raster import Raster

_MM_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}  # EXIF's FocalPlaneResolutionUnit.
_FULL_FRAME_DIAGONAL_MM = 43.27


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


def lens_of(raster: Raster, metadata: Metadata) -> Lens:
    """From DJI's calibration or the Pix4D tags that other makers use; failing those, from the focal length."""
    size = raster.grid.width, raster.grid.height
    middle = tuple(metadata.number(f"CalibratedOpticalCenter{axis}", default=n / 2) for axis, n in zip("XY", size))
    equivalent = metadata.number("EXIF_FocalLengthIn35mmFilm") or 35
    guess = metadata.number("CalibratedFocalLength") or equivalent * float(np.hypot(*size)) / _FULL_FRAME_DIAGONAL_MM
    lens = Lens(size, (guess, guess), middle, is_upside_down=raster.orientation == 3)
    if len(dewarp := metadata.numbers("DewarpData")) == 9:
        lens = replace(lens, focal=dewarp[:2], centre=(middle[0] + dewarp[2], middle[1] + dewarp[3]))
        return lens if metadata.number("DewarpFlag") else replace(lens, brown=dewarp[4:])
    unit = _MM_PER_UNIT.get(int(metadata.number("EXIF_FocalPlaneResolutionUnit")), 1.0)
    per_mm = metadata.number("EXIF_FocalPlaneXResolution") / unit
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
