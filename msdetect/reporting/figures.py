"""The report's maps and histograms, as pictures that a page can hold."""

import base64
import io
from typing import Any

import numpy as np
import shapely
from affine import Affine
from matplotlib import rc_context
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter
from matplotlib.transforms import ScaledTranslation
from rasterio.features import rasterize
from scipy.ndimage import gaussian_filter

from msdetect.core.grid import LONGITUDE_LATITUDE
from msdetect.field.ground import SQUARE_METRES, pixel_size, ratio
from msdetect.field.stand import Stand
from msdetect.imagery.pictures import picture
from msdetect.imagery.scene import Scene
from msdetect.reporting.survey import Survey

GREEN, RED, BLUE, INK = "#2f7d4f", "#d7301f", "#2166ac", "#33413a"
STYLE = {
    "font.size": 8,
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), INK),
}
_WIDTH, _TALLEST = 7.0, 4.7  # Inches.
_CELLS = 500  # Along the longer side of a shaded map.
_MOST_MARKS = 4000  # Beyond this, marks merge and shading shows more.
_MOST_DOTS = 30_000
_PHOTOGRAPH_SIDE, _MOST_PIXELS = 1200, 150e6


def photograph(scene: Scene) -> np.ndarray | None:
    """The scene at a map's size, as RGBA. None where that would mean decoding a large mosaic once more."""
    size = np.array([scene.grid.height, scene.grid.width])
    if size.prod() > _MOST_PIXELS and not scene.overviews:
        return None
    height, width = np.ceil(size * min(1, _PHOTOGRAPH_SIDE / size.max())).astype(int).tolist()
    return picture(scene, scene.grid.window, (height, width), alpha=True)


@rc_context(STYLE)
def draw_figures(survey: Survey) -> dict[str, str]:
    """Each figure that the survey allows, as a data address."""
    field, count, latest = _Field(survey), survey.count, survey.latest
    figures = {"density": _density_map(field, survey)} if count.total else {}
    if survey.stand and count.plants is not None:
        figures["gaps"] = _gap_map(field, survey.stand, count.plants.centres, survey.photograph)
        distances, spacing = survey.stand.gaps.distances, survey.stand.gaps.plant_spacing
        figures["spacing"] = _histogram(distances, "Distance to the next plant", survey.unit, spacing)
    if survey.traits:
        figures["size"] = _histogram(survey.traits[f"size_{survey.unit}"], "Plant width", survey.unit)
    if latest.plots and latest.counted and latest.counted.is_whole.any():
        figures["plots"] = _plot_map(field, latest.plots.areas.shapes, latest.counted.counts)
    before = survey.flights[0].count.plants
    if latest.fates and latest.pairing and before is not None and count.plants is not None:
        lost, centres = latest.pairing.to_later(before.centres[latest.fates.lost]), count.plants.centres
        figures["survival"] = _survival_map(
            field, centres[latest.fates.survived[:, 1]], lost, centres[latest.fates.new]
        )
    return {name: _as_address(figure) for name, figure in figures.items()}


