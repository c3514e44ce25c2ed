"""What a folder holds: a flight's band files, and rasters that are scenes of their own."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from msdetect.cameras.profiles import Capture, camera_folders, find_captures
from msdetect.core.bands import ALPHA, NARROW, NARROW_TWIN, known_band
from msdetect.core.configs import configs
from msdetect.core.errors import InputError
from msdetect.rasters.provenance import TAG
from msdetect.rasters.raster import Raster
from msdetect.rasters.warp import footprint

SUFFIXES = (".tif", ".tiff", ".vrt", ".png", ".jpg", ".jpeg")
_COLOUR, _MULTIBAND = "colour", "multiband"


@dataclass(frozen=True)
class Layout:
    """How one program lays out its mosaics. Patterns match a file's whole name without its suffix, best first."""

    name: str
    folders: tuple[str, ...] = (".",)
    colour: tuple[str, ...] = ()
    multiband: tuple[str, ...] = ()
    band: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    last_resort: bool = False

    def roles(self, file: Path) -> Iterator[tuple[int, str, str]]:
        """(rank, flight, role) for each pattern that fits. A role is a band, `colour` or `multiband`."""
        patterns = [(_COLOUR, p) for p in self.colour] + [(_MULTIBAND, p) for p in self.multiband]
        for rank, (role, pattern) in enumerate(patterns + [("", p) for p in self.band]):
            if match := re.fullmatch(pattern, file.stem, re.IGNORECASE):
                band = known_band(match.groupdict().get("band") or "") or ALPHA
                if role or NARROW_TWIN.get(band, band) in NARROW:
                    yield rank, (match.groupdict().get("flight") or "").lower(), role or NARROW_TWIN.get(band, band)


@dataclass(frozen=True)
class Contents:
    captures: list[Capture]
    mosaics: list[Path]  # The files of one flight; a single file if it holds every band.
    others: list[Path]


def rasters_in(folder: Path) -> list[Path]:
    """Image files, without hidden ones, surface models and index maps."""
    ignored = re.compile("|".join(f"(?:{p})" for layout in _layouts() for p in layout.ignore), re.IGNORECASE)
    return sorted(
        file
        for file in folder.iterdir()
        if file.suffix.lower() in SUFFIXES and not file.name.startswith(".") and file.is_file()
        if not ignored.fullmatch(file.stem) or _is_imagery(file)
    )


def contents(folder: Path) -> Contents:
    """Raw captures and a flight's mosaics may also lie in the subfolders that their camera or program makes."""
    nested = [file for inner in camera_folders(folder) for file in rasters_in(inner)]
    captures, rest = find_captures(rasters_in(folder) + nested)
    files = [file for file in rest if file.parent == folder]
    for layout in _layouts():
        subfolders = [folder / name for name in layout.folders if name != "." and (folder / name).is_dir()]
        flights, matched = _flights(layout, files + [file for inner in subfolders for file in rasters_in(inner)])
        flights = {name: roles for name, roles in flights.items() if _is_flight(roles, folder)}
        if len(flights) > 1:
            raise InputError(
                f"{folder} holds the band files of several flights ({', '.join(sorted(flights)[:3])}). "
                "Put each flight in a folder of its own, or give one flight's files to `msdetect stack`."
            )
        for name, roles in flights.items():
            others = [file for file in files if file not in matched[name]]
            colour = [] if _COLOUR in roles else _colour_mosaic(others, next(iter(roles.values())))
            return Contents(captures, [*colour, *roles.values()], [file for file in others if file not in colour])
    return Contents(captures, [], files)


def is_stack(file: Path) -> bool:
    return TAG in Raster(file).tags


def _flights(layout: Layout, files: list[Path]) -> tuple[dict[str, dict[str, Path]], dict[str, set[Path]]]:
    """Each flight's best file for each role, and all its files."""
    flights: dict[str, dict[str, Path]] = {}
    matched: dict[str, set[Path]] = {}
    fits = [(*best, file) for file in files if (best := next(layout.roles(file), None))]
    for _, flight, role, file in sorted(fits, key=lambda fit: (fit[0], SUFFIXES.index(fit[3].suffix.lower()))):
        raster = Raster(file)
        is_colour_picture = role in NARROW and len(raster.dtypes) > 2
        if TAG not in raster.tags and not is_colour_picture:
            flights.setdefault(flight, {}).setdefault(role, file)
            matched.setdefault(flight, set()).add(file)
    return flights, matched


def _is_flight(roles: dict[str, Path], folder: Path) -> bool:
    return len(roles) > 1 or any(file.parent != folder for file in roles.values())


def _colour_mosaic(candidates: list[Path], band_file: Path) -> list[Path]:
    """The one colour mosaic of any name that covers much the same ground as a band file."""
    grid, found = Raster(band_file).grid, []
    for file in candidates:
        raster = Raster(file)
        if grid.crs and raster.grid.crs and TAG not in raster.tags and len(raster.dtypes) in (3, 4):
            theirs = footprint(raster.grid, grid)
            shared = theirs.intersection(grid.window)
            largest = max(theirs.width * theirs.height, grid.width * grid.height)
            if raster.colours[0].name == "red" and shared.width * shared.height > largest / 2:
                found.append(file)
    return found if len(found) == 1 else []


def _is_imagery(file: Path) -> bool:
    """A stack or a photograph is imagery even if its name holds a word such as `ndvi`; a coloured-in map is not."""
    try:
        raster = Raster(file)
    except InputError:
        return False
    return TAG in raster.tags or len(raster.dtypes) > 4 or "EXIF_Make" in raster.tags


@cache
def _layouts() -> list[Layout]:
    return sorted((Layout(**config) for config in configs("mosaics").values()), key=lambda layout: layout.last_resort)
