"""Results as transparent map tiles. They are drawn here so that a million plants cost the browser no more than ten."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.count import Count, CountMap
from msdetect.core.files import fingerprint
from msdetect.core.grid import Grid
from msdetect.formats.vectors import areas_in_pixels, read_areas, read_features
from msdetect.web.tiles import SIDE, Tile, blank_tile

Layer = Literal["plants", "density", "covered", "rows", "gaps", "plots", "uncertain", "zones", "lost"]
Colour = tuple[int, int, int, int]
Overlay = Callable[[Tile], np.ndarray]

REPORT_FILES = {layer: f"{layer}.gpkg" for layer in ("rows", "plots", "uncertain", "zones", "lost")}
REPORT_FILES["gaps"] = "replant.gpkg"
# The page's legend repeats these.
_YELLOW, _RED, _BLUE, _WHITE = (255, 225, 0, 255), (255, 40, 70, 255), (70, 200, 255, 255), (255, 255, 255, 255)
_ORANGE, _VIOLET, _BLACK = (255, 150, 30, 255), (225, 90, 255, 255), (0, 0, 0, 255)
_BITS = 3  # Of a drawn coordinate, after the binary point.
_SMALLEST_RING = 4
_PLANTS_PER_CELL = 4
_MAX_CELLS_A_SIDE = 4096
_OPACITY = 150


def result_overlay(layer: Layer, count: Count, report: Path | None) -> Overlay:
    if layer not in REPORT_FILES:
        return _of_count(layer, count)
    file = report and report / REPORT_FILES[layer]
    return _of_report(layer, count, file, fingerprint(file)) if file and file.is_file() else lambda _: blank_tile()


def shapes_overlay(path: Path, grid: Grid) -> Overlay:
    return _of_shapes(path, grid, fingerprint(path))


@lru_cache(maxsize=4)
def _of_shapes(path: Path, grid: Grid, _version: str) -> Overlay:
    return _Lines(areas_in_pixels(read_areas(path), grid).shapes, _WHITE)


@lru_cache(maxsize=8)
def _of_count(layer: Layer, count: Count) -> Overlay:
    if layer == "covered":
        return _Lines(count.covered.shapes, _WHITE)
    if layer == "density":
        return _Heat(count.count_map or _count_map(count))
    return _Dots(count.plants.centres if count.plants else np.empty((0, 2)), _plant_size(count), _YELLOW)


@lru_cache(maxsize=8)
def _of_report(layer: Layer, count: Count, file: Path, _version: str) -> Overlay:
    features = read_features(file)
    shapes = areas_in_pixels(Areas(features.shapes, crs=features.crs), count.grid).shapes
    if colour := {"gaps": _RED, "uncertain": _ORANGE, "lost": _VIOLET}.get(layer):
        return _Dots(shapely.get_coordinates(shapes), _plant_size(count), colour, is_bold=True)
    if layer == "zones":
        return _Lines(shapes, _RED)
    if layer == "rows":
        return _Lines(shapes, _BLUE, thickness=1)
    names, counts = (features.attributes.get(column, [""] * len(shapes)) for column in ("plot", "count"))
    labels = [f"{name}: {plants}" if name.isascii() else plants for name, plants in zip(names, counts)]
    return _Lines(shapes, _WHITE, labels=[label.strip(": ") for label in labels])  # The font has only ASCII.


def _plant_size(count: Count) -> float:
    return float(np.median(count.plants.sizes)) if count.plants else 0.0


def _count_map(count: Count) -> CountMap:
    """A detector's plants as a smooth map, which does not fade at the edge of the ground that was counted."""
    grid, centres = count.grid, count.plants.centres if count.plants else np.empty((0, 2))
    ground = count.covered.union()
    cell = max(np.sqrt(ground.area / max(len(centres), 1) / _PLANTS_PER_CELL), max(grid.window) / 1024, 1)
    xs, ys = (np.arange(0, side + cell, cell) for side in (grid.width, grid.height))
    plants = np.histogram2d(centres[:, 1], centres[:, 0], (ys, xs))[0]
    counted = shapely.contains_xy(ground, xs[:-1] + cell / 2, ys[:-1, None] + cell / 2)
    plants, weights = (cv2.GaussianBlur(cells.astype(np.float32), (0, 0), 3) for cells in (plants, counted))
    return CountMap(counted * plants / np.maximum(weights, 1e-3), (cell, cell))


def _fixed(points: np.ndarray) -> np.ndarray:
    return np.round((points - 0.5) * (1 << _BITS)).astype(np.int32)


