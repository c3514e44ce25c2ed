"""One raster file, read by window, with whatever marks its background turned into a validity mask."""

import itertools
import re
import threading
import weakref
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import cv2
import numpy as np
from cachetools import cached
from rasterio.crs import CRS
from rasterio.dtypes import dtype_rev, typename_fwd
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.errors import CRSError
from rasterio.io import DatasetReader

from msdetect.core.errors import InputError
from msdetect.core.files import file_signature, fingerprint
from msdetect.core.grid import MAX_SIDE, Grid, Window, is_local
from msdetect.rasters import photos
from msdetect.rasters.blocks import check_blocks
from msdetect.rasters.borders import Border, find_border
from msdetect.rasters.datasets import borrowed, local_files, open_dataset, readable, release, span
from msdetect.rasters.pixels import Pixels, resized, valid_in_all

MAX_PIXELS = 50 * 10**9
MAX_PHOTO_PIXELS = 2 * 10**9
MAX_BANDS = 64
MAX_BLOCK_BYTES = 1 << 30
_MAX_RESIZED_PIXELS = 16 << 20  # GDAL shrinks larger windows itself: more slowly, but piece by piece.
_SIGNED_WHOLE_PIXELS = 1 << 19
_SIGNED_PARTS, _MOST_SIGNED_PARTS = 12, 256  # Parts of one colour, such as a border, are passed over.
_DATE_TAGS = ("EXIFDATETIMEORIGINAL", "ACQUISITIONDATETIME", "ACQUISITIONDATE", "TIFFTAGDATETIME")
_GLINT = np.ones((9, 9), np.uint8)  # A smaller patch of saturated pixels is a bright object, not background.


