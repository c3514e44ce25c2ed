"""The picture of a detector's misses and false plants."""

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio.features import geometry_mask

from msdetect.core.count import Overview
from msdetect.core.grid import Window
from msdetect.core.plants import Plants
from msdetect.counting.counter import TiledCount
from msdetect.evaluation.scenes import Matched
from msdetect.imagery.pictures import picture

_RIGHT, _MISSED, _FALSE = (255, 255, 255), (255, 225, 0), (255, 0, 200)
_LEAST_WIDTH, _MOST_ZOOM, _KEY_HEIGHT = 640, 6, 28
_CLOSE_UP = 1024  # Working pixels.


def mistakes_picture(counted: TiledCount, matched: Matched) -> np.ndarray:
    """RGB of the scored ground: a dot on each plant found, a ring around each miss, a cross on each false plant."""
    overview, shapes = _overview(counted), counted.count.covered.shapes
    scale = overview.scale
    whole = Window(0, 0, *overview.pixels.shape[1::-1])
    bounds = (shapely.total_bounds(shapes) * np.tile(scale, 2)).round().astype(int).tolist() if len(shapes) else whole
    window = Window(bounds[0] - 8, bounds[1] - 8, bounds[2] + 8, bounds[3] + 8).intersection(whole)
    return _marked(overview.pixels[window.slices_in(whole)], np.array(window[:2]) / scale, scale, counted, matched)


def worst_part(counted: TiledCount, matched: Matched) -> np.ndarray | None:
    """A close-up of the block with the most mistakes, where the scene is too large to show its plants."""
    image, mistakes = counted.image, np.vstack([matched.missed.centres, matched.false.centres])
    if not len(mistakes) or np.allclose(_overview(counted).scale, image.scale):
        return None
    side = np.ceil(_CLOSE_UP / image.scale)
    blocks, tallies = np.unique(
        mistakes.clip(0, np.array(image.scene.grid.window[2:]) - 1) // side, axis=0, return_counts=True
    )
    corner = blocks[tallies.argmax()] * side
    window = Window(*map(int, (*corner, *(corner + side)))).intersection(image.scene.grid.window)
    size = np.ceil(np.array([window.width, window.height]) * image.scale).astype(int).tolist()
    return _marked(picture(image.scene, window, (size[1], size[0])), corner, image.scale, counted, matched)


def _overview(counted: TiledCount) -> Overview:
    assert counted.count.overview is not None  # Only a stored count lacks it.
    return counted.count.overview


def _marked(
    rgb: np.ndarray, corner: np.ndarray, scale: np.ndarray, counted: TiledCount, matched: Matched
) -> np.ndarray:
    zoom = float(np.clip(_LEAST_WIDTH / rgb.shape[1], 1, _MOST_ZOOM))
    canvas, scale = cv2.resize(rgb, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC), scale * zoom
    if len(shapes := counted.count.covered.shapes):
        unscored = geometry_mask(shapes, canvas.shape[:2], Affine.translation(*corner) @ Affine.scale(*1 / scale))
        canvas[unscored] //= 3
    width = float(np.median(matched.found.sizes * scale)) if len(matched.found) else 16.0

    def places(plants: Plants) -> list[list[int]]:
        centres = (plants.centres - corner) * scale
        return centres[((centres >= 0) & (centres <= canvas.shape[1::-1])).all(axis=1)].astype(int).tolist()

    kinds = {_RIGHT: matched.found[matched.label_of >= 0], _MISSED: matched.missed, _FALSE: matched.false}
    key = np.full((_KEY_HEIGHT, max(canvas.shape[1], _LEAST_WIDTH), 3), 40, np.uint8)
    for column, (name, (colour, plants)) in enumerate(zip(("found", "missed", "false"), kinds.items())):
        shown, left = places(plants), 16 + 170 * column
        for centre in shown:
            _mark(canvas, centre, colour, width)
        _mark(key, [left, _KEY_HEIGHT // 2], colour, 16)
        cv2.putText(
            key, f"{len(shown):,} {name}", (left + 16, 19), cv2.FONT_HERSHEY_SIMPLEX, 0.5, _RIGHT, 1, cv2.LINE_AA
        )
    return np.vstack([key, np.pad(canvas, ((0, 0), (0, key.shape[1] - canvas.shape[1]), (0, 0)), constant_values=40)])


def _mark(canvas: np.ndarray, centre: list[int], colour: tuple[int, int, int], width: float) -> None:
    reach, stroke = round(min(max(width / 2, 3), 14)), 1 + (width >= 12)
    if colour == _RIGHT:
        cv2.circle(canvas, centre, round(min(width / 10, 3)), colour, cv2.FILLED, cv2.LINE_AA)
    elif colour == _MISSED:
        cv2.circle(canvas, centre, reach, colour, stroke, cv2.LINE_AA)
    else:
        cv2.drawMarker(canvas, centre, colour, cv2.MARKER_TILTED_CROSS, round(1.5 * reach), stroke, cv2.LINE_AA)
