"""A flight over a tobacco field, written as a photogrammetry program leaves it."""

from datetime import date
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rasterio
import shapely
from affine import Affine
from numpy.random import Generator

from msdetect.core.grid import Grid, Window
from msdetect.core.parallel import ordered_map
from msdetect.core.plants import Plants
from msdetect.core.progress import track
from msdetect.formats.vectors import write_features
from msdetect.simulation.camera import ColourCamera, narrow_band
from msdetect.simulation.tobacco import VERGE, TobaccoField

COLOUR_FILE = "result.tif"
BAND_FILES = {"NG": "result_Green.tif", "NR": "result_Red.tif", "RE": "result_RedEdge.tif", "NIR": "result_NIR.tif"}
PLOT_FILE, LABELS_FILE, TRUTH_FILE = "plot.tif", "labels/field.geojson", "truth/plot.geojson"

_CRS = "EPSG:32648"
_TO_MAP = Affine(1, 0, 412_000, 0, -1, 2_815_000)  # From the field's metres.
_COLOUR_PIXEL, _BAND_PIXEL = 0.016, 0.02
_FULL_SCALE = 65535  # A reflectance of 1.
_BLOCK, _BLUR_MARGIN = 640, 8


def write_flight(folder: Path, seed: int, stage: int, size: float) -> tuple[int, int]:
    """Write the mosaics, the plot and their labels. Returns the numbers of plants in the plot and in the labels."""
    field = TobaccoField(seed, stage, size)
    rng = np.random.default_rng([seed, stage, 1])
    flown, side = field.stage.flown, round(size / _COLOUR_PIXEL)
    reference = _grid((0, 0), _COLOUR_PIXEL, side, side)
    colour, bands = _photograph(field, reference.window, int(rng.integers(1 << 32)))
    outline = _outline(rng, size)

    valid = _inside(outline, reference)
    rgba = np.concatenate([colour * valid, [valid * np.uint8(255)]])
    _write(folder / COLOUR_FILE, rgba, reference, flown, photometric="RGB", alpha="YES")
    for name, band in zip(BAND_FILES.values(), bands):
        true, claimed = _band_grids(rng, size)
        pixels = _resample(band, reference, true) * _inside(outline, true)
        _write(folder / name, pixels[None], claimed, flown, nodata=0)

    window = Window(*(round(edge / _BAND_PIXEL) for edge in field.plot))
    plot = _grid((0, 0), _BAND_PIXEL, window.right, window.bottom).crop(window)
    stack = np.stack([_resample(band, reference, plot) for band in (*colour, *bands)])
    _write(folder / PLOT_FILE, stack, plot, flown, names=("R", "G", "B", *BAND_FILES), photometric="MINISBLACK")
    truth = field.plants_in(window, _BAND_PIXEL)
    _write_plants(folder / TRUTH_FILE, truth, shapely.box(*plot.window), plot)

    left, top, _, _ = field.plot
    labelled = shapely.box(VERGE / 2, VERGE / 2, size - VERGE / 2, size - VERGE / 2)
    labelled -= shapely.box(left - 0.1, top - 0.1, size, size)
    labels = field.plants[shapely.contains_xy(labelled, *field.plants.centres.T)]
    _write_plants(folder / LABELS_FILE, labels, labelled, _grid((0, 0), 1, round(size), round(size)))
    return len(truth), len(labels)


def _photograph(field: TobaccoField, whole: Window, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """uint8 RGB and the four uint16 narrow bands, all aligned on the colour camera's pixels."""
    exposure = np.random.default_rng(seed).normal(0, (0.1, 0.03, 0.03, 0.03))
    camera = ColourCamera(tuple((2.1 * np.exp(exposure[0] + exposure[1:])).tolist()), saturation=1.1, blur=0.6)
    colour = np.empty((3, whole.height, whole.width), np.uint8)
    bands = np.empty((len(BAND_FILES), whole.height, whole.width), np.uint16)

    def expose(block: Window) -> None:
        rng = np.random.default_rng([seed, *block])
        padded = Window(*(edge + sign * _BLUR_MARGIN for edge, sign in zip(block, (-1, -1, 1, 1))))
        reflectance = field.reflectance(padded, _COLOUR_PIXEL)
        source, target = block.slices_in(padded), block.slices_in(whole)
        colour[:, *target] = camera.photograph(rng, reflectance)[:, *source]
        for band, seen in zip(reflectance[1:], bands):
            seen[target] = narrow_band(rng, band, 0.85, 0.04)[source] * _FULL_SCALE

    blocks = whole.blocks(_BLOCK, _BLOCK)
    for _ in track(ordered_map(expose, blocks), "Simulating", len(blocks)):
        pass
    return colour, bands


def _grid(corner: tuple[float, ...], pixel: float, width: int, height: int) -> Grid:
    return Grid(width, height, _TO_MAP @ Affine.translation(*corner) @ Affine.scale(pixel), _CRS)


def _band_grids(rng: Generator, size: float) -> tuple[Grid, Grid]:
    """Where a band's pixels are, and where its georeference says that they are."""
    corner = rng.uniform(-0.15, 0.15, 2)
    width, height = (round(size / _BAND_PIXEL) + rng.integers(-6, 7, 2)).tolist()
    error = rng.uniform(1, 3, 2) * rng.choice([-1, 1], 2) * _BAND_PIXEL
    return _grid(tuple(corner), _BAND_PIXEL, width, height), _grid(tuple(corner + error), _BAND_PIXEL, width, height)


def _outline(rng: Generator, size: float) -> np.ndarray:
    """The ragged edge of the ground that was photographed, on the map. It stays within the outer verge."""
    ring = shapely.get_coordinates(shapely.segmentize(shapely.box(0.35, 0.35, size - 0.35, size - 0.35), 2))
    return _grid((0, 0), 1, 1, 1).to_map(ring + rng.uniform(-0.2, 0.2, ring.shape))


def _inside(outline: np.ndarray, grid: Grid) -> np.ndarray:
    corners = np.rint(grid.to_pixels(outline)).astype(np.int32)
    return cv2.fillPoly(np.zeros((grid.height, grid.width), np.uint8), [corners], 1)


def _resample(band: np.ndarray, source: Grid, target: Grid) -> np.ndarray:
    centres = Affine.translation(0.5, 0.5)  # OpenCV counts from the middle of the first pixel.
    matrix = np.reshape((~centres @ ~source.transform @ target.transform @ centres)[:6], (2, 3))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(band, matrix, (target.width, target.height), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _write(
    path: Path, pixels: np.ndarray, grid: Grid, flown: date, names: tuple[str, ...] = (), **options: Any
) -> None:
    options |= {"tiled": True, "compress": "deflate", "predictor": 2, "zlevel": 1, "num_threads": "all_cpus"}
    with rasterio.open(
        path, "w", "GTiff", grid.width, grid.height, len(pixels), grid.crs, grid.transform, pixels.dtype, **options
    ) as raster:
        raster.update_tags(TIFFTAG_DATETIME=f"{flown:%Y:%m:%d} 11:00:00", TIFFTAG_IMAGEDESCRIPTION="Simulated")
        if names:
            raster.descriptions = names
        raster.write(pixels)


def _write_plants(path: Path, plants: Plants, complete: shapely.Geometry, grid: Grid) -> None:
    shapes = shapely.transform(np.append(shapely.box(*plants.boxes.T), complete), grid.to_map)
    write_features(path, shapes, {"label": [plants.names[0]] * len(plants) + ["complete"]}, grid.crs)
