"""Finding the rows of a count, and the places in them that have no plant."""

from dataclasses import replace
from typing import Literal

import numpy as np
import shapely

from msdetect.core.count import Count
from msdetect.core.errors import InputError
from msdetect.core.lengths import Length
from msdetect.core.notes import collect_notes, inform, warn
from msdetect.field.blocks import find_row_spacing
from msdetect.field.ground import SQUARE_METRES, on_grid, pixel_size
from msdetect.field.occupancy import check_places, doubt_open_ground
from msdetect.field.open_ground import beyond_headlands
from msdetect.field.plane import as_complex, as_points, spatial_order
from msdetect.field.planting import (
    MOST_MISMATCH,
    Field,
    Places,
    PlantedBlock,
    list_places,
    plan_blocks,
    stretch_to_numbers,
)
from msdetect.field.plots import Plots, check_plots
from msdetect.field.spans import Status
from msdetect.field.stand_map import Stand, spacing_indices
from msdetect.field.stand_tables import StandTables
from msdetect.formats.shapes import ShapeSource, as_areas
from msdetect.imagery.reopening import imagery_of
from msdetect.imagery.scene import Scene

_BARE_GROUND = {"failed": Status.MISSING, "unsown": Status.UNSOWN, None: Status.UNCERTAIN}


def find_stand(
    count: Count,
    plots: Plots | ShapeSource | None = None,
    *,
    sown: ShapeSource | None = None,
    bare_ground: Literal["failed", "unsown"] | None = None,
    row_spacing: str | float | None = None,
    plant_spacing: str | float | None = None,
    density: float | None = None,
    planted: int | np.ndarray | None = None,
    imagery: bool = True,
) -> Stand:
    """Trace the rows of a count's crop, and find the places in them that have no plant.

    Args:
        count: From `count_scene` or `read_count`. Weeds and other classes outside its crop are left out.
        plots: Outlines of plots, as a file, shapely polygons or a GeoDataFrame; by default those of the count.
            Each plot was sown throughout, less its alleys, and plants outside the plots are left out.
        sown: Shapes inside which all the ground was sown, so that every empty place there is a missing plant.
        bare_ground: Whether bare ground that could be either has "failed" or is "unsown". If you do not say, its
            places are in `Stand.uncertain`.
        row_spacing: Instead of the measured one: a number of metres, or text such as "76cm" or "40px".
        plant_spacing: The same, along the row.
        density: The target, in plants per hectare. With the row spacing, it gives the plant spacing.
        planted: The number planted, in all or (with NaN for unknown) in each plot.
        imagery: Whether to read the scene again, to keep replant points off foliage that was not counted.

    Returns:
        A `Stand`. `missing` is the number of replant points, and `to_geodataframe()` gives them. Where there are no
        rows, `missing` is None and `notes` says why.
    """
    spacings = _spacing(count, row_spacing, "--row-spacing"), _spacing(count, plant_spacing, "--plant-spacing")
    _check_density(count, density)
    if bare_ground not in _BARE_GROUND:
        raise InputError(f"Bare ground cannot be {bare_ground!r}. Give 'failed' or 'unsown'.")
    with collect_notes() as notes:
        if plots is None and count.plots is not None:
            plots = check_plots(count.plots, count.grid, count.plot_id)
        elif plots is not None and not isinstance(plots, Plots):
            plots = check_plots(as_areas(plots), count.grid)
        numbers = _numbers_planted(planted, plots)
        field, members = _field(count, plots, sown, *spacings, density)
        _check_row_spacing(field)
        stand = Stand.without_rows(count, members)
        if blocks := plan_blocks(field):
            places = _places(blocks, field, bare_ground, numbers, imagery_of(count) if imagery else None)
            stand = _with_rows(stand, members, places, blocks, plots is not None)
            if density and numbers is None:
                numbers = np.array([round(np.sum(stand.rows.length / stand.blocks.plant_spacing[stand.rows.block]))])
            _note_doubts(stand, blocks, bool(plant_spacing or density), numbers)
        elif count.plants is None:
            warn(
                "rows-need-detector",
                "Rows and gaps need a detector: this count is a map from a regressor, with no plants in it.",
            )
        else:
            warn("no-rows", "The plants do not stand in rows that can be traced, so no gaps are marked.")
    return replace(stand, planted=None if numbers is None else int(np.nansum(numbers)), notes=tuple(notes))


