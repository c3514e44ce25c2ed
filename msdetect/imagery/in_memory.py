"""Scenes of images that a program already holds."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from rasterio.io import DatasetReader, DatasetWriter
from rasterio.vrt import WarpedVRT

from msdetect.core.errors import InputError
from msdetect.imagery.naming import name_bands
from msdetect.imagery.scene import Scene
from msdetect.rasters.layers import Layer
from msdetect.rasters.memory import ArrayRaster, DatasetRaster
from msdetect.rasters.raster import Raster

if TYPE_CHECKING:
    from PIL.Image import Image

InMemory: TypeAlias = "np.ndarray | Image | DatasetReader | DatasetWriter | WarpedVRT"


def scene_in_memory(source: InMemory, source_bands: str | Sequence[str] | None = None) -> Scene:
    """Make a scene of an array, a PIL image or an open rasterio dataset. Nothing is written to disk.

    An array is (height, width, bands) or (height, width), and may be masked. A dataset keeps its georeference, nodata
    and band names. `source_bands` names the bands in order; three bands without names are red, green and blue.
    """
    raster = _raster_of(source)
    return Scene.of_layer(Layer(raster, name_bands(raster, source_bands)))


def _raster_of(source: InMemory) -> Raster:
    if isinstance(source, np.ndarray):
        return ArrayRaster(source, "array")
    if isinstance(source, DatasetReader | DatasetWriter | WarpedVRT):
        return Raster(Path(source.name)) if _is_plain_file(source) else DatasetRaster(source)
    return _picture_raster(source)


def _is_plain_file(dataset: DatasetReader) -> bool:
    """Such a file is opened again, so that threads can read it at once and the caller can close it."""
    is_as_stored = type(dataset) is DatasetReader and not dataset.options and dataset.driver == "GTiff"
    return is_as_stored and Path(dataset.name).is_file()


def _picture_raster(image: "Image") -> Raster:
    from PIL import Image, ImageOps

    if not isinstance(image, Image.Image):
        raise InputError(
            f"A scene cannot be made of a {type(image).__name__}. "
            "Give a path, a NumPy array, a PIL image or an open rasterio dataset."
        )
    name = Path(getattr(image, "filename", "") or "image").name
    upright = ImageOps.exif_transpose(image)
    if upright.getbands() in (("L",), ("I",), ("F",)):
        return ArrayRaster(np.asarray(upright), name)
    if upright.has_transparency_data:
        return ArrayRaster(np.asarray(upright.convert("RGBA")), name, ("R", "G", "B", "alpha"))
    return ArrayRaster(np.asarray(upright.convert("RGB")), name)
