"""Writing a scene's bands as one GeoTIFF."""

import shutil
import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.io import DatasetWriter

from msdetect.cameras.geotags import add_gps_tags
from msdetect.core.bands import COLOUR, INDICES
from msdetect.core.errors import InputError
from msdetect.core.files import atomic
from msdetect.core.grid import MAX_SIDE, Grid, Window
from msdetect.core.parallel import cores, ordered_map
from msdetect.core.progress import track
from msdetect.imagery.opening import source_layers
from msdetect.imagery.scene import Scene
from msdetect.rasters.datasets import span, writable
from msdetect.rasters.mosaic import Mosaic
from msdetect.rasters.opened import OpenedFiles
from msdetect.rasters.provenance import (
    FORMAT_VERSION,
    Origin,
    Provenance,
    append_checksum,
    beside,
    has_valid_checksum,
    relative_path,
)
from msdetect.rasters.raster import MAX_PIXELS, Raster
from msdetect.rasters.warp import between

_BLOCK = (2048, 1024)  # Source tiles on a block's rim are decoded twice, so it is large.
_MAX_WORKERS = 4
_COMPRESSED_SHARE = 0.8  # Of the raw size. Noisy 16-bit bands hardly compress.


class NoSpaceError(InputError):
    """The disk cannot hold the output."""


def storage_options(dtype: np.dtype) -> dict[str, Any]:
    """Lossless, and readable by any GIS. Bands lie apart, so that reading three of seven decodes only three."""
    return {
        "driver": "GTiff",
        "tiled": True,
        "blockxsize": 256,
        "blockysize": 256,
        "interleave": "band",
        "compress": "deflate",
        "zlevel": 1,
        "predictor": 3 if dtype.kind == "f" else 2,
        "bigtiff": "if_safer",
    }


def stack_bytes(scene: Scene, bands: Sequence[str]) -> int:
    """Roughly the size of the file."""
    return int(
        _COMPRESSED_SHARE * scene.grid.width * scene.grid.height * len(bands) * common_type(scene, bands).itemsize
    )


def require_space(target: Path, needed: int) -> None:
    free = shutil.disk_usage(next(folder for folder in target.absolute().parents if folder.exists())).free
    if free < needed:
        raise NoSpaceError(
            f"{target} needs about {needed / 1e9:.1f} GB, but {free / 1e9:.1f} GB is free. Choose another disk with "
            "-o, fewer --bands or a coarser --resolution. `label`, `train` and `count` take the folder as it is."
        )


def refuse_to_lose(target: Path, scene: Scene) -> None:
    """Raise unless `target` is free, or is an unchanged stack of this flight that could be made again."""
    if not target.exists():
        return
    opened = OpenedFiles()
    stack = opened.readable(target)
    record = stack and Provenance.read(stack)
    if not (stack and record) or beside(target, record.flight) != scene.flight:
        cause = "already exists"
    elif not record.unchanged_sources(target, opened):
        cause = "was made from band files that have since been replaced or removed"
    elif not (has_valid_checksum(target) if record.format_version > 1 else _equals_its_sources(stack, record)):
        cause = "has been changed since it was made"
    else:
        return
    raise InputError(f"{target} {cause}. Choose another name, or pass --force to replace it.")


def _equals_its_sources(stack: Raster, record: Provenance) -> bool:
    """A stack of format version 1 has no checksum, so its pixels are compared with what its sources give."""
    layers = source_layers(stack.path, record)
    bands = tuple(band for layer in layers for band in layer.bands)
    sources = Scene(stack.path, (), bands, stack.grid, layers, stack.path, stack.block)
    try:
        for block in stack.grid.window.blocks(*_BLOCK):
            made, stored = sources.read(block, stack.descriptions), stack.read(block, range(len(stack.dtypes)))
            if not np.array_equal(made.data if made.valid is None else made.data * made.valid, stored.data):
                return False
    except InputError:
        return False
    return True


def residuals(scene: Scene, bands: Sequence[str]) -> tuple[dict[str, float | None], dict[str, float | None]]:
    """Each stored band's distance from the reference, before and after alignment, in the scene's pixels."""
    before: dict[str, float | None] = {}
    after: dict[str, float | None] = {}
    for layer, names in scene.layers_for(bands).items():
        figures: list[float | None] = [0.0, 0.0] if layer is scene.layers[0] else [None, None]
        if layer.fit:
            fit = layer.fit()
            scale = float(np.linalg.norm(np.diff(between(fit.grid, scene.grid, np.eye(2)), axis=0))) / 2**0.5
            figures = [value and round(value * scale, 3) for value in (fit.before, fit.after)]
        before |= dict.fromkeys(names, figures[0])
        after |= dict.fromkeys(names, figures[1])
    return before, after


