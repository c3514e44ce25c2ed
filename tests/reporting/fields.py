"""A small trial with known gaps, and helpers that turn it into counts and imagery."""

import re
from dataclasses import replace
from html import unescape
from pathlib import Path

import cv2
import numpy as np
import rasterio
import shapely

from msdetect.formats.vectors import write_features
from msdetect.imagery.sources import open_scene
from msdetect.reporting.results import write_count
from tools.point_patterns import CRS, ORIGIN

NAMES = ["007", "=1+1", "<b>", "烟田一"]
X, Y = np.meshgrid(np.arange(48) * 0.5 + 0.25, np.arange(8) + 0.5)
PLACES = np.column_stack([X.ravel(), Y.ravel()]) + np.random.default_rng(0).normal(0, 0.03, (X.size, 2))
GONE = [52, 53, 110, 270]  # Two in the first plot, one in the second and one in the third.
OFF_ROW = [[20.1, 3.0]]
POINTS = np.vstack([np.delete(PLACES, GONE, axis=0), OFF_ROW])


def metre_box(*bounds):
    return shapely.box(*(np.tile(ORIGIN, 2) + bounds))


def write_plots(path="plots.geojson", plots=4):
    """Strips of 96 places."""
    strips = np.array([metre_box(x, 0, x + 6, 8) for x in range(0, 6 * plots, 6)])
    write_features(path, strips, {"plot": NAMES[:plots], "variety": list("abcd")[:plots]}, CRS)
    return path


def saved(name, count):
    write_count(count, Path(name))
    return name


def photographed(count, plants, path="field.tif", soil=(120, 90, 60, 130)):
    """The count with imagery, in which `plants` are green discs."""
    pixels = np.full((count.grid.height, count.grid.width, 4), soil, np.uint8)
    for centre, size in zip(plants.centres, plants.sizes):
        middle = np.rint(16 * (centre - 0.5)).astype(int).tolist()
        cv2.circle(pixels, middle, round(8 * size[0]), (40, 120, 40, 200), -1, shift=4)
    path, grid, bands = Path(path).resolve(), count.grid, ("R", "G", "B", "NIR")
    with rasterio.open(
        path, "w", "GTiff", grid.width, grid.height, 4, grid.crs, grid.transform, "uint8", photometric="minisblack"
    ) as file:
        file.write(pixels.transpose(2, 0, 1))
    return replace(count, source=path, bands=bands, signature=open_scene(path, bands).signature)


def words(result):
    html = Path(result["report"]).read_text(encoding="utf-8")
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


def column(result, name):
    return [line[name] for line in result["plots"]]


def codes(result):
    return [note.code for note in result["notes"]]
