"""From plant positions to every place in the rows, block by block. Positions are complex, in metres or pixels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely

from msdetect.core.errors import InputError
from msdetect.field.blocks import Block, find_blocks
from msdetect.field.lines import Lines
from msdetect.field.plane import Finder, as_complex, as_points, unit
from msdetect.field.row_axes import RowAxes
from msdetect.field.sown_ground import plan_field, plan_plots
from msdetect.field.spacing import empty_places, find_spacings
from msdetect.field.spans import Planting, Status
from msdetect.field.strays import chance_lines, stray_ends
from msdetect.field.tracing import trace_rows

MOST_MISMATCH = 10  # A given spacing that is this many times finer than the measured one is a mistake.
_LEAST_IN_ROWS = 0.5  # Of a block's plants. Fewer is a scatter with a few lines in it.
_WEEDY = 0.99  # With fewer of its plants in rows than this, a block has weeds.
_FEWEST_IN_SHARED_PLOT = 30  # Plants of a second block. Fewer are taken for strays of the plot's main block.
_MOST_STRETCH = 1.2  # A number planted may widen the spacing that the plants show by this much, or narrow it:
_LEAST_STRETCH = (0.12, 0.25), (0.92, 0.75)  # by little where they stand evenly, and by more as their error grows.


@dataclass(frozen=True, eq=False)
class Field:
    """What is known of a field before its rows are traced."""

    plants: np.ndarray
    crowns: np.ndarray  # (n, 2): half the width and height of each plant's box.
    plot: np.ndarray  # Each plant's; 0 where there are no plots.
    plots: np.ndarray | None  # Shapely polygons.
    sown: shapely.Geometry | None
    bare: shapely.Geometry | None  # Inside the field's boundary, but beyond all its plants.
    is_seen: Callable[[np.ndarray], np.ndarray]  # For some positions, whether each is on ground that was counted.
    row_spacing: float | None
    plant_spacing: float | None
    area_per_plant: float | None

    @cached_property
    def radii(self) -> np.ndarray:
        return self.crowns.mean(axis=1)


@dataclass(frozen=True, eq=False)
class PlantedBlock:
    """A block's rows, in its straightened coordinates."""

    axes: RowAxes
    planting: Planting
    plant: np.ndarray  # This and the next two follow `planting.lines`: the index into the field's plants,
    track: np.ndarray  # the row that was traced through it, across plots and lanes,
    kind: np.ndarray  # and the index into `spacings`.
    spacings: np.ndarray  # At which missing plants are counted.
    measured: float  # The commonest spacing that the plants show.
    row_spacing: float
    is_grid: bool


class Places(NamedTuple):
    """Every place in the rows, with a plant or without, row by row and in order along each."""

    position: np.ndarray  # On the row's centre line.
    heading: np.ndarray  # A unit vector along it.
    status: np.ndarray
    plant: np.ndarray  # The index into the field's plants, or -1.
    is_between: np.ndarray  # It has plants of its row on both sides.
    block: np.ndarray
    kind: np.ndarray  # Numbers the plant spacings of all blocks.
    parcel: np.ndarray  # Its plot, or its bed in the block.
    row: np.ndarray
    line: np.ndarray  # Differs between the parts of a row that lanes divide.


def plan_blocks(field: Field) -> list[PlantedBlock]:
    """Trace the rows of each block, and find the stretches of them that have no plants."""
    if not len(field.plants):
        return []
    plants = Finder(field.plants)
    blocks, block_of = find_blocks(plants, field.row_spacing)
    plots_of: list[np.ndarray | None] = [None] * len(blocks)
    if blocks and field.plots is not None:
        sizes = np.zeros((len(field.plots), len(blocks)), int)
        np.add.at(sizes, (field.plot, block_of), block_of >= 0)
        nearest = block_of[plants.nearest(as_complex(shapely.get_coordinates(shapely.centroid(field.plots))))]
        owner = np.where(sizes.any(axis=1), sizes.argmax(axis=1), nearest)
        is_stray = (block_of >= 0) & (sizes[field.plot, block_of] < _FEWEST_IN_SHARED_PLOT)
        block_of = np.where(is_stray, owner[field.plot], block_of)
        plots_of = [np.flatnonzero(owner == number) for number in range(len(blocks))]
    planned = (_plan(field, block, np.flatnonzero(block_of == n), plots_of[n]) for n, block in enumerate(blocks))
    return sorted(filter(None, planned), key=lambda block: -len(block.plant))


