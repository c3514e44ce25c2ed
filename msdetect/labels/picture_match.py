"""Whether a scene has the pixels that a patch's picture shows, whatever its bands, resolution or compression."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import shapely
from PIL import Image

from msdetect.core.bands import INDICES
from msdetect.core.errors import InputError
from msdetect.core.grid import Grid, Window
from msdetect.imagery.pictures import picture
from msdetect.imagery.scene import Scene
from msdetect.rasters.masks import mask_of

_SIDE = 512  # Larger pictures are compared at this size.
_FINE, _COARSE = 1, 4  # Only detail between these sizes in pixels is compared. Another flight shares the larger forms.
_LEAST_CORRELATION = 0.9


def has_picture(scene: Scene, path: Path, frame: Grid, shown: shapely.Geometry | None) -> bool:
    """`frame` is the picture's grid, and `shown` the part of it that is not blank, or None for all of it."""
    corners = np.array([[0, 0], [frame.width, 0], [0, frame.height], [frame.width, frame.height]])
    in_scene = scene.grid.to_pixels(frame.to_map(corners), frame.crs).round(3)
    if not np.isfinite(in_scene).all():
        return False
    window = Window(*map(int, np.floor(in_scene.min(axis=0))), *map(int, np.ceil(in_scene.max(axis=0))))
    if (window := window.intersection(scene.grid.window)).is_empty:
        return False
    zoom = np.linalg.norm(in_scene[1] - in_scene[0]) / frame.width
    scale = min(1, zoom, _SIDE / max(frame.width, frame.height))
    size, read_size = (
        np.ceil(np.array([part.width, part.height]) * factor).astype(int)
        for part, factor in ((frame, scale), (window, scale / zoom))
    )
    with Image.open(path) as image:
        saved = np.asarray(image.convert("RGB").resize(tuple(size), Image.Resampling.BOX), np.float32)
    ours, theirs = corners / corners[3] * size, (in_scene - window[:2]) * read_size / (window.width, window.height)
    matrix = cv2.getAffineTransform(*((points[:3] - 0.5).astype(np.float32) for points in (theirs, ours)))

    def on_picture(plane: np.ndarray, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
        return cv2.warpAffine(np.nan_to_num(plane.astype(np.float32)), matrix, tuple(size), borderMode=border)

    shape = int(read_size[1]), int(read_size[0])
    pixels = scene.read(window, shape=shape)
    is_seen = on_picture(np.ones(shape) if pixels.valid is None else pixels.valid, cv2.BORDER_CONSTANT) > 0.99
    if shown is not None:
        is_seen &= mask_of(shapely.transform(shown, lambda xy: xy * size / corners[3]), Window(0, 0, *size))
    if not is_seen.any():
        return False
    detail = _detail(saved.mean(axis=2), is_seen)
    views = _views(scene, window, shape, pixels.data)
    return any(_is_explained(detail, [_detail(on_picture(plane), is_seen) for plane in view]) for view in views)


def _views(scene: Scene, window: Window, shape: tuple[int, int], bands: np.ndarray) -> Iterator[np.ndarray]:
    """What the picture may have been made from: the scene's bands, or a vegetation index."""
    yield bands
    for index in INDICES:
        with suppress(InputError):
            yield np.moveaxis(picture(scene, window, shape, [index]), 2, 0)


def _detail(plane: np.ndarray, is_seen: np.ndarray) -> np.ndarray:
    def blurred(sigma: float) -> np.ndarray:
        total, weight = (cv2.GaussianBlur(part.astype(float), (0, 0), sigma) for part in (plane * is_seen, is_seen))
        return total[is_seen] / weight[is_seen]

    return blurred(_FINE) - blurred(_COARSE)


def _is_explained(detail: np.ndarray, planes: list[np.ndarray]) -> bool:
    """Whether some mixture of the planes correlates closely with the detail, or all of them are flat."""
    columns = np.column_stack(planes)
    if detail.std() < 1e-6:
        return bool(columns.std() < 1e-6)
    rest = detail - columns @ np.linalg.lstsq(columns, detail)[0]
    return bool(rest.var() <= (1 - _LEAST_CORRELATION**2) * detail.var())
