"""Trial plots of soybean seedlings that touch, two or three to a hole. Distances are pixels."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.random import Generator

from msdetect.core.grid import Window
from msdetect.core.plants import Plants
from msdetect.simulation import spectra
from msdetect.simulation.camera import ColourCamera
from msdetect.simulation.facets import Blade, Facets, directions, litter
from msdetect.simulation.habits import DICOT, GRASS, grow
from msdetect.simulation.render import Light, render
from msdetect.simulation.spectra import spectrum
from msdetect.simulation.surface import Surface

WIDTH, HEIGHT = 768, 1536
_ROWS = 3
_SEEDLING = 30.0  # The side of its box.
_LEAF_SPAN = 38.0  # From tip to tip of its longest leaves.
_FEWEST, _MOST = 55, 211
_HOLES_A_ROW = {"low": 11, "medium": 18, "high": 25}
_VARIETIES = {
    "round-leaf": (replace(DICOT, blade=Blade(0.48, 0.5, 0.2), breadth=0.8), spectrum(0.05, 0.15, 0.07, 0.3, 0.5)),
    "narrow-leaf": (replace(DICOT, blade=Blade(0.4, 0.7, 0.2), breadth=0.66), spectrum(0.054, 0.14, 0.061, 0.3, 0.5)),
}
_TREATMENTS = list(product(_HOLES_A_ROW, (2, 3), _VARIETIES))


@dataclass(frozen=True)
class Traits:
    variety: str
    seeds_per_hole: int
    density: str
    seeds_sown: int


def soybean_plot(seed: int, number: int) -> tuple[np.ndarray, Plants, Traits]:
    """Plot `number` of a trial: (3, h, w) uint8 RGB, its seedlings and its treatment, which repeats every 12 plots."""
    rng = np.random.default_rng([seed, number])
    density, seeds_per_hole, variety = _TREATMENTS[number % len(_TREATMENTS)]
    seeds = _sow(rng, _HOLES_A_ROW[density], seeds_per_hole)
    emerged = np.clip(rng.binomial(len(seeds), rng.uniform(0.8, 0.96)), _FEWEST, _MOST)
    stems = seeds[np.sort(rng.choice(len(seeds), emerged, replace=False))]

    habit, colour = _VARIETIES[variety]
    widths = _LEAF_SPAN * rng.uniform(0.9, 1.1) * np.exp(rng.normal(0, 0.12, emerged))
    crop, plants = grow(rng, replace(habit, heart=1.5), stems, widths, spectra.varied(rng, colour, 1, 0.08, 0.04)[0])
    light = Light(rng.uniform(0, 2 * np.pi), rng.uniform(0.4, 1), rng.uniform(0.2, 0.7), _SEEDLING / 2, _SEEDLING / 4)
    surface, clutter = _ground(rng)
    camera = ColourCamera(tuple((1.9 * np.exp(rng.normal(0, 0.1) + rng.normal(0, 0.025, 3))).tolist()), blur=0.7)
    pixels = camera.photograph(rng, render(surface, Facets.join([*clutter, crop]), light))
    return pixels, replace(plants, names=("soybean",)), Traits(variety, seeds_per_hole, density, len(seeds))


def _sow(rng: Generator, holes_a_row: int, seeds_per_hole: int) -> np.ndarray:
    """Where each seed would come up: around its hole, near enough to touch the others."""
    x, y = np.meshgrid((np.arange(_ROWS) + 0.5) * WIDTH / _ROWS, np.linspace(50, HEIGHT - 50, holes_a_row))
    x += rng.normal(0, 8, _ROWS) + 7 * np.sin(y / 300 + rng.uniform(0, 6))
    holes = np.column_stack([x.ravel(), y.ravel()]) + rng.normal(0, 4, (x.size, 2))
    around = 2 * np.pi * (rng.random((len(holes), 1)) + np.arange(seeds_per_hole) / seeds_per_hole)
    offsets = directions(rng.normal(around, 0.25)) * _SEEDLING * rng.uniform(0.3, 0.48, (*around.shape, 1))
    return (holes[:, None] + offsets).reshape(-1, 2)


def _ground(rng: Generator) -> tuple[Surface, list[Facets]]:
    def scattered(most: int) -> np.ndarray:
        return rng.uniform(0, (WIDTH, HEIGHT), (rng.integers(most // 5, most), 2))

    soil = spectra.varied(rng, spectrum(0.07, 0.09, 0.11, 0.14, 0.17), 1, 0.18, 0.06)[0].astype(np.float32)
    surface = Surface(Window(0, 0, WIDTH, HEIGHT), 1.0, int(rng.integers(1 << 32)), soil)
    surface.relief += np.abs(surface.noise(7))
    surface.tone(0.13 * surface.noise(150, rough=True, stretch=2, angle=np.pi / 2) + 0.08 * surface.noise(3))
    weeds = scattered(120)
    return surface, [
        litter(rng, scattered(3000), soil, 7, 6, taper=0.4, tallest=3),
        litter(rng, scattered(900), spectra.STRAW * 0.8, 18, 1.8, tallest=3),
        grow(rng, GRASS, weeds, rng.uniform(6, 20, len(weeds)), spectrum(0.04, 0.14, 0.07, 0.3, 0.45))[0],
    ]
