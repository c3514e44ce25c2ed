"""The maps in a report."""

from functools import cached_property
from pathlib import Path

import numpy as np
import shapely
from affine import Affine

from msdetect.core.areas import Areas
from msdetect.core.classes import is_weed
from msdetect.core.count import Count
from msdetect.core.grid import Grid
from msdetect.field.ground import SQUARE_METRES, pixel_size, ratio
from msdetect.field.scouting import Scouting
from msdetect.field.stand_map import OFF_ROW
from msdetect.reporting.canvas import GREENS, REDS, Canvas, ColourScale, Map, Marks, shaded
from msdetect.reporting.colours import class_colours
from msdetect.reporting.survey import Survey

_MOST_DOTS = 30_000  # More would hide the field, and make the page slow.
_MOST_LOSSES = 4000  # Beyond this, marks merge and a shading shows more.
_MOST_LINES = 3000
_FEWEST_FOR_DENSITY = 200  # The dots of fewer plants show more than a shading would.
_SMALLEST_LABEL, _LARGEST_LABEL = 9, 20  # In SVG units.


class FieldMaps:
    """Each method gives one map, or None where the survey has nothing to show on it."""

    def __init__(self, survey: Survey) -> None:
        self.survey, self.count, self.flight = survey, survey.count, survey.latest
        self.canvas = Canvas.around(self.count, self.flight.plots.areas.shapes[self.flight.counted.covered > 0])
        self.centres = np.empty((0, 2)) if self.count.plants is None else self.count.plants.centres
        self.spread = float(np.sqrt(self.flight.area / max(self.flight.total, 1)))  # The side of one plant's ground.
        spacing = min(self.spread, survey.stand.plant_spacing or np.inf) if survey.stand else self.spread
        self.dot = float(np.clip(0.4 * spacing * self.canvas.units_per_length, 2.2, 9))

    @property
    def draws_every_plant(self) -> bool:
        return len(self.centres) <= _MOST_DOTS

    def field(self, with_missing: bool = False) -> Map | None:
        """The imagery, with a dot on each plant and the plots' outlines."""
        marks = [self._outline, *self._plants()]
        if with_missing and self.survey.stand:
            marks += [*self._uncertain(), self._dots("missing", self.survey.stand.replant[:_MOST_DOTS], 1.5, least=12)]
        if self.count.overview is None and not (self.draws_every_plant and len(self.centres)):
            return None
        return Map(True, marks=marks, labels=self._plot_names)

    def replant(self) -> Map | None:
        """The rows, with a mark for each missing plant."""
        if not (stand := self.survey.stand):
            return None
        standing, zones = self.centres[stand.row_of_plant >= 0], self._zones()
        if len(stand.replant) > _MOST_LOSSES:
            marks = [self._outline, *self._uncertain(), *zones]
            return shaded(self._share(stand.replant, standing), "missing_percent", REDS, marks)
        marks = [self._outline, *zones]
        if len(stand.rows) <= _MOST_LINES:
            marks.append(Marks("row", self.canvas.outlines(stand.rows.line), min(self.dot / 3, 1.2)))
        if self.draws_every_plant:
            marks.append(self._dots("in-row", standing, 0.6))
            marks.append(self._dots("overgrown", stand.overgrown, 1.2, least=4))
            marks.append(self._dots("off-row", self.centres[stand.row_of_plant == OFF_ROW], 0.9))
        return Map(True, marks=[*marks, *self._uncertain(), self._dots("missing", stand.replant, 1.5, least=5)])

    def density(self) -> Map | None:
        if self.flight.total < (_FEWEST_FOR_DENSITY if self.count.count_map is None else 1):
            return None
        if (count_map := self.count.count_map) is None:
            return self._density(self.canvas.tally(self.survey.of_crop(self.centres)), "plants", GREENS)
        y, x = np.nonzero(count_map.values)
        places = (np.c_[x, y] + 0.5) * count_map.cell
        is_inside = self.survey.plots_at(places) >= 0
        plants = self.canvas.tally(places[is_inside], count_map.values[y, x][is_inside])
        return self._density(plants, "plants", GREENS, max(count_map.cell * pixel_size(self.count.grid)))

    def weeds(self) -> Map | None:
        if self.count.plants is None:
            return None
        is_weeds = np.array([is_weed(name) for name in self.count.plants.names], bool)[self.count.plants.classes]
        weeds = self.centres[is_weeds & ~self.count.is_crop & (self.flight.counted.plot_of_plant >= 0)]
        if not len(weeds):
            return None
        return self._density(self.canvas.tally(weeds), "weeds", REDS, np.sqrt(self.flight.area / len(weeds)))

    def survival(self) -> Map | None:
        fates, pairing, before = self.flight.fates, self.flight.pairing, self.survey.flights[0].count.plants
        if not (fates and pairing) or before is None:
            return None
        survived, lost = self.centres[fates.survived[:, 1]], pairing.to_later(before.centres[fates.lost])
        if len(lost) > _MOST_LOSSES:
            return shaded(self._share(lost, survived), "lost_percent", REDS, [self._outline])
        marks = [self._outline, *([self._dots("survived", survived, 0.6)] if self.draws_every_plant else [])]
        marks += [self._dots("new", self.centres[fates.new[:_MOST_DOTS]]), self._dots("lost", lost, 1.5, least=5)]
        return Map(True, marks=marks)

    def plots(self) -> Map | None:
        """The plots, coloured by their counts, or by their cover where there is no count."""
        title = "plot_count" if self.flight.is_counted else "cover_percent"
        values = self.flight.counted.counts if self.flight.is_counted else self.survey.canopies[-1].get(title)
        if not self.survey.has_plots or values is None or np.isfinite(values).sum() < 2:
            return None
        low, high = np.floor(np.nanmin(values)), np.ceil(np.nanmax(values))
        scale, shapes = ColourScale(title, GREENS, low, max(high, low + 1)), self.flight.plots.areas.shapes
        tiles = self.canvas.tiles(shapes, values, scale)
        return Map(marks=[*tiles, self._outline], labels=self._plot_names, scale=scale)

    @cached_property
    def _outline(self) -> Marks:
        shapes = self.canvas.ground
        return Marks(
            "plot" if self.survey.has_plots else "edge", self.canvas.outlines(shapes), min(1.5, 12 / len(shapes) ** 0.5)
        )

    @cached_property
    def _plot_names(self) -> list[tuple[float, float, float, str]]:
        """Empty unless there is room for them in the plots."""
        plots = self.flight.plots
        width, height = np.median(np.diff(shapely.bounds(plots.areas.shapes).reshape(-1, 2, 2), axis=1), axis=0)[0]
        room = (
            self.canvas.size[0] / self.canvas.window.width * min(height * 0.6, 1.4 * width / max(map(len, plots.names)))
        )
        if not self.survey.has_plots or len(plots) == 1 or room < _SMALLEST_LABEL:
            return []
        middles = self.canvas.place(shapely.get_coordinates(shapely.point_on_surface(plots.areas.shapes))).round(1)
        return [(x, y, round(min(room, _LARGEST_LABEL)), name) for (x, y), name in zip(middles.tolist(), plots.names)]

    def _plants(self) -> list[Marks]:
        plants, is_inside = self.count.plants, self.flight.counted.plot_of_plant >= 0
        if plants is None or not self.draws_every_plant:
            return []
        marks = []
        for number, (name, colour) in enumerate(zip(plants.names, class_colours(self.count))):
            centres = self.centres[is_inside & (plants.classes == number)]
            shown = name if self.survey.class_names else None
            marks.append(Marks("plant", self.canvas.points(centres), self.dot, colour, shown, len(centres)))
        return marks

    def _uncertain(self) -> list[Marks]:
        if not (stand := self.survey.stand) or not len(stand.uncertain):
            return []
        return [Marks("uncertain", self.canvas.outlines(stand.uncertain_ground), 1.5, number=len(stand.uncertain))]

    def _zones(self) -> list[Marks]:
        zones = self.survey.zones
        return [Marks("zone", self.canvas.outlines(zones.outline), 1.5, number=len(zones))] if zones else []

    def _dots(self, kind: str, pixels: np.ndarray, size: float = 1, least: float = 0) -> Marks:
        return Marks(kind, self.canvas.points(pixels), round(max(size * self.dot, least), 1), number=len(pixels))

    def _density(self, cells: np.ndarray, what: str, colours: tuple[str, ...], least: float = 0) -> Map:
        """Smoothed enough to hide single plants and rows, and over at least `least`."""
        row_spacing = self.survey.stand and self.survey.stand.row_spacing
        reach = max(1.3 * self.spread, 0.65 * (row_spacing or 0), least)
        per, unit_area = self.survey.units.density_area(self.flight.total, self.flight.area)
        shares = self.canvas.ground_shares()
        cell_area = self.canvas.size.prod() / self.canvas.units_per_length**2 / shares.size
        ground = self.canvas.blur(shares, reach) * cell_area / unit_area
        values = np.where(shares > 0.3, ratio(self.canvas.blur(cells, reach), ground), np.nan)
        return shaded(values, f"{what}_per_{per}", colours, [self._outline])

    def _share(self, these: np.ndarray, others: np.ndarray) -> np.ndarray:
        reach = 5 * self.spread  # A share needs some hundreds of plants to be steady.
        part = self.canvas.blur(self.canvas.tally(these), reach)
        whole = part + self.canvas.blur(self.canvas.tally(others), reach)
        is_shown = (whole > 0.2 * np.percentile(whole[whole > 0], 90)) & (self.canvas.ground_shares() > 0.3)
        return np.where(is_shown, 100 * ratio(part, whole), np.nan)


