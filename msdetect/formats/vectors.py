"""Points, lines and polygons in GIS files. GDAL is shown only local files of a checked kind, so it fetches nothing."""

import io
import json
import warnings
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import shapely
from shapely.errors import ShapelyError

from msdetect.core.areas import Areas
from msdetect.core.errors import ZIP_ERRORS, InputError
from msdetect.core.files import PathLike, atomic, atomic_files
from msdetect.core.grid import LONGITUDE_LATITUDE, reproject
from msdetect.formats.tables import check_size, read_bytes, read_text

DRIVERS = {
    ".gpkg": "GPKG",
    ".geojson": "GeoJSON",
    ".json": "GeoJSON",
    ".shp": "ESRI Shapefile",
    ".kml": "KML",
    ".gpx": "GPX",
}
_SIGNATURES = {".gpkg": b"SQLite format 3\0", ".shp": b"\0\0\x27\x0a"}
_KML_STYLE = ("altitudeMode", "tessellate", "extrude", "visibility", "drawOrder", "icon", "id")

Attributes = Mapping[str, Sequence[Any] | np.ndarray]


@dataclass(frozen=True, eq=False)
class Features:
    """One layer: shapely geometries of any kind, in map coordinates where there is a `crs`."""

    shapes: np.ndarray
    attributes: dict[str, list[str]] = field(default_factory=dict)
    crs: str | None = None
    name: str = ""

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, chosen: np.ndarray) -> "Features":
        """The features at these indices."""
        attributes = {column: [values[i] for i in chosen] for column, values in self.attributes.items()}
        return Features(self.shapes[chosen], attributes, self.crs, self.name)


def read_areas(path: PathLike) -> Areas:
    """The polygons in a file, repaired where they cross themselves."""
    path = Path(path)
    layers = [layer[np.flatnonzero(shapely.get_dimensions(layer.shapes) == 2)] for layer in read_layers(path)]
    layers = [layer for layer in layers if len(layer)]
    if not layers:
        raise InputError(f"{path} holds no polygons. Draw the areas as polygons, not as points or lines.")
    if len(layers) > 1 and path.suffix.lower() == ".gpkg":
        names = ", ".join(layer.name for layer in layers)
        raise InputError(f"{path} has several layers of polygons: {names}. Export the one to use as its own file.")
    found = _joined(layers)
    shapes = repaired(found.shapes)
    if (flat := np.flatnonzero(shapely.is_empty(shapes))).size:
        raise InputError(f"Polygon {flat[0] + 1} in {path} has no area. Redraw or delete it.")
    return Areas(shapes, found.attributes, found.crs)


def repaired(polygons: np.ndarray) -> np.ndarray:
    valid = shapely.make_valid(polygons, method="structure", keep_collapsed=False)
    return np.where(shapely.is_valid(polygons), polygons, valid)


def read_features(path: PathLike) -> Features:
    """Every layer of a file as one, in the first layer's CRS."""
    return _joined(read_layers(path))


def read_layers(path: PathLike) -> list[Features]:
    """GeoJSON, GeoPackage, Shapefile, KML, KMZ or GPX. Attributes are text; features with no shape are left out."""
    path = Path(path)
    if path.suffix.lower() not in (*DRIVERS, ".kmz"):
        raise InputError(f"{path} is not GeoJSON, GeoPackage, Shapefile or KML. Unzip it, or export it as one of them.")
    if DRIVERS.get(path.suffix.lower()) == "GeoJSON":
        return [parse_geojson(read_json(path), path)]
    return _read_with_gdal(path)


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. Save or copy it again.") from error


def parse_xml(data: bytes | str, path: Path) -> ElementTree.Element:
    """The root element. Entity definitions are refused, since they can fill memory or read other files."""
    from defusedxml.ElementTree import fromstring

    try:
        return fromstring(data)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path} is not plain, valid XML: {error}. Export it again.") from error


