"""Reduced copies, in the cache, of large scenes that have none of their own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from rasterio.enums import Resampling

from msdetect import __version__
from msdetect.core.bands import ALPHA
from msdetect.core.files import atomic, cache_folder, fingerprint
from msdetect.core.grid import Window
from msdetect.core.parallel import ordered_map
from msdetect.core.progress import track
from msdetect.imagery.scene import Scene
from msdetect.imagery.stacking import common_type, storage_options
from msdetect.rasters.datasets import span, writable
from msdetect.rasters.layers import Layer
from msdetect.rasters.pixels import Pixels
from msdetect.rasters.raster import Raster

_FACTOR = 4
_SMALL_PIXELS = 4e6  # So few can be read whole for one map tile.
_BLOCK = 256
_PIECE_PIXELS = 2 << 20


def needs_overviews(scene: Scene) -> bool:
    return _is_slow(scene) and not _cached(scene).is_file()


def with_overviews(scene: Scene) -> Scene:
    """The same scene, read from the reduced copy wherever that is fine enough."""
    return _viewed(scene, fingerprint(copy)) if _is_slow(scene) and (copy := _cached(scene)).is_file() else scene


def build_overviews(scene: Scene) -> None:
    """The scene's bands at a quarter of their size, then its validity, with overviews of their own."""
    whole = _reduced(scene.grid.window)
    dtype = common_type(scene, scene.bands)
    profile = {"width": whole.width, "height": whole.height, "count": len(scene.bands) + 1, "dtype": dtype}
    layout = storage_options(dtype) | {"compress": "zstd", "zstd_level": 1, "photometric": "MINISBLACK"}
    strips = scene.grid.window.blocks(scene.grid.width, _BLOCK * _FACTOR)
    with atomic(_cached(scene)) as draft, writable(draft, "w", **profile, **layout) as copy:
        for strip in track(strips, "Preparing the map", len(strips)):
            copy.write(_shrunk(scene, strip, dtype), window=span(_reduced(strip)))
        levels = math.ceil(math.log2(max(whole.width, whole.height) / _BLOCK))
        copy.build_overviews([2**level for level in range(1, levels + 1)], Resampling.average)


def _shrunk(scene: Scene, strip: Window, dtype: np.dtype) -> np.ndarray:
    frame = _reduced(strip)
    planes = np.zeros((len(scene.bands) + 1, frame.height, frame.width), dtype)
    width = _FACTOR * math.ceil(max(scene.block[0], _PIECE_PIXELS / strip.height) / _FACTOR)  # Strips stay whole.

    def shrink(piece: Window) -> None:
        place = _reduced(piece)
        pixels = scene.read(piece, shape=(place.height, place.width))
        planes[:-1, *place.slices_in(frame)] = pixels.data
        planes[-1, *place.slices_in(frame)] = 1 if pixels.valid is None else pixels.valid

    for _ in ordered_map(shrink, strip.blocks(width, _FACTOR * math.ceil(_PIECE_PIXELS / width / _FACTOR))):
        pass
    return planes


def _is_slow(scene: Scene) -> bool:
    return scene.grid.width * scene.grid.height / max(scene.overviews, default=1) ** 2 > _SMALL_PIXELS


def _cached(scene: Scene) -> Path:
    return cache_folder("overviews") / f"{fingerprint(__version__, scene.bands, scene.grid, *scene.files)}.tif"


def _reduced(window: Window) -> Window:
    return Window(*(edge // _FACTOR for edge in window[:2]), *(math.ceil(edge / _FACTOR) for edge in window[2:]))


@lru_cache(maxsize=8)
def _viewed(scene: Scene, _version: str) -> Scene:
    raster = Raster(_cached(scene))
    layer = Layer(raster, (*scene.bands, ALPHA), [band for band in scene.bands if scene.is_8_bit(band)])
    parts = {part.name: getattr(scene, part.name) for part in fields(scene)}
    return _Pyramid(**parts, reduced=replace(scene, grid=raster.grid, layers=[layer]))


@dataclass(frozen=True, eq=False, kw_only=True)
class _Pyramid(Scene):
    """One scene at both sizes, so that every zoom gets the same stretch."""

    reduced: Scene

    def read(self, window: Window, bands: Sequence[str] | None = None, shape: tuple[int, int] | None = None) -> Pixels:
        if shape is None or window.width * window.height < (_FACTOR - 1) ** 2 * shape[0] * shape[1]:
            return super().read(window, bands, shape)
        return self.reduced.read(_reduced(window), bands, shape)
