"""The sheet that a field's maps are drawn on, and what can be put on it. The page turns these into SVG."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
import shapely

from msdetect.core.count import Count, Overview
from msdetect.core.grid import LONGITUDE_LATITUDE, Window
from msdetect.field.ground import pixel_size
from msdetect.imagery.pictures import encode_picture
from msdetect.reporting.colours import as_rgb
from msdetect.reporting.imagery import shrunk
from msdetect.reporting.masks import numbers_of

GREENS = ("#ffffe5", "#d9f0a3", "#78c679", "#238443", "#004529")
REDS = ("#fff7ec", "#fdd49e", "#fc8d59", "#d7301f", "#7f0000")
_SIDE = 1000  # A map's longer side, in SVG units.
_CELLS = 400  # Along the longer side of a shading.
_TILE_COLOURS = 24
_FADE = 0.75  # How far the imagery outside the counted ground is faded to white.


@dataclass(frozen=True)
class Marks:
    """Points, lines or areas. `kind` is their style, and with `name` their entry in the legend."""

    kind: str
    path: str  # SVG path data.
    width: float = 1  # Of a point or a line, in SVG units.
    colour: str | None = None  # Where `kind` does not settle it.
    name: str | None = None  # The user's own word for them, such as a class.
    number: float | None = None  # How many there are. Without it they are not in the legend.


@dataclass(frozen=True)
class ColourScale:
    """From the first colour at `low` to the last at `high`. `title` is a key of the page's words."""

    title: str
    colours: tuple[str, ...]
    low: float
    high: float

    @classmethod
    def from_zero(cls, title: str, colours: tuple[str, ...], values: np.ndarray) -> "ColourScale":
        """Up to a round number that gives an even field a middle colour, so that thin and thick ground both show."""
        top = float(max(np.percentile(values, (99.5, 50)) * (1, 1.5))) if len(values) else 0
        step = round_step(top / 8) if top > 0 else 1
        return cls(title, colours, 0, step * max(np.ceil(top / step), 1))

    def rgb(self, values: np.ndarray) -> np.ndarray:
        stops = np.array([as_rgb(colour) for colour in self.colours])
        levels = np.linspace(self.low, self.high, len(stops))
        return np.stack([np.interp(np.nan_to_num(values), levels, band) for band in stops.T], -1).astype(np.uint8)


@dataclass(frozen=True)
class Map:
    """What lies on a canvas, from the bottom up."""

    shows_imagery: bool = False
    shading: str | None = None  # A picture as a data address.
    marks: Sequence[Marks] = ()
    labels: Sequence[tuple[float, float, float, str]] = ()  # The x, y and size of each text.
    scale: ColourScale | None = None


