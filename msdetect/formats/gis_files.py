"""GIS files through GDAL.

GDAL sees only copies in a temporary folder, under plain names, because pyogrio takes `!` and `;` in a path for parts
of an address. It sees only files of a checked kind, because some of its drivers fetch addresses that a file names.
"""

import shutil
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

from msdetect.core.errors import ZIP_ERRORS, InputError
from msdetect.formats.documents import check_file, check_shape_count, check_size, encoding_of, parse_xml, read_text

ARCHIVES = (".zip", ".kmz")
_MAIN_FILES = (".gpkg", ".shp", ".kml", ".gpx", ".geojson")
_SIDE_FILES = {".shp": (".dbf", ".shx", ".prj", ".cpg"), ".gpkg": (".gpkg-wal",)}  # QGIS keeps new edits in -wal.
_SIGNATURES = {".gpkg": b"SQLite format 3\0", ".shp": b"\0\0\x27\x0a"}
_KML_STYLE = ("altitudeMode", "tessellate", "extrude", "visibility", "drawOrder", "icon", "id")
_NO_CODE_PAGE = (0, 87)  # In a .dbf's header: none, and "whatever the writing computer used".


class RawLayer(NamedTuple):
    wkb: np.ndarray
    columns: dict[str, Any]  # The values of each attribute.
    crs: str | None
    name: str


@contextmanager
def plain_copies(path: Path) -> Iterator[dict[str, Path]]:
    """Temporary copies of a GIS file, or of those in a zip archive, by their original names."""
    check_file(path)
    with TemporaryDirectory() as folder:
        if path.suffix.lower() in ARCHIVES:
            yield _unzip(path, Path(folder))
            return
        copies = _copy_names([path.name], [file.name for file in path.parent.iterdir()], Path(folder))
        for name, copy in copies.items():
            check_file(path.with_name(name))
            shutil.copyfile(path.with_name(name), copy)
        yield {path.name: copies[path.name]}


def read_copy(copy: Path, name: str, path: Path) -> Iterator[RawLayer]:
    """The layers with shapes in one of `plain_copies(path)`."""
    from pyogrio import errors, list_layers, raw, read_info

    _check_kind(copy, path)
    is_xml = copy.suffix not in _SIGNATURES
    try:
        for number, (layer, kind) in enumerate(list_layers(copy)):
            if kind is None:
                continue
            options = {"layer": number, "encoding": _undeclared_encoding(copy)}
            check_shape_count(path, read_info(copy, force_feature_count=True, **options)["features"])
            about, _, wkb, values = raw.read(copy, force_2d=True, datetime_as_string=True, **options)
            columns = {column: cells.tolist() for column, cells in zip(about["fields"], values)}
            if is_xml:  # These drivers add every field that the format allows.
                columns = {c: v for c, v in columns.items() if c not in _KML_STYLE and any(map(as_text, v))}
            crs = None if "undefined" in (about["crs"] or "").lower()[:40] else about["crs"] or None
            yield RawLayer(wkb, columns, crs, PurePosixPath(name).stem if layer in ("", copy.stem) else layer)
    # pyogrio raises UnboundLocalError on a CRS that is not text.
    except (errors.DataSourceError, errors.DataLayerError, UnicodeError, UnboundLocalError) as error:
        cause = str(error).replace(str(copy.with_suffix("")), PurePosixPath(name).stem)
        raise InputError(f"{path} cannot be read: {cause} Export it again, and keep all its files together.") from error


def write_file(path: Path, layers: list[RawLayer], kinds: list[str], driver: str, options: dict[str, Any]) -> None:
    """Write a new file, with any side files. `kinds` are the layers' geometry types."""
    from pyogrio import errors, raw

    with TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided|Layer name .* adjusted")
        for (wkb, columns, crs, name), kind in zip(layers, kinds):
            values = [_as_column(cells) for cells in columns.values()]
            try:
                raw.write(
                    Path(folder, f"copy{path.suffix.lower()}"),
                    *(wkb, values, list(columns)),
                    **{"layer": name, "driver": driver, "geometry_type": kind, "crs": crs, "encoding": "UTF-8"},
                    **options,
                )
            except (errors.DataSourceError, errors.DataLayerError) as error:
                raise OSError(f"{path.name} could not be written: {error!s:.100}") from error
        for file in Path(folder).iterdir():
            shutil.copyfile(file, path if file.suffix == path.suffix.lower() else path.with_suffix(file.suffix))


def as_text(value: Any) -> str:
    if isinstance(value, float):  # A column of whole numbers with a gap arrives as floats.
        return "" if value != value else str(int(value)) if value.is_integer() else str(value)
    return "" if value is None else str(value)


def _as_column(values: Any) -> np.ndarray:
    column = np.asarray(values)
    if column.dtype.kind in "biuf":
        return column
    if any(isinstance(value, str) for value in values):
        return np.array([None if value is None else str(value) for value in values], object)
    return column.astype(float)  # Numbers, with None for the missing ones.


def _copy_names(main_files: list[str], all_files: list[str], folder: Path) -> dict[str, Path]:
    """Where each main file and its side files are copied to."""
    spelling = {name.lower(): name for name in all_files}
    copies = {}
    for number, name in enumerate(main_files):
        suffix = PurePosixPath(name).suffix.lower()
        copies[name] = folder / f"copy{number}{suffix}"
        for side in _SIDE_FILES.get(suffix, ()):
            if found := spelling.get(name.lower().removesuffix(suffix) + side):
                copies[found] = folder / f"copy{number}{side}"
    return copies


def _unzip(path: Path, folder: Path) -> dict[str, Path]:
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not PurePosixPath(name).name.startswith(".")]
            main_files = [name for name in names if PurePosixPath(name).suffix.lower() in _MAIN_FILES]
            copies = _copy_names(main_files, names, folder)
            check_size(path, sum(archive.getinfo(name).file_size for name in copies))
            for name, copy in copies.items():
                copy.write_bytes(archive.read(name))
    except InputError:
        raise
    except ZIP_ERRORS as error:
        raise InputError(f"{path} is not a readable zip archive. Export or download it again.") from error
    if not main_files:
        raise InputError(f"{path} holds no Shapefile, GeoPackage, GeoJSON or KML. Export the shapes as one of them.")
    return {name: copies[name] for name in main_files}


def _check_kind(copy: Path, path: Path) -> None:
    if copy.suffix in _SIGNATURES:
        with copy.open("rb") as file:
            if file.read(16).startswith(_SIGNATURES[copy.suffix]):
                return
    elif (root := parse_xml(read_text(copy), path)).tag in ("kml", "gpx"):
        ElementTree.ElementTree(root).write(copy, "utf-8", xml_declaration=True)
        return
    raise InputError(f"{path} is not the kind of file that its name says. Export it again.")


def _undeclared_encoding(copy: Path) -> str | None:
    """The encoding of a Shapefile's text, if the Shapefile does not state it."""
    table = copy.with_suffix(".dbf")
    if not table.exists() or copy.with_suffix(".cpg").exists():
        return None
    data = table.read_bytes()
    if len(data) < 32 or data[29] not in _NO_CODE_PAGE:
        return None
    header_size = int.from_bytes(data[8:10], "little")
    headings = [data[start : start + 11].rstrip(b"\0") for start in range(32, header_size - 1, 32)]
    return encoding_of(b" ".join([*headings, data[header_size:].rstrip(b"\x1a")]))