def parse_geojson(document: Any, path: Path) -> Features:
    """Parsed here because GDAL follows links in `crs`, turns text into dates and takes pixels for degrees."""
    try:
        features = document["features"] if document["type"] == "FeatureCollection" else [document]
        features = [f if f["type"] == "Feature" else {"geometry": f} for f in features]
        features = [feature for feature in features if feature.get("geometry")]
        geometries = [feature["geometry"] for feature in features]
        if all(geometry["type"] == "Point" and geometry["coordinates"] for geometry in geometries):
            shapes = shapely.points(np.array([g["coordinates"][:2] for g in geometries], float).reshape(-1, 2))
        else:
            shapes = np.array([shapely.geometry.shape(geometry) for geometry in geometries], object)
        rows = [feature.get("properties") or {} for feature in features]
        columns = dict.fromkeys(column for row in rows for column in row)
        attributes = {column: [_as_text(row.get(column)) for row in rows] for column in columns}
        crs = document.get("crs") and _named_crs(document["crs"]["properties"]["name"])
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError, ShapelyError) as error:
        raise InputError(f"{path} is not valid GeoJSON ({error!r}). Export it again, with its CRS.") from error
    return _settled(Features(shapes, attributes, crs or None, path.stem), path)


def write_features(
    path: PathLike, shapes: np.ndarray, attributes: Attributes, crs: str | None, layer: str | None = None
) -> None:
    """Write shapely geometries in the format of the suffix. GeoJSON, KML and GPX get longitude and latitude."""
    write_layers(path, {layer or Path(path).stem: (shapes, attributes)}, crs)


def write_layers(path: PathLike, layers: Mapping[str, tuple[np.ndarray, Attributes]], crs: str | None) -> None:
    """Like `write_features`, with shapes and attributes by layer name. Only a GeoPackage holds several."""
    from pyogrio.errors import DataLayerError, DataSourceError

    path = Path(path)
    driver = DRIVERS.get(path.suffix.lower())
    if driver is None:
        raise InputError(f"{path} must end in one of {', '.join(DRIVERS)}.")
    if crs is None and driver in ("KML", "GPX"):
        raise InputError(f"{path} needs positions on Earth, but the image has no georeference. Write .geojson instead.")
    # Left from an earlier Shapefile, these would describe the wrong shapes.
    stale = [path.with_suffix(suffix) for suffix in (".prj", ".qix")]
    is_several_files = driver == "ESRI Shapefile"
    with atomic_files(path.parent, stale, path.name) if is_several_files else atomic(path) as draft:
        for name, (shapes, attributes) in layers.items():
            file = draft / path.name if is_several_files else draft
            try:
                _write_layer(file, driver, name, np.asarray(shapes, object), attributes, crs)
            except (DataSourceError, DataLayerError) as error:
                raise OSError(f"{path.name} could not be written: {error!s:.100}") from error


def _write_layer(
    path: Path, driver: str, name: str, shapes: np.ndarray, attributes: Attributes, crs: str | None
) -> None:
    from pyogrio import raw

    options: dict[str, Any] = {"GPX_USE_EXTENSIONS": "YES"} if driver == "GPX" else {}
    if crs and driver in ("GeoJSON", "KML", "GPX"):
        shapes, crs = _reprojected(shapes, crs, LONGITUDE_LATITUDE), LONGITUDE_LATITUDE
    if driver == "GeoJSON":
        options["COORDINATE_PRECISION"] = 11 if crs else 4
    if driver == "GPKG":  # A user's column may have the name of one of the format's own.
        taken = {column.casefold() for column in attributes}
        options = {key: own + "_" * (own in taken) for key, own in (("FID", "fid"), ("GEOMETRY_NAME", "geom"))}
    kinds = np.unique(shapely.get_type_id(shapes), return_index=True)[1]
    kind = shapes[0].geom_type if len(kinds) == 1 else "Point" if driver == "GPX" and not len(shapes) else "Unknown"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        raw.write(
            str(path.absolute()),
            shapely.to_wkb(shapes),
            [_as_column(values) for values in attributes.values()],
            list(attributes),
            layer=name,
            driver=driver,
            geometry_type=kind,
            crs=crs,
            encoding="UTF-8",
            **options,
        )


def _as_column(values: Sequence[Any] | np.ndarray) -> np.ndarray:
    column = np.asarray(values)
    if column.dtype.kind in "biuf":
        return column
    if any(isinstance(value, str) for value in values):
        return np.array([None if value is None else str(value) for value in values], object)
    return column.astype(float)  # Numbers, with None for the missing ones.


