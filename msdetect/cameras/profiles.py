"""Which raw files belong to which capture, by the profiles in `band_configs/cameras/`."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from msdetect.core.bands import COLOUR
from msdetect.core.configs import configs
from msdetect.rasters.opened import OpenedFiles
from msdetect.rasters.raster import Raster

_COLOUR_FRAME = "RGB"


@dataclass(frozen=True, eq=False)
class Camera:
    name: str
    capture: str  # The start of a file's name. Its group `number` is shared by the files of one capture.
    frames: dict[str, str]  # For each band, and for `RGB`, the rest of the name.
    radiometry: str
    unused: str = "(?!)"  # The rest of the names of files that hold no band of ours.
    folders: str = "(?!)"  # The subfolders among which the camera spreads a flight.

    def role(self, file: Path) -> tuple[str, str | None] | None:
        """A file's capture number and band; None for a file of some other camera."""
        for band, ending in [*self.frames.items(), (None, self.unused)]:
            if match := re.fullmatch(f"{self.capture}(?:{ending})", file.name, re.IGNORECASE):
                return match["number"], band
        return None


@dataclass(frozen=True, eq=False)
class Capture:
    camera: Camera
    frames: dict[str, Path]  # By band, or `RGB`.

    @property
    def name(self) -> str:
        start = re.match(self.camera.capture, self.lead.name, re.IGNORECASE)
        return start[0] if start else self.lead.stem

    @property
    def bands(self) -> tuple[str, ...]:
        return tuple(band for frame in self.frames for band in bands_of(frame))

    @property
    def lead(self) -> Path:
        """The frame that stands for the capture, and takes from the others the bands that it lacks."""
        return self.frames.get(_COLOUR_FRAME) or self.frames.get("NG") or next(iter(self.frames.values()))

    @property
    def files(self) -> tuple[Path, ...]:
        """With `lead` first."""
        return tuple(dict.fromkeys([self.lead, *self.frames.values()]))


def bands_of(frame: str) -> tuple[str, ...]:
    return COLOUR if frame == _COLOUR_FRAME else (frame,)


def find_captures(files: Sequence[Path], opened: OpenedFiles) -> tuple[list[Capture], list[Path]]:
    """The captures among `files`, and the files that belong to none."""
    captures: list[Capture] = []
    rest = sorted(files)
    for camera in _cameras():
        roles = {file: role for file in rest if (role := camera.role(file))}
        narrow = (file for file, (_, band) in roles.items() if band not in (None, _COLOUR_FRAME))
        if not any(map(_is_raw, map(opened.readable, narrow))):
            continue
        numbered: dict[tuple[Path, str], list[dict[str, Path]]] = defaultdict(lambda: [{}])
        for file, (number, band) in roles.items():
            groups = numbered[file.parent, number]
            if band in groups[-1]:  # The numbers start again with each flight.
                groups.append({})
            if band:
                groups[-1][band] = file
        captures += [Capture(camera, frames) for groups in numbered.values() for frames in groups if frames]
        rest = [file for file in rest if file not in roles]
    return captures, rest


def capture_of(file: Path, opened: OpenedFiles) -> Capture | None:
    """The capture that a raw frame belongs to."""
    roles = {camera: role[0] for camera in _cameras() if (role := camera.role(file))}
    near = [
        other
        for camera, number in roles.items()
        for other in file.parent.glob(f"*{number}*")
        if (camera.role(other) or [None])[0] == number
    ]
    return next((capture for capture in find_captures(near, opened)[0] if file in capture.frames.values()), None)


def camera_folders(folder: Path) -> list[Path]:
    """The subfolders that have names like those which a camera makes on its card."""
    pattern = "|".join(camera.folders for camera in _cameras())
    return sorted(inner for inner in folder.iterdir() if re.fullmatch(pattern, inner.name) and inner.is_dir())


def _is_raw(raster: Raster | None) -> bool:
    """Tiles of a mosaic can have a camera's kind of name by chance."""
    return raster is not None and len(raster.dtypes) == 1 and not raster.is_placed


@cache
def _cameras() -> list[Camera]:
    return [Camera(**config) for config in configs("cameras").values()]