@dataclass(frozen=True, eq=False)
class Canvas:
    """A window of a count's pixels as a sheet of `size` SVG units."""

    count: Count
    window: Window
    size: np.ndarray
    ground: np.ndarray = field(repr=False)  # The polygons that the figures are of, in pixels.

    @classmethod
    def around(cls, count: Count, ground: np.ndarray) -> "Canvas":
        low, high = np.reshape(
            shapely.total_bounds(ground) if shapely.area(ground).any() else count.grid.window, (2, 2)
        )
        margin = 0.02 * (high - low).max()
        window = Window(*np.floor(low - margin).astype(int).tolist(), *np.ceil(high + margin).astype(int).tolist())
        window = window.intersection(count.grid.window) if count.overview else window
        extent = np.array([window.width, window.height]) * pixel_size(count.grid)
        return cls(count, window, (_SIDE * extent / extent.max()).round(1), ground)

    @property
    def unit(self) -> str:
        return "m" if self.count.grid.pixel_metres else "px"

    @property
    def units_per_length(self) -> float:
        """SVG units in a metre, or in a pixel where there is no scale."""
        return float(self.size[0] / self.window.width / pixel_size(self.count.grid)[0])

    @property
    def bar_length(self) -> float:
        """A round length for the scale bar."""
        return round_step(0.15 * _SIDE / self.units_per_length)

    @property
    def north(self) -> float | None:
        """Degrees clockwise from the top of the sheet. None where the imagery has no place on Earth."""
        grid, corner = self.count.grid, np.array([self.window[:2]], float)
        if not grid.is_on_earth:
            return None
        northwards = grid.to_pixels(grid.to_map(corner, LONGITUDE_LATITUDE) + np.array([0, 1e-5]), LONGITUDE_LATITUDE)
        right, down = self.place(northwards)[0]
        return round(float(np.degrees(np.arctan2(right, -down))), 1)

    @property
    def cells(self) -> tuple[int, int]:
        """The height and width of a shading."""
        width, height = np.ceil(self.size * _CELLS / _SIDE).astype(int).tolist()
        return height, width

    def place(self, pixels: np.ndarray) -> np.ndarray:
        """The scene's pixels in SVG units."""
        return (pixels - self.window[:2]) * self.size / (self.window.width, self.window.height)

    def points(self, pixels: np.ndarray) -> str:
        """Path data for lines of no length, which show as dots."""
        return "".join(f"M{x:g} {y:g}h0" for x, y in self.place(pixels).round(1).tolist())

    def outlines(self, shapes: np.ndarray) -> str:
        """Path data for lines, or for the rings of polygons."""
        parts = shapely.get_parts(shapely.simplify(shapely.transform(shapes, self.place), 0.2))
        lines = np.where(shapely.get_dimensions(parts) == 2, shapely.boundary(parts), parts)
        points, line = shapely.get_coordinates(shapely.get_parts(lines), return_index=True)
        commands = np.where(np.diff(line, prepend=-1), "M", "L").tolist()
        return "".join(f"{command}{x:g} {y:g}" for command, (x, y) in zip(commands, points.round(1).tolist()))

    def tiles(self, shapes: np.ndarray, values: np.ndarray, scale: ColourScale) -> list[Marks]:
        """Polygons in the colours of their values. Those with NaN are left out."""
        step = (scale.high - scale.low) / _TILE_COLOURS
        levels = scale.low + step * np.rint((values - scale.low) / step)
        return [
            Marks("tile", self.outlines(shapes[levels == level]), colour=f"#{scale.rgb(level).tobytes().hex()}")
            for level in np.unique(levels[np.isfinite(levels)])
        ]

    def imagery(self, side: int) -> str | None:
        """The scene's picture, at most `side` pixels long, as a data address. None if the count has none."""
        if (overview := self.count.overview) is None:
            return None
        left, top, right, bottom = np.rint(np.tile(overview.scale, 2) * self.window).astype(int)
        picture = overview.pixels[top : max(bottom, top + 1), left : max(right, left + 1)]
        if not picture.size:
            return None
        picture = shrunk(Overview(picture, overview.scale), side).pixels
        is_counted = numbers_of(self.count.covered.shapes, self.window, picture.shape[:2]) > 0
        faded = cv2.convertScaleAbs(picture, alpha=1 - _FADE, beta=255 * _FADE)
        faded[cv2.inRange(picture, (0, 0, 0), (0, 0, 0)) > 0] = 255  # No data.
        return _as_address(cv2.copyTo(picture, is_counted.view(np.uint8), faded), "jpeg")

    def ground_shares(self) -> np.ndarray:
        """How much of each of a shading's cells is `ground`."""
        height, width = self.cells
        is_ground = numbers_of(self.ground, self.window, (3 * height, 3 * width)) > 0
        return is_ground.reshape(height, 3, width, 3).mean(axis=(1, 3))

    def tally(self, pixels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """The number, or the weight, of points in each of a shading's cells."""
        height, width = self.cells
        x, y = (self.place(pixels) / self.size * (width, height)).clip(0, (width - 1, height - 1)).astype(int).T
        return np.bincount(y * width + x, weights, height * width).reshape(height, width).astype(float)

    def blur(self, cells: np.ndarray, length: float) -> np.ndarray:
        """Averaged over about this many metres, or pixels."""
        sigma = float(np.clip(length * self.units_per_length * _CELLS / _SIDE, 2, _CELLS / 5))
        return cv2.GaussianBlur(cells.astype(np.float32), (0, 0), sigma, borderType=cv2.BORDER_CONSTANT)


def shaded(values: np.ndarray, title: str, colours: tuple[str, ...], marks: Sequence[Marks] = ()) -> Map:
    """A map of one value for each cell, clear where it is NaN."""
    is_known = np.isfinite(values)
    scale = ColourScale.from_zero(title, colours, values[is_known])
    picture = np.dstack([scale.rgb(values), is_known * np.uint8(255)])
    return Map(shading=_as_address(picture, "png"), marks=marks, scale=scale)


def round_step(length: float) -> float:
    """The largest of 1, 2, 5, 10, 20 and so on, or of their tenths, that is no more than `length`."""
    power = 10.0 ** np.floor(np.log10(length))
    return float(max(step * power for step in (1, 2, 5) if step * power <= length * (1 + 1e-9)))


def _as_address(picture: np.ndarray, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(encode_picture(picture, f'.{kind}')).decode('ascii')}"