def stretch_to_numbers(blocks: list[PlantedBlock], planted: np.ndarray, doubtful: Status) -> list[np.ndarray]:
    """For each block's spans, the factor on their spacing at which there are as many places as were planted.

    `planted` is one number for the field, or one for each plot with NaN where it is unknown. Places count towards
    it if their status is `doubtful` or surer.
    """
    plots = [block.planting.parcel * (len(planted) > 1) for block in blocks]
    of_spans = [plot[block.planting.spans.row] for plot, block in zip(plots, blocks)]
    standing = np.concatenate([plot[block.planting.lines.line] for plot, block in zip(plots, blocks)])
    wanted = planted - np.bincount(standing, minlength=len(planted))
    ratio, status = (np.concatenate([getattr(b.planting.spans, name) for b in blocks]) for name in ("ratio", "status"))
    errors = ratio[(ratio > 1) & (ratio < 1.5)] - 1
    least = np.interp(np.sqrt(errors @ errors / max(len(errors), 1)), *_LEAST_STRETCH)
    is_used = (status <= doubtful) & (ratio > 1.5 * least)
    ratio, plot = ratio[is_used], np.concatenate(of_spans)[is_used]

    def surplus(stretch: np.ndarray) -> np.ndarray:
        return np.nan_to_num(np.bincount(plot, empty_places(ratio / stretch[plot]), len(planted)) - wanted)

    near = np.ones(len(planted))
    sign = np.sign(surplus(near))
    far = np.select([sign < 0, sign > 0], [least, _MOST_STRETCH], 1)
    for _ in range(14):
        middle = (near + far) / 2
        is_enough = surplus(middle) * sign <= 0
        near, far = np.where(is_enough, near, middle), np.where(is_enough, middle, far)
    return [far[plot] for plot in of_spans]


def list_places(blocks: list[PlantedBlock], stretches: list[np.ndarray], has_plots: bool) -> Places:
    """Put the plants and the empty places of all blocks on the ground, in order."""
    parts, kinds, rows, lines = [], 0, 0, 0
    for number, (block, stretch) in enumerate(zip(blocks, stretches)):
        part = _places_of(block, stretch, has_plots)
        block_of = np.full(len(part.row), number)
        parts.append(part._replace(block=block_of, kind=part.kind + kinds, row=part.row + rows, line=part.line + lines))
        kinds, rows, lines = kinds + len(block.spacings), parts[-1].row[-1] + 1, parts[-1].line.max() + 1
    return parts[0] if len(parts) == 1 else Places(*map(np.concatenate, zip(*parts)))


def _plan(field: Field, block: Block, members: np.ndarray, plots: np.ndarray | None) -> PlantedBlock | None:
    if len(members) < 4:
        return None
    axes = RowAxes(block)
    straight = axes.straighten(field.plants[members])
    track, centre = trace_rows(straight, field.radii[members], block.row_spacing)
    found = np.flatnonzero(track >= 0)
    if len(found) < _LEAST_IN_ROWS * len(members):
        return None
    lines = Lines.of(found, track[found], field.plot[members[found]], straight.real[found] + 1j * centre[found])
    if not np.any(lines.distances > 0):
        return None
    row_spacing = field.row_spacing or _measured_row_spacing(lines, block.row_spacing)
    spacings, kind = find_spacings(lines.distances, lines.parcel[lines.line])
    has_weedy_headlands = field.plots is None and len(found) < _WEEDY * len(members)
    lines, kind = _without_strays(lines, spacings, kind, row_spacing, track, has_weedy_headlands)
    measured = spacings[0]
    if given := field.plant_spacing or (field.area_per_plant and field.area_per_plant / row_spacing):
        if given < measured / MOST_MISMATCH:
            raise InputError(
                f"The plants stand {measured / given:.0f} times as far apart as was given. Check the unit."
            )
        spacings, kind = np.array([given]), 0 * kind

    def straightened(shapes: np.ndarray | shapely.Geometry) -> np.ndarray:
        detailed = shapely.segmentize(shapes, 2 * block.radius)
        return shapely.transform(detailed, lambda points: as_points(axes.straighten(as_complex(points))))

    if field.plots is None or plots is None:
        reach = shapely.union_all([field.sown, field.bare])
        sown = straightened(reach) if reach else None
        planting, order = plan_field(lines, spacings[kind], row_spacing, sown)
    else:
        outlines, plots = np.full(len(field.plots), None), np.union1d(plots, lines.parcel)
        outlines[plots] = straightened(field.plots[plots])
        planting, order = plan_plots(lines, spacings[kind], row_spacing, outlines, plots), np.arange(len(kind))
    plant = lines.plant[order]
    return PlantedBlock(
        axes, planting, members[plant], track[plant], kind[order], spacings, measured, row_spacing, block.is_grid
    )


