"""A tobacco field through five growth stages. Positions are metres from its north-west corner, y southwards."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np
from numpy.random import Generator

from msdetect.core.grid import Window
from msdetect.core.plants import Plants
from msdetect.simulation import spectra
from msdetect.simulation.backdrops import lay_film, paint_turf
from msdetect.simulation.facets import Blade, Facets, litter
from msdetect.simulation.habits import BUSH, GRASS, ROSETTE, TREE, Habit, grow, standing_in
from msdetect.simulation.render import Light, render
from msdetect.simulation.rows import Rows, off_line
from msdetect.simulation.spectra import spectrum
from msdetect.simulation.surface import Surface

VERGE = 1.5  # Grass around the field.
_LANE = 2.2
_LANES_AT = 0.43  # Where the two lanes cross, as a share of the field's side.
_ROW_SPACING, _PLANT_SPACING = 1.05, 0.55
_HEADLAND = 0.3  # No stem stands nearer to its parcel's edge.
_TREE_CLEARANCE = 2.6  # No crown hides a plant.
_MISSING, _DEATHS = 0.025, 0.007  # Shares never planted, and lost from one stage to the next.
_MAIZE = replace(GRASS, blade=Blade(0.45, 0.6), leaves=(5, 7), breadth=0.13, scatter=0.6)
_SOYBEAN = replace(BUSH, leaves=(9, 12), youngest=0.4, longest=0.45, heart=1.1, height=0.6)
_WEEDS = replace(GRASS, blade=Blade(), leaves=(4, 7), breadth=0.12, scatter=1.2, height=0.5), _SOYBEAN


@dataclass(frozen=True)
class Stage:
    flown: date
    width: float  # Of a plant.
    leaves: tuple[int, int]
    colour: np.ndarray
    heart: float  # Brightness of the youngest leaves over the oldest.
    film: float  # How much of the film still shows.
    yellowing: bool = False


STAGES = {
    1: Stage(date(2024, 7, 2), 0.26, (5, 7), spectrum(0.05, 0.17, 0.085, 0.33, 0.46), 1.2, 0.97),
    2: Stage(date(2024, 7, 14), 0.44, (7, 10), spectrum(0.048, 0.155, 0.072, 0.33, 0.5), 1.35, 0.88),
    3: Stage(date(2024, 7, 26), 0.7, (10, 13), spectrum(0.042, 0.135, 0.06, 0.32, 0.54), 1.9, 0.65),
    4: Stage(date(2024, 8, 10), 1.12, (15, 18), spectrum(0.04, 0.13, 0.06, 0.32, 0.56), 2.4, 0.45, True),
    5: Stage(date(2024, 8, 28), 0.78, (8, 11), spectrum(0.046, 0.17, 0.11, 0.35, 0.5), 1.8, 0.35, True),
}


@dataclass(frozen=True)
class _Parcel:
    bounds: tuple[float, float, float, float]
    rows: Rows
    other_rows: tuple[int, int]  # The first and last row sown with maize and soybean.

    def outside(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Distance past the nearest edge; negative inside."""
        left, top, right, bottom = self.bounds
        return np.maximum(np.maximum(left - x, x - right), np.maximum(top - y, y - bottom))

    def places(self, rng: Generator, step: float, jitter: float) -> tuple[np.ndarray, np.ndarray]:
        """Positions `step` apart along every row, and their row numbers."""
        reach = np.hypot(*np.subtract(self.bounds[2:], self.bounds[:2])) / 2 + 1
        rows, places = int(reach / _ROW_SPACING), int(reach / step)
        row, place = np.mgrid[-rows : rows + 1, -places:places].reshape(2, -1)
        along = step * (place + rng.random(2 * rows + 1)[row])
        points = self.rows.to_ground(along, row * _ROW_SPACING) + rng.normal(0, jitter, (len(row), 2))
        inside = self.outside(*points.T) < -_HEADLAND
        return points[inside], row[inside]

    def is_other(self, row: np.ndarray) -> np.ndarray:
        return (row >= self.other_rows[0]) & (row <= self.other_rows[1])


