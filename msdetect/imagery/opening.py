"""Opening files as a scene, once it is known what they are: open them, name their bands, align them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

from msdetect.cameras.profiles import Capture, capture_of, find_captures
from msdetect.core.errors import InputError
from msdetect.imagery.captures import open_capture, open_frame, other_frames
from msdetect.imagery.flights import open_flight, split_by_band
from msdetect.imagery.naming import UnknownBandsError, name_bands
from msdetect.imagery.scene import Scene
from msdetect.rasters.layers import Layer
from msdetect.rasters.mosaic import Mosaic
from msdetect.rasters.opened import OpenedFiles
from msdetect.rasters.provenance import Provenance, beside
from msdetect.rasters.raster import Raster

SourceBands: TypeAlias = str | Sequence[str] | None


@dataclass(frozen=True, eq=False)
class Source:
    """The files of one scene. This class is one image; its subclasses are scenes of several files."""

    path: Path  # The file, or the folder that holds the files.
    files: tuple[Path, ...]
    opened: OpenedFiles = field(repr=False)

    @property
    def name(self) -> str:
        """What to call the scene's results."""
        return self.path.resolve().name if self.path.is_dir() else self.path.stem

    def raster(self) -> Raster:
        """The image, or the one that stands for the scene."""
        return self.opened[self.files[0]]

    def open(self, source_bands: SourceBands = None) -> Scene:
        raster = self.raster()
        capture = None if raster.is_placed or Provenance.read(raster) else capture_of(raster.path, self.opened)
        if capture is None:
            return _scene_of(raster, source_bands, self.opened)
        frame = open_frame(capture, raster)
        layer = replace(frame, names=name_bands(raster, source_bands)) if source_bands else frame
        relatives = partial(other_frames, capture, frame)
        return replace(Scene.of_layer(layer), flight=capture.lead.resolve(), is_capture=True, relatives=relatives)


@dataclass(frozen=True, eq=False)
class TileSource(Source):
    """The tiles of one mosaic."""

    title: str = ""  # For one of several mosaics in a folder.

    @property
    def name(self) -> str:
        return self.title or super().name

    def raster(self) -> Raster:
        return Mosaic(self.path, [self.opened[file] for file in self.files])

    def open(self, source_bands: SourceBands = None) -> Scene:
        return replace(Scene.of_layer(_layer_of(self.raster(), source_bands)), tiles=self.files)


class FlightSource(Source):
    """A flight's mosaics, with one band or more in each."""

    def open(self, source_bands: SourceBands = None) -> Scene:
        return open_flight(self.path, [self._layer(file, source_bands) for file in self.files])

    def _layer(self, file: Path, source_bands: SourceBands) -> Layer:
        try:
            return _layer_of(self.opened[file], None)
        except UnknownBandsError:  # `source_bands` is for the file whose bands have no names.
            return _layer_of(self.opened[file], source_bands)


@dataclass(frozen=True, eq=False)
class CaptureSource(Source):
    """All the frames of one raw capture."""

    capture: Capture

    def open(self, source_bands: SourceBands = None) -> Scene:
        return open_capture(self.path, self.capture, self.opened)


@dataclass(frozen=True, eq=False)
class BadSource(Source):
    """A folder whose files cannot be sorted into scenes. It fails when it is opened, so that other scenes go on."""

    error: InputError | OSError

    def open(self, source_bands: SourceBands = None) -> Scene:
        raise self.error


def source_layers(stack: Path, record: Provenance) -> Sequence[Layer]:
    """The layers that a stack was made of. None unless all are unchanged, since together they decide the alignment."""
    opened = OpenedFiles()
    rasters = record.unchanged_sources(stack, opened)
    if not rasters:
        return ()
    if record.is_tiled:
        layers = [Layer(Mosaic(stack, rasters), tuple(record.sources[0].names))]
    elif record.is_capture and len(rasters) > 1 and (captures := find_captures([r.path for r in rasters], opened)[0]):
        return open_capture(stack, captures[0], opened, record.is_aligned).layers
    else:
        layers = [Layer(raster, tuple(source.names)) for raster, source in zip(rasters, record.sources)]
    return split_by_band(open_flight(stack, layers), record.is_aligned).layers


def _scene_of(raster: Raster, source_bands: SourceBands, opened: OpenedFiles) -> Scene:
    scene = Scene.of_layer(_layer_of(raster, source_bands))
    record = Provenance.read(raster)
    if record is None:
        return replace(scene, is_capture=_is_drone_photograph(raster))
    flight = None if record.has_replaced_source(raster.path, opened) else beside(raster.path, record.flight)
    relatives = partial(source_layers, raster.path.absolute(), record)
    return replace(
        scene, flight=flight or scene.flight, date=record.date, is_capture=record.is_capture, relatives=relatives
    )


def _layer_of(raster: Raster, source_bands: SourceBands) -> Layer:
    record = Provenance.read(raster)
    return Layer(raster, name_bands(raster, source_bands), record.eight_bit if record else ())


def _is_drone_photograph(raster: Raster) -> bool:
    return not raster.is_placed and bool(re.search("drone-|RigName|RigCameraIndex|AboveGroundAltitude", raster.xmp))
