"""Open ground: headlands, and the bare ground that can be reached from them without passing between two rows."""

from collections.abc import Callable

import cv2
import numpy as np
import shapely

from msdetect.field.plane import as_points

_CELLS_PER_CLEARANCE = 6
_MOST_CELLS = 12e6
_LONG = 4  # Times its width. A shorter clearing at the edge of the imagery is a hole in a field that goes on.


def beyond_headlands(boundary: shapely.Geometry, plants: np.ndarray) -> shapely.Geometry | None:
    """The ground in a field's boundary that lies outside its plants, and is wider than its usual headland."""
    hull = shapely.linestrings(as_points(np.r_[plants, plants[:1]])).convex_hull
    if not hull.area:
        return None
    edge = shapely.line_interpolate_point(hull.boundary, np.linspace(0, 1, 100), normalized=True)
    headland, cell = np.quantile(shapely.distance(edge, boundary.boundary), 0.4), np.sqrt(hull.area / len(plants))
    bare = boundary.buffer(-headland) - hull
    return bare.buffer(-1.5 * cell).buffer(1.5 * cell, join_style="mitre") or None


def on_open_ground(
    planted: np.ndarray, places: np.ndarray, clearance: float, is_seen: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Which places a disc of radius `clearance` can roll over from outside the crop without touching a plant."""
    points = as_points(np.r_[planted, places])
    low, span = points.min(axis=0) - 2 * clearance, np.ptp(points, axis=0) + 4 * clearance
    cell = max(clearance / _CELLS_PER_CLEARANCE, float(np.sqrt(span.prod() / _MOST_CELLS)))
    (x, y), (width, height) = ((points - low) / cell).astype(int).T, (span / cell).astype(int) + 1
    bare = np.ones((height, width), np.uint8)
    bare[y[: len(planted)], x[: len(planted)]] = 0
    room = cv2.distanceTransform(bare, cv2.DIST_L2, 5)
    is_free = (room > clearance / cell).view(np.uint8)
    cv2.floodFill(is_free, None, (0, 0), 2, flags=8)

    # Only where it was seen does the outside show that the crop ends. That is looked up on a coarser grid.
    step = max(1, int(clearance / cell / 2), int(np.sqrt(width * height / 2e5)))
    rows, columns = np.nonzero(is_free[::step, ::step] == 2)
    seen = np.zeros(is_free[::step, ::step].shape, np.uint8)
    seen[rows, columns] = is_seen(complex(*low) + (columns + 1j * rows) * step * cell)
    number, labels, boxes, _ = cv2.connectedComponentsWithStats(cv2.dilate(seen, np.ones((2, 2), np.uint8)))
    widths = np.zeros(number)
    np.maximum.at(widths, labels[rows, columns], 2 * room[::step, ::step][rows, columns] / step)
    lengths = np.hypot(boxes[:, cv2.CC_STAT_WIDTH], boxes[:, cv2.CC_STAT_HEIGHT])
    is_long = lengths > _LONG * np.minimum(widths, 4 * clearance / cell / step)
    is_long[0] = False
    is_open = cv2.resize(is_long[labels].view(np.uint8), None, fx=step, fy=step, interpolation=cv2.INTER_NEAREST)
    away = cv2.distanceTransform(1 - (is_open[:height, :width] & (is_free == 2)), cv2.DIST_L2, 3)
    return away[y[len(planted) :], x[len(planted) :]] * cell < 0.4 * clearance
