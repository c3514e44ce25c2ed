"""Points, lines and polygons in GIS files and tables."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import shapely
from shapely.errors import ShapelyError

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError, some_of
from msdetect.core.files import PathLike, atomic, atomic_files
from msdetect.core.grid import LONGITUDE_LATITUDE, Grid, is_local, reproject
from msdetect.core.notes import warn
from msdetect.formats.documents import parse_json, read_json, read_text
from msdetect.formats.gis_files import ARCHIVES, RawLayer, as_text, plain_copies, read_copy, write_file
from msdetect.formats.tables import GEOMETRY_COLUMNS, TABLES, read_table

DRIVERS = {
    ".gpkg": "GPKG",
    ".geojson": "GeoJSON",
    ".json": "GeoJSON",
    ".shp": "ESRI Shapefile",
    ".kml": "KML",
    ".gpx": "GPX",
}
_SLIP = 0.02  # A gap in an outline, or a loop in it, up to this share of its length or area is a slip of the hand.
_FIELD_DEGREES = 3  # No field is wider.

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

    def describe(self, index: int) -> str:
        """A feature's number and its first attributes, for a message."""
        known = [f"{column} {values[index]!r:.40}" for column, values in self.attributes.items() if values[index]]
        return f"#{index + 1}" + f" ({', '.join(known[:3])})" * bool(known)


def read_areas(path: PathLike) -> Areas:
    """Read plots or a boundary, with their attributes as text.

    `path` is a GeoPackage, GeoJSON, Shapefile, KML or KMZ, a zip archive of one, or a table with a column of WKT.
    A closed line counts as the polygon inside it. Raises InputError if a shape's ground is not clear.
    """
    path = Path(path)
    layers = _read_all(path)
    outlined = [layer for layer in layers if (shapely.get_dimensions(layer.shapes) == 2).any()]
    is_kml = path.suffix.lower() in (".kml", ".kmz")  # Its layers are only folders.
    chosen = [_joined(layers)] if is_kml else outlined or layers
    found = [areas for layer in chosen if len(areas := _areas_in(layer, path))]
    if not found:
        raise InputError(f"{path} holds no polygons. Draw the areas as polygons, not as points or lines.")
    if len(found) > 1:
        names = ", ".join(layer.name for layer in found)
        raise InputError(f"{path} has several layers of polygons: {names}. Export the one to use as its own file.")
    return Areas(found[0].shapes, found[0].attributes, found[0].crs)


def read_features(path: PathLike) -> Features:
    """Every layer of a file as one, in the first layer's CRS."""
    return _joined(read_layers(path))


def read_layers(path: PathLike) -> list[Features]:
    """The layers of a file that `read_areas` takes, or of a GPX file. Features with no shape are left out."""
    return [without_empty_shapes(layer) for layer in _read_all(Path(path))]


def without_empty_shapes(layer: Features) -> Features:
    is_empty = shapely.is_missing(layer.shapes) | shapely.is_empty(layer.shapes)
    return layer[np.flatnonzero(~is_empty)] if is_empty.any() else layer


def parse_geojson(document: Any, path: Path) -> Features:
    """Parsed here because GDAL follows links in `crs`, turns text into dates and takes pixels for degrees."""
    try:
        features = document["features"] if document["type"] == "FeatureCollection" else [document]
        features = [f if f["type"] == "Feature" else {"geometry": f} for f in features]
        geometries = [feature.get("geometry") for feature in features]
        if all(geometry and geometry["type"] == "Point" and geometry["coordinates"] for geometry in geometries):
            shapes = shapely.points(np.array([g["coordinates"][:2] for g in geometries], float).reshape(-1, 2))
        else:
            shapes = np.array([shapely.geometry.shape(g) if g else None for g in geometries], object)
        rows = [feature.get("properties") or {} for feature in features]
        columns = dict.fromkeys(column for row in rows for column in row)
        attributes = {column: [as_text(row.get(column)) for row in rows] for column in columns}
        crs = document.get("crs") and _named_crs(document["crs"]["properties"]["name"])
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError, ShapelyError) as error:
        raise InputError(f"{path} is not valid GeoJSON ({error!r}). Export it again, with its CRS.") from error
    return _checked(Features(shapes, attributes, crs or None, path.stem), path)


def write_features(
    path: PathLike, shapes: np.ndarray, attributes: Attributes, crs: str | None, layer: str | None = None
) -> None:
    """Write shapely geometries in the format of the suffix. GeoJSON, KML and GPX get longitude and latitude."""
    write_layers(path, {layer or Path(path).stem: (shapes, attributes)}, crs)


