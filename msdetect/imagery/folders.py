"""What a folder holds: raw captures, a flight's band files, other images, and files that are not imagery."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from msdetect.cameras.profiles import Capture, camera_folders, find_captures
from msdetect.core.bands import NARROW
from msdetect.core.errors import InputError
from msdetect.core.project import COUNTS, LABELS, REPORTS, SLICES, STACKS
from msdetect.imagery.layouts import COLOUR_ROLE, Layout, is_by_product, layouts, map_kind
from msdetect.imagery.left_out import LeftOut
from msdetect.imagery.naming import band_in_file_name
from msdetect.rasters.opened import OpenedFiles
from msdetect.rasters.provenance import TAG
from msdetect.rasters.raster import Raster
from msdetect.rasters.warp import footprint

SUFFIXES = (".tif", ".tiff", ".vrt", ".jp2", ".png", ".bmp", ".webp", ".jpg", ".jpeg", ".jfif")  # The best first.
_UNREADABLE = re.compile(r"\.(arw|avif|cr[23]|dng|ecw|gif|hei[cf]|iiq|img|jxl|nef|orf|p[gp]m|psd|raf|raw|rw2|sid|tga)")
_THERMAL_PHOTOGRAPH = re.compile(r"DJI_[\d_]+_T(_.*)?", re.IGNORECASE)
_IMAGE_FOLDERS = re.compile(r"images|train|val|valid|test|DCIM|\d{4}SET", re.IGNORECASE)
_OWN_FOLDERS = (LABELS, COUNTS, REPORTS, SLICES, STACKS)
_RESULT_RECORDS = ("result.json", "report.json", "scouting.json")
_MAP_COLOURS = 256  # A colour scale has no more.
_MAP_SATURATION = 0.55  # Soil and leaves are duller than a colour scale, even one that JPEG has blurred.


@dataclass(frozen=True)
class Contents:
    captures: list[Capture]
    flight: list[Path]  # The mosaics of one flight; a single file if it holds every band.
    others: list[Path]
    left_out: list[LeftOut] = field(default_factory=list)


def folder_contents(folder: Path, opened: OpenedFiles) -> Contents:
    """Sort a folder's images, with those in the subfolders where a camera or a program puts a flight."""
    nested = [file for inner in camera_folders(folder) for file in _image_files(inner)]
    found = sort_files(_image_files(folder) + nested, opened)
    files = [file for file in found.others if file.parent == folder]
    flight, versions = _find_flight(folder, files, opened)
    others = [file for file in files if file not in flight + versions]
    extras = [file for file in others if flight and _is_extra_band(file, flight[0], opened)]
    left_out = [
        *found.left_out,
        *(LeftOut.because("subfolder", file) for file in found.others if file.parent != folder),
        *(LeftOut.because("version", file) for file in versions),
        *(LeftOut.because("extra-band", file) for file in extras),
    ]
    return Contents(found.captures, flight, [file for file in others if file not in extras], left_out)


def sort_files(files: Sequence[Path], opened: OpenedFiles) -> Contents:
    """Divide files into raw captures, other images, and files that are no imagery to count."""
    kinds = {file: _kind_left_out(file, opened) for file in files}
    if set(kinds.values()) == {"thermal"}:  # They are then all that the camera took.
        kinds = dict.fromkeys(files)
    images = [file for file in files if not kinds[file]]
    captures, others = find_captures(images, opened)
    used = {*others, *(file for capture in captures for file in capture.files)}
    left_out = [LeftOut.because(kinds[file] or "extra-band", file) for file in files if file not in used]
    return Contents(captures, [], others, left_out)


def subfolders_with_images(folder: Path) -> list[Path]:
    """Those that hold images, or have a name such as `images` or `DCIM`. msdetect's own folders are not among them."""
    found = []
    for inner in sorted(folder.iterdir()):
        with suppress(OSError):
            if inner.name.startswith(".") or inner.name in _OWN_FOLDERS or not inner.is_dir():
                continue
            is_link_upwards = folder.resolve().is_relative_to(inner.resolve())
            is_result = any((inner / name).exists() for name in _RESULT_RECORDS)
            if not (is_link_upwards or is_result) and (_IMAGE_FOLDERS.fullmatch(inner.name) or _image_files(inner)):
                found.append(inner)
    return found


def _image_files(folder: Path) -> list[Path]:
    return sorted(
        file
        for file in folder.iterdir()
        if file.suffix.lower() in SUFFIXES or _UNREADABLE.fullmatch(file.suffix.lower())
        if not file.name.startswith(".") and file.is_file()
    )


