"""A count's plants, sorted into plots and rows, with the gaps between them."""

import logging
from dataclasses import dataclass

import numpy as np

from msdetect.core.count import Count
from msdetect.core.errors import InputError
from msdetect.field.gaps import Gaps, find_gaps, spacing_indices
from msdetect.field.ground import pixel_size
from msdetect.field.plane import as_points
from msdetect.field.plots import Plots
from msdetect.field.rows import Rows, find_rows

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Stand:
    """Rows and gaps are in the grid's pixels times `scale`: in metres, where the imagery has a scale."""

    scale: np.ndarray
    rows: Rows
    gaps: Gaps

    def pixels(self, positions: np.ndarray) -> np.ndarray:
        return as_points(positions) / self.scale


def check_spacings(count: Count, row_spacing: float | None, plant_spacing: float | None) -> None:
    for option, metres in (("--row-spacing", row_spacing), ("--plant-spacing", plant_spacing)):
        if metres is None:
            continue
        if not 0.005 <= metres <= 30:
            raise InputError(f"{option} {metres:g} is not a spacing in metres. Give 0.76 for 76 cm or 30 inches.")
        if count.grid.pixel_metres is None:
            raise InputError(
                f"{option} is in metres, but {count.source} has no scale. Count a georeferenced mosaic, "
                "or leave the option out and the spacing will be estimated in pixels."
            )


def find_stand(
    count: Count, plots: Plots | None = None, row_spacing: float | None = None, plant_spacing: float | None = None
) -> Stand | None:
    """None, with a remark, for a count map and for plants that stand in no rows. Gaps are sought only in plots."""
    if count.plants is None:
        logger.warning(
            "Rows, gaps and survival need a detector: this count is a regressor's map, with no plants in it."
        )
        return None
    scale = pixel_size(count.grid)
    rows = find_rows(count.plants.centres * scale, row_spacing)
    if rows is None:
        advice = " Check --row-spacing, or leave it out." if row_spacing else ""
        logger.warning("The plants do not stand in rows that can be traced, so no gaps or weeds are marked.%s", advice)
        return None

    def parcels(points: np.ndarray) -> np.ndarray:
        is_covered = count.covered.locate(points / scale) >= 0
        return np.where(is_covered, 0 if plots is None else plots.areas.locate(points / scale), -1)

    gaps = find_gaps(rows, plant_spacing, parcels)
    _warn_of_doubts(rows, gaps, plant_spacing)
    return Stand(scale, rows, gaps)


def _warn_of_doubts(rows: Rows, gaps: Gaps, plant_spacing: float | None) -> None:
    if rows.weed_share > 0.15:
        logger.warning(
            "%.0f%% of the plants are off the rows. They may be weeds, or crop in rows too short or uneven to trace.",
            100 * rows.weed_share,
        )
    if not plant_spacing and (spacing_indices(gaps.distances, gaps.plant_spacing)["quality_of_feed_index"] or 0) < 65:
        logger.warning("The spacing is so uneven that the missing plants are a rough guess. Give --plant-spacing.")
    if rows.is_grid:
        logger.warning("The plants stand on a grid, so the rows could as well be drawn in another direction.")
    if plant_spacing and not 0.75 < gaps.usual_distance / plant_spacing < 1.33:
        logger.warning(
            "Most plants are %.2f m apart, not the %g m given. Gaps are counted at the spacing given.",
            gaps.usual_distance,
            plant_spacing,
        )