def _read_with_gdal(path: Path) -> list[Features]:
    from pyogrio import errors, list_layers, raw

    source = _checked_source(path)
    style = _KML_STYLE if path.suffix.lower() in (".kml", ".kmz") else ()
    layers = []
    try:
        for name, kind in list_layers(source):
            if kind is None:
                continue
            about, _, wkb, columns = raw.read(source, layer=name, force_2d=True, datetime_as_string=True)
            texts = {c: [_as_text(value) for value in values.tolist()] for c, values in zip(about["fields"], columns)}
            is_xml = isinstance(source, bytes)  # Its drivers add every field that the format allows.
            texts = {c: values for c, values in texts.items() if c not in style and (any(values) or not is_xml)}
            crs = None if "undefined" in (about["crs"] or "").lower()[:40] else about["crs"] or None
            layers.append(_settled(Features(shapely.from_wkb(wkb, on_invalid="fix"), texts, crs, name), path))
    # pyogrio raises UnboundLocalError on a CRS that is not text.
    except (errors.DataSourceError, errors.DataLayerError, UnicodeError, UnboundLocalError, ShapelyError) as error:
        raise InputError(f"{path} cannot be read: {error} Export it again, and keep all its files together.") from error
    return layers


def _checked_source(path: Path) -> str | bytes:
    """GDAL picks a driver by content, and some of its drivers fetch addresses that a file names."""
    suffix, data = path.suffix.lower(), read_bytes(path)
    if suffix in _SIGNATURES:
        if data.startswith(_SIGNATURES[suffix]):
            return str(path.absolute())
    else:
        root = parse_xml(_unzipped_kml(data, path) if suffix == ".kmz" else data, path)
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
        if root.tag in ("kml", "gpx"):
            return ElementTree.tostring(root, "utf-8", xml_declaration=True)
    raise InputError(f"{path} is not the kind of file that its name says. Export it again.")


def _unzipped_kml(data: bytes, path: Path) -> bytes:
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        member = next(member for member in archive.infolist() if member.filename.lower().endswith(".kml"))
        check_size(path, member.file_size)
        return archive.read(member)
    except InputError:
        raise
    except (*ZIP_ERRORS, StopIteration) as error:
        raise InputError(f"{path} holds no readable KML. Export it again.") from error


@lru_cache(maxsize=32)
def _named_crs(name: str) -> str:
    from pyproj import CRS

    if name.upper().endswith("CRS84"):
        return LONGITUDE_LATITUDE
    return CRS(name).to_2d().to_string()


def _settled(layer: Features, path: Path) -> Features:
    """Without empty shapes, and with a decision on what coordinates of no stated CRS are."""
    if (empty := shapely.is_missing(layer.shapes) | shapely.is_empty(layer.shapes)).any():
        layer = layer[np.flatnonzero(~empty)]
    shapes, crs = shapely.force_2d(layer.shapes) if shapely.has_z(layer.shapes).any() else layer.shapes, layer.crs
    xy = shapely.get_coordinates(shapes)
    if not np.isfinite(xy).all():
        raise InputError(f"{path} has a coordinate that is not a number. Correct or delete that shape.")
    if crs is None and len(xy):
        if looks_like_degrees(xy):
            crs = LONGITUDE_LATITUDE
        elif np.median(xy[:, 1]) < 0 <= np.median(xy[:, 0]):  # QGIS hangs an image with no CRS below the x axis.
            shapes = shapely.transform(shapes, lambda points: points * (1, -1))
    return Features(shapes, layer.attributes, crs, layer.name)


def looks_like_degrees(xy: np.ndarray) -> bool:
    """Fields span a fraction of a degree, and shapes in pixels span many pixels."""
    return bool((np.abs(xy) <= (180, 90)).all() and (np.ptp(xy, axis=0) < 3).all() and (xy % 0.5).any())


def _joined(layers: list[Features]) -> Features:
    layers = [layer for layer in layers if len(layer)] or layers[:1] or [Features(np.empty(0, object))]
    crs = layers[0].crs
    columns = dict.fromkeys(column for layer in layers for column in layer.attributes)
    attributes = {c: [v for layer in layers for v in layer.attributes.get(c, [""] * len(layer))] for c in columns}
    shapes = np.concatenate([_reprojected(layer.shapes, layer.crs, crs) for layer in layers])
    return Features(shapes, attributes, crs, layers[0].name)


def _reprojected(shapes: np.ndarray, source: str | None, target: str | None) -> np.ndarray:
    return shapes if source == target else shapely.transform(shapes, partial(reproject, source=source, target=target))


def _as_text(value: Any) -> str:
    if isinstance(value, float):  # A column of whole numbers with a gap arrives as floats.
        return "" if value != value else str(int(value)) if value.is_integer() else str(value)
    return "" if value is None else str(value)