def _kind_left_out(file: Path, opened: OpenedFiles) -> str | None:
    if _UNREADABLE.fullmatch(file.suffix.lower()):
        return "format"
    if _THERMAL_PHOTOGRAPH.fullmatch(file.stem):
        return "thermal"
    kind = map_kind(file)
    if not (kind or is_by_product(file)) or ((raster := opened.readable(file)) and TAG in raster.tags):
        return None
    if is_by_product(file):
        return kind or "by-product"
    return kind if _is_map(file, raster) else None


def _is_map(file: Path, raster: Raster | None) -> bool:
    """A word such as `vari` or `dem` in a name can also be a variety or a place, so the pixels must agree."""
    if raster is None or len(raster.dtypes) < 3:
        return band_in_file_name(re.split(r"[\W_]", file.stem)[-1]) not in NARROW
    if len(raster.dtypes) > 4 or "EXIF_Make" in raster.tags:
        return False
    try:
        colours = raster.sample[:3].astype(float)
    except InputError:
        return True
    if np.unique(colours, axis=1).shape[1] <= _MAP_COLOURS:
        return True
    return bool(np.median(np.ptp(colours, axis=0) / np.maximum(colours.max(axis=0), 1e-9)) > _MAP_SATURATION)


def _find_flight(folder: Path, files: list[Path], opened: OpenedFiles) -> tuple[list[Path], list[Path]]:
    """The files to read for the folder's flight, if it has one, and the other versions of those files."""
    for layout in layouts():
        subfolders = [folder / name for name in layout.folders if name != "." and (folder / name).is_dir()]
        nested = [file for inner in subfolders for file in sort_files(_image_files(inner), opened).others]
        flights = {
            name: roles
            for name, roles in _files_by_role(layout, files + nested, opened).items()
            if len(roles) > 1 or any(best.parent != folder for best, *_ in roles.values())
        }
        if len(flights) > 1:
            raise InputError(
                f"{folder} holds the band files of several flights ({', '.join(sorted(flights)[:3])}). "
                "Put each flight in a folder of its own, or give one flight's files to `msdetect stack`."
            )
        for roles in flights.values():
            chosen = [best for best, *_ in roles.values()]
            versions = [file for _, *rest in roles.values() for file in rest]
            rest = (file for file in files if file not in chosen + versions)
            return ([] if COLOUR_ROLE in roles else _colour_mosaic(rest, chosen[0], opened)) + chosen, versions
    return [], []


def _files_by_role(layout: Layout, files: list[Path], opened: OpenedFiles) -> dict[str, dict[str, list[Path]]]:
    """For each flight and each role in it, the files that have such a name, best first."""
    flights: dict[str, dict[str, list[Path]]] = {}
    fits = [(*best, file) for file in files if (best := next(layout.roles(file), None))]
    for _, flight, role, file in sorted(fits, key=lambda fit: (fit[0], SUFFIXES.index(fit[3].suffix.lower()))):
        raster = opened.readable(file)  # A damaged band file stays in its flight, which then fails with its name.
        if raster is None or not (TAG in raster.tags or (role in NARROW and len(raster.dtypes) > 2)):
            flights.setdefault(flight, {}).setdefault(role, []).append(file)
    return flights


def _colour_mosaic(candidates: Iterable[Path], band_file: Path, opened: OpenedFiles) -> list[Path]:
    """The one colour mosaic of any name that covers much the same ground as a band file."""
    found = [
        raster.path
        for raster in filter(None, map(opened.readable, candidates))
        if TAG not in raster.tags and len(raster.dtypes) in (3, 4) and raster.colours[0].name == "red"
        if _is_same_ground(raster, opened.readable(band_file))
    ]
    return found if len(found) == 1 else []


def _is_extra_band(file: Path, flight_file: Path, opened: OpenedFiles) -> bool:
    """Such as a panchromatic band, or an elevation model under a name that does not say so."""
    raster = opened.readable(file)
    if raster is None or len(raster.dtypes) > 2 or TAG in raster.tags or band_in_file_name(file.stem) in NARROW:
        return False
    return _is_same_ground(raster, opened.readable(flight_file))


def _is_same_ground(raster: Raster, other: Raster | None) -> bool:
    if not (other and other.grid.crs and raster.grid.crs):
        return False
    spanned, grid = footprint(raster.grid, other.grid), other.grid
    shared = spanned.intersection(grid.window)
    return shared.width * shared.height > max(spanned.width * spanned.height, grid.width * grid.height) / 2
