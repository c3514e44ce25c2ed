"""The height of each plot's canopy, from the elevation models that came with the mosaic."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from msdetect.core.grid import Grid, Window
from msdetect.core.notes import inform, warn
from msdetect.field.ground import pixel_size
from msdetect.imagery.elevation import find_elevation_model
from msdetect.imagery.foliage import Foliage
from msdetect.imagery.scene import Scene
from msdetect.rasters.layers import Layer
from msdetect.rasters.raster import Raster
from msdetect.reporting.masks import numbers_of

_MOST_CELLS = 3e6
_SOIL_METRES = 1.0  # One level of the ground is taken from each square of this side that shows soil.
_SOIL_QUANTILE = 0.25  # Low, because a surface model rises towards the plants beside the soil.
_REACH_METRES = 5.0  # The ground is unknown farther than this from any soil.
_TOP_QUANTILE = 0.95


def plot_heights(scene: Scene, foliage: Foliage | None, plots: np.ndarray) -> dict[str, np.ndarray]:
    """`height_m` for each of the `plots`, polygons in the scene's pixels: the 95th percentile of its canopy.

    It comes from a canopy height model, or from a surface model less the ground. The ground is a terrain model, or
    else the soil that shows in and between the plots. The result is empty if the flight has no such model.
    """
    top = (chm := find_elevation_model(scene, "canopy")) or find_elevation_model(scene, "surface")
    if top is None or scene.grid.pixel_metres is None:
        return {}
    cells = _Cells.around(plots, scene.grid)
    heights, plot = cells.metres(top), numbers_of(plots, cells.window, cells.shape)
    is_soil = foliage.read(cells.window, cells.shape)[0] == 0 if foliage else np.zeros(cells.shape, bool)
    is_canopy = (plot > 0) & ~is_soil
    if chm is None and (terrain := find_elevation_model(scene, "terrain")):
        heights -= cells.metres(terrain)
    elif chm is None:
        heights[is_canopy] -= _ground_under(is_canopy, is_soil, heights, cells.size)
    is_canopy &= np.isfinite(heights)
    if not is_canopy.any():
        warn("height-no-ground", "No soil shows near the plots in {name}, so heights are left out.", name=top.path.name)
        return {}
    inform("height-source", "Heights are measured in {name}.", name=top.path.name)
    tops, values = np.full(len(plots), np.nan), heights[is_canopy]
    chosen = _quantile_of_each(plot[is_canopy], values, _TOP_QUANTILE)
    tops[plot[is_canopy][chosen] - 1] = values[chosen]
    return {"height_m": tops}


@dataclass(frozen=True)
class _Cells:
    """A coarse grid over the plots and the ground around them."""

    grid: Grid
    window: Window
    shape: tuple[int, int]
    size: float  # In metres.

    @classmethod
    def around(cls, plots: np.ndarray, grid: Grid) -> "_Cells":
        pixel = float(pixel_size(grid).mean())
        bounds = shapely.total_bounds(plots) + np.array([-1, -1, 1, 1]) * _REACH_METRES / pixel
        window = Window(*bounds.astype(int).tolist()).intersection(grid.window)
        shrink = max(1, np.sqrt(window.width * window.height / _MOST_CELLS))
        return cls(grid, window, (int(window.height / shrink) or 1, int(window.width / shrink) or 1), pixel * shrink)

    def metres(self, model: Raster) -> np.ndarray:
        """An elevation model's values, NaN where it has none. They are in the unit of its CRS, such as feet."""
        from pyproj import CRS

        pixels = Layer(model, ("Z",)).read(self.grid, self.window, ["Z"], self.shape)
        crs = CRS(model.grid.crs or self.grid.crs)
        axis = crs.axis_info[-1]
        unit = axis.unit_conversion_factor if axis.direction == "up" or not crs.is_geographic else 1
        return np.where(True if pixels.valid is None else pixels.valid, pixels.data[0].astype(float) * unit, np.nan)


def _ground_under(wanted: np.ndarray, is_soil: np.ndarray, surface: np.ndarray, cell: float) -> np.ndarray:
    """The level of the ground at the `wanted` cells, interpolated between patches of soil; NaN far from any."""
    from scipy.interpolate import griddata
    from scipy.spatial import KDTree, QhullError

    soil = np.argwhere(cv2.erode((is_soil & np.isfinite(surface)).view(np.uint8), None))
    places, levels = np.argwhere(wanted), surface[tuple(soil.T)]
    square = (soil * cell // _SOIL_METRES).astype(int) @ (surface.shape[1], 1)
    chosen = _quantile_of_each(square, levels, _SOIL_QUANTILE)
    try:
        ground = griddata(soil[chosen], levels[chosen], places)
    except (QhullError, ValueError):  # There is no soil, or it lies along one line.
        return np.full(len(places), np.nan)
    distances, nearest = KDTree(soil[chosen]).query(places)
    return np.where(
        distances * cell > _REACH_METRES, np.nan, np.where(np.isnan(ground), levels[chosen][nearest], ground)
    )


def _quantile_of_each(groups: np.ndarray, values: np.ndarray, quantile: float) -> np.ndarray:
    """For each group, the index of the value at this quantile."""
    order = np.lexsort((values, groups))
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    return order[starts + np.rint(quantile * (sizes - 1)).astype(int)]
