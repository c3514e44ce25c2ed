"""The picture of a count."""

import cv2
import numpy as np

from msdetect.core.count import CountMap
from msdetect.counting.counter import Counted

_CLASS_COLOURS = ((255, 40, 40), (0, 200, 255), (255, 0, 255), (255, 255, 255), (255, 140, 0), (40, 80, 255))
_MERGED_COLOUR = (255, 230, 0)
_SUBPIXEL_BITS = 3


def preview(counted: Counted) -> np.ndarray:
    """RGB: a dot on every plant, with a yellow ring if it was merged across a seam; or the count map as an overlay."""
    picture, count = counted.overview.copy(), counted.count
    if count.count_map is not None:
        return _overlay(picture, count.count_map, counted.overview_scale)
    if not count.plants or counted.sightings is None:
        return picture
    plants = count.plants.moved(scale=counted.overview_scale)
    unit, size = 1 << _SUBPIXEL_BITS, float(np.median(plants.sizes))
    centres = ((plants.centres - 0.5) * unit).round().astype(int)
    dot, ring = round(unit * np.clip(size / 8, 1, 4)), round(unit * max(size / 2, 2))
    for centre in centres[counted.sightings > 1].tolist():
        cv2.circle(picture, centre, ring, _MERGED_COLOUR, 1, cv2.LINE_AA, _SUBPIXEL_BITS)
    for centre, kind in zip(centres.tolist(), (plants.classes % len(_CLASS_COLOURS)).tolist()):
        cv2.circle(picture, centre, dot, _CLASS_COLOURS[kind], cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS)
    return picture


def _overlay(picture: np.ndarray, count_map: CountMap, scale: np.ndarray) -> np.ndarray:
    levels = cv2.convertScaleAbs(count_map.values, alpha=255 / max(float(count_map.values.max()), 1e-3))
    across, down = count_map.cell * scale
    to_picture = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2]])
    levels = cv2.warpAffine(levels, to_picture, picture.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    colours = cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_JET), cv2.COLOR_BGR2RGB)
    return cv2.addWeighted(picture, 0.5, colours, 0.5, 0)
