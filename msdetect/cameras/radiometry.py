"""From a raw frame's numbers to reflectance, by each maker's formula."""

import base64
import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from msdetect.cameras.irradiance import horizontal_irradiance
from msdetect.cameras.metadata import Metadata
from msdetect.core.grid import Window
from msdetect.rasters.raster import Raster

_SUNSHINE_RECORD = struct.Struct("<QHHHHfff")  # Time, two channels, gain step, milliseconds, attitude.
_SUNSHINE_GAINS = (1.0, 24.5, 400.0, 9200.0)
_MISWRITTEN_SECONDS, _TRUE_SECONDS = 1 / 6329, 0.000274  # Old RedEdge firmware writes one exposure wrongly.


@dataclass(frozen=True)
class Vignetting:
    """Radial, 1 + k0 r + k1 r² + … around `centre`; or with `powers`, the sum of k (x / width)^m (y / height)^n."""

    size: tuple[int, int]
    terms: tuple[float, ...]
    centre: tuple[float, ...] = (0, 0)
    powers: tuple[float, ...] = ()
    divides: bool = True


@dataclass(frozen=True, eq=False)
class Radiometry:
    black: float
    row_scale: np.ndarray  # Exposure, gain and irradiance, for each row of the sensor.
    vignetting: Vignetting

    def apply(self, raw: np.ndarray, window: Window) -> np.ndarray:
        """float32, since dark pixels fall below the black level."""
        rows, columns = window.slices_in(Window(0, 0, 0, 0))
        values = np.subtract(raw, self.black, dtype=np.float32)
        values *= _flat_field(self.vignetting)[rows, columns]
        values *= self.row_scale[rows, None].astype(np.float32)
        return values


def radiometry_of(formula: str, raster: Raster, metadata: Metadata) -> Radiometry:
    """A correction that the file holds no figures for is left out."""
    vignetting, scale = _FORMULAS[formula](raster, metadata)
    return Radiometry(_black_level(raster, metadata), np.broadcast_to(scale, raster.grid.height), vignetting)


def _dji(raster: Raster, metadata: Metadata) -> tuple[Vignetting, float]:
    """DJI's image processing guides. The result is reflectance times a factor that all bands share."""
    size = raster.grid.width, raster.grid.height
    centre = tuple(metadata.number(f"CalibratedOpticalCenter{axis}", default=n / 2) for axis, n in zip("XY", size))
    terms = () if metadata.number("VignettingFlag") else metadata.numbers("VignettingData")
    exposure = (metadata.number("SensorGain") or 1) * (metadata.number("ExposureTime") / 1e6 or 1)
    irradiance = metadata.number("Irradiance") if metadata.number("LS_status", default=1) else 0
    scale = (metadata.number("SensorGainAdjustment") or 1) / (_full_scale(raster) * exposure * (irradiance or 1))
    return Vignetting(size, terms, centre, divides=False), scale


def _micasense(raster: Raster, metadata: Metadata) -> tuple[Vignetting, np.ndarray]:
    """MicaSense's radiometric model: π radiance / irradiance, or radiance where there is no light sensor."""
    a1, a2, a3 = metadata.numbers("RadiometricCalibration") or (1, 0, 0)
    seconds, gain = metadata.number("EXIF_ExposureTime") or 1, metadata.number("EXIF_ISOSpeed") / 100 or 1
    if abs(seconds - _MISWRITTEN_SECONDS) < 1e-6 and metadata.text("RigName") != "Altum":
        seconds = _TRUE_SECONDS
    rows = np.arange(raster.grid.height)
    radiance = a1 / (gain * _full_scale(raster) * (seconds + a2 * rows - a3 * seconds * rows))
    irradiance = horizontal_irradiance(metadata)
    size = raster.grid.width, raster.grid.height
    vignetting = Vignetting(size, metadata.numbers("VignettingPolynomial"), metadata.numbers("VignettingCenter"))
    return _surface(raster, metadata) or vignetting, radiance * (np.pi / irradiance if irradiance > 0 else 1)


def _sequoia(raster: Raster, metadata: Metadata) -> tuple[Vignetting, float]:
    """Parrot's note SEQ-AN-01, over the sunshine sensor's reading, which has arbitrary units."""
    a, _, c = metadata.numbers("SensorModel") or (0, 0, 1)
    exposure = a * metadata.number("EXIF_ExposureTime") * metadata.number("EXIF_ISOSpeedRatings") + c
    records = _SUNSHINE_RECORD.iter_unpack(base64.b64decode(metadata.text("IrradianceList")))
    readings = [count / (_SUNSHINE_GAINS[gain] * time) for _, count, _, gain, time, *_ in records if time]
    irradiance = float(np.median(readings)) if readings else 0
    vignetting = _surface(raster, metadata) or Vignetting((raster.grid.width, raster.grid.height), ())
    return vignetting, (metadata.number("EXIF_FNumber") or 1) ** 2 / (exposure * (irradiance or 1))


_FORMULAS: dict[str, Callable[[Raster, Metadata], tuple[Vignetting, float | np.ndarray]]] = {
    "dji": _dji,
    "micasense": _micasense,
    "sequoia": _sequoia,
}


def _surface(raster: Raster, metadata: Metadata) -> Vignetting | None:
    terms, powers = metadata.numbers("VignettingPolynomial2D"), metadata.numbers("VignettingPolynomial2DName")
    return Vignetting((raster.grid.width, raster.grid.height), terms, powers=powers) if terms else None


def _full_scale(raster: Raster) -> float:
    return 2.0 ** (8 * raster.dtypes[0].itemsize)


def _black_level(raster: Raster, metadata: Metadata) -> float:
    if model := metadata.numbers("SensorModel"):
        return model[1]
    import tifffile  # GDAL does not show this tag.

    with tifffile.TiffFile(raster.path) as file:
        levels = file.pages.first.tags.get("BlackLevel")
        if levels is None:
            return metadata.number("BlackLevel", "BlackCurrent")
        values = np.atleast_1d(levels.value)
        return float(np.mean(values[::2] / values[1::2] if levels.dtype == tifffile.DATATYPE.RATIONAL else values))


@lru_cache(maxsize=8)
def _flat_field(vignetting: Vignetting) -> np.ndarray:
    """The factor for each pixel. It is the same in every capture of a flight."""
    width, height = vignetting.size
    x, y = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]
    if vignetting.powers:
        terms = zip(vignetting.terms, vignetting.powers[::2], vignetting.powers[1::2])
        shading = sum(k * (x / width) ** m * (y / height) ** n for k, m, n in terms)
    else:
        across, down = vignetting.centre or (width / 2, height / 2)
        shading = np.polyval(np.array([*vignetting.terms[::-1], 1], np.float32), np.hypot(x - across, y - down))
    return np.asarray(1 / shading if vignetting.divides else shading, np.float32)
