"""Named plots on a scene's grid, and what was counted in each."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.count import Count
from msdetect.core.errors import InputError, listed
from msdetect.core.grid import Grid
from msdetect.core.notes import warn
from msdetect.field.ground import counts_in, covered_areas, on_grid, tally
from msdetect.formats.tables import find_heading, matching_headings
from msdetect.formats.vectors import repaired

ID_COLUMNS = (  # In order of preference.
    *("plot_id", "unique_id", "plot", "plot_name", "plot_no", "plot_number"),
    *("小区编号", "小区号", "小区", "小区名称", "小区名", "区号", "地块编号", "地块号", "地块", "地块名称"),
    *("小區", "小區編號", "parzelle", "parcela", "parcelle"),
    *("name", "名称", "id", "编号"),
)
_WHOLE = 0.995  # Outlines are traced from pixels, so a covered plot may lack a sliver.


@dataclass(frozen=True, eq=False)
class Plots:
    areas: Areas  # In pixels, with their attributes. Ground that plots share is in the first of them only.
    names: list[str]
    id_column: str | None  # None where the plots are numbered in their file's order.

    def __len__(self) -> int:
        return len(self.names)


@dataclass(frozen=True, eq=False)
class PlotCounts:
    seen: np.ndarray  # Crop plants on the covered part.
    covered: np.ndarray  # That part's share of the plot.
    is_whole: np.ndarray
    plot_of_plant: np.ndarray  # For plants of all classes, and -1 outside the plots; empty for a count map.

    @property
    def counts(self) -> np.ndarray:
        """NaN, and not an undercount, where the imagery does not cover the whole plot."""
        return np.where(self.is_whole, self.seen, np.nan)


def check_plots(plots: Areas, grid: Grid, plot_id: str | None = None) -> Plots:
    """Name plots and place them on a grid. Refuses plots that all miss the grid, and names that are not unique."""
    column = _id_column(plots.attributes, plot_id)
    names = plots.attributes[column] if column else [str(number + 1) for number in range(len(plots))]
    if fault := _naming_fault(names):
        raise InputError(
            f"In the plots' column {column!r}, {fault}. Give each plot its own identifier, or choose another column "
            f"with --plot-id: {', '.join(plots.attributes)}."
        )
    shapes = repaired(on_grid(plots, grid, "plots").shapes)
    return Plots(Areas(_without_overlaps(shapes, names), plots.attributes), names, column)


def count_plots(count: Count, plots: Plots) -> PlotCounts:
    covered = covered_areas(count, plots.areas.shapes) / shapely.area(plots.areas.shapes)
    if not covered.any():
        raise InputError(
            f"The plots lie outside the ground that was counted in {count.source}. Check that they are of this "
            "field and inside any boundary, or count again with these plots."
        )
    if count.plants is None:
        return PlotCounts(counts_in(count, plots.areas), covered, covered >= _WHOLE, np.empty(0, int))
    plot_of_plant = plots.areas.locate(count.plants.centres)
    return PlotCounts(tally(plot_of_plant[count.is_crop], len(plots)), covered, covered >= _WHOLE, plot_of_plant)


def _id_column(attributes: dict[str, list[str]], plot_id: str | None) -> str | None:
    if plot_id is None:
        known = matching_headings(list(attributes), *ID_COLUMNS)
        distinct = [column for column, values in attributes.items() if _looks_like_names(values)]
        return next((column for column in known + distinct if any(attributes[column])), None)
    if (column := find_heading(list(attributes), plot_id)) is None:
        columns = ", ".join(attributes) or "none"
        raise InputError(f"The plots have no column {plot_id!r}. Give --plot-id one of their columns: {columns}.")
    return column


def _looks_like_names(values: list[str]) -> bool:
    return len(values) > 1 and not _naming_fault(values) and not any("." in value for value in values)


def _naming_fault(names: list[str]) -> str | None:
    if blank := [number for number, name in enumerate(names, 1) if not name.strip()]:
        return f"plot number {blank[0]} has no identifier"
    if repeated := [name for name, times in Counter(name.strip() for name in names).items() if times > 1]:
        return f"there are duplicate identifiers: {listed(repeated)}"
    return None


def _without_overlaps(shapes: np.ndarray, names: list[str]) -> np.ndarray:
    later, earlier = shapely.STRtree(shapes).query(shapes, "intersects")
    later, earlier = later[later > earlier], earlier[later > earlier]
    shared = shapely.area(shapely.intersection(shapes[later], shapes[earlier])) / shapely.area(shapes[later])
    trimmed = shapes.copy()
    for plot, other in zip(later[shared > 1e-4], earlier[shared > 1e-4]):
        trimmed[plot] = trimmed[plot].difference(shapes[other])
        if trimmed[plot].area < 1e-3 * shapes[plot].area:
            raise InputError(
                f"Plot {names[plot]!r} lies wholly under plot {names[other]!r}. "
                "Delete one of them; the outline of the whole field goes in --boundary."
            )
    if len(overlapping := np.unique(later[shared > 0.01])):
        warn(
            "plots-overlap",
            "Plots {plots} overlap others. The shared ground goes to the plot that comes first in the file.",
            plots=listed([names[plot] for plot in overlapping]),
        )
    return trimmed
