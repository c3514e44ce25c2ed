"""One raw capture as a scene: corrected from its metadata, and aligned on reading."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from msdetect.cameras.lenses import Lens, lens_of
from msdetect.cameras.metadata import Metadata
from msdetect.cameras.profiles import Capture, bands_of
from msdetect.cameras.radiometry import Radiometry, radiometry_of
from msdetect.core.bands import COLOUR
from msdetect.core.errors import InputError
from msdetect.core.grid import Grid, Window
from msdetect.imagery.flights import in_usual_order
from msdetect.imagery.naming import band_in_metadata
from msdetect.imagery.scene import Scene
from msdetect.rasters.layers import Layer
from msdetect.rasters.opened import OpenedFiles
from msdetect.rasters.pixels import Pixels, resized
from msdetect.rasters.raster import Raster
from msdetect.registration.layers import likeness_to_green, registered


@dataclass(frozen=True, eq=False, kw_only=True)
class Frame(Layer):
    """One camera file, placed by its lens. The scene's grid is what `view` would see."""

    lens: Lens
    view: Lens
    radiometry: Radiometry | None
    metadata: Metadata = field(repr=False)

    @property
    def placement(self) -> object:
        return self.raster.grid if self.view == self.lens else (self.lens, self.view)

    def is_8_bit(self, band: str) -> bool:
        return self.radiometry is None and super().is_8_bit(band)

    def _place(self, grid: Grid, points: np.ndarray) -> np.ndarray:
        return points if self.view == self.lens else self.lens.pixels(self.view.rays(points))

    def _read(self, bands: Sequence[str], window: Window, shape: tuple[int, int] | None) -> Pixels:
        if self.radiometry is None:
            return super()._read(bands, window, shape)
        pixels = Pixels(self.radiometry.apply(super()._read(bands, window, None).data, window), None)
        return resized(pixels, shape) if shape else pixels


def open_capture(path: Path, capture: Capture, opened: OpenedFiles, align: bool = True) -> Scene:
    """All its bands, on the green frame's grid with the lens distortion taken out."""
    frames = [open_frame(capture, opened[file]) for file in capture.frames.values()]
    frames.sort(key=lambda frame: (frame.bands == COLOUR, likeness_to_green(frame.bands[0])))
    reference = frames[0].raster
    layers = _seen_through(frames[0].lens.ideal(), frames)
    return Scene(
        path=path,
        files=tuple(capture.frames.values()),
        bands=in_usual_order([band for frame in frames for band in frame.bands]),
        grid=reference.grid,
        layers=registered(reference.grid, layers) if align else layers,
        flight=capture.lead.resolve(),
        block=(reference.grid.width, reference.grid.height),
        date=reference.date,
        is_capture=True,
    )


def other_frames(capture: Capture, own: Frame) -> list[Layer]:
    """The rest of a capture, aligned to one frame's own pixels."""
    others = [open_frame(capture, Raster(file)) for file in capture.frames.values() if file != own.raster.path]
    return registered(own.raster.grid, _seen_through(own.lens, [own, *others]))[1:]


def open_frame(capture: Capture, raster: Raster) -> Frame:
    """One file of a capture, with the lens and the corrections that its metadata give."""
    file, metadata = raster.path, Metadata(raster)
    names = bands_of(next(frame for frame, path in capture.frames.items() if path == file))
    if len(names) != len(raster.dtypes):
        raise InputError(f"{file} is not a {capture.camera.name} frame, though it is named like one. Rename it.")
    try:
        lens = lens_of(metadata, (raster.grid.width, raster.grid.height), raster.orientation == 3)
        radiometry = None if names == COLOUR else radiometry_of(capture.camera.radiometry, raster, metadata)
        if not min(lens.focal) > 0:
            raise ValueError("the focal length is not positive")
    except (ArithmeticError, IndexError, ValueError, struct.error) as error:
        raise InputError(f"{file} has damaged calibration data ({error}). Copy it from the camera again.") from error
    names = names if names == COLOUR else (band_in_metadata(raster) or names[0],)
    return Frame(raster, names, lens=lens, view=lens, radiometry=radiometry, metadata=metadata)


def _seen_through(view: Lens, frames: Sequence[Frame]) -> list[Layer]:
    narrow = [frame for frame in frames if frame.radiometry]
    identities = {frame.metadata.text("CaptureUUID") or frame.metadata.text("CaptureId") for frame in narrow}
    if len(identities - {""}) > 1 or len({frame.bands for frame in frames}) < len(frames):
        raise InputError(
            f"{frames[0].raster.path} and the files named like it are not the bands of one capture. "
            "Keep each flight in its own folder, under the camera's names."
        )
    return [replace(frame, view=view) for frame in frames]