class _Field:
    """What the maps share. They are drawn in the imagery's pixels."""

    def __init__(self, survey: Survey) -> None:
        self.grid, self.unit, self.scale = survey.count.grid, survey.unit, pixel_size(survey.count.grid)
        self.spread = np.sqrt(survey.area / max(survey.count.total, 1))  # The side of one plant's ground.
        if survey.stand:
            self.spread = max(self.spread, survey.stand.rows.spacing / 2)
        self.low, high = shapely.total_bounds(survey.count.covered.shapes).reshape(2, 2)
        self.size = (high - self.low) * self.scale
        self.cells = np.ceil(self.size / self.size.max() * _CELLS).astype(int)
        self.cell = (high - self.low) / self.cells
        self.extent = (self.low[0], high[0], high[1], self.low[1])
        self.outline = shapely.simplify(survey.count.covered.shapes, self.cell.min() / 4)
        to_pixels = Affine.translation(*self.low) @ Affine.scale(*self.cell / 3)
        mask = rasterize(self.outline, tuple(3 * self.cells[::-1]), transform=to_pixels, dtype="uint8")
        self.covered = mask.reshape(self.cells[1], 3, self.cells[0], 3).mean(axis=(1, 3))

    def blurred(self, pixels: np.ndarray, weights: np.ndarray | None = None, least: float = 0) -> np.ndarray:
        x, y = ((pixels - self.low) / self.cell).clip(0, self.cells - 1).astype(int).T
        return self.blur(
            np.bincount(y * self.cells[0] + x, weights, self.cells.prod()).reshape(self.cells[::-1]), least
        )

    def blur(self, cells: np.ndarray, least: float = 0) -> np.ndarray:
        """Enough to hide single plants and rows, and at least `least` pixels."""
        sigma = np.clip(max(1.3 * self.spread / self.scale[0], least) / self.cell[0], 2, _CELLS / 5)
        return gaussian_filter(cells.astype(float), sigma, mode="constant")

    def canvas(self) -> tuple[Figure, Any]:
        height = float(np.clip(6 * self.size[1] / self.size[0], 1.0, _TALLEST))
        figure = Figure((_WIDTH, height + 0.5), layout="constrained")
        axes = figure.add_subplot(xlim=self.extent[:2], ylim=self.extent[2:], aspect=self.scale[1] / self.scale[0])
        axes.set_axis_off()
        rings = [np.array(ring.coords) for ring in shapely.get_rings(shapely.get_parts(self.outline))]
        axes.add_collection(LineCollection(rings, colors="#9aa59f", linewidths=0.5, clip_on=False), autolim=False)
        self._add_scale(axes)
        return figure, axes

    def shade(self, axes: Any, values: np.ndarray, colours: str, label: str) -> None:
        values = np.where(self.covered > 0.3, values, np.nan)
        top = np.nanpercentile(values, 99.5) if np.isfinite(values).any() else 1
        aspect = axes.get_aspect()
        _colour_bar(axes, axes.imshow(values, colours, vmin=0, vmax=top or 1, extent=self.extent, aspect=aspect), label)

    def dots(self, axes: Any, pixels: np.ndarray, colour: str, label: str, size: float = 1) -> None:
        points_per_unit = 72 * min(6 / self.size[0], _TALLEST / self.size[1])
        width = size * np.clip(0.4 * self.spread * points_per_unit, 0.9, 3.5)
        axes.plot(*pixels.T, "o", color=colour, markersize=width, markeredgewidth=0, label=label)

    def _add_scale(self, axes: Any) -> None:
        """A bar under the map, and an arrow to the north."""
        length = MaxNLocator(6, steps=[1, 2, 5]).tick_values(0, self.size[0])[1]
        below = {"xycoords": "axes fraction", "textcoords": "offset points", "annotation_clip": False}
        end = length / self.size[0]
        shifted = axes.transAxes + ScaledTranslation(0, -8 / 72, axes.figure.dpi_scale_trans)
        axes.plot([0, end], [0, 0], color=INK, linewidth=2, transform=shifted, clip_on=False, solid_capstyle="butt")
        axes.annotate(f"{length:,g} {self.unit}", (end, 0), (4, -8), va="center", **below)
        if self.grid.crs:
            here = self.grid.to_map(self.low[None], LONGITUDE_LATITUDE)
            east, south = (
                self.grid.to_pixels(here + np.array([0, 1e-5]), LONGITUDE_LATITUDE)[0] - self.low
            ) * self.scale
            axes.annotate("→", (1, 0), (-5, -9), rotation=np.degrees(np.arctan2(-south, east)), va="center", **below)
            axes.annotate("N", (1, 0), (-13, -9), va="center", **below)


def _density_map(field: _Field, survey: Survey) -> Figure:
    count, least = survey.count, 0.0
    if count.count_map is not None:
        y, x = np.nonzero(count.count_map.values)
        least = max(count.count_map.cell)
        plants = field.blurred((np.c_[x, y] + 0.5) * count.count_map.cell, count.count_map.values[y, x], least)
    else:
        assert count.plants is not None
        plants = field.blurred(count.plants.centres)
    per, area = (survey.per, SQUARE_METRES[survey.per]) if survey.unit == "m" else ("million pixels", 1e6)
    ground = field.blur(field.covered, least) * (field.cell * field.scale).prod() / area
    figure, axes = field.canvas()
    field.shade(axes, ratio(plants, ground), "YlGn", f"Plants per {per}")
    return figure


