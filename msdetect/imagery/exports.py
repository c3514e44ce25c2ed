"""Which images are exports of others: the same picture, saved again in another format, size or CRS."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from msdetect.core.errors import InputError
from msdetect.core.files import file_signature
from msdetect.core.grid import Window
from msdetect.imagery.folders import SUFFIXES
from msdetect.rasters.pixels import Pixels, resized, valid_in_all
from msdetect.rasters.raster import Raster
from msdetect.rasters.warp import between, footprint, read_warped

_WINDOWS, _WINDOW_SIDE = 5, 256
_REDUCED = (64, 64)  # Reducing a window this far removes the marks of JPEG and of resampling.
_SHAPE_TOLERANCE = 0.01
_MIN_SHARED_GROUND = 0.85  # Another CRS turns a mosaic slightly, which widens its frame.
_MIN_CORRELATION = 0.9
_MAX_UNRELATED = 8  # More mosaics of one kind are tiles or samples, and comparing with each would take long.


def find_exports(rasters: Sequence[Raster], named: Collection[Path] = ()) -> dict[Path, Path]:
    """Each export's original, which lies in the same folder. A file in `named` is an export only of its namesake.

    Its name, its ground or its lack of a georeference makes a file a candidate, and the pixels decide.
    """
    folders: defaultdict[Path, _Originals] = defaultdict(_Originals)
    exports = {}
    for raster in sorted(rasters, key=_quality, reverse=True):
        originals = folders[raster.files[0].parent]
        with suppress(InputError):  # A damaged file is reported when it is counted.
            for other in originals.candidates(raster, raster.path in named):
                if _has_same_frame(other, raster) and _correlation(other, raster) > _MIN_CORRELATION:
                    exports[raster.path] = other.path
                    break
        if raster.path not in exports:
            originals.add(raster)
    return exports


class _Originals:
    """The images of one folder that are no exports."""

    def __init__(self) -> None:
        self._by_name: defaultdict[str, list[Raster]] = defaultdict(list)
        self._mosaics: defaultdict[object, list[Raster]] = defaultdict(list)

    def add(self, raster: Raster) -> None:
        self._by_name[raster.path.stem.casefold()].append(raster)
        if raster.is_placed:
            self._mosaics[_kind_of_pixel(raster)].append(raster)

    def candidates(self, raster: Raster, is_named: bool) -> Iterator[Raster]:
        stem = raster.path.stem.casefold()
        yield from self._by_name[stem]
        if is_named:
            return
        for separator in re.finditer(r"[\W_]+", stem):  # `field` may be the original of `field_small` or `field (1)`.
            for other in self._by_name[stem[: separator.start()]]:
                is_better = _quality(other)[:3] > _quality(raster)[:3]
                if is_better or (
                    not raster.is_placed and file_signature(other.files[0]) == file_signature(raster.path)
                ):
                    yield other
        for kind, mosaics in self._mosaics.items():
            if len(mosaics) <= _MAX_UNRELATED and kind != _kind_of_pixel(raster) and "EXIF_Make" not in raster.tags:
                yield from (other for other in mosaics if not raster.is_placed or _has_same_bands(other, raster))


def _quality(raster: Raster) -> tuple[bool, int, int, int]:
    """An original has a georeference, then the most pixels, the least lossy format and the shortest name."""
    suffix = raster.path.suffix.lower()
    format_rank = SUFFIXES.index(suffix) if suffix in SUFFIXES else 0
    return raster.is_placed, raster.grid.width * raster.grid.height, -format_rank, -len(raster.path.name)


def _kind_of_pixel(raster: Raster) -> object:
    return raster.grid.crs, f"{abs(raster.grid.transform.determinant):.2g}"


def _has_same_bands(one: Raster, other: Raster) -> bool:
    return one.dtypes[:3] == other.dtypes[:3] and one.descriptions[:3] == other.descriptions[:3]


def _has_same_frame(original: Raster, export: Raster) -> bool:
    """Whether they cover the same ground or, if either has no georeference, have the same shape."""
    one, other = original.grid, export.grid
    if not (original.is_placed and export.is_placed):
        return abs(one.width * other.height / (one.height * other.width) - 1) < _SHAPE_TOLERANCE
    spanned = footprint(other, one)
    shared = spanned.intersection(one.window)
    return shared.width * shared.height > _MIN_SHARED_GROUND * max(
        spanned.width * spanned.height, one.width * one.height
    )


def _correlation(original: Raster, export: Raster) -> float:
    """Of their fine detail in a few windows. Any two dates of a field share its broad tones."""

    def to_original(points: np.ndarray) -> np.ndarray:
        if original.is_placed and export.is_placed:
            return between(export.grid, original.grid, points)
        return points * original.grid.window[2:] / export.grid.window[2:]

    def read_original(window: Window, shape: tuple[int, int] | None) -> Pixels:
        return original.read(window, _picture_bands(original), shape)

    details = []
    for window in export.grid.window.spread(_WINDOWS, _WINDOW_SIDE, _WINDOW_SIDE):
        whole = read_warped(read_original, original.grid.window, to_original, window, (window.height, window.width))
        pair = resized(whole, _REDUCED), export.read(window, _picture_bands(export), _REDUCED)
        valid = valid_in_all([pixels.valid for pixels in pair])
        is_inner = np.ones(_REDUCED, bool) if valid is None else cv2.erode(valid.view(np.uint8), np.ones((7, 7))) > 0
        details.append([_detail(pixels)[:, is_inner].ravel() for pixels in pair])
    first, second = np.hstack(details)
    return float(first @ second / max(np.linalg.norm(first) * np.linalg.norm(second), 1e-30))


def _picture_bands(raster: Raster) -> list[int]:
    return [0, 1, 2] if len(raster.dtypes) > 2 else [0]


def _detail(pixels: Pixels) -> np.ndarray:
    bands = np.broadcast_to(pixels.data, (3, *_REDUCED)).astype(float)
    return np.stack([band - cv2.blur(band, (5, 5)) for band in bands])
