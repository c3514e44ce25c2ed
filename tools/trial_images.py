"""Quick, crude pictures of simulated field trials, with the plot of every plant. Distances are metres."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import rasterio
from affine import Affine

from msdetect.core.areas import Areas
from msdetect.core.grid import Grid

# Crop rows in a plot, their spacing, the spacing along them, and a plant's width.
CROPS = {
    "single plants": (4, 0.4, 0.4, 0.26),
    "seedlings": (3, 0.5, 0.2, 0.11),
    "closed rows": (2, 0.6, 0.08, 0.3),
    "one-row plots": (1, 0.76, 0.08, 0.32),
    "closed canopy": (7, 0.18, 0.12, 0.28),
}


@dataclass(frozen=True)
class Trial:
    path: Path
    grid: Grid
    rows: int
    columns: int
    centres: np.ndarray  # Of the plots, row by row, in pixels.
    plants: np.ndarray  # In pixels.
    plot_of_plant: np.ndarray

    def score(self, plots: Areas) -> tuple[int, int]:
        """How many plots have their centre alone in a shape, and how many plants lie in their plot's shape."""
        plots = plots.in_pixels(self.grid)
        shape = plots.locate(self.centres)
        is_found = (shape >= 0) & (np.bincount(shape + 1)[shape + 1] == 1)
        is_right = is_found[self.plot_of_plant] & (plots.locate(self.plants) == shape[self.plot_of_plant])
        return int(is_found.sum()), int(is_right.sum())


def draw_trial(
    path: Path,
    seed: int,
    crop: str,
    rows: int,
    columns: int,
    *,
    angle: float | None = None,
    pixel: float = 0.025,
    failed: float = 0.05,
    verge: bool = False,
) -> Trial:
    """Write a GeoTIFF of a trial with uneven alleys, failed plots, weeds, a cloud's shadow and a border of nodata.

    `rows` are ranges, one behind the other along the crop rows. `verge` surrounds the trial with grass and trees.
    """
    rng = np.random.default_rng(seed)
    crop_rows, row_spacing, spacing, width = CROPS[crop]
    length = spacing * round(rng.uniform(2, 4) / spacing)
    side_alleys = (
        rng.uniform(0, 0.08, columns) if crop_rows == 1 else rng.uniform(0.3, 0.8, columns) + 0.15 * (crop_rows > 4)
    )
    x = np.cumsum(crop_rows * row_spacing + side_alleys)
    y = np.cumsum(length + rng.uniform(0.7, 1.6, rows))
    centres = (x - x.mean() + 1j * (y - y.mean())[:, None]).ravel()
    centres += rng.normal(0, 0.025, len(centres)) + 1j * rng.normal(0, 0.08, len(centres))
    along = np.arange(spacing / 2, length, spacing) - length / 2
    places = ((np.arange(crop_rows) - (crop_rows - 1) / 2) * row_spacing + 1j * along[:, None]).ravel()
    emergence = rng.uniform(0.65, 1, len(centres))
    emergence[rng.choice(len(centres), round(failed * len(centres)), replace=False)] = 0
    plot, place = np.nonzero(rng.random((len(centres), len(places))) < emergence[:, None])
    plants = centres[plot] + places[place] + rng.normal(0, 0.02, (len(plot), 2)) @ [1, 1j]
    widths = width * rng.uniform(0.75, 1.15, len(centres))[plot] * rng.uniform(0.8, 1.2, len(plot))

    turn = np.exp(1j * (rng.uniform(0, np.pi) if angle is None else np.radians(angle)))
    half = np.array([np.abs(centres.real).max() + crop_rows * row_spacing / 2, np.abs(centres.imag).max() + length / 2])

    def outline(margin: float) -> np.ndarray:
        return (np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (half + margin)) @ [1, 1j]

    flown = outline(4.5 if verge else 2) * np.exp(0.02j)
    size = np.ceil(2 * np.array([(flown * turn).real.max(), (flown * turn).imag.max()]) / pixel).astype(int)

    def in_pixels(points: np.ndarray) -> np.ndarray:
        return np.column_stack([(points * turn).real, (points * turn).imag]) / pixel + size / 2

    def paint(points: np.ndarray, diameters: np.ndarray, colour: tuple[int, int, int]) -> None:
        colours = (colour * rng.uniform(0.8, 1.2, (len(points), 1))).tolist()
        sixteenths = (16 * (in_pixels(points) - 0.5)).astype(int).tolist()
        for centre, radius, shade in zip(sixteenths, (8 * diameters / pixel).astype(int).tolist(), colours):
            cv2.circle(image, centre, radius, shade, -1, shift=4)

    def noise(scale: float, low: int, high: int) -> np.ndarray:
        coarse = rng.integers(low, high, (size[::-1] * pixel / scale).astype(int) + 2, np.uint8)
        return cv2.merge([cv2.resize(coarse, size.tolist())] * 3)

    image = np.full((*size[::-1], 3), (150, 120, 95), np.uint8)
    if verge:
        image[:] = 85, 125, 60
        cv2.fillPoly(image, [in_pixels(outline(2)).astype(np.int32)], (150, 120, 95))
        paint(outline(3.5)[:2] * [1, 0.3] + [0, -0.7j * (half[1] + 3.5)], np.array([3.0, 4.0]), (45, 85, 40))
    weeds = rng.uniform(-1, 1, (int(rng.uniform(0.2, 1.5) * 4 * (half + 2).prod()), 2)) * (half + 2) @ [1, 1j]
    paint(weeds, rng.uniform(0.03, 0.12, len(weeds)), (85, 135, 60))
    paint(plants + 0.35 * width * np.exp(1j * rng.uniform(0, 6.3)), widths, (52, 46, 48))
    paint(plants, widths, (65, 130, 50))
    for shading in (noise(9, 130, 255), noise(0.1, 215, 255)):
        cv2.multiply(image, shading, image, 1 / 230)
    image *= cv2.fillPoly(np.zeros(image.shape[:2], np.uint8), [in_pixels(flown).astype(np.int32)], 1)[..., None]

    grid = Grid(*size.tolist(), Affine(pixel, 0, 500_000, 0, -pixel, 4_000_000), "EPSG:32615")
    layout = {"count": 3, "dtype": "uint8", "nodata": 0, "tiled": True, "photometric": "RGB"}
    with rasterio.open(
        path, "w", "GTiff", grid.width, grid.height, crs=grid.crs, transform=grid.transform, **layout
    ) as file:
        file.write(np.moveaxis(image, 2, 0))
    return Trial(path, grid, rows, columns, in_pixels(centres), in_pixels(plants), plot)