@dataclass(frozen=True, eq=False)
class _Dots:
    """A ring round each point, or a dot where the ring would be too small to see."""

    points: np.ndarray
    size: float
    colour: Colour
    is_bold: bool = False  # For the few points that must stand out among many.

    def __call__(self, tile: Tile) -> np.ndarray:
        radius = self.size * tile.scale / 2
        margin = int(radius) + 5
        (left, top, right, bottom), reach, (x, y) = tile.window, margin / tile.scale, self.points.T
        near = tile.place(
            self.points[(x > left - reach) & (x < right + reach) & (y > top - reach) & (y < bottom + reach)]
        )
        ink = np.zeros((SIDE + 2 * margin + 1,) * 2, np.uint8)
        if radius >= _SMALLEST_RING:
            thickness = 1 + (radius > 20) + self.is_bold * (1 + (radius > 12))
            for centre in _fixed(near + margin).tolist():
                cv2.circle(ink, centre, round(radius * (1 << _BITS)), 255, thickness, cv2.LINE_AA, _BITS)
        else:
            ink[*(near + margin).astype(int).T[::-1]] = 255
            side = 2 * max(2 * (self.is_bold and radius > 1), int(radius / 1.5)) + 1
            ink = cv2.dilate(ink, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)))
        return _inked(ink[margin : margin + SIDE, margin : margin + SIDE], self.colour)


def _inked(ink: np.ndarray, colour: Colour) -> np.ndarray:
    pixels = np.full((SIDE, SIDE, 4), colour, np.uint8)
    pixels[..., 3] = ink
    return pixels


class _Lines:
    """Lines or the outlines of polygons, each with its label where there is room."""

    def __init__(self, shapes: np.ndarray, colour: Colour, thickness: int = 2, labels: Sequence[str] = ()) -> None:
        outlines = np.where(shapely.get_dimensions(shapes) == 2, shapely.boundary(shapes), shapes)
        self._lines = shapely.STRtree(shapely.get_parts(outlines))
        self._labelled = shapely.STRtree(shapes[: len(labels)])
        self._colour, self._thickness, self._labels = colour, thickness, labels

    def __call__(self, tile: Tile) -> np.ndarray:
        frame = shapely.box(*tile.window).buffer(4 / tile.scale)
        near = shapely.clip_by_rect(self._lines.geometries[self._lines.query(frame)], *frame.bounds)
        points, line = shapely.get_coordinates(shapely.get_parts(near), return_index=True)
        ink = np.zeros((SIDE, SIDE), np.uint8)
        if len(points):
            lines = np.split(_fixed(tile.place(points)), np.flatnonzero(np.diff(line)) + 1)
            cv2.polylines(ink, lines, False, 255, self._thickness, cv2.LINE_AA, _BITS)
        pixels = _inked(ink, self._colour)
        self._write_labels(pixels, tile, self._labelled.query(frame))
        return pixels

    def _write_labels(self, pixels: np.ndarray, tile: Tile, near: np.ndarray) -> None:
        corners = tile.place(shapely.bounds(self._labelled.geometries[near]).reshape(-1, 2, 2))
        has_room = (np.ptp(corners, axis=1) > (44, 22)).all(axis=1)
        for index, centre in zip(near[has_room], corners[has_room].mean(axis=1)):
            if text := self._labels[index]:
                size = np.array(cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)[0])
                low = np.floor(centre - size / 2).astype(int)
                cv2.rectangle(pixels, (low - 4).tolist(), (low + size + 4).tolist(), _BLACK, cv2.FILLED)
                start = int(low[0]), int(low[1] + size[1])
                cv2.putText(pixels, text, start, cv2.FONT_HERSHEY_SIMPLEX, 0.5, _WHITE, 1, cv2.LINE_AA)


class _Heat:
    """A count map, from blue for no plants to red for the densest ground."""

    def __init__(self, count_map: CountMap) -> None:
        values = count_map.values
        shrinkage = min(1.0, _MAX_CELLS_A_SIDE / max(values.shape))
        values = cv2.resize(values, None, fx=shrinkage, fy=shrinkage, interpolation=cv2.INTER_AREA)
        levels = cv2.convertScaleAbs(values, alpha=255 / max(float(values.max()), 1e-6))
        self._pixels = cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_TURBO), cv2.COLOR_BGR2RGBA)
        self._pixels[..., 3] = np.where(values > 0, _OPACITY, 0)
        self._cell = np.array(count_map.cell) / shrinkage

    def __call__(self, tile: Tile) -> np.ndarray:
        matrix = np.column_stack([np.diag(self._cell * tile.scale), tile.place(self._cell / 2) - 0.5])
        return cv2.warpAffine(self._pixels, matrix, (SIDE, SIDE))
