"""From the paths that users give to scenes."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from msdetect.cameras.profiles import Capture, capture_of, find_captures
from msdetect.core.errors import InputError
from msdetect.core.files import PathLike
from msdetect.imagery.captures import open_capture, open_frame, other_frames
from msdetect.imagery.flights import open_flight
from msdetect.imagery.folders import contents, is_stack
from msdetect.imagery.naming import UnknownBandsError, name_bands
from msdetect.imagery.scene import Scene
from msdetect.rasters.layers import Layer
from msdetect.rasters.provenance import Provenance, beside
from msdetect.rasters.raster import Raster

SourceBands = str | Sequence[str] | None


def open_scene(path: PathLike, source_bands: SourceBands = None) -> Scene:
    """One raster, or a folder that holds one flight's band files or one raw capture."""
    path = Path(path)
    if not path.is_dir():
        return _open_raster(path, source_bands)
    found = contents(path)
    if found.mosaics:
        return _open_files(path, found.mosaics, source_bands)
    if len(found.captures) == 1:
        return open_capture(path, found.captures[0])
    if found.captures:
        raise InputError(f"{path} holds {len(found.captures)} raw captures. Name a file of one, or stack them first.")
    if len(found.others) > 1:
        raise InputError(f"{path} holds {len(found.others)} separate images, not one flight's bands. Name one of them.")
    return _open_files(path, found.others, source_bands)


def scene_paths(path: PathLike) -> list[Path]:
    """What `open_scene` can take in `path`: itself if it is one scene, else each scene in that folder."""
    path = Path(path)
    if not path.is_dir():
        return [path]
    found = contents(path)
    if len(found.captures) == 1 and not found.mosaics:
        return [path, *found.others]
    flight = [path] if len(found.mosaics) > 1 else found.mosaics
    return flight + [capture.lead for capture in found.captures] + found.others


def open_together(paths: Sequence[Path], source_bands: SourceBands, align: bool) -> Scene | list[Capture]:
    """Files, and folders of them, as the bands of one scene; or the captures, if they are several raw ones."""
    captures, files = find_captures([path for path in paths if not path.is_dir()])
    for found in (contents(path) for path in paths if path.is_dir()):
        if found.captures and not found.mosaics:
            captures += found.captures
        else:
            files += found.mosaics or [file for file in found.others if not is_stack(file)]
    if captures and files:
        raise InputError(f"{files[0]} is not part of a raw capture. Stack mosaics and raw captures separately.")
    if captures:
        return captures if len(captures) > 1 else open_capture(paths[0], captures[0], align)
    return _open_files(paths[0], list(dict.fromkeys(files)), source_bands, align)


def _open_files(path: Path, files: Sequence[Path], source_bands: SourceBands, align: bool = True) -> Scene:
    if not files:
        raise InputError(f"{path.absolute()} holds no band files or other imagery. Give a mosaic or a flight's folder.")
    if len(files) == 1:
        return _open_raster(files[0], source_bands)
    return open_flight(path, [_open_layer(file, source_bands) for file in files], align)


def _open_raster(path: Path, source_bands: SourceBands) -> Scene:
    raster = Raster(path)
    record = Provenance.read(raster)
    capture = None if record or raster.is_placed else capture_of(path)
    layer: Layer
    if capture:
        frame = open_frame(capture, path)
        layer = replace(frame, names=name_bands(raster, source_bands)) if source_bands else frame
    else:
        layer = Layer(raster, name_bands(raster, source_bands), record.eight_bit if record else ())
    scene = Scene(
        path=path,
        files=raster.files,
        bands=layer.bands,
        grid=raster.grid,
        layers=[layer],
        flight=(capture.lead if capture else path).resolve(),
        block=raster.block,
        overviews=raster.overviews,
        date=raster.date,
        is_capture=bool(capture) or _is_drone_photo(raster),
        relatives=partial(other_frames, capture, frame) if capture else tuple,
    )
    if record is None:
        return scene
    flight, relatives = beside(path, record.flight), partial(_recorded_layers, path.absolute(), record)
    return replace(
        scene, flight=flight or scene.flight, date=record.date, is_capture=record.is_capture, relatives=relatives
    )


def _open_layer(file: Path, source_bands: SourceBands) -> Layer:
    """One file among several; `source_bands` is for any whose bands have no names."""
    raster = Raster(file)
    record = Provenance.read(raster)
    try:
        names = name_bands(raster)
    except UnknownBandsError:
        names = name_bands(raster, source_bands)
    return Layer(raster, names, record.eight_bit if record else ())


def _recorded_layers(stack: Path, record: Provenance) -> Sequence[Layer]:
    """None unless all are still there, since together they decide the alignment."""
    files = [file for source in record.sources if (file := source.find(stack))]
    if not files or len(files) < len(record.sources):
        return ()
    if record.is_capture and len(files) > 1 and (captures := find_captures(files)[0]):
        return open_capture(stack, captures[0], record.is_aligned).layers
    layers = [Layer(Raster(file), tuple(source.names)) for file, source in zip(files, record.sources)]
    return open_flight(stack, layers, record.is_aligned).layers


def _is_drone_photo(raster: Raster) -> bool:
    return not raster.is_placed and bool(re.search("drone-|RigName|RigCameraIndex", raster.xmp))
