"""A stand: the blocks and rows of a field, and the places in them that have no plant.

Positions and shapes are in the count's pixels. Lengths are in metres, or in pixels where the imagery has no scale.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from msdetect.core.count import Count
from msdetect.core.grid import Grid
from msdetect.core.notes import Note
from msdetect.field.ground import pixel_size
from msdetect.field.plane import as_complex
from msdetect.field.zones import poor_zones
from msdetect.formats.shapes import geodataframe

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
    overgrown: np.ndarray  # (n, 2): places with no counted plant, but under a crown or other foliage.
    uncertain: np.ndarray  # (n, 2): places on bare ground that may have failed, or may never have been sown.
    uncertain_ground: np.ndarray  # Shapely polygons around them.
    traced_rows: int  # The number of rows with plants, where one that runs through several plots counts once.
    planted: int | None  # The number that the user gave, or that follows from the user's density.
    notes: tuple[Note, ...]

    @classmethod
    def without_rows(cls, count: Count, crop: np.ndarray) -> "Stand":
        """A stand whose `crop` plants, given by their indices, are all off-row."""
        centres = np.empty((0, 2)) if count.plants is None else count.plants.centres
        row_of_plant = np.full(len(centres), LEFT_OUT)
        row_of_plant[crop] = OFF_ROW
        shapes, numbers, lengths, points = np.empty(0, object), np.empty(0, int), np.empty(0), np.empty((0, 2))
        blocks = Blocks(shapes, lengths, lengths, lengths, numbers, numbers)
        rows = Rows(shapes, numbers, numbers, numbers, numbers, numbers, lengths)
        gaps = Gaps(np.empty((0, 2, 2)), numbers, numbers, lengths)
        distances = np.full(len(centres), np.nan)
        return cls(
            count.grid,
            blocks,
            rows,
            gaps,
            centres,
            row_of_plant,
            distances,
            points,
            points,
            points,
            shapes,
            0,
            None,
            (),
        )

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
        if not len(self.replant):
            return Zones(np.empty(0, object), np.empty(0), np.empty(0, int), np.empty(0, int))
        scale = pixel_size(self.grid)
        taken = np.vstack([self.centres[self.row_of_plant >= 0], self.overgrown])
        spacing = self.plant_spacing or 1
        outline, plants, missing = poor_zones(
            as_complex(taken * scale),
            as_complex(self.replant * scale),
            self.row_spacing or spacing,
            spacing,
            percent / 100,
        )
        order = np.argsort(-shapely.area(outline))
        in_pixels = shapely.transform(outline[order], lambda points: points / scale)
        return Zones(in_pixels, shapely.area(outline[order]), plants[order], missing[order])

    def to_geodataframe(self) -> Any:
        """A GeoDataFrame of the replant points, with the numbers of their gap and row. It needs the `geopandas` extra.

        The points are in the scene's CRS, or in pixels if it has none.
        """
        gap = self.gap_of_replant
        columns = {"gap": gap + 1, "row": self.rows.number[self.gaps.row[gap]]}
        return geodataframe(shapely.points(self.replant), columns, self.grid)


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
