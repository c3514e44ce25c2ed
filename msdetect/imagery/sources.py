"""From the paths that users give to scenes."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msdetect.core.errors import InputError
from msdetect.core.files import PathLike
from msdetect.imagery.flights import open_flight
from msdetect.imagery.folders import contents, rasters_in
from msdetect.imagery.layers import RasterLayer
from msdetect.imagery.naming import UnknownBandsError, name_bands
from msdetect.imagery.provenance import Provenance, beside
from msdetect.imagery.raster import Raster
from msdetect.imagery.scene import Layer, Scene

SourceBands = str | Sequence[str] | None


def open_scene(path: PathLike, source_bands: SourceBands = None) -> Scene:
    """One raster, or a folder that holds one flight's band files."""
    path = Path(path)
    if not path.is_dir():
        return _open_raster(path, source_bands)
    found = contents(path, rasters_in(path))
    files = found.mosaics or found.others
    if len(found.mosaics) > 1:
        return open_flight(path, [_open_layer(file, source_bands) for file in files])
    if len(files) == 1:
        return _open_raster(files[0], source_bands)
    if files:
        raise InputError(f"{path} holds {len(files)} separate images, not one flight's band files. Name one of them.")
    raise InputError(f"{path} holds no TIFF, PNG, JPEG or VRT imagery. Give a mosaic, or a flight's folder.")


def scene_paths(path: PathLike) -> list[Path]:
    """What `open_scene` can take in `path`: itself if it is one scene, else each scene in that folder."""
    path = Path(path)
    if not path.is_dir():
        return [path]
    found = contents(path, rasters_in(path))
    return ([path] if len(found.mosaics) > 1 else found.mosaics) + found.others


def _open_raster(path: Path, source_bands: SourceBands) -> Scene:
    raster = Raster(path)
    record = Provenance.read(raster)
    layer = RasterLayer(raster, name_bands(raster, source_bands), record.eight_bit if record else ())
    return Scene(
        path=path,
        files=raster.files,
        bands=layer.bands,
        grid=raster.grid,
        layers=[layer],
        flight=(record and beside(path, record.flight)) or path.resolve(),
        block=raster.block,
        overviews=raster.overviews,
        date=record.date if record else _date(raster),
        is_capture=record.is_capture if record else _is_drone_photo(raster),
        relatives=partial(_recorded_layers, path.absolute(), record) if record else tuple,
    )


def _open_layer(file: Path, source_bands: SourceBands) -> RasterLayer:
    """One file among several; `source_bands` is for any whose bands have no names."""
    raster = Raster(file)
    record = Provenance.read(raster)
    try:
        names = name_bands(raster)
    except UnknownBandsError:
        names = name_bands(raster, source_bands)
    return RasterLayer(raster, names, record.eight_bit if record else ())


def _recorded_layers(stack: Path, record: Provenance) -> Sequence[Layer]:
    files = [file for source in record.sources if (file := source.find(stack))]
    if not files or len(files) < len(record.sources):
        return ()
    layers = [RasterLayer(Raster(file), tuple(source.names)) for file, source in zip(files, record.sources)]
    return open_flight(stack.parent, layers, record.is_aligned).layers


def _date(raster: Raster) -> str | None:
    match = re.match(r"(2\d{3}):([01]\d):([0-3]\d)", raster.tags.get("EXIF_DateTimeOriginal", ""))
    return "-".join(match.groups()) if match else None


def _is_drone_photo(raster: Raster) -> bool:
    return not raster.is_placed and bool(re.search("drone-|RigName|RigCameraIndex", raster.xmp))
