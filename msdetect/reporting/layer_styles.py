"""Default styles for QGIS, which reads them from a table `layer_styles` inside a GeoPackage."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring


class _Style(NamedTuple):
    kind: str  # QGIS's name for the symbol: marker, line or fill.
    colour: str  # Red, green, blue and opacity.
    size: float = 0.4  # Millimetres across a marker or a line.
    label: str | None = None  # The column that names each shape.


_YELLOW, _RED, _ORANGE, _WHITE = "255,230,0,255", "230,30,30,255", "255,145,0,255", "255,255,255,255"
_STYLES = {
    "plants": _Style("marker", _YELLOW, 1.4),
    "replant": _Style("marker", _RED, 2.2),
    "lost": _Style("marker", _RED, 2.2),
    "uncertain": _Style("marker", _ORANGE, 1.8),
    "overgrown": _Style("marker", "0,229,255,255", 1.8),
    "rows": _Style("line", _WHITE, 0.25),
    "gaps": _Style("line", _RED, 0.7),
    "plots": _Style("fill", "255,255,255,0", label="plot"),
    "zones": _Style("fill", "230,30,30,90"),
    "uncertain_ground": _Style("fill", "255,145,0,70"),
}
_TABLE = """CREATE TABLE layer_styles (
    id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT, f_table_schema TEXT, f_table_name TEXT,
    f_geometry_column TEXT, styleName TEXT, styleQML TEXT, styleSLD TEXT, useAsDefault BOOLEAN, description TEXT,
    owner TEXT, ui TEXT, update_time DATETIME DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now')))"""
_CONTENTS = """INSERT INTO gpkg_contents (table_name, data_type, identifier, srs_id)
    VALUES ('layer_styles', 'attributes', 'layer_styles', 0)"""
_ROW = """INSERT INTO layer_styles
    (f_table_catalog, f_table_schema, f_table_name, f_geometry_column, styleName, styleQML, useAsDefault)
    SELECT '', '', table_name, column_name, 'msdetect', ?, 1 FROM gpkg_geometry_columns"""


def add_styles(folder: Path) -> None:
    """Style the newly written GeoPackages in `folder`, each of which has one layer, by their names."""
    for name, style in _STYLES.items():
        if (path := folder / f"{name}.gpkg").is_file():
            with closing(sqlite3.connect(path)) as database, database:
                database.execute("PRAGMA synchronous = OFF")
                database.execute(_TABLE)
                database.execute(_CONTENTS)
                database.execute(_ROW, [_as_qml(style)])


def _as_qml(style: _Style) -> str:
    size = str(style.size)
    properties = {
        "marker": {"name": "circle", "color": style.colour, "size": size, "outline_color": "0,0,0,160"},
        "line": {"line_color": style.colour, "line_width": size},
        "fill": {"color": style.colour, "outline_color": style.colour.rpartition(",")[0], "outline_width": size},
    }[style.kind]
    root = Element(
        "qgis", version="3.22", styleCategories="Symbology|Labeling", labelsEnabled=str(int(bool(style.label)))
    )
    symbols = SubElement(SubElement(root, "renderer-v2", type="singleSymbol"), "symbols")
    layer = SubElement(SubElement(symbols, "symbol", type=style.kind, name="0"), "layer")
    layer.set("class", f"Simple{style.kind.capitalize()}")
    options = SubElement(layer, "Option", type="Map")
    for name, value in properties.items():
        SubElement(options, "Option", type="QString", name=name, value=value)
    if style.label:
        settings = SubElement(SubElement(root, "labeling", type="simple"), "settings")
        text = SubElement(
            settings, "text-style", fieldName=style.label, fontSize="14", textColor=_WHITE, textOpacity="1"
        )
        SubElement(text, "text-buffer", bufferDraw="1", bufferSize="0.7", bufferColor="0,0,0,255", bufferOpacity="1")
        SubElement(settings, "placement", placement="1")  # Over the shape's centre.
    return tostring(root, encoding="unicode")
