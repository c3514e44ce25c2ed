"""JPEG, PNG and WebP files, which cannot be decoded by window."""

import threading
from pathlib import Path

import cv2
import numpy as np
import rasterio
import rasterio.shutil
from cachetools import LRUCache, cached

from msdetect.core.files import atomic, cache_folder, fingerprint
from msdetect.rasters.datasets import damaged, open_dataset, small_block_cache

DRIVERS = ("JPEG", "PNG", "WEBP")
MAX_WHOLE_BYTES = 192 << 20
_KEPT_BYTES = 64 << 20
# Without these, GDAL fills in the rest of a truncated picture without a word.
_STRICT = {"GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE", "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO"}

_copy_lock, _decoding = threading.Lock(), threading.Condition()
# Two photographs of any size always fit.
_recent: LRUCache[object, np.ndarray] = LRUCache(_KEPT_BYTES, lambda data: min(data.nbytes, _KEPT_BYTES // 2))


@cached(_recent, condition=_decoding)
def decoded(owner: object, address: str, orientation: int) -> np.ndarray:
    """All bands, turned by an EXIF orientation as viewers show them. The threads of one `owner` share the result."""
    with rasterio.Env(**_STRICT), open_dataset(address) as dataset:
        is_plain_jpeg = dataset.driver == "JPEG" and dataset.count == 3 and dataset.dtypes[0] == "uint8"
        data = _decode_jpeg(Path(address)) if is_plain_jpeg else dataset.read()
    if orientation >= 5:
        data = data.transpose(0, 2, 1)
    return data[:, :: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def forget_decoded() -> None:
    """Free the photographs that are kept decoded, so that a finished one does not lie beside the next."""
    with _decoding:
        _recent.clear()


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


def tiled_copy(path: Path, signature: str) -> str:
    """A GeoTIFF in the cache with the pixels of a picture too large to hold in memory. A renamed one keeps it."""
    copy = cache_folder("tiled") / f"{fingerprint(signature, path.stat().st_mtime_ns)}.tif"
    storage = {"driver": "GTiff", "tiled": True, "compress": "zstd", "zstd_level": 1, "bigtiff": "yes"}
    with _copy_lock:
        if not copy.exists():
            with atomic(copy) as unfinished, rasterio.Env(**_STRICT), open_dataset(str(path.absolute())) as dataset:
                try:
                    with small_block_cache():
                        rasterio.shutil.copy(dataset, unfinished, **storage)
                except rasterio._err.CPLE_BaseError as error:
                    raise damaged(path) from error
    return str(copy)
