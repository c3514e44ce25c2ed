"""Zones where the stand is poor."""

import cv2
import numpy as np
import shapely
from affine import Affine

from msdetect.field.plane import as_points

_PLACES_AT_ONCE = 30  # The stand at a point is that of about this many places around it.
_FEWEST_MISSING = 6  # In a zone. Fewer are gaps.
_MOST_CELLS = 8e6


def poor_zones(
    standing: np.ndarray, missing: np.ndarray, row_spacing: float, plant_spacing: float, share: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Polygons where less than `share` of the places have a plant, and the plants and missing plants in each.

    `standing` and `missing` are complex positions, in the unit of the spacings.
    """
    from rasterio.features import shapes

    points = as_points(np.r_[standing, missing])
    reach = max(np.sqrt(_PLACES_AT_ONCE * row_spacing * plant_spacing / (4 * np.pi)), 0.7 * row_spacing)
    low, span = points.min(axis=0) - 3 * reach, np.ptp(points, axis=0) + 6 * reach
    cell = max(reach / 6, np.sqrt(span.prod() / _MOST_CELLS))
    (x, y), (width, height) = ((points - low) / cell).astype(int).T, (span / cell).astype(int) + 1
    cells = np.split(y * width + x, [len(standing)])
    alive, lost = (
        cv2.GaussianBlur(
            np.bincount(some, minlength=width * height).reshape(height, width).astype("f4"), (0, 0), reach / cell
        )
        for some in cells
    )
    is_planted = alive + lost > 0.35 * cell**2 / (row_spacing * plant_spacing)
    number, labels = cv2.connectedComponents(
        (is_planted & (alive < share * (alive + lost))).view(np.uint8), connectivity=4
    )
    plants, gone = (np.bincount(labels.ravel()[some], minlength=number) for some in cells)
    is_zone = (np.arange(number) > 0) & (gone >= _FEWEST_MISSING) & (plants < share * (plants + gone))
    traced = list(shapes(labels, is_zone[labels], transform=Affine.translation(*low) @ Affine.scale(cell)))
    outlines = np.array([shapely.geometry.shape(outline) for outline, _ in traced], object)
    zone = np.array([label for _, label in traced], int)
    return shapely.simplify(outlines, cell), plants[zone], gone[zone]
