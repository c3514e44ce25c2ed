"""Moving plots that were drawn for another flight, or from a sowing plan, onto the crop."""

from dataclasses import replace

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize
from scipy.spatial import KDTree

from msdetect.core.areas import Areas
from msdetect.core.notes import inform
from msdetect.field.ground import on_grid
from msdetect.formats.shapes import ShapeSource, as_areas
from msdetect.imagery.scene import Scene
from msdetect.trials.cover import FULL, read_cover, transformed

_NEIGHBOURS = 9  # Including the plot itself.
_FAILED = 0.25  # A plot with less than this share of the usual foliage follows its neighbours.
_PULL = 0.1  # What a move to the end of its reach must gain, as a share of the usual plot's foliage.
_MOST_STEPS = 40  # Each way. Larger plots are matched on a coarser map.


def nudge_plots(scene: Scene, plots: ShapeSource) -> Areas:
    """Move each plot onto its own plants, keeping its shape, direction and attributes.

    `plots` is a file, shapely shapes or a GeoDataFrame. A plot moves less than halfway to its neighbour's place, so
    it cannot take that plot's plants. One that failed moves with the plots around it. Returns the plots in the
    scene's CRS, or else in its pixels.
    """
    placed = on_grid(as_areas(plots), scene.grid, "plots")
    around = np.sqrt(shapely.area(placed.shapes).max()) + shapely.length(placed.shapes).max() / 4
    cover = read_cover(scene, Areas.of([shapely.box(*shapely.total_bounds(placed.shapes)).buffer(around)]))
    direction = _direction(transformed(placed.shapes, ~cover.to_pixels))
    cover = cover.turned(direction, direction + np.pi / 2)
    coarser = max(1, _reach(transformed(placed.shapes, ~cover.to_pixels)).min() / _MOST_STEPS)
    foliage = cv2.resize(cover.foliage, None, fx=1 / coarser, fy=1 / coarser, interpolation=cv2.INTER_AREA)
    to_pixels = cover.to_pixels @ Affine.scale(coarser)
    shapes = transformed(placed.shapes, ~to_pixels)

    moves = _best_moves(foliage, shapes)
    offsets = np.repeat(moves, shapely.get_num_coordinates(shapes), axis=0)
    moved = transformed(shapely.transform(shapes, lambda points: points + offsets), to_pixels)
    lengths = np.hypot(*moves.T) * coarser * (cover.cell_metres or abs(cover.to_pixels.determinant) ** 0.5)
    inform(
        "plots-moved",
        "The plots were moved by {usual:.2f} {unit} on average, and by {most:.2f} {unit} at most.",
        usual=lengths.mean(),
        most=lengths.max(),
        unit="m" if cover.cell_metres else "px",
    )
    return replace(placed, shapes=moved).on_map(scene.grid)


def _best_moves(foliage: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """(n, 2) moves. The whole trial's move guides each neighbourhood's, and that guides each plot's own."""
    reach = _reach(shapes)
    steps = np.stack(np.meshgrid(*(np.arange(-far, far + 1) for far in reach)), axis=-1).reshape(-1, 2)
    gains = np.array([_foliage_under(foliage, shape, reach).ravel() for shape in shapes])
    usual = max(float(np.median(gains.max(axis=1))), 1e-6)

    def best(gain: np.ndarray, guide: np.ndarray, pull: float) -> np.ndarray:
        return steps[np.argmax(gain - pull * usual * (((steps - guide) / reach) ** 2).sum(axis=1))]

    overall = best(gains.mean(axis=0), np.zeros(2), _PULL / 4)
    centres = shapely.get_coordinates(shapely.centroid(shapes))
    near = _neighbours(centres)
    moves = np.array([best(gains[others].mean(axis=0), overall, _PULL) for others in near])
    for plot, gain in enumerate(gains):
        own = gain[np.flatnonzero((steps == moves[plot]).all(axis=1))[0]]
        if own >= _FAILED * usual:
            moves[plot] = best(gain * usual / own, moves[plot], 4 * _PULL)
    return moves


def _foliage_under(foliage: np.ndarray, shape: shapely.Geometry, reach: np.ndarray) -> np.ndarray:
    """The share of foliage under a shape at every move within reach. Its edges count less, which centres it."""
    bounds = np.reshape(shape.bounds, (2, 2))
    low, size = np.floor(bounds[0]), np.ceil(bounds[1] - np.floor(bounds[0])).astype(int)
    mask = rasterize([shape], size[::-1].tolist(), transform=Affine.translation(*low), dtype="uint8")
    depth = cv2.distanceTransform(np.pad(mask, 1), cv2.DIST_L1, 3)[1:-1, 1:-1]
    weights = np.minimum(depth, 0.5 * depth.max())
    corner = np.array([[1, 0, reach[0] - low[0]], [0, 1, reach[1] - low[1]]])
    ground = cv2.warpAffine(foliage, corner, (size + 2 * reach).tolist(), flags=cv2.INTER_NEAREST)
    return cv2.matchTemplate(ground.astype(np.float32), weights / (FULL * max(weights.sum(), 1)), cv2.TM_CCORR)


def _reach(shapes: np.ndarray) -> np.ndarray:
    """How far a plot may move along x and y: half of the usual distance to the next plot."""
    bounds = shapely.bounds(shapes).reshape(-1, 2, 2)
    size = np.median(bounds[:, 1] - bounds[:, 0], axis=0)
    centres = bounds.mean(axis=1) / size
    near = _neighbours(centres)
    apart = np.abs(centres[near] - centres[:, None])
    pitches = np.where((apart > 0.5) & (apart[..., ::-1] < 0.5), apart, np.inf).min(axis=1)
    pitch = np.quantile(pitches, 0.5, axis=0, method="lower")
    return (size * np.where(pitch < 4, pitch, 1) / 2).astype(int).clip(1)


def _direction(shapes: np.ndarray) -> float:
    """That of the plots' sides, in radians."""
    corners = shapely.get_coordinates(shapely.oriented_envelope(shapes)).reshape(-1, 5, 2)
    sides = (corners[:, 1] - corners[:, 0]) @ np.array([1, 1j])
    return float(np.angle(np.exp(4j * np.angle(sides)).sum()) / 4)


def _neighbours(centres: np.ndarray) -> np.ndarray:
    return KDTree(centres).query(centres, range(1, min(_NEIGHBOURS, len(centres)) + 1))[1]