def write_layers(path: PathLike, layers: Mapping[str, tuple[np.ndarray, Attributes]], crs: str | None) -> None:
    """Like `write_features`, with shapes and attributes by layer name. Only a GeoPackage holds several."""
    path = Path(path)
    driver = DRIVERS.get(path.suffix.lower())
    if driver is None:
        raise InputError(f"{path} must end in one of {', '.join(DRIVERS)}.")
    is_in_degrees = driver in ("GeoJSON", "KML", "GPX") and crs is not None and not is_local(crs)
    if driver in ("KML", "GPX") and not is_in_degrees:
        raise InputError(f"{path} needs positions on Earth, and the image has none. Write .geojson instead.")
    target = LONGITUDE_LATITUDE if is_in_degrees else crs
    options = _driver_options(driver, target, [column for _, columns in layers.values() for column in columns])
    raw_layers, kinds = [], []
    for name, (given, attributes) in layers.items():
        shapes = _reprojected(np.asarray(given, object), crs, target)
        raw_layers.append(RawLayer(shapely.to_wkb(shapes), dict(attributes), target, name))
        is_one_kind = len(np.unique(shapely.get_type_id(shapes))) == 1
        kinds.append(shapes[0].geom_type if is_one_kind else "Point" if driver == "GPX" else "Unknown")
    # Left from an earlier Shapefile, these would describe the wrong shapes.
    stale = [path.with_suffix(suffix) for suffix in (".prj", ".qix")]
    is_several_files = driver == "ESRI Shapefile"
    with atomic_files(path.parent, stale, path.name) if is_several_files else atomic(path) as draft:
        write_file(draft / path.name if is_several_files else draft, raw_layers, kinds, driver, options)


def repaired(polygons: np.ndarray) -> np.ndarray:
    """The polygons, made valid where they cross themselves."""
    valid = shapely.make_valid(polygons, method="structure", keep_collapsed=False)
    return np.where(shapely.is_valid(polygons), polygons, valid)


def enclosed_ground(shape: shapely.Geometry | None) -> shapely.Geometry | None:
    """The valid polygon that a drawn shape means. It is empty for points and open lines, and None if it is unclear."""
    if isinstance(shape, shapely.Polygon | shapely.MultiPolygon) and shape.is_valid:
        return shape
    pieces = []
    if isinstance(shape, shapely.MultiLineString):  # CAD programs draw each side by itself.
        shape = shapely.line_merge(shape)
    for part in shapely.get_parts(shapely.get_parts(shape)):
        if part.geom_type == "LineString" and len(part.coords) > 3:
            is_closed = shapely.distance(*shapely.get_point(part, [0, -1])) <= _SLIP * part.length
            part = shapely.Polygon(part.coords) if is_closed else part
        if part.geom_type != "Polygon" or part.is_empty:
            continue
        if not part.convex_hull.area:
            return None
        if not part.exterior.is_simple and len(set(part.exterior.coords)) == 4:  # Corners clicked in the wrong order.
            part = part.convex_hull
        loops = shapely.area(shapely.get_parts(repaired(np.array([shapely.Polygon(part.exterior)]))))
        if not loops.sum() or loops.max() < (1 - _SLIP) * loops.sum():
            return None
        pieces.append(part)
    return shapely.union_all(repaired(np.array(pieces, object))) if pieces else shapely.Polygon()


