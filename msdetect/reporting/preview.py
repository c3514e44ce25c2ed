"""The picture of a count."""

import cv2
import numpy as np

from msdetect.core.count import Count, CountMap

CLASS_COLOURS = ((255, 40, 40), (0, 200, 255), (255, 0, 255), (255, 255, 255), (255, 140, 0), (40, 80, 255))
_SUBPIXEL_BITS = 3
_DOT = np.zeros((2, 2))  # A line of no length shows its round ends.


def preview(count: Count) -> np.ndarray:
    """RGB: a dot on every plant, or the count map as an overlay."""
    assert count.overview is not None
    picture, scale = count.overview.pixels.copy(), count.overview.scale
    if count.count_map is not None:
        return _overlay(picture, count.count_map, scale)
    if not count.plants:
        return picture
    plants = count.plants.moved(scale=scale)
    size = float(np.median(plants.sizes))
    for kind, colour in enumerate(CLASS_COLOURS):
        centres = plants.centres[plants.classes % len(CLASS_COLOURS) == kind]
        _draw_around(picture, centres, _DOT, colour, round(np.clip(size / 4, 2, 8)))
    return picture


def _draw_around(
    picture: np.ndarray, centres: np.ndarray, outline: np.ndarray, colour: tuple[int, int, int], width: int
) -> None:
    points = ((centres[:, None] - 0.5 + outline) * 2**_SUBPIXEL_BITS).round().astype(np.int32)
    cv2.polylines(picture, points, False, colour, width, cv2.LINE_AA, _SUBPIXEL_BITS)


def _overlay(picture: np.ndarray, count_map: CountMap, scale: np.ndarray) -> np.ndarray:
    levels = cv2.convertScaleAbs(count_map.values, alpha=255 / max(float(count_map.values.max()), 1e-3))
    across, down = count_map.cell * scale
    to_picture = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2]])
    levels = cv2.warpAffine(levels, to_picture, picture.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    colours = cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_JET), cv2.COLOR_BGR2RGB)
    return cv2.addWeighted(picture, 0.5, colours, 0.5, 0)
