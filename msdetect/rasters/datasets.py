"""GDAL datasets: opened from local files only, and kept for the next read."""

import os
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import rasterio
from rasterio.env import get_gdal_config, set_gdal_config
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader, DatasetWriter

from msdetect.core.errors import InputError
from msdetect.core.grid import Window

_DRIVERS = ["GTiff", "PNG", "JPEG", "BMP", "WEBP", "JP2OpenJPEG"]
_MAX_IDLE = 48  # Far below any system's limit on open files.
_MAX_VRT_DEPTH = 4
_BLOCK_CACHE_BYTES = 8 << 20  # GDAL's default, 5% of the machine's memory, fills with blocks never read again.
_MAX_BLOCK_CACHE_BYTES = 400 << 20

_lock = threading.RLock()
_idle: list[tuple[object, DatasetReader]] = []
_cache_lock = threading.Lock()
_block_cache_bytes, _callers_cache_bytes, _cache_users = _BLOCK_CACHE_BYTES, 0, 0
if hasattr(os, "register_at_fork"):  # A forked process would share each open file's position with its parent.
    os.register_at_fork(after_in_child=_idle.clear)


class _Reader(DatasetReader):
    def _has_gcps_or_rpcs(self) -> bool:
        """rasterio asks this only to decide whether to warn of a missing georeference, which photographs never have."""
        return True


def open_dataset(address: str) -> DatasetReader:
    """An image file, whatever its suffix, or a VRT that has passed `local_files`."""
    is_virtual = address.startswith("<VRTDataset") or address.lower().endswith(".vrt")
    with rasterio.Env():
        return _Reader(address, driver=["VRT"] if is_virtual else _DRIVERS, sharing=False)


@contextmanager
def writable(path: Path, mode: str, **profile: object) -> Iterator[DatasetWriter]:
    """Open a raster for writing, with or without a georeference."""
    with quietly():
        dataset = rasterio.open(path.absolute(), mode, **profile)
    with small_block_cache(), dataset:
        yield dataset


def span(window: Window) -> tuple[tuple[int, int], tuple[int, int]]:
    """A window as rasterio takes it."""
    return (window.top, window.bottom), (window.left, window.right)


@contextmanager
def borrowed(owner: object, address: str) -> Iterator[DatasetReader]:
    """An open dataset that no other thread is using."""
    with _lock:
        found = [index for index, (holder, _) in enumerate(_idle) if holder is owner]
        dataset = _idle.pop(found[-1])[1] if found else open_dataset(address)
    try:
        with small_block_cache():
            yield dataset
    finally:
        with _lock:
            _idle.append((owner, dataset))
            closed = [entry for entry in _idle if entry[1].closed]
            for entry in closed or _idle[:-_MAX_IDLE]:
                entry[1].close()
                _idle.remove(entry)


def release(owner: object) -> None:
    """Close an owner's idle datasets. The list stays as it is, since the garbage collector may call at any time."""
    for holder, dataset in list(_idle):
        if holder is owner:
            dataset.close()


def reserve_block_cache(extra_bytes: int) -> None:
    """Let `small_block_cache` keep this much more, for files whose blocks are read several times."""
    global _block_cache_bytes
    _block_cache_bytes = max(_block_cache_bytes, min(_BLOCK_CACHE_BYTES + extra_bytes, _MAX_BLOCK_CACHE_BYTES))


@contextmanager
def small_block_cache() -> Iterator[None]:
    """Limit GDAL's cache of decoded blocks, unless the environment sets its size.

    The limit holds for the whole process, so the last thread to leave puts the caller's own limit back.
    """
    global _cache_users, _callers_cache_bytes
    with _cache_lock:
        if not _cache_users:
            _callers_cache_bytes = get_gdal_config("GDAL_CACHEMAX")
        _cache_users += 1
        if "GDAL_CACHEMAX" not in os.environ:
            set_gdal_config("GDAL_CACHEMAX", min(_block_cache_bytes, _callers_cache_bytes))
    try:
        yield
    finally:
        with _cache_lock:
            _cache_users -= 1
            if not _cache_users:
                set_gdal_config("GDAL_CACHEMAX", _callers_cache_bytes)


@contextmanager
def readable(path: Path) -> Iterator[None]:
    """Turn GDAL's complaints into a message about the file."""
    try:
        yield
    except RasterioError as error:
        raise damaged(path) from error


def damaged(path: Path) -> InputError:
    return InputError(
        f"{path} cannot be read: it is truncated or damaged, or not a TIFF, PNG, JPEG, JPEG 2000, BMP, "
        "WebP or VRT image. "
        "Copy or export it again."
    )


def local_files(path: Path, depth: int = 0) -> list[Path]:
    """The file and any that it refers to. GDAL would follow an address in a VRT, so each must be an image on disk."""
    sidecars = [Path(f"{path}{suffix}") for suffix in (".ovr", ".OVR", ".msk", ".MSK")]
    sources = _vrt_sources(path, depth) if path.suffix.lower() == ".vrt" else []
    found = [file for source in sources for file in local_files(source, depth + 1)]
    for file in (path, *filter(Path.exists, sidecars)):
        with readable(file), open_dataset(str(file.absolute())) as dataset:
            if dataset.tags(ns="OVERVIEWS"):  # It can name any file or address, and GDAL would open that.
                raise InputError(f"{file} refers to overviews kept elsewhere. Export it again as one GeoTIFF.")
    return [path, *found]


def _vrt_sources(path: Path, depth: int) -> list[Path]:
    try:
        root = ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise damaged(path) from error
    remedy = "msdetect reads only images on this computer. Export the mosaic as a GeoTIFF."
    text = ElementTree.tostring(root, encoding="unicode")
    if depth > _MAX_VRT_DEPTH or re.search(r"(?i)/vsi|://|(RPC|GeoLoc)Transformer|Source(Filename|Dataset)=", text):
        raise InputError(f"{path} refers to something other than image files. {remedy}")
    sources = []
    for element in root.iter():
        if element.tag.lower() in ("sourcefilename", "sourcedataset"):
            name = element.text or ""
            is_relative = {key.lower(): value for key, value in element.items()}.get("relativetovrt") == "1"
            source = path.parent / name if is_relative else Path(name)
            if re.match(r"\w\w+:|[\\/]{2}|<", name) or not source.is_file():
                raise InputError(f"{path} refers to {name}, which is not a file here. {remedy}")
            sources.append(source)
    return list(dict.fromkeys(sources))


@contextmanager
def quietly() -> Iterator[None]:
    """Hide rasterio's warning that pixels have no georeference, for the length of the block."""
    with _lock, warnings.catch_warnings():  # The lock makes the change of filters safe among threads.
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        yield