def _without_strays(
    lines: Lines, spacings: np.ndarray, kind: np.ndarray, row_spacing: float, track: np.ndarray, trim_ends: bool
) -> tuple[Lines, np.ndarray]:
    """The lines, and their plants' `kind`, without the plants that are in line only by chance."""
    is_kept = ~np.isin(lines.line, chance_lines(lines, spacings[kind], row_spacing, track[lines.plant[lines.first]]))
    lines, kind = lines.only(is_kept), kind[is_kept]
    for _ in range(2 if trim_ends else 0):  # A row's end may have two weeds beyond it.
        is_kept = ~np.isin(np.arange(len(kind)), stray_ends(lines, spacings[kind]))
        lines, kind = lines.only(is_kept), kind[is_kept]
    return lines, kind


def _measured_row_spacing(lines: Lines, rough: float) -> float:
    apart = np.diff(lines.level)[np.diff(lines.parcel) == 0]
    usual = apart[np.abs(apart / rough - 1) < 0.3]
    return float(usual[np.abs(usual - np.median(usual)) <= np.std(usual) * 1.5 + 1e-9].mean()) if len(usual) else rough


def _places_of(block: PlantedBlock, stretch: np.ndarray, has_plots: bool) -> Places:
    planting, lines, spans = block.planting, block.planting.lines, block.planting.spans
    span, empty = planting.places(stretch)
    straight, line = np.r_[lines.along + 1j * lines.across, empty], np.r_[lines.line, spans.row[span]]
    kind = np.r_[block.kind, block.kind[spans.plant[span]]]
    # Lines that only a lane divides are one row. Rows are in order across their plot.
    track = np.r_[block.track[lines.first], block.track.max() + 1 + np.arange(len(planting.guide) - len(lines))]
    keys, row_of_line = np.unique(np.c_[planting.parcel * has_plots, track], axis=0, return_inverse=True)
    level = np.bincount(row_of_line, np.r_[lines.level, 0][planting.guide] + planting.offset) / np.bincount(row_of_line)
    row = np.argsort(np.lexsort((level, keys[:, 0])))[row_of_line][line] * len(block.spacings) + kind
    order = np.argsort(row * (np.ptp(straight.real) + 1) + straight.real, kind="stable")
    own, ground = spans.plant[span], block.axes.to_ground(straight[order])
    is_between = (spans.row[span] == lines.line[own]) & (lines.along[own] < empty.real) & (lines.distances[own] > 0)
    return Places(
        ground,
        unit(block.axes.to_ground(straight[order] + 0.1 * block.row_spacing) - ground).astype(np.complex64),
        np.r_[np.full(len(lines.line), Status.PLANT), spans.status[span]].astype(np.int8)[order],
        np.r_[block.plant, np.full(len(span), -1)][order],
        np.r_[np.ones(len(lines.line), bool), is_between][order],
        np.zeros(len(order), int),
        kind[order],
        planting.parcel[line[order]],
        row[order],
        line[order],
    )