def _spacing(count: Count, given: str | float | None, option: str) -> float | None:
    """In metres, or in pixels where the imagery has no scale."""
    if given is None:
        return None
    length = Length.parse(given, option)
    if length.unit == "px":
        if length.value < 1:
            raise InputError(f"{option} {given} is less than a pixel. Check its unit.")
        return length.value * float(np.sqrt(pixel_size(count.grid).prod()))
    if not 0.005 <= length.value <= 30:
        raise InputError(f"{option} {length.value:g} is not a spacing in metres. Give 0.76 for 76 cm or 30 inches.")
    if count.grid.pixel_metres is None:
        raise InputError(
            f"{option} is in metres, but {count.source} has no scale. Give it in pixels, such as 40px, or leave the "
            "option out and the spacing will be measured."
        )
    return length.value


def _check_row_spacing(field: Field) -> None:
    """Rows are traced at the spacing given, so a wrong one would spoil every figure."""
    if field.row_spacing is None or (measured := find_row_spacing(as_points(field.plants))) is None:
        return
    ratio = measured / field.row_spacing
    if not 1 / MOST_MISMATCH < ratio < MOST_MISMATCH:
        raise InputError(f"The rows lie {ratio:.2g} times as far apart as --row-spacing says. Check its unit.")
    if not 0.75 < ratio < 1.33:
        warn(
            "row-spacing-differs",
            "The rows seem to lie {ratio:.2f} times as far apart as was given. Check --row-spacing, or leave it out.",
            ratio=ratio,
        )


def _check_density(count: Count, density: float | None) -> None:
    if density is not None and not 10 <= density <= 1e7:
        raise InputError(f"No crop is planted at {density:g} plants per hectare. Check the target density's unit.")
    if density is not None and count.grid.pixel_metres is None:
        raise InputError(
            f"{count.source} has no scale, so a target density cannot be used. Give --plant-spacing in pixels."
        )


def _numbers_planted(planted: int | np.ndarray | None, plots: Plots | None) -> np.ndarray | None:
    if planted is None:
        return None
    numbers = np.array(planted, float, ndmin=1)
    is_one_each = plots is not None and numbers.shape == (len(plots),)
    if not (numbers.shape == (1,) or is_one_each) or np.any(numbers < 0) or np.isinf(numbers).any():
        raise InputError("The number planted cannot be used. Give one number for the field, or one for each plot.")
    return None if np.isnan(numbers).all() else numbers


def _field(
    count: Count,
    plots: Plots | None,
    sown: ShapeSource | None,
    row_spacing: float | None,
    plant_spacing: float | None,
    density: float | None,
) -> tuple[Field, np.ndarray]:
    """The crop on the ground that is asked about, and each of its plants' index in the count."""
    scale, covered = pixel_size(count.grid), count.covered.union()
    shapely.prepare(covered)
    centres, sizes = (np.empty((0, 2)),) * 2 if count.plants is None else (count.plants.centres, count.plants.sizes)
    plot = np.zeros(len(centres), int) if plots is None else plots.areas.locate(centres)
    members = np.flatnonzero(count.is_crop & (plot >= 0))
    members = members[spatial_order(centres[members])]
    ground = None if sown is None else on_grid(as_areas(sown), count.grid, "sown ground").union() & covered
    plants, has_boundary = as_complex(centres[members] * scale), count.boundary is not None and plots is None

    def scaled(shapes: np.ndarray | shapely.Geometry) -> np.ndarray:
        return shapely.transform(shapes, lambda points: points * scale)

    field = Field(
        plants,
        sizes[members] * scale / 2,
        plot[members],
        None if plots is None else scaled(plots.areas.shapes),
        scaled(ground) if ground else None,
        beyond_headlands(scaled(covered), plants) if has_boundary and len(plants) else None,
        lambda positions: shapely.intersects_xy(covered, as_points(positions) / scale),
        row_spacing,
        plant_spacing,
        SQUARE_METRES["ha"] / density if density else None,
    )
    return field, members


