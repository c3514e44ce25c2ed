"""Which images are exports of others: the same picture, saved again in another format or size."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from msdetect.core.errors import InputError
from msdetect.imagery.folders import SUFFIXES
from msdetect.rasters.raster import Raster

_THUMBNAIL = (64, 64)
_SHAPE_TOLERANCE = 0.01
_MIN_CORRELATION = 0.9
_MAX_UNRELATED = 8  # More mosaics of one shape are tiles or samples, and comparing with each would take long.


def find_exports(rasters: Sequence[Raster], named: Collection[Path] = ()) -> dict[Path, Path]:
    """Each export's original, which lies in the same folder. A file in `named` is an export only of its namesake.

    The name or the lack of a georeference makes a file a candidate, and the pixels decide.
    """
    detail = cache(_detail)
    by_name: defaultdict[tuple[Path, str], list[Raster]] = defaultdict(list)
    mosaics: defaultdict[Path, list[Raster]] = defaultdict(list)
    originals = {}
    for raster in sorted(rasters, key=_quality, reverse=True):
        path, folder = raster.path, raster.files[0].parent
        candidates = list(by_name[folder, path.stem.casefold()])
        if path not in named:
            shorter = (other for start in _beginnings(path.stem) for other in by_name[folder, start])
            candidates += [other for other in shorter if _quality(other)[:3] > _quality(raster)[:3]]
            if not raster.is_placed and "EXIF_Make" not in raster.tags:
                unrelated = [other for other in mosaics[folder] if _has_same_shape(other, raster)]
                candidates += unrelated if len(unrelated) <= _MAX_UNRELATED else []
        with suppress(InputError):  # A damaged file is reported when it is counted.
            for other in candidates:
                if _has_same_shape(other, raster) and _correlation(detail(other), detail(raster)) > _MIN_CORRELATION:
                    originals[path] = other.path
                    break
        if path not in originals:
            by_name[folder, path.stem.casefold()].append(raster)
            mosaics[folder] += [raster] * raster.is_placed
    return originals


def _quality(raster: Raster) -> tuple[bool, int, int, int]:
    """An original has a georeference, then the most pixels, the least lossy format and the shortest name."""
    suffix = raster.path.suffix.lower()
    format_rank = SUFFIXES.index(suffix) if suffix in SUFFIXES else 0
    return raster.is_placed, raster.grid.width * raster.grid.height, -format_rank, -len(raster.path.name)


def _beginnings(stem: str) -> list[str]:
    """`field` and `field_2024` for `field_2024_small`."""
    return [stem[: separator.start()].casefold() for separator in re.finditer(r"[\W_]+", stem)]


def _has_same_shape(one: Raster, other: Raster) -> bool:
    if one.is_placed and other.is_placed and one.grid.crs == other.grid.crs:
        corner = one.grid.to_pixels(other.grid.to_map(np.zeros(2)))
        if np.abs(corner).max() > _SHAPE_TOLERANCE * max(one.grid.width, one.grid.height):
            return False
    return abs(one.grid.width * other.grid.height / (one.grid.height * other.grid.width) - 1) < _SHAPE_TOLERANCE


def _detail(raster: Raster) -> np.ndarray:
    """A thumbnail without its broad tones, which any two dates of a field share. It is NaN near background."""
    pixels = raster.read(raster.grid.window, range(3 if len(raster.dtypes) > 2 else 1), _THUMBNAIL)
    detail = np.stack([band - cv2.blur(band, (5, 5)) for band in pixels.data.astype(np.float32)])
    if pixels.valid is not None:
        detail[:, cv2.erode(pixels.valid.view(np.uint8), np.ones((7, 7))) == 0] = np.nan
    return np.broadcast_to(detail, (3, *_THUMBNAIL))


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    both = np.isfinite(first + second)
    first, second = first[both].astype(float), second[both].astype(float)
    return float(first @ second / max(np.linalg.norm(first) * np.linalg.norm(second), 1e-30))