def write_stack(scene: Scene, bands: Sequence[str], target: Path, workers: int | None = None) -> None:
    """Write resolved `bands` on the scene's grid."""
    grid, dtype = scene.grid, common_type(scene, bands)
    if grid.width * grid.height > MAX_PIXELS or max(grid.width, grid.height) > MAX_SIDE:
        raise InputError(f"{target} would have {grid.width} × {grid.height} pixels. Choose a coarser --resolution.")
    workers = workers or min(cores(), _MAX_WORKERS)
    is_colour = tuple(bands[:3]) == COLOUR and dtype == np.uint8
    profile = storage_options(dtype) | _georeference(grid) | {"photometric": "RGB" if is_colour else "MINISBLACK"}
    profile |= {"width": grid.width, "height": grid.height, "count": len(bands), "dtype": dtype, "num_threads": workers}
    with atomic(target) as unfinished, rasterio.Env():
        with writable(unfinished, "w", alpha="unspecified", **profile) as stack:
            stack.descriptions = tuple(bands)
            stack.update_tags(**_tags(scene, bands, target))
            masks = _copy_pixels(scene, bands, stack, workers)
        if masks:
            _add_mask(unfinished, grid, masks)
        add_gps_tags(unfinished, scene.layers[0].raster.tags)
        append_checksum(unfinished)
    Path(f"{target}.ovr").unlink(missing_ok=True)  # GDAL would show the earlier stack's overviews as this one's.


def _copy_pixels(scene: Scene, bands: Sequence[str], stack: DatasetWriter, workers: int) -> dict[Window, bytes]:
    """Returns the compressed validity of each block that has gaps."""
    blocks, masks, has_data = scene.grid.window.blocks(*_BLOCK), {}, False
    parts = ordered_map(partial(scene.read, bands=bands), blocks, workers)
    for pixels, block in zip(track(parts, "Stacking", len(blocks)), blocks):
        stack.write(pixels.data if pixels.valid is None else pixels.data * pixels.valid, window=span(block))
        has_data |= pixels.valid is None or bool(pixels.valid.any())
        if pixels.valid is not None:
            masks[block] = zlib.compress(np.packbits(pixels.valid).tobytes(), 1)
    if not has_data:
        raise InputError(f"{scene.path} has no ground on which all of {','.join(bands)} have data.")
    return masks


def _add_mask(file: Path, grid: Grid, masks: dict[Window, bytes]) -> None:
    """Afterwards, since GDAL's compressing threads confuse a mask's layout with the bands'."""
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), writable(file, "r+") as stack:
        for block in grid.window.blocks(*_BLOCK):
            valid = np.ones((block.height, block.width), np.uint8)
            if block in masks:
                bits = np.frombuffer(zlib.decompress(masks[block]), np.uint8)
                valid = np.unpackbits(bits, count=valid.size).reshape(valid.shape)
            stack.write_mask(valid * np.uint8(255), window=span(block))


def common_type(scene: Scene, bands: Sequence[str]) -> np.dtype:
    """The type that holds every band's values, found without aligning anything."""
    corners = [
        replace(layer, fit=None).read(scene.grid, Window(0, 0, 1, 1), stored, None).data
        for layer, names in scene.layers_for(bands).items()
        if (stored := [name for name in names if name in bands])
    ]
    return np.result_type(*corners, *[np.float32] * any(band in INDICES for band in bands))


def _georeference(grid: Grid) -> dict[str, Any]:
    return {} if grid.transform.is_identity else {"transform": grid.transform, "crs": grid.crs}


def _tags(scene: Scene, bands: Sequence[str], stack: Path) -> dict[str, str]:
    names = {layer.raster: layer.names for layer in scene.layers}
    record = Provenance(
        flight=relative_path(scene.flight, stack),
        sources=[
            Origin.of(file, names[raster], stack)
            for raster in names
            for file in (raster.tiles if isinstance(raster, Mosaic) else [raster])
        ],
        eight_bit=[band for band in bands if scene.is_8_bit(band)],
        date=scene.date,
        is_capture=scene.is_capture,
        is_aligned=any(layer.fit for layer in scene.layers),
        is_tiled=bool(scene.tiles),
        format_version=FORMAT_VERSION,
    )
    camera = {key: value for key, value in scene.layers[0].raster.tags.items() if key.startswith("EXIF_GPS")}
    return camera | record.as_tags()