def _places(
    blocks: list[PlantedBlock], field: Field, bare_ground: str | None, planted: np.ndarray | None, scene: Scene | None
) -> Places:
    """Every place in the rows. Unless the user has settled the uncertain ground, the number planted may do so."""

    def listed(stretches: list[np.ndarray]) -> Places:
        return doubt_open_ground(list_places(blocks, stretches, field.plots is not None), blocks, field)

    places, uncertain = listed([np.ones(1)] * len(blocks)), _BARE_GROUND[bare_ground]
    if planted is not None:
        if bare_ground is None and np.isfinite(planted).all():
            sure = np.sum(places.status <= Status.MISSING) + np.sum(places.status == Status.UNCERTAIN) / 2
            uncertain = Status.MISSING if planted.sum() > sure else Status.UNSOWN
        places = listed(
            stretch_to_numbers(blocks, planted, Status.UNCERTAIN if uncertain == Status.MISSING else Status.MISSING)
        )
    return check_places(places, blocks, field, uncertain, scene)


def _with_rows(stand: Stand, members: np.ndarray, places: Places, blocks: list[PlantedBlock], has_plots: bool) -> Stand:
    tables, has_plant = StandTables(places, blocks, stand.grid), places.plant >= 0
    row_of_plant, distances = stand.row_of_plant.copy(), stand.distance_to_next.copy()
    row_of_plant[members[places.plant[has_plant]]] = tables.row[has_plant]
    distances[members[places.plant[has_plant]]] = tables.distances_to_next()
    return replace(
        stand,
        blocks=tables.blocks(),
        rows=tables.rows(has_plots),
        gaps=tables.gaps(),
        traced_rows=sum(len(np.unique(block.track)) for block in blocks),
        row_of_plant=row_of_plant,
        distance_to_next=distances,
        replant=tables.points(Status.MISSING),
        overgrown=tables.points(Status.OVERGROWN),
        uncertain=tables.points(Status.UNCERTAIN),
        uncertain_ground=tables.uncertain_ground(),
    )


def _note_doubts(stand: Stand, blocks: list[PlantedBlock], has_spacing: bool, planted: np.ndarray | None) -> None:
    if (share := stand.off_row / (stand.off_row + stand.standing)) > 0.15:
        warn(
            "many-off-row",
            "{percent}% of the plants are off the rows. They may be weeds, or crop in rows too uneven to trace.",
            percent=round(100 * share),
        )
    if len(stand.uncertain):
        warn(
            "uncertain-ground",
            "Some bare ground may have failed, or may never have been sown. Its places, {places} in all, are not in "
            "the missing plants. Settle it with --bare-ground or --sown.",
            places=len(stand.uncertain),
        )
    if len(stand.overgrown) > 0.1 * len(stand.replant):
        warn(
            "overgrown-places",
            "Places that have no counted plant but lie under foliage get no replant point: {places} in all. The "
            "foliage may be a neighbour's crown, weeds, or a plant that the count missed.",
            places=len(stand.overgrown),
        )
    evenness = spacing_indices(stand.spacing_ratios / np.rint(stand.spacing_ratios).clip(1))["precision_index"] or 0
    if evenness > 22 and not has_spacing and planted is None:
        warn(
            "uneven-spacing",
            "The spacing is so uneven that the missing plants are a rough guess. Give --plant-spacing.",
        )
    if blocks[0].is_grid:
        inform("grid-planting", "The plants stand on a grid, so the rows could as well be drawn in another direction.")
    if has_spacing and not 0.75 < blocks[0].measured / blocks[0].spacings[0] < 1.33:
        warn(
            "spacing-differs",
            "The plants seem to be set {measured:.2f} {unit} apart. Gaps are counted at the {given:.2f} {unit} that "
            "was given.",
            measured=blocks[0].measured,
            given=blocks[0].spacings[0],
            unit="m" if stand.grid.pixel_metres else "px",
        )
    places = stand.standing + len(stand.replant) + len(stand.overgrown)
    if planted is not None and np.isfinite(planted).all() and not 0.9 < places / max(planted.sum(), 1) < 1.1:
        warn(
            "planted-differs",
            "The number planted is given as {planted}, but the rows that were counted have {places} places.",
            planted=int(planted.sum()),
            places=places,
        )
