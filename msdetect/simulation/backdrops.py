"""Random ground for random scenes: soil, film, residue and buildings."""

from functools import partial

import numpy as np
from numpy.random import Generator

from msdetect.simulation import spectra
from msdetect.simulation.facets import Blade, Facets, blades, discs, litter
from msdetect.simulation.rows import Rows, off_line
from msdetect.simulation.spectra import log_uniform
from msdetect.simulation.surface import Surface

_MOST_PIECES = 1 / 45  # Of one kind of litter, per pixel.


def paint_soil(rng: Generator, surface: Surface, rows: Rows, soil: np.ndarray) -> None:
    along, across = rows.from_ground(surface.x, surface.y)
    if rng.random() < 0.5:
        other = np.sqrt(soil * spectra.random_soil(rng))
        surface.cover(np.clip(surface.noise(rng.uniform(80, 400), rough=True), 0, 1), other)
    grain = surface.noise(rng.uniform(1.5, 4))
    tone = rng.uniform(0.03, 0.2) * surface.noise(log_uniform(rng, 25, 200), rough=True) + rng.uniform(0, 0.14) * grain
    lumps = log_uniform(rng, 2.5, 14)
    surface.relief += np.abs(surface.noise(lumps)) * (lumps * log_uniform(rng, 0.02, 0.33))
    if rng.random() < 0.6:  # Furrows, and the streaks that a harrow leaves.
        ridges = np.cos(across * (2 * np.pi / rows.spacing))
        surface.relief *= 1 + rng.uniform(-0.3, 0.9) * ridges
        surface.relief += ridges * (rows.spacing * rng.uniform(0, 0.05))
        tone += rng.uniform(-0.25, 0.2) * ridges
        tone += rng.uniform(0, 0.13) * surface.noise(rng.uniform(3, 14), stretch=20, angle=rows.angle)
    if rng.random() < 0.3:  # Tyre tracks.
        off = off_line(across - rows.spacing / 2, rows.spacing * int(rng.integers(2, 6)))
        track = surface.within(off + grain, rows.spacing * rng.uniform(0.1, 0.3))
        tread = np.sin((along + off) * rng.uniform(0.4, 1.2))
        surface.relief += track * (tread * rng.uniform(0.1, 0.7) - 0.7 * surface.relief)
        tone += track * rng.uniform(-0.25, 0.25)
    if rng.random() < 0.15:  # Cracks.
        tone -= rng.uniform(0.3, 1) * np.clip(1 - 6 * np.abs(surface.noise(rng.uniform(12, 30)) + 0.1 * grain), 0, 1)
    surface.tone(tone)


def paint_mulch(rng: Generator, surface: Surface, rows: Rows, plant_width: float) -> None:
    """Plastic film or a drip line, in some scenes."""
    off = off_line(rows.from_ground(surface.x, surface.y)[1], rows.spacing)
    if rng.random() < 0.2:
        film = (spectra.BLACK_FILM, spectra.BLACK_FILM, spectra.WHITE_FILM, spectra.SILVER_FILM)[rng.integers(4)]
        lay_film(surface, rows, off, rows.spacing * rng.uniform(0.25, 0.42), film, rng.uniform(0.6, 1))
    elif rng.random() < 0.25:
        line = np.abs(off - plant_width * rng.uniform(0, 0.3))
        surface.cover(surface.within(line, rng.uniform(0.4, 1)), spectra.BLACK_FILM)


def planting_holes(rng: Generator, places: np.ndarray, soil: np.ndarray, plant_width: float) -> Facets:
    """Holes in film, or wet soil, at every place that was planted, whether or not its plant lives."""
    count = len(places)
    diameters = plant_width * rng.uniform(0.4, 0.9) * rng.lognormal(0, 0.15, count)
    return discs(
        rng, places, diameters, np.zeros(count), spectra.varied(rng, soil * rng.uniform(0.4, 1), count, 0.1, 0)
    )