class Raster:
    """Bands are numbered from 0. `alpha` is for the caller to set, since files flag it wrongly or not at all."""

    files: tuple[Path, ...] = ()
    alpha: int | None = None
    nodata: float | None = None
    overviews: tuple[int, ...] = ()
    orientation: int | None = None  # From EXIF, for a photograph that is decoded whole.
    xmp = ""
    _is_photo = False
    _palette: np.ndarray | None = None

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise InputError(f"{path} does not exist. Check the name and the folder.")
        self.path, self.files = path, tuple(local_files(path))
        self._address = str(path.absolute())
        with readable(path), open_dataset(self._address) as dataset:
            self._describe(dataset, path.with_suffix(".prj"))
            if dataset.driver == "GTiff":
                check_blocks(path, dataset)
                self._join_pages(dataset)
            elif dataset.driver in photos.DRIVERS:
                self._describe_photo(dataset)
        self._own_handles()

    def _describe(self, dataset: DatasetReader, prj_file: Path | None) -> None:
        _check_size(self.path, dataset)
        self.tags: dict[str, str] = dataset.tags(ns="IMAGERY") | dataset.tags() | dataset.tags(ns="EXIF")
        self.xmp = "".join(map("=".join, dataset.tags(ns="xml:XMP").items()))
        self.grid = Grid(dataset.width, dataset.height, dataset.transform, _crs(self.path, dataset, prj_file))
        self.descriptions: list[str] = [text or "" for text in dataset.descriptions]
        self.colours: list[ColorInterp] = list(dataset.colorinterp)
        self.dtypes = [np.dtype(name) for name in dataset.dtypes]
        self.nodata = dataset.nodata
        self.block: tuple[int, int] = dataset.block_shapes[0][::-1]
        self.overviews = () if dataset.driver in photos.DRIVERS else tuple(dataset.overviews(1))
        self._has_mask = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]
        if self.colours == [ColorInterp.palette]:
            self._palette = np.array(list(dataset.colormap(1).values()), np.uint8).T
            self.descriptions, self.nodata = ["R", "G", "B", "alpha"], None
            self.dtypes = [np.dtype(np.uint8)] * 4

    def _describe_photo(self, dataset: DatasetReader) -> None:
        self._is_photo, self.block = True, (256, 256)  # It is read from memory, or from a copy in such tiles.
        if dataset.width * dataset.height * dataset.count * self.dtypes[0].itemsize > photos.MAX_WHOLE_BYTES:
            return
        turn = self.tags.get("EXIF_Orientation", "")
        self.orientation = int(turn) if turn.isdigit() and int(turn) and not self.is_placed else 1
        if self.orientation >= 5:
            self.grid = Grid(dataset.height, dataset.width)
        self._has_mask = False

    def _join_pages(self, dataset: DatasetReader) -> None:
        """Read a TIFF with one band a page as one raster."""
        if dataset.count > 1 or not dataset.subdatasets:
            return
        if len(dataset.subdatasets) > MAX_BANDS:
            raise InputError(f"{self.path} has over {MAX_BANDS} pages. Export only the bands that you need.")
        pages = []
        for number in range(1, len(dataset.subdatasets) + 1):
            with open_dataset(address := f"GTIFF_DIR:{number}:{self._address}") as page:
                if page.shape == dataset.shape and page.count == 1:
                    title = page.descriptions[0] or page.tags().get("TIFFTAG_IMAGEDESCRIPTION", "")
                    pages.append((address, page.dtypes[0], title))
        bands = "".join(
            f'<VRTRasterBand dataType="{typename_fwd[dtype_rev[dtype]]}"><SimpleSource>'
            f"<SourceFilename>{escape(address)}</SourceFilename></SimpleSource></VRTRasterBand>"
            for address, dtype, _ in pages
        )
        size = f'rasterXSize="{dataset.width}" rasterYSize="{dataset.height}"'
        self._address, self._has_mask = f"<VRTDataset {size}>{bands}</VRTDataset>", False
        self.dtypes = [np.dtype(dtype) for _, dtype, _ in pages]
        self.descriptions = [title for *_, title in pages]
        self.colours = [ColorInterp.undefined] * len(pages)

    def _own_handles(self) -> None:
        self._owner = object()
        weakref.finalize(self, release, self._owner)  # Windows cannot replace a file that is open.

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._own_handles()

    @property
    def is_placed(self) -> bool:
        """Whether it has a georeference or at least a world file."""
        return not self.grid.transform.is_identity

    @property
    def date(self) -> str | None:
        """When it was photographed, as YYYY-MM-DD, if its tags tell."""
        tags = {key.upper().replace("_", ""): value for key, value in self.tags.items()}
        dates = (re.match(r"(2\d{3})[:-]([01]\d)[:-]([0-3]\d)", tags.get(key, "")) for key in _DATE_TAGS)
        return next(("-".join(date.groups()) for date in dates if date), None)

    @property
    def may_have_gaps(self) -> bool:
        """Whether any pixel can be invalid."""
        is_marked = self._has_mask or self.alpha is not None or self.nodata is not None
        return is_marked or self.dtypes[0].kind == "f" or self._border is not None

    @cached_property
    def _border(self) -> Border | None:
        return _border_of(self)

    @cached_property
    def signature(self) -> str:
        """A short digest of the grid and of a sample of the pixels, or of a photograph's bytes."""
        if self._is_photo:
            return fingerprint(self.grid.signature, file_signature(self.path))
        bands, whole = range(len(self.dtypes)), self.grid.window
        if whole.width * whole.height <= _SIGNED_WHOLE_PIXELS:
            return fingerprint(self.grid.signature, self._fetch(whole, bands).tobytes())
        parts = (self._fetch(window, bands) for window in whole.spread(_MOST_SIGNED_PARTS, 64, 2))
        varied = (part.tobytes() for part in parts if np.ptp(np.nan_to_num(part), axis=(1, 2)).any())
        return fingerprint(self.grid.signature, *itertools.islice(varied, _SIGNED_PARTS))

    @cached_property
    def sample(self) -> np.ndarray:
        """(bands, n) values from all over the raster, leaving out pixels whose last band is blank."""
        bands = range(len(self.dtypes))
        values = np.empty((len(bands), 0))
        for across in (4, 24):  # Look more closely only if the first look finds just background.
            spots = (np.arange(across) + 0.5) / across
            corners = [(int(x * self.grid.width), int(y * self.grid.height)) for y in spots for x in spots]
            windows = [Window(x, y, x + 64, y + 64).intersection(self.grid.window) for x, y in corners]
            values = np.hstack([self._fetch(window, bands).reshape(len(bands), -1) for window in windows])
            values = values[:, np.isfinite(values[-1]) & (values[-1] != 0) & (values[-1] != self._impossible_value)]
            if values.size:
                break
        return values

    def read(self, window: Window, bands: Sequence[int], shape: tuple[int, int] | None = None) -> Pixels:
        """A window inside the grid, resampled to `shape` (height, width) if given. Invalid pixels are 0."""
        if self._border and self._border.covers(window):
            size = shape or (window.height, window.width)
            return Pixels(np.zeros((len(bands), *size), np.result_type(*self.dtypes)), np.zeros(size, bool))
        shrunk = shape if shape and self._gdal_should_shrink(window, shape) else None
        pixels = self._read(window, bands, shrunk, self._border)
        return resized(pixels, shape) if shape else pixels

    def _read(
        self, window: Window, bands: Sequence[int], shape: tuple[int, int] | None = None, border: Border | None = None
    ) -> Pixels:
        near_border = border.near(window, shape or (window.height, window.width)) if border else None
        needs_all_bands = self.nodata is not None and self._impossible_value is None
        extra = self._image_bands if needs_all_bands or near_border is not None else []
        fetched = [*bands, *(band for band in (*extra, self.alpha) if band is not None and band not in bands)]
        values = self._fetch(window, fetched, shape)
        data = values[: len(bands)]
        masks = [self._dataset_mask(window, shape)]
        if self.alpha is not None:
            masks.append(values[fetched.index(self.alpha)] > 0)
        if border and near_border is not None:
            masks.append(border.ground(values[[fetched.index(band) for band in extra]], near_border))
        if needs_all_bands:
            masks.append(self._not_background([values[fetched.index(band)] for band in extra]))
        elif self.nodata is not None:
            masks.append((data != data.dtype.type(self.nodata)).all(axis=0))
        if data.dtype.kind == "f":
            masks.append(np.isfinite(data).all(axis=0))
        valid = valid_in_all(masks)
        if valid is not None:
            np.copyto(data, 0, where=~valid)
        return Pixels(data, valid)

    @property
    def _image_bands(self) -> list[int]:
        return [band for band in range(len(self.dtypes)) if band != self.alpha]

    @property
    def _impossible_value(self) -> float | None:
        """The nodata value, unless it is black or white, which one band of a real pixel can be too."""
        return None if self.nodata in (0, 255, 65535) else self.nodata

    def _not_background(self, layers: list[np.ndarray]) -> np.ndarray | None:
        blank = layers[0] == int(self.nodata or 0)
        if not blank.any():
            return None
        for layer in layers[1:]:
            blank &= layer == int(self.nodata or 0)
        return cv2.morphologyEx(blank.view(np.uint8), cv2.MORPH_OPEN, _GLINT) == 0 if self.nodata else ~blank

    def _gdal_should_shrink(self, window: Window, shape: tuple[int, int]) -> bool:
        if self.orientation or self._palette is not None or window.width < 2 * shape[1]:
            return False
        return bool(self.overviews) or window.width * window.height > _MAX_RESIZED_PIXELS

    def _fetch(self, window: Window, bands: Sequence[int], shape: tuple[int, int] | None = None) -> np.ndarray:
        stored = list(bands) if self._palette is None else [0]
        with readable(self.path):
            if self.orientation:
                whole = photos.decoded(self._owner, self._address, self.orientation)
                values = whole[(stored, *window.slices_in(self.grid.window))]
            else:
                values = self._decode(window, stored, shape)
        return values if self._palette is None else self._palette[list(bands)].take(values[0], axis=1, mode="clip")

    def _dataset(self) -> AbstractContextManager[DatasetReader]:
        return borrowed(self._owner, photos.tiled_copy(self.path, self.signature) if self._is_photo else self._address)

    def _decode(self, window: Window, bands: list[int], shape: tuple[int, int] | None) -> np.ndarray:
        with self._dataset() as dataset:
            read = partial(dataset.read, window=span(window), resampling=Resampling.average)
            if len(set(self.dtypes)) > 1:
                return np.stack([read(band + 1, out_shape=shape) for band in bands])
            return read([band + 1 for band in bands], out_shape=shape and (len(bands), *shape))

    def _dataset_mask(self, window: Window, shape: tuple[int, int] | None) -> np.ndarray | None:
        if not self._has_mask:
            return None
        with readable(self.path), self._dataset() as dataset:
            return dataset.read_masks(1, window=span(window), out_shape=shape) > 0