class TobaccoField:
    """Four parcels between two lanes. A seed gives the same field at every stage, less the plants that die."""

    def __init__(self, seed: int, stage: int, size: float) -> None:
        self.stage, self.size = STAGES[stage], size
        layout, flight = np.random.default_rng([seed, 0]), np.random.default_rng([seed, stage])
        self._ground_seed, self._cloud_seed = int(layout.integers(1 << 32)), int(flight.integers(1 << 32))
        self._soil = spectra.varied(layout, spectra.LOAM, 1, 0.12, 0.08)[0].astype(np.float32)
        spans = (VERGE, size * _LANES_AT - _LANE / 2), (size * _LANES_AT + _LANE / 2, size - VERGE)
        self._parcels = [_lay_out(layout, (x[0], y[0], x[1], y[1])) for y in spans for x in spans]
        trees = layout.uniform((0.1 * size, 0.6), (0.9 * size, 1.2), (1 + int(size / 20), 2))  # On the north verge.

        stems, vigour, facing, lifetime = self._transplant(layout, trees)
        alive = lifetime >= stage
        habit = replace(ROSETTE, leaves=self.stage.leaves, heart=self.stage.heart, ragged=0.09, youngest=0.2)
        crop, plants = grow(
            flight,
            habit,
            stems[alive],
            self.stage.width * vigour[alive] ** (1.25 - 0.15 * stage),  # Backward plants catch up.
            self.stage.colour,
            old_colour=spectra.YELLOW_LEAF if self.stage.yellowing else None,
            facing=facing[alive],
        )
        self.plants = replace(plants, names=("tobacco",))
        self._facets = Facets.join([*self._surroundings(layout, flight, trees), crop])
        width = self.stage.width
        self._light = Light(
            flight.uniform(0.5, 2.6), flight.uniform(0.5, 0.9), flight.uniform(0.58, 0.78), 0.6 * width, 0.22 * width
        )

    @property
    def plot(self) -> tuple[float, float, float, float]:
        """Left, top, right and bottom of the largest parcel, with some of the lanes and verge around it."""
        left, top, right, bottom = self._parcels[-1].bounds
        return left - 0.8, top - 0.8, right + 0.8, bottom + 0.8

    def reflectance(self, window: Window, pixel: float) -> np.ndarray:
        """(5, h, w) blue, green, red, red edge and infrared, for a window of pixels `pixel` metres wide."""
        margin = self._light.reach(pixel)
        padded = Window(window.left - margin, window.top - margin, window.right + margin, window.bottom + margin)
        seen = render(self._paint_ground(padded, pixel), self._facets, self._light)[:, *window.slices_in(padded)]
        sky = Surface(window, pixel, self._cloud_seed, self._soil)
        return seen * np.exp(
            0.07 * sky.noise(9) + 0.04 * sky.noise(0.06) - 0.4 * np.clip(1.5 * sky.noise(16) - 1, 0, 1)
        )

    def view(self, window: Window, pixel: float) -> tuple[np.ndarray, Plants]:
        """A window's reflectance, and in its pixels the plants whose stems it holds."""
        return self.reflectance(window, pixel), self.plants_in(window, pixel)

    def plants_in(self, window: Window, pixel: float) -> Plants:
        return standing_in(self.plants.moved(scale=(1 / pixel, 1 / pixel)), window)

    def _transplant(self, rng: Generator, trees: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each plant's stem, relative size, direction and last stage alive."""
        planted = []
        for parcel in self._parcels:
            points, row = parcel.places(rng, _PLANT_SPACING, 0.035)
            kept = ~parcel.is_other(row) & (rng.random(len(row)) > _MISSING)
            for start in np.flatnonzero(rng.random(len(row)) < 0.004):
                kept[start : start + rng.integers(2, 7)] = False
            planted.append(points[kept])
        stems = np.vstack(planted)
        stems = stems[np.linalg.norm(stems[:, None] - trees, axis=2).min(axis=1) > _TREE_CLEARANCE]
        fertility = 0.16 * np.sin(stems @ rng.normal(0, 0.25, (2, 3)) + rng.uniform(0, 6, 3)).mean(axis=1)
        vigour = np.exp(np.clip(rng.normal(fertility, 0.1), -0.33, 0.28))
        return stems, vigour, rng.uniform(0, 2 * np.pi, len(stems)), rng.geometric(_DEATHS, len(stems))

    def _surroundings(self, layout: Generator, flight: Generator, trees: np.ndarray) -> list[Facets]:
        """Everything that is not tobacco. Only `layout` decides where things stand."""

        def scattered(per_square_metre: float) -> np.ndarray:
            return layout.uniform(0, self.size, (int(per_square_metre * self.size**2), 2))

        def grown(habit: Habit, stems: np.ndarray, width: float, colour: np.ndarray) -> Facets:
            return grow(flight, habit, stems, width * flight.uniform(0.55, 1.25, len(stems)), colour)[0]

        width, dark = self.stage.width, spectrum(0.03, 0.085, 0.04, 0.25, 0.48)
        parts = [
            litter(flight, scattered(0.5), spectra.STONE * 0.8, 0.09, 0.07, taper=0.4, tallest=0.025),
            litter(flight, scattered(2), spectra.STRAW * 0.8, 0.14, 0.012, tallest=0.02),
            grown(replace(TREE, leaves=(500, 600), longest=0.13, ragged=0.06, height=0.9), trees, 2.9, dark * 0.8),
        ]
        for parcel in self._parcels:
            points, row = parcel.places(layout, 0.13, 0.03)
            other = parcel.is_other(row)
            parts.append(grown(_MAIZE, points[other & (row % 2 == 0)], 0.25 + 0.7 * width, dark * 1.25))
            parts.append(grown(_SOYBEAN, points[other & (row % 2 == 1)], 0.2 + 0.4 * width, dark))
        for habit, colour in zip(_WEEDS, (spectrum(0.045, 0.13, 0.07, 0.27, 0.42), dark * 1.2)):
            patches = np.repeat(scattered(0.02), 30, axis=0)
            places = np.vstack([scattered(0.35), patches + layout.normal(0, 0.6, patches.shape)])
            parts.append(grown(habit, places, 0.08 + 0.2 * width, colour))
        return parts

    def _paint_ground(self, window: Window, pixel: float) -> Surface:
        surface = Surface(window, pixel, self._ground_seed, self._soil)
        x, y = surface.x, surface.y
        ragged = surface.noise(1.2, rough=True)
        surface.relief += 0.012 * np.abs(surface.noise(0.09))
        surface.tone(0.11 * surface.noise(5, rough=True) + 0.07 * surface.noise(0.05))
        for index, parcel in enumerate(self._parcels):
            inside = np.clip(0.5 - 8 * parcel.outside(x, y) + 0.6 * np.clip(ragged, -2, 2), 0, 1)
            if inside.any():
                across = parcel.rows.from_ground(x, y)[1]
                off = off_line(across, _ROW_SPACING)
                surface.relief += inside * 0.05 * np.cos(off * (2 * np.pi / _ROW_SPACING))
                mulched = inside * ~parcel.is_other(np.rint(across / _ROW_SPACING)) * self.stage.film
                lay_film(surface.branch(index), parcel.rows, off, 0.29, spectra.BLACK_FILM, mulched)
        off_lane = np.minimum(np.abs(x - self.size * _LANES_AT), np.abs(y - self.size * _LANES_AT)) + 0.05 * ragged
        surface.cover(surface.within(off_lane, _LANE / 2 - 0.15), self._soil * 1.15 + 0.01, 0.11 * ragged)
        surface.tone(0.18 * np.clip(1 - np.abs(off_lane - 0.55) / 0.2, 0, 1))  # Wheel ruts.
        off_edge = np.minimum(np.minimum(x, self.size - x), np.minimum(y, self.size - y))
        grass = np.maximum(3 * (VERGE - 0.2 - off_edge) + 0.5 * ragged, 0.4 * ragged + 0.35 - 3 * off_lane)
        grass = np.maximum(grass, np.minimum(0.5, 0.6 * surface.noise(6, rough=True) - 0.95 + 0.4 * self.stage.width))
        paint_turf(surface, np.clip(grass, 0, 0.9), spectrum(0.04, 0.11, 0.065, 0.25, 0.38), 0.05)
        return surface


def _lay_out(rng: Generator, bounds: tuple[float, float, float, float]) -> _Parcel:
    left, top, right, bottom = bounds
    angle = float(rng.integers(2) * np.pi / 2 + rng.uniform(-0.3, 0.3))
    centre = (left + right) / 2, (top + bottom) / 2
    rows = Rows(_ROW_SPACING, angle, centre, rng.uniform(0.3, 0.9), rng.uniform(24, 40))
    half = int(min(right - left, bottom - top) / _ROW_SPACING / 2)
    first = int(rng.integers(-half, half))
    return _Parcel(bounds, rows, (first, first + max(1, half // 5)))