def _gap_map(field: _Field, stand: Stand, centres: np.ndarray, backdrop: np.ndarray | None) -> Figure:
    figure, axes = field.canvas()
    standing, missing = centres[stand.rows.plant], stand.pixels(stand.gaps.replant)
    if len(missing) > _MOST_MARKS:
        field.shade(axes, _share(field, missing, standing), "OrRd", "Missing plants, %")
        return figure
    if backdrop is not None:
        whole = (0, field.grid.width, field.grid.height, 0)
        axes.imshow(backdrop, extent=whole, aspect=axes.get_aspect(), alpha=0.55)
    line = stand.pixels(stand.rows.centre)
    axes.plot(
        *np.insert(line, np.flatnonzero(np.isnan(stand.gaps.distances)) + 1, np.nan, axis=0).T, color="#b9d6c2", lw=0.5
    )
    if len(standing) <= _MOST_DOTS:
        field.dots(axes, standing, GREEN if backdrop is not None else "#7fb592", "Plant", 0.7)
    field.dots(axes, np.delete(centres, stand.rows.plant, axis=0), BLUE, "Likely weed", 0.9)
    field.dots(axes, missing, RED, "Missing plant", 1.4)
    _legend(figure)
    return figure


def _survival_map(field: _Field, survived: np.ndarray, lost: np.ndarray, new: np.ndarray) -> Figure:
    figure, axes = field.canvas()
    if len(lost) > _MOST_MARKS:
        field.shade(axes, _share(field, lost, survived), "OrRd", "Lost plants, %")
        return figure
    field.dots(axes, survived, "#a9cfb6", "Survived", 0.7)
    field.dots(axes, new, BLUE, "New", 1.1)
    field.dots(axes, lost, RED, "Lost", 1.4)
    _legend(figure)
    return figure


def _share(field: _Field, these: np.ndarray, others: np.ndarray) -> np.ndarray:
    least = 5 * field.spread / field.scale[0]  # A share needs some hundreds of plants to be steady.
    part = field.blurred(these, least=least)
    whole = part + field.blurred(others, least=least)
    return np.where(whole > 0.3 * whole.max(), 100 * ratio(part, whole), np.nan)


def _plot_map(field: _Field, shapes: np.ndarray, counts: np.ndarray) -> Figure:
    figure, axes = field.canvas()
    parts, plot = shapely.get_parts(shapes, return_index=True)
    outlines = [np.array(ring.coords) for ring in shapely.get_exterior_ring(parts)]
    tiles = PolyCollection(
        outlines, array=counts[plot], cmap="YlGn", edgecolors="#7d8a83", linewidths=4 / len(shapes) ** 0.5
    )
    axes.add_collection(tiles, autolim=False)
    _colour_bar(axes, tiles, "Plants in the plot")
    return figure


def _histogram(values: np.ndarray, label: str, unit: str, spacing: float | None = None) -> Figure:
    """With a spacing, the bars are coloured as Kachman and Smith's multiples, singles and misses."""
    values = values[np.isfinite(values)]
    top = 4 * spacing if spacing else 1.1 * np.percentile(values, 99.5)
    factor, unit = (100, "cm") if unit == "m" and top < 4 else (1, unit)
    heights, edges = np.histogram(values.clip(max=top) * factor, 40, (0, top * factor))
    colours = [BLUE] * 5 + [GREEN] * 10 + [RED] * 25 if spacing else GREEN
    figure = Figure((_WIDTH / 2, 2.1), layout="constrained")
    axes = figure.add_subplot(xlabel=f"{label}, {unit}", ylabel="Plants", xlim=(0, top * factor))
    axes.bar(edges[:-1], heights, 0.88 * edges[1], align="edge", color=colours)
    axes.spines[["top", "right"]].set_visible(False)
    axes.yaxis.set(
        major_locator=MaxNLocator(5, steps=[1, 2, 5], integer=True), major_formatter=StrMethodFormatter("{x:,.0f}")
    )
    return figure


def _colour_bar(axes: Any, shading: Any, label: str) -> None:
    bar = axes.figure.colorbar(shading, axes.inset_axes([1.03, 0, 0.025, 1]), label=label, format="{x:,g}")
    bar.outline.set_linewidth(0.4)


def _legend(figure: Figure) -> None:
    for handle in figure.legend(loc="outside upper center", ncols=3, frameon=False).legend_handles:
        handle.set_markersize(5)


def _as_address(figure: Figure) -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=200)
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode("ascii")
