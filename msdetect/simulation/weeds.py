"""Random weeds, which carry no labels."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from msdetect.simulation import spectra
from msdetect.simulation.crops import Crop
from msdetect.simulation.facets import Blade, Facets, blades
from msdetect.simulation.habits import BUSH, DICOT, GRASS, ROSETTE, grow
from msdetect.simulation.rows import off_line
from msdetect.simulation.spectra import log_uniform
from msdetect.simulation.surface import Surface

_MOST_LEAVES = 1 / 12  # Per pixel.


def small_weeds(rng: Generator, side: int, crop: Crop) -> list[Facets]:
    """Plants far smaller than the crop, alone and in patches, of another habit."""
    parts, own = [], crop.kind.habit
    others = [habit for habit in (GRASS, DICOT, ROSETTE) if habit.turn != own.turn or habit.longest != own.longest]
    for _ in range(rng.integers(1, 3)):
        habit = replace(others[rng.integers(len(others))], blade=Blade(), leaves=(3, 6), midrib=0, scatter=1)
        count = int(side**2 * log_uniform(rng, 4e-5, 1.5e-3))
        places = rng.uniform(0, side, (count, 2))
        if rng.random() < 0.6:
            places = places[rng.integers(0, 1 + count // 25, count)] + rng.normal(0, rng.uniform(8, 40), (count, 2))
        widths = min(crop.width, 30) * rng.uniform(0.12, rng.uniform(0.2, 0.42 if crop.kind.doubles else 0.6), count)
        parts.append(grow(rng, habit, places, widths, np.sqrt(crop.colour * spectra.random_leaf(rng)))[0])
    return parts


def thick_weeds(rng: Generator, surface: Surface, crop: Crop) -> Facets:
    """Clumps and mats of fine leaves: in the rows, where no hoe reaches, between the rows, or in patches."""
    side, width = surface.window.width, crop.box
    length = max(1.2, width * log_uniform(rng, 0.06, 0.18))
    is_grass = rng.random() < 0.3
    size = np.array([2 * length, 0.3 * length] if is_grass else [length, length * rng.uniform(0.45, 0.9)])
    radius = width * log_uniform(rng, 0.05, 0.2)
    cover = log_uniform(rng, 0.25, 3)
    tries = int(side**2 * cover / (12 * radius**2))
    centres = rng.uniform(0, side - 1, (tries, 2))
    centres = centres[rng.random(tries) < _weed_pressure(rng, surface, crop, centres)]
    radii = radius * rng.lognormal(0, 0.45, len(centres))
    clump = np.repeat(np.arange(len(centres)), rng.poisson(9 * radii**2 / size.prod()))
    clump = rng.permutation(clump)[: int(side**2 * _MOST_LEAVES)]
    count = len(clump)
    offsets = rng.normal(0, 1, (count, 2))
    angles = np.arctan2(*offsets.T[::-1]) + rng.normal(0, 1.2, count)
    colour = spectra.random_leaf(rng) * rng.uniform(0.6, 1)
    if rng.random() < 0.15:
        colour = np.sqrt(colour * crop.colour)
    colours = spectra.varied(rng, colour, len(centres), 0.2, 0.1)[clump]
    colours = spectra.varied(rng, colours, count, rng.uniform(0.15, 0.5), 0.06)
    heights = width * rng.uniform(0.1, 0.25) * rng.uniform(0.15, 1, count) * np.sqrt(radii[clump] / radius)
    sizes = size * rng.lognormal(0, 0.3, (count, 1))
    bases = centres[clump] + offsets * radii[clump, None]
    return blades(rng, Blade(crinkle=0.35), bases, angles, sizes, rng.normal(0, 0.4, count), heights, colours)


def _weed_pressure(rng: Generator, surface: Surface, crop: Crop, places: np.ndarray) -> np.ndarray:
    """The chance that a weed grows at each place."""
    x, y = places.astype(int).T
    patches = surface.noise(crop.box * rng.uniform(2, 8), rough=True)[y, x]
    from_row = off_line(crop.rows.from_ground(*places.T)[1], crop.rows.spacing)
    layout = rng.random()
    if layout < 0.65 and not crop.kind.doubles:
        band = np.exp(-((from_row / (crop.box * rng.uniform(0.15, 0.5))) ** 2))
        return (band + log_uniform(rng, 0.002, 0.05)) * np.clip(rng.uniform(0.3, 0.9) + 0.5 * patches, 0.03, 1)
    if layout < 0.82:
        return (from_row > crop.rows.spacing * rng.uniform(0.2, 0.4)) * np.clip(0.4 + 0.5 * patches, 0.02, 1)
    return np.clip(0.6 * patches + rng.uniform(-0.5, 0.3), 0.01, 1)


def thicket(rng: Generator, places: np.ndarray, width: float) -> Facets:
    """Overlapping growth in which no single plant stands out."""
    habit = replace(GRASS if rng.random() < 0.4 else BUSH, leaves=(6, 10), scatter=2, ragged=0.4, heart=1)
    return grow(rng, habit, places, width * rng.uniform(0.6, 1.4, len(places)), spectra.random_leaf(rng))[0]
