"""A picture of numbered plots, by which a person can check them."""

import math

import numpy as np
import shapely
from PIL import Image, ImageDraw, ImageFont

from msdetect.core.areas import Areas
from msdetect.core.grid import Window
from msdetect.core.parallel import ordered_map
from msdetect.field.ground import on_grid
from msdetect.formats.tables import find_heading
from msdetect.imagery.pictures import picture
from msdetect.imagery.scene import Scene

_SMALLEST, _LARGEST = 1400, 5000  # The picture's longer side.
_PLOT_SIDE = 60  # Pixels that a plot needs for its number.
_STRIP = 256


def numbered_picture(scene: Scene, plots: Areas) -> Image.Image:
    """The trial, with each plot's outline and its `plot` attribute or place in the file."""
    shapes = on_grid(plots, scene.grid, "plots").shapes
    plot_side = math.sqrt(np.median(shapely.area(shapes)))
    low, high = shapely.total_bounds(shapes).reshape(2, 2) + np.array([[-plot_side], [plot_side]])
    window = Window(*map(math.floor, low), *map(math.ceil, high)).intersection(scene.grid.window)
    longer = max(window.width, window.height)
    scale = np.clip(longer * _PLOT_SIDE / plot_side, _SMALLEST, _LARGEST) / longer
    image = _background(scene, window, scale)
    shapes = shapely.transform(shapes, lambda points: (points - window[:2]) * scale)

    draw = ImageDraw.Draw(image)
    for ring in shapely.get_exterior_ring(shapely.get_parts(shapes)):
        draw.line(shapely.get_coordinates(ring).ravel().tolist(), "yellow", 2)
    names = plots.attributes.get(find_heading(list(plots.attributes), "plot") or "")
    names = names or [str(number + 1) for number in range(len(plots))]
    breadth = np.median(2 * shapely.area(shapes) / shapely.length(shapes))
    font = ImageFont.load_default(int(np.clip(breadth * min(0.7, 2.4 / max(1, *map(len, names))), 9, 36)))
    for name, centre in zip(names, shapely.get_coordinates(shapely.centroid(shapes)).tolist()):
        draw.rectangle(draw.textbbox(centre, name, font, "mm", stroke_width=2), "black")
        draw.text(centre, name, "white", font, "mm")
    return image


def _background(scene: Scene, window: Window, scale: float) -> Image.Image:
    """The window at a scale, read in strips so that a large mosaic needs little memory."""
    image = Image.new("RGB", (math.ceil(window.width * scale), math.ceil(window.height * scale)))

    def read(strip: Window) -> tuple[Image.Image, tuple[int, int]]:
        top, bottom = (round((edge - window.top) * scale) for edge in (strip.top, strip.bottom))
        return Image.fromarray(picture(scene, strip, (max(1, bottom - top), image.width))), (0, top)

    for part, corner in ordered_map(read, window.blocks(window.width, _STRIP)):
        image.paste(part, corner)
    return image
