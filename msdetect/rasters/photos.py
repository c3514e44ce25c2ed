"""JPEG and PNG files, which cannot be decoded by window."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

import cv2
import numpy as np
import rasterio
import rasterio.shutil

from msdetect.core.files import atomic, cache_folder, fingerprint
from msdetect.rasters.datasets import damaged, open_dataset

MAX_WHOLE_BYTES = 192 << 20
_KEPT_BYTES = 64 << 20
# Without these, GDAL fills in the rest of a truncated picture without a word.
_STRICT = {"GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE", "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO"}

_lock = threading.Lock()
_copy_lock = threading.Lock()
_recent: OrderedDict[object, tuple[int, Future[np.ndarray]]] = OrderedDict()


def decoded_once(key: object, size: int, decode: Callable[[], np.ndarray]) -> np.ndarray:
    """The result of `decode`, shared among threads and kept while it is one of the latest."""
    with _lock:
        is_new = key not in _recent
        _, result = _recent.setdefault(key, (size, Future()))
        _recent.move_to_end(key)
        while len(_recent) > 2 and sum(kept for kept, _ in _recent.values()) > _KEPT_BYTES:
            _recent.popitem(last=False)
    if is_new:
        try:
            result.set_result(decode())
        except BaseException as error:
            result.set_exception(error)
            with _lock:
                _recent.pop(key, None)
    return result.result()


def decode(address: str, orientation: int) -> np.ndarray:
    """All bands, turned by an EXIF orientation as viewers and labelling programs show them."""
    with rasterio.Env(**_STRICT), open_dataset(address) as dataset:
        is_plain_jpeg = dataset.driver == "JPEG" and dataset.count == 3 and dataset.dtypes[0] == "uint8"
        data = _decode_jpeg(Path(address)) if is_plain_jpeg else dataset.read()
    if orientation >= 5:
        data = data.transpose(0, 2, 1)
    return data[:, :: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def _decode_jpeg(path: Path) -> np.ndarray:
    """This takes a fifth of GDAL's time and, unlike OpenCV and Pillow, refuses corrupt data."""
    from simplejpeg import decode_jpeg

    try:
        picture = decode_jpeg(path.read_bytes(), strict=True)
    except ValueError as error:
        raise damaged(path) from error
    planes = np.empty((3, *picture.shape[:2]), np.uint8)
    cv2.split(picture, list(planes))
    return planes


def tiled_copy(path: Path) -> str:
    """A GeoTIFF in the cache with the pixels of a picture too large to hold in memory."""
    copy = cache_folder("tiled") / f"{fingerprint(path)}.tif"
    with _copy_lock:
        if not copy.exists():
            with atomic(copy) as unfinished, rasterio.Env(**_STRICT), open_dataset(str(path.absolute())) as dataset:
                try:
                    rasterio.shutil.copy(
                        dataset, unfinished, driver="GTiff", tiled=True, compress="zstd", zstd_level=1, bigtiff="yes"
                    )
                except rasterio._err.CPLE_BaseError as error:
                    raise damaged(path) from error
    return str(copy)