def lay_film(
    surface: Surface, rows: Rows, off: np.ndarray, half_width: float, film: np.ndarray, opacity: float | np.ndarray
) -> None:
    """Wrinkled film where `off` is under `half_width`, its edges buried unevenly."""
    share = surface.within(off, half_width * (1 + 0.1 * surface.noise(4 * half_width, rough=True)))
    wrinkles = surface.noise(half_width / 5, stretch=5, angle=rows.angle + 1.3)
    shine = 0.12 * wrinkles + np.clip(wrinkles - 1.1, 0, 1) * float(1 - 1.6 * film[1])
    surface.cover(share * opacity, film, shine)


def paint_turf(surface: Surface, share: np.ndarray, colour: np.ndarray, grain: float) -> None:
    """Grass or moss, ragged where `share` is between 0 and 1."""
    tufts = surface.noise(grain)
    surface.cover(np.clip(share + 0.3 * tufts * np.clip(2 * share, 0, 1), 0, 1), colour, 0.22 * tufts)


def debris(rng: Generator, side: int, rows: Rows, soil: np.ndarray, heavy: bool, tallest: float) -> list[Facets]:
    """Clods, stones, straw and marker stakes. `heavy` is the residue of a field that was not tilled."""

    clearing = -rng.uniform(0.3, 1) if heavy else rng.uniform(-0.8, 0.8)  # A planter sweeps residue off the rows.

    def places(per_pixel: float) -> np.ndarray:
        points = rng.uniform(-20, side + 20, (int(side**2 * min(per_pixel, _MOST_PIECES)), 2))
        banding = clearing * np.cos(2 * np.pi * rows.from_ground(*points.T)[1] / rows.spacing)
        return points[rng.random(len(points)) < 1 + banding]

    strew = partial(litter, rng, tallest=tallest)
    parts = []
    if rng.random() < 0.55:
        size = rng.uniform(1.5, 6)
        parts.append(strew(places(log_uniform(rng, 0.01, 0.3) / size**2), soil, size, size * 0.8, taper=0.4))
    if rng.random() < 0.25:
        size = rng.uniform(2, 9)
        parts.append(strew(places(log_uniform(rng, 1e-4, 2e-3)), spectra.STONE, size, size * 0.7, taper=0.4))
    straw = (spectra.STRAW / spectra.STRAW[1]) ** rng.uniform(0.2, 1.4) * min(0.45, soil[1] * rng.uniform(1.4, 4.5))
    if heavy or rng.random() < 0.5:
        amount = log_uniform(rng, 0.008 if heavy else 0.001, 0.025)
        parts.append(strew(places(amount), straw * 0.75, rng.uniform(3, 14 if heavy else 8), rng.uniform(0.2, 1.4)))
        parts.append(strew(places(amount / 12), straw, rng.uniform(8, 20), rng.uniform(0.6, 2)))
    if heavy:
        heading = rows.angle if rng.random() < 0.5 else None
        for length, width, taper in ((rng.uniform(25, 60), rng.uniform(2, 5), 0.05), (rng.uniform(12, 26), 5, 0.35)):
            stalks = places(log_uniform(rng, 6e-4, 1.1e-2))
            parts.append(strew(stalks, straw, length, width, taper=taper, heading=heading))
    if rng.random() < 0.2:
        blue, red = rng.permutation([0.03, 0.6])
        paint = spectra.spectrum(blue, rng.uniform(0.03, 0.15), red, 0.5, 0.5)
        parts.append(strew(places(3e-5), paint, 14, 4))
    return parts


def roofs(rng: Generator, centres: np.ndarray, angle: float, size: float) -> Facets:
    count = len(centres)
    sizes = size * rng.uniform((0.9, 0.6), (1.5, 1), (count, 2))
    colours = spectra.varied(rng, spectra.STONE * 0.7, count, 0.6, 0.25)
    angles = np.full(count, angle)
    bases = centres - np.outer(sizes[:, 0] / 2, (np.cos(angle), np.sin(angle)))
    return blades(rng, Blade(taper=0, fold=-0.4), bases, angles, sizes, 0 * angles, sizes[:, 1] / 5, colours)
