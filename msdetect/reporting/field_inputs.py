"""Which plots, and which lines of the user's tables, belong to each field."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError, listed
from msdetect.evaluation.hand_counts import HandCounts
from msdetect.field.ground import covered_areas
from msdetect.field.plots import Plots, check_plots
from msdetect.field.sowing import Sowing, read_sowing, read_sowing_of_images
from msdetect.options.report import ReportOptions
from msdetect.reporting.grouping import Field


@dataclass(frozen=True, eq=False)
class FieldInputs:
    """What the user's files say of one field. Its plots are on the first date's grid."""

    field: Field
    plots: Plots | None = None
    sowing: Sowing | None = None
    hand_counts: np.ndarray | None = None

    def with_only(self, chosen: np.ndarray) -> "FieldInputs":
        """With only the plots at these indices."""

        def cells(columns: dict[str, list[str]]) -> dict[str, list[str]]:
            return {heading: [values[i] for i in chosen] for heading, values in columns.items()}

        plots, sowing = self.plots, self.sowing
        if plots:
            areas = Areas(plots.areas.shapes[chosen], cells(plots.areas.attributes))
            plots = replace(plots, areas=areas, names=[plots.names[i] for i in chosen])
        sowing = sowing and replace(sowing, seeds=sowing.seeds[chosen], attributes=cells(sowing.attributes))
        return FieldInputs(self.field, plots, sowing, None if self.hand_counts is None else self.hand_counts[chosen])


def share_out(fields: Sequence[Field], plots: Areas | None, options: ReportOptions) -> list[FieldInputs]:
    """Give each field its plots, as given now or to `count`, and its lines of the sowing and hand-count tables.

    Where there are no plots, the tables name images.
    """
    placed = [_plots_of(field, plots, options.plot_id) for field in fields]
    if options.plot_id and not any(placed):
        raise InputError("--plot-id names a column of the plots. Give their boundaries with --plots.")
    inputs = {field.name: _by_plot(field, one, options) for field, one in zip(fields, placed) if one}
    inputs |= _by_image([field for field, one in zip(fields, placed) if not one], options)
    in_order = [inputs[field.name] for field in fields]
    return _each_plot_once(in_order) if _have_the_same_plots(in_order) else in_order


def _plots_of(field: Field, given: Areas | None, plot_id: str | None) -> Plots | None:
    if given is not None:
        return check_plots(given, field.counts[0].grid, plot_id)
    for count in field.counts:
        if count.plots is not None:
            plots = count.plots if count is field.counts[0] else count.plots.on_map(count.grid)
            return check_plots(plots, field.counts[0].grid, plot_id or count.plot_id)
    return None


def _by_plot(field: Field, plots: Plots, options: ReportOptions) -> FieldInputs:
    joined = FieldInputs(field, plots, read_sowing(options.sowing, plots) if options.sowing else None)
    if options.hand_counts is None:
        return joined
    found = HandCounts.read(options.hand_counts).of_plots(plots)
    return replace(joined, hand_counts=np.array([found.get(plot, np.nan) for plot in range(len(plots))], float))


def _by_image(fields: list[Field], options: ReportOptions) -> dict[str, FieldInputs]:
    if not fields:
        return {}
    images = [field.counts[-1].source for field in fields]
    sowing = read_sowing_of_images(options.sowing, images) if options.sowing else None
    found = HandCounts.read(options.hand_counts).of_images(images) if options.hand_counts else None
    if found is not None and not found:
        raise InputError(f"{options.hand_counts} names none of the images: {listed([image.name for image in images])}.")
    by_hand = None if found is None else np.array([found.get(image, np.nan) for image in images], float)
    return {f.name: FieldInputs(f, None, sowing, by_hand).with_only(np.array([n])) for n, f in enumerate(fields)}


def _have_the_same_plots(inputs: list[FieldInputs]) -> bool:
    """Whether several fields were given one map of plots, and not each its own or one layout in pixels."""
    grids, plots = [one.field.counts[0].grid for one in inputs], [one.plots for one in inputs if one.plots]
    is_one_map = all(grid.crs and grid.is_on_earth == grids[0].is_on_earth for grid in grids)
    if not (1 < len(plots) == len(inputs) and is_one_map and all(one.names == plots[0].names for one in plots)):
        return False
    middles = (shapely.get_coordinates(one.areas.shapes[0].centroid) for one in plots)
    places = [grids[0].to_pixels(grid.to_map(middle), grid.crs) for grid, middle in zip(grids, middles)]
    return bool(np.ptp(places, axis=0).max() < 1)


def _each_plot_once(inputs: list[FieldInputs]) -> list[FieldInputs]:
    """Every field has all the plots so far. Each plot stays with the field that covers most of it."""
    shapes = [one.plots.areas.shapes for one in inputs if one.plots]
    shares = [covered_areas(one.field.counts[0], plots) / shapely.area(plots) for one, plots in zip(inputs, shapes)]
    owners = np.argmax(shares, axis=0)
    owners[np.max(shares, axis=0) == 0] = owners[np.argmax(np.max(shares, axis=0))]
    return [inputs[number].with_only(np.flatnonzero(owners == number)) for number in np.unique(owners)]
