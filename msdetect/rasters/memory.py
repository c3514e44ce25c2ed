"""Rasters that the caller holds: an array, or an open rasterio dataset."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader

from msdetect.core.errors import InputError
from msdetect.core.grid import MAX_SIDE, Grid, Window
from msdetect.rasters.datasets import small_block_cache
from msdetect.rasters.raster import MAX_BANDS, Raster

_COLOURS = [ColorInterp.red, ColorInterp.green, ColorInterp.blue]


class ArrayRaster(Raster):
    """An array of (height, width, bands) or (height, width). It is not copied, and its masked pixels are invalid."""

    def __init__(self, array: np.ndarray, name: str, descriptions: Sequence[str] = ()) -> None:
        _check_array(array)
        array = np.atleast_3d(array)
        height, width, count = array.shape
        self._array, self._has_mask = array, np.ma.is_masked(array)
        self.path, self.grid, self.block = Path(name), Grid(width, height), (1, 1)
        self.descriptions = list(descriptions) or [""] * count
        self.colours = [*_COLOURS[: count * (count >= 3)], *[ColorInterp.undefined] * count][:count]
        self.dtypes = [np.dtype(np.float32 if array.dtype == np.float16 else array.dtype.name)] * count
        self.tags = {}

    def _fetch(self, window: Window, bands: Sequence[int], shape: tuple[int, int] | None = None) -> np.ndarray:
        part = np.ma.getdata(self._array)[window.slices_in(self.grid.window)]
        return np.stack([part[..., band] for band in bands], dtype=self.dtypes[0])

    def _dataset_mask(self, window: Window, shape: tuple[int, int] | None) -> np.ndarray | None:
        """A pixel is masked if all its bands are, since one band of a real pixel can equal a nodata value."""
        if not self._has_mask:
            return None
        return np.asarray(~np.ma.getmaskarray(self._array[window.slices_in(self.grid.window)]).all(axis=2))

    def _gdal_should_shrink(self, window: Window, shape: tuple[int, int]) -> bool:
        return False


class DatasetRaster(Raster):
    """A dataset that the caller has opened and will close. Threads take turns to read it."""

    def __init__(self, dataset: DatasetReader) -> None:
        self.path = Path(Path(dataset.name.rstrip(")")).name or "dataset")
        self._open_dataset, self._lock = dataset, threading.Lock()
        with self._dataset():
            self._describe(dataset, None)

    @contextmanager
    def _dataset(self) -> Iterator[DatasetReader]:
        with self._lock, small_block_cache():
            if self._open_dataset.closed:
                raise InputError(f"The dataset {self.path} is closed. Keep it open for as long as you use its scene.")
            yield self._open_dataset


def _check_array(array: np.ndarray) -> None:
    if array.dtype.kind not in "uif":
        raise InputError(f"The array holds values of the type {array.dtype}. Give integers or floats.")
    if array.ndim not in (2, 3) or not array.size or max(array.shape) > MAX_SIDE or array[0, 0].size > MAX_BANDS:
        raise InputError(
            f"The array has the shape {array.shape}. It must be (height, width, bands), with at most {MAX_BANDS} "
            "bands. If its bands come first, as rasterio reads them, give numpy.moveaxis(array, 0, -1)."
        )
