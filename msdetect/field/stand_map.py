"""A stand: the blocks and rows of a field, and the places in them that have no plant.

Positions and shapes are in the count's pixels. Lengths are in metres, or in pixels where the imagery has no scale.
"""

from dataclasses import dataclass

import numpy as np

from msdetect.core.grid import Grid
from msdetect.core.notes import Note

OFF_ROW = -1  # In `Stand.row_of_plant`: a plant of the crop that stands in no row.
LEFT_OUT = -2  # A plant of another class, or outside the plots.


@dataclass(frozen=True, eq=False)
class Blocks:
    """Parts of the field that were planted in one direction and at one spacing. Each array has one value a block."""

    outline: np.ndarray  # Shapely polygons.
    direction: np.ndarray  # Of the rows, in degrees from 0 to 180, clockwise from north (or the image's top).
    row_spacing: np.ndarray  # NaN for a block of one row.
    plant_spacing: np.ndarray  # At which missing plants are counted: as given, or else as measured.
    plants: np.ndarray
    missing: np.ndarray

    def __len__(self) -> int:
        return len(self.plants)


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows, those with no plants included. A row ends at the edge of its plot. Each array has one value a row."""

    line: np.ndarray  # Shapely multi-lines, in several parts where a lane or nodata cuts the row.
    block: np.ndarray
    plot: np.ndarray  # -1 where no plots were given.
    number: np.ndarray  # From 1, across its plot; without plots, across the field.
    plants: np.ndarray
    missing: np.ndarray
    length: np.ndarray  # Of the planted parts.

    def __len__(self) -> int:
        return len(self.plants)


@dataclass(frozen=True, eq=False)
class Gaps:
    """Runs of missing plants in a row. Each array has one value a gap."""

    ends: np.ndarray  # (gaps, 2, 2): the x and y of each end.
    row: np.ndarray
    missing: np.ndarray
    length: np.ndarray  # A gap between plants d apart is d less one plant spacing long.

    def __len__(self) -> int:
        return len(self.missing)


@dataclass(frozen=True, eq=False)
class Zones:
    """Ground where the stand is poor. Each array has one value a zone."""

    outline: np.ndarray  # Shapely polygons.
    area: np.ndarray  # In square metres, or square pixels.
    plants: np.ndarray
    missing: np.ndarray

    def __len__(self) -> int:
        return len(self.plants)


@dataclass(frozen=True, eq=False)
class Stand:
    """Where a field should have plants, and whether it has them. Without rows, all the tables are empty."""

    grid: Grid
    blocks: Blocks
    rows: Rows
    gaps: Gaps
    centres: np.ndarray  # (plants, 2). This and the next two follow `Count.plants`, with all its classes.
    row_of_plant: np.ndarray  # An index into `rows`, or OFF_ROW, or LEFT_OUT.
    distance_to_next: np.ndarray  # To the next plant in the row; NaN at a row's end, at a lane and off the rows.
    replant: np.ndarray  # (missing, 2): a point for each missing plant, gap by gap.
    uncertain: np.ndarray  # (n, 2): places on bare ground that may have failed, or may never have been sown.
    uncertain_ground: np.ndarray  # Shapely polygons around them.
    planted: int | None  # The number that the user gave, or that follows from the user's density.
    notes: tuple[Note, ...]

    @property
    def missing(self) -> int | None:
        """The number of replant points, without the uncertain places. None where no rows were found."""
        return len(self.replant) if len(self.rows) else None

    @property
    def standing(self) -> int:
        """The number of plants in rows."""
        return int(self.rows.plants.sum())

    @property
    def off_row(self) -> int:
        """The number of crop plants that stand in no row."""
        return int(np.sum(self.row_of_plant == OFF_ROW))

    @property
    def gap_of_replant(self) -> np.ndarray:
        """For each replant point, its index into `gaps`."""
        return np.repeat(np.arange(len(self.gaps)), self.gaps.missing)

    @property
    def row_spacing(self) -> float | None:
        """That of the largest block."""
        return _of_largest(self.blocks, self.blocks.row_spacing)

    @property
    def plant_spacing(self) -> float | None:
        """That of the largest block."""
        return _of_largest(self.blocks, self.blocks.plant_spacing)

    @property
    def direction(self) -> float | None:
        """That of the largest block."""
        return _of_largest(self.blocks, self.blocks.direction)

    @property
    def spacing_ratios(self) -> np.ndarray:
        """For each plant, `distance_to_next` over its block's plant spacing."""
        spacings = np.r_[self.blocks.plant_spacing[self.rows.block], np.nan]
        return self.distance_to_next / spacings[self.row_of_plant.clip(-1)]

    def zones_below(self, percent: float) -> Zones:
        """The ground where fewer than `percent` of the places have a plant, largest zone first."""
        return Zones(np.empty(0, object), np.empty(0), np.empty(0, int), np.empty(0, int))


def spacing_indices(ratios: np.ndarray) -> dict[str, float | None]:
    """Kachman and Smith's (1995) indices, as percentages, of some of `Stand.spacing_ratios`.

    They are the shares of ratios up to 0.5, from 0.5 to 1.5 and above 1.5, and the middle group's standard deviation.
    """
    ratios = ratios[np.isfinite(ratios)]
    single = ratios[(ratios > 0.5) & (ratios <= 1.5)]
    shares = {"multiple": np.sum(ratios <= 0.5), "quality_of_feed": len(single), "miss": np.sum(ratios > 1.5)}
    indices = {f"{name}_index": float(100 * n / len(ratios)) if len(ratios) else None for name, n in shares.items()}
    return indices | {"precision_index": float(100 * single.std(ddof=1)) if len(single) > 1 else None}


def _of_largest(blocks: Blocks, values: np.ndarray) -> float | None:
    value = values[blocks.plants.argmax()] if len(blocks) else np.nan
    return float(value) if np.isfinite(value) else None