def scouting_map(scouting: Scouting, land: str, min_stand: float | None) -> tuple[Canvas, Map]:
    """The ground nearest to each photograph, in the colour of its density. `min_stand` is in plants per hectare."""
    left, bottom, right, top = shapely.total_bounds(scouting.zones)
    pixel = max(right - left, top - bottom) / 1000
    grid = Grid(1000, 1000, Affine(pixel, 0, left, 0, -pixel, top), scouting.crs)
    zones = shapely.transform(scouting.zones, grid.to_pixels)
    canvas = Canvas.around(Count(Path(), grid, Areas(zones)), zones)
    densities = scouting.densities * SQUARE_METRES[land] / SQUARE_METRES["ha"]
    scale = ColourScale.from_zero(f"plants_per_{land}", GREENS, densities)
    middles = grid.to_pixels(shapely.get_coordinates(shapely.centroid(scouting.outlines)))
    marks = [
        *canvas.tiles(zones, densities, scale),
        Marks("photograph", canvas.points(middles), 6, number=len(middles)),
    ]
    if len(thin := zones[scouting.densities < (min_stand or 0)]):
        marks.append(Marks("zone", canvas.outlines(np.array([shapely.union_all(thin)])), 2.5, number=len(thin)))
    return canvas, Map(marks=marks, scale=scale)
