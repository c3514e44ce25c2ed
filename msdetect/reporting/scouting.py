"""What scouting gives the user: figures, a map layer and a picture."""

from pathlib import Path
from typing import Any, TypedDict

import cv2
import numpy as np
import shapely

from msdetect.field.scouting import Scouting
from msdetect.formats.vectors import write_layers
from msdetect.imagery.pictures import write_picture
from msdetect.reporting.canvas import GREENS, ColourScale, round_step
from msdetect.reporting.result_folder import Record, ResultFolder

RECORD = "scouting.json"
_FORMAT_VERSION = 1
_SIDE, _MARGIN, _LEGEND = 900, 30, 90  # In the picture's pixels.
_INK, _OUTLINE, _LOW = (40, 40, 40), (110, 110, 110), (215, 48, 31)
_SPARSE = 0.6  # Photographs are outlined if they show less than this share of the map.


class ScoutingFigures(TypedDict):
    """Intervals are 95% ones. The field's area, total and area below `min_stand` need a boundary."""

    photographs: int
    plants_per_ha: float
    plants_per_ha_interval: list[float] | None
    photographed_ha: float
    area_ha: float | None
    total: int | None
    total_interval: list[int] | None
    min_stand: float | None
    below_min_stand_ha: float | None


def scouting_figures(scouting: Scouting, min_stand: float | None = None) -> ScoutingFigures:
    """`min_stand` is in plants per hectare."""
    area, total, interval = scouting.area, scouting.total, scouting.interval
    return {
        "photographs": len(scouting.names),
        "plants_per_ha": round(scouting.density, 1),
        "plants_per_ha_interval": None if interval is None else [round(end, 1) for end in interval],
        "photographed_ha": round(scouting.seen_area, 4),
        "area_ha": area and round(area, 4),
        "total": None if total is None else round(total),
        "total_interval": [round(end * area) for end in interval] if area and interval else None,
        "min_stand": min_stand,
        "below_min_stand_ha": round(scouting.area_below(min_stand), 4) if area and min_stand else None,
    }


def write_scouting(scouting: Scouting, folder: Path, subject: Record, min_stand: float | None = None) -> None:
    """Write or rewrite scouting.json, scouting.gpkg and scouting.png."""
    record = {"format_version": _FORMAT_VERSION, **subject, **scouting_figures(scouting, min_stand)}
    columns: dict[str, Any] = {"photograph": scouting.names, "plants_per_ha": scouting.densities.round()}
    layers = {"photographs": (scouting.outlines, columns), "zones": (scouting.zones, columns)}
    with ResultFolder(folder, RECORD).rewriting(record) as draft:
        write_layers(draft / "scouting.gpkg", layers, scouting.crs)
        write_picture(draft / "scouting.png", scouting_picture(scouting, min_stand))


def scouting_picture(scouting: Scouting, min_stand: float | None = None) -> np.ndarray:
    """An RGB map with north up. Each zone has its photograph's density, and a red edge if that is under `min_stand`.

    It is drawn with OpenCV, so that counting need not load matplotlib.
    """
    left, bottom, right, top = shapely.total_bounds(scouting.zones)
    per_metre = _SIDE / max(right - left, top - bottom)
    picture = np.full(
        (round((top - bottom) * per_metre) + 2 * _MARGIN + _LEGEND, _SIDE + 2 * _MARGIN, 3), 255, np.uint8
    )
    corner = np.array([(picture.shape[1] - (right - left) * per_metre) / 2, _MARGIN])

    def rings(shapes: shapely.Geometry | np.ndarray) -> list[np.ndarray]:
        found = map(shapely.get_coordinates, shapely.get_rings(shapely.get_parts(shapes)))
        return [np.rint((ring - (left, top)) * (per_metre, -per_metre) + corner).astype(np.int32) for ring in found]

    highest = max(float(scouting.densities.max()), 1)
    step = round_step(highest / 5)
    scale = ColourScale("", GREENS, 0, step * np.ceil(highest / step))
    for zone, colour in zip(scouting.zones, scale.rgb(scouting.densities).tolist()):
        cv2.fillPoly(picture, rings(zone), colour)
    if scouting.boundary is None or shapely.area(scouting.outlines).sum() < _SPARSE * scouting.boundary.area:
        cv2.polylines(picture, rings(shapely.convex_hull(scouting.outlines)), True, _OUTLINE, 1, cv2.LINE_AA)
    if scouting.boundary is not None:
        cv2.polylines(picture, rings(scouting.boundary), True, _INK, 2, cv2.LINE_AA)
    if min_stand:
        low = shapely.union_all(scouting.zones[scouting.densities < min_stand])
        cv2.polylines(picture, rings(low), True, _LOW, 2, cv2.LINE_AA)
    _draw_legend(picture[-_LEGEND:], scale, per_metre)
    return picture


def _draw_legend(strip: np.ndarray, scale: ColourScale, per_metre: float) -> None:
    def write(text: str, x: float, y: int, share_before: float) -> None:
        (width, _), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.55, 1)
        cv2.putText(
            strip, text, (round(x - share_before * width), y), cv2.FONT_HERSHEY_SIMPLEX, 0.55, _INK, 1, cv2.LINE_AA
        )

    length = _SIDE // 2
    strip[26:46, _MARGIN : _MARGIN + length] = scale.rgb(np.linspace(scale.low, scale.high, length))
    write("Plants per hectare", _MARGIN, 16, 0)
    for share in (0, 0.5, 1):
        write(f"{share * scale.high:,.0f}", _MARGIN + share * length, 68, share)
    metres, end = round_step(_SIDE / 4 / per_metre), _MARGIN + _SIDE
    strip[40:46, end - round(metres * per_metre) : end] = _INK
    write(f"{metres:g} m", end, 68, 1)
