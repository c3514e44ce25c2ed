"""A scene as map tiles. The map is in the scene's own pixels, so it needs no georeference."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from msdetect.core.bands import COLOUR, INDICES
from msdetect.core.errors import InputError
from msdetect.core.grid import Window
from msdetect.imagery.pictures import encode_picture, picture
from msdetect.imagery.scene import Scene
from msdetect.web.overviews import with_overviews

SIDE = 256


@dataclass(frozen=True)
class Tile:
    """At zoom 0 a tile's pixel is the scene's; each zoom below that halves the picture."""

    zoom: int
    x: int
    y: int

    @property
    def scale(self) -> float:
        return 2.0**self.zoom

    @property
    def window(self) -> Window:
        side = round(SIDE / self.scale)
        return Window(self.x * side, self.y * side, (self.x + 1) * side, (self.y + 1) * side)

    def place(self, points: np.ndarray) -> np.ndarray:
        """From the scene's pixels to the tile's."""
        return (points - self.window[:2]) * self.scale


def blank_tile() -> np.ndarray:
    return np.zeros((SIDE, SIDE, 4), np.uint8)


def views(scene: Scene) -> dict[str, tuple[str, ...]]:
    """The ways in which the scene can be shown, best first, with the bands of each."""
    offered: list[tuple[str, tuple[str, ...]]] = [("colour", COLOUR), ("false-colour", ("NIR", "R", "G"))]
    offered += [(band, (band,)) for band in (*INDICES, *scene.bands)]
    found = {}
    for name, bands in offered:
        with suppress(InputError):
            found[name] = scene.resolve(bands)
    return found


def view_picture(scene: Scene, view: str | None, window: Window, scale: float) -> np.ndarray:
    """RGBA of a window inside the scene; in the best view for None."""
    offered = views(scene)
    if view and view not in offered:
        raise InputError(f"{scene.path} cannot be shown as {view!r}. Choose from {', '.join(offered)}.")
    shape = math.ceil(window.height * scale), math.ceil(window.width * scale)
    return picture(with_overviews(scene), window, shape, offered[view or next(iter(offered))], alpha=True)


def scene_tile(scene: Scene, view: str | None, tile: Tile) -> np.ndarray:
    pixels, window = blank_tile(), tile.window.intersection(scene.grid.window)
    if not window.is_empty:
        part = view_picture(scene, view, window, tile.scale)
        pixels[: part.shape[0], : part.shape[1]] = part
    return pixels


def encode_tile(rgba: np.ndarray) -> tuple[bytes, str]:
    """The file's contents and media type: JPEG, which is quicker, unless something must show through."""
    if rgba[..., 3].min() == 255:
        return encode_picture(rgba[..., :3], ".jpg"), "image/jpeg"
    return encode_picture(rgba, ".png"), "image/png"
