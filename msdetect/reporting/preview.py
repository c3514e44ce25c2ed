"""The picture of a count. It is drawn with OpenCV, because counting must not wait for matplotlib to load."""

import cv2
import numpy as np

from msdetect.core.count import Count, CountMap
from msdetect.reporting.colours import as_rgb, class_colours

_SMALLEST_SIDE = 800  # A smaller scene is enlarged, so that its marks and legend can be seen.
_INK, _PAPER = (31, 42, 36), (255, 255, 255)
_SUBPIXEL_BITS = 3
_FONT = cv2.FONT_HERSHEY_SIMPLEX

Colour = tuple[int, ...]


def preview(count: Count) -> np.ndarray:
    """RGB: the scene with a dot on every plant, or with the count map over it, above a legend."""
    assert count.overview is not None
    zoom = -(-_SMALLEST_SIDE // max(count.overview.pixels.shape))
    picture, scale = cv2.resize(count.overview.pixels, None, fx=zoom, fy=zoom), count.overview.scale * zoom
    if count.count_map is not None:
        picture = _with_count_map(picture, count.count_map, scale)
        few, many = _heat(np.array([[0, 255]], np.uint8))[0].tolist()
        return _with_legend(picture, [(None, f"{count.total:,.0f} plants"), (few, "fewest"), (many, "most")])
    assert count.plants is not None
    plants, colours = count.plants.moved(scale=scale), list(map(as_rgb, class_colours(count)))
    # As large as it can be and still leave the plant in sight, on a screen that shows the whole picture.
    width = int(np.clip(np.median(plants.sizes) / 3, 2, max(picture.shape) / 160)) if plants else 0
    entries: list[tuple[Colour | None, str]] = []
    for number, ((name, found), colour) in enumerate(zip(plants.per_class().items(), colours)):
        _draw_dots(picture, plants.centres[plants.classes == number], colour, width)
        shown = name if name.isascii() else f"class {number + 1}"  # The font has no other letters.
        entries.append((colour, f"{found:,} plants" if len(colours) == 1 else f"{shown}: {found:,}"))
    return _with_legend(picture, entries)


def _draw_dots(picture: np.ndarray, centres: np.ndarray, colour: Colour, width: int) -> None:
    """Each is a line of no length, which shows its round ends, on a dark rim if there is room for one."""
    lines = ((centres[:, None] - 0.5).repeat(2, axis=1) * 2**_SUBPIXEL_BITS).round().astype(np.int32)
    for paint, thickness in ((_INK, width + 2), (colour, width))[width < 4 :] if len(lines) else ():
        cv2.polylines(picture, lines, False, paint, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)


def _with_legend(picture: np.ndarray, entries: list[tuple[Colour | None, str]]) -> np.ndarray:
    """Entries that do not fit across the picture go on further lines."""
    height, width = max(28, max(picture.shape) // 36), max(picture.shape[1], _SMALLEST_SIDE // 2)
    size, weight = height / 55, 1 + height // 50
    lines, x = [np.full((height, width, 3), _PAPER, np.uint8)], 0
    for colour, text in entries:
        length = height + cv2.getTextSize(text, _FONT, size, weight)[0][0]
        if x and x + length > width:
            lines, x = [*lines, np.full_like(lines[0], _PAPER)], 0
        if colour:
            _draw_dots(lines[-1], np.array([[x + height / 2, height / 2]]), colour, height // 3)
        cv2.putText(lines[-1], text, (x + height, round(0.7 * height)), _FONT, size, _INK, weight, cv2.LINE_AA)
        x += length + height // 2
    below = height * len(lines)
    page = cv2.copyMakeBorder(picture, 0, below, 0, width - picture.shape[1], cv2.BORDER_CONSTANT, value=_PAPER)
    page[-below:] = np.vstack(lines)
    return page


def _with_count_map(picture: np.ndarray, count_map: CountMap, scale: np.ndarray) -> np.ndarray:
    levels = cv2.convertScaleAbs(count_map.values, alpha=255 / max(float(count_map.values.max()), 1e-3))
    across, down = count_map.cell * scale
    to_picture = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2]])
    levels = cv2.warpAffine(levels, to_picture, picture.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    return cv2.addWeighted(picture, 0.5, _heat(levels), 0.5, 0)


def _heat(levels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_JET), cv2.COLOR_BGR2RGB)