@cached(weakref.WeakKeyDictionary(), key=lambda raster: raster, condition=threading.Condition())
def _border_of(raster: Raster) -> Border | None:
    """One thread searches while the others wait."""
    return find_border(partial(raster._read, bands=raster._image_bands), raster.grid.window, raster.block)


def _crs(path: Path, dataset: DatasetReader, prj_file: Path | None) -> str | None:
    if dataset.transform.is_identity:
        return None
    if dataset.transform.is_degenerate:
        raise InputError(f"{path} has a pixel size of zero. Correct its world file or export it again.")
    crs = dataset.crs
    if not crs and prj_file and prj_file.is_file():
        try:
            crs = CRS.from_wkt(prj_file.read_text(encoding="utf-8-sig", errors="replace"))
        except CRSError as error:
            raise InputError(f"{prj_file} does not hold a coordinate system. Export it again, or delete it.") from error
    return crs.to_wkt() if crs and (crs.is_projected or crs.is_geographic or is_local(crs.to_wkt())) else None


def _check_size(path: Path, dataset: DatasetReader) -> None:
    limit = MAX_PHOTO_PIXELS if dataset.driver in photos.DRIVERS else MAX_PIXELS
    if dataset.width * dataset.height > limit or max(dataset.shape) > MAX_SIDE or dataset.count > MAX_BANDS:
        raise InputError(
            f"{path} has {dataset.width} × {dataset.height} pixels in {dataset.count} bands. The limits are "
            f"{limit // 10**9} gigapixels, {MAX_SIDE:,} pixels a side and {MAX_BANDS} bands. Export it in parts."
        )
    if not dataset.count or dataset.dtypes[0].startswith("complex"):
        raise InputError(f"{path} holds no bands of real numbers. Export it as integers or floats.")
    rows, columns = dataset.block_shapes[0]
    if rows * columns * dataset.count * np.dtype(dataset.dtypes[0]).itemsize > MAX_BLOCK_BYTES:
        raise InputError(f"{path} is stored in pieces of over 1 GB. Export it as a tiled GeoTIFF.")