def coordinate_kind(shapes: np.ndarray, grid: Grid, prefer_pixels: bool = False) -> Literal["map", "pixels", "qgis"]:
    """What coordinates with no stated CRS are, judged by which reading puts most shapes on the grid.

    They may be in the grid's own map coordinates, in pixels, or in pixels with y negative, as QGIS shows an
    image with no georeference.
    """
    corners = shapely.bounds(shapes[:: 1 + len(shapes) // 10_000]).reshape(-1, 2)

    def hits(pixels: np.ndarray) -> int:
        low, high = np.sort(pixels.reshape(-1, 2, 2), axis=1).swapaxes(0, 1)
        return int(((high >= 0) & (low <= grid.window[2:])).all(axis=1).sum())

    as_pixels, as_qgis = hits(corners), hits(corners * (1, -1))
    as_map = 0 if grid.transform.is_identity else hits(grid.to_pixels(corners))
    if as_map and as_map >= max(as_pixels + prefer_pixels, as_qgis):
        return "map"
    return "qgis" if as_qgis and as_qgis >= as_pixels and corners[:, 1].mean() < 0 else "pixels"


def areas_in_pixels(areas: Areas, grid: Grid) -> Areas:
    """Like `Areas.in_pixels`, for shapes from a user's file, which may not say what its coordinates are."""
    kind = coordinate_kind(areas.shapes, grid)
    # A local CRS or a bare world file has no place on Earth, so shapes that fit it are in it, whatever they state.
    if kind == "map" and not (areas.crs and (grid.is_on_earth or is_local(areas.crs))):
        return Areas(shapely.transform(areas.shapes, grid.to_pixels), areas.attributes)
    if areas.crs or kind == "pixels":
        return areas.in_pixels(grid)
    return replace(areas, shapes=shapely.transform(areas.shapes, lambda xy: xy * (1, -1)))


def looks_like_degrees(xy: np.ndarray) -> bool:
    """Fields span a fraction of a degree, and shapes in pixels span many pixels."""
    is_on_earth = len(xy) and (np.abs(xy) <= (180, 90)).all()
    return bool(is_on_earth and np.ptp(xy, axis=0).max() < _FIELD_DEGREES and (xy % 0.5).any())


def _read_all(path: Path) -> list[Features]:
    suffix = path.suffix.lower()
    if DRIVERS.get(suffix) == "GeoJSON":
        return [parse_geojson(read_json(path), path)]
    if suffix in TABLES:
        table = read_table(path, expect=GEOMETRY_COLUMNS)
        column = table.heading(*GEOMETRY_COLUMNS)
        attributes = {heading: cells for heading, cells in table.columns.items() if heading != column}
        return [_checked(Features(table.shapes(column), attributes, None, path.stem), path)]
    if suffix not in (*DRIVERS, *ARCHIVES):
        raise InputError(f"{path} is not GeoJSON, GeoPackage, Shapefile or KML. Export it as one of them.")
    layers = []
    with plain_copies(path) as copies:
        for name, copy in copies.items():
            if copy.suffix == ".geojson":
                layers.append(replace(parse_geojson(parse_json(read_text(copy), path), path), name=Path(name).stem))
                continue
            for wkb, columns, crs, layer in read_copy(copy, name, path):
                attributes = {column: list(map(as_text, values)) for column, values in columns.items()}
                layers.append(_checked(Features(shapely.from_wkb(wkb, on_invalid="fix"), attributes, crs, layer), path))
    return layers


def _checked(layer: Features, path: Path) -> Features:
    """In two dimensions, and in longitude and latitude if coordinates with no stated CRS look like them."""
    shapes = shapely.force_2d(layer.shapes) if shapely.has_z(layer.shapes).any() else layer.shapes
    xy = shapely.get_coordinates(shapes)
    if not np.isfinite(xy).all():
        raise InputError(f"{path} has a coordinate that is not a number. Correct or delete that shape.")
    # QGIS gives a new layer longitude and latitude, even on an image that has only pixels or a site's own grid.
    if layer.crs == LONGITUDE_LATITUDE and (np.abs(xy) > (360, 90)).any() and np.ptp(xy, axis=0).max() > _FIELD_DEGREES:
        return replace(layer, shapes=shapes, crs=None)
    return replace(layer, shapes=shapes, crs=layer.crs or (LONGITUDE_LATITUDE if looks_like_degrees(xy) else None))


def _areas_in(layer: Features, path: Path) -> Features:
    """The features that enclose ground, as polygons."""
    shapes = layer.shapes.copy()
    for index, shape in enumerate(layer.shapes):
        if (ground := enclosed_ground(shape)) is None:
            raise InputError(
                f"Shape {layer.describe(index)} in {path} crosses itself or has no area. Redraw or delete it."
            )
        shapes[index] = ground
    is_area = ~shapely.is_empty(shapes)
    # A point inside a polygon is its name on the map.
    is_pin = np.isin(np.arange(len(layer)), shapely.STRtree(shapes).query(layer.shapes, "within")[0])
    is_pin &= shapely.get_dimensions(layer.shapes) == 0
    if is_area.any() and (lost := np.flatnonzero(~is_area & ~is_pin).tolist()):
        warn(
            "shapes-without-area",
            "These shapes in {file} enclose no ground, and are left out: {shapes}. Redraw them as polygons.",
            file=path.name,
            shapes=some_of(map(layer.describe, lost)),
        )
    return replace(layer, shapes=shapes)[np.flatnonzero(is_area)]


def _driver_options(driver: str, crs: str | None, columns: list[str]) -> dict[str, Any]:
    if driver == "GPKG":  # A user's column may have the name of one of the format's own.
        taken = {column.casefold() for column in columns}
        names = {key: own + "_" * (own in taken) for key, own in (("FID", "fid"), ("GEOMETRY_NAME", "geom"))}
        return names | {"VERSION": "1.2"}  # Older releases of QGIS warn of later versions.
    if driver != "GeoJSON":
        return {"GPX_USE_EXTENSIONS": "YES"} if driver == "GPX" else {}
    if crs in (None, LONGITUDE_LATITUDE):
        return {"COORDINATE_PRECISION": 11 if crs else 4}
    # GDAL reads a local CRS from this member, but does not write it.
    return {"FOREIGN_MEMBERS_COLLECTION": json.dumps({"crs": {"type": "name", "properties": {"name": crs}}})}


@lru_cache(maxsize=32)
def _named_crs(name: str) -> str:
    from pyproj import CRS

    if name.upper().endswith("CRS84"):
        return LONGITUDE_LATITUDE
    return CRS(name).to_2d().to_string()


def _joined(layers: list[Features]) -> Features:
    layers = [layer for layer in layers if len(layer)] or layers[:1] or [Features(np.empty(0, object))]
    crs = layers[0].crs
    columns = dict.fromkeys(column for layer in layers for column in layer.attributes)
    attributes = {c: [v for layer in layers for v in layer.attributes.get(c, [""] * len(layer))] for c in columns}
    shapes = np.concatenate([_reprojected(layer.shapes, layer.crs, crs) for layer in layers])
    return Features(shapes, attributes, crs, layers[0].name)


def _reprojected(shapes: np.ndarray, source: str | None, target: str | None) -> np.ndarray:
    return shapes if source == target else shapely.transform(shapes, partial(reproject, source=source, target=target))
