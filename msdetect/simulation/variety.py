"""Random scenes of many crops, soils, lights and cameras, for training a detector that transfers to real ones."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from msdetect.core.grid import Window
from msdetect.core.plants import Plants
from msdetect.simulation import backdrops, spectra
from msdetect.simulation.camera import ColourCamera, narrow_band
from msdetect.simulation.facets import Facets, directions
from msdetect.simulation.habits import BUSH, DICOT, GRASS, HEAD, PALM, ROSETTE, TREE, Habit, grow, standing_in
from msdetect.simulation.render import Light, render
from msdetect.simulation.rows import Rows, off_line
from msdetect.simulation.spectra import log_uniform
from msdetect.simulation.surface import Surface
from msdetect.simulation.tobacco import STAGES, TobaccoField

BANDS = ("R", "G", "B", "NB", "NG", "NR", "RE", "NIR")
_TOBACCO = 0.08  # The share of scenes cut from simulated tobacco fields.
_MOST_LEAVES = 1 / 14  # Per pixel; more would take long to paint and not be seen.


@dataclass(frozen=True)
class _Kind:
    """A family of crops. Distances are ranges, in plant widths."""

    share: float
    habit: Habit
    step: tuple[float, float]  # Along a row.
    spacing: tuple[float, float]  # Between rows.
    doubles: float = 0.0  # The greatest chance of another plant in the same hole.
    residue: float = 0.05  # The chance of heavy residue.


_SPROUT = replace(GRASS, leaves=(2, 4), breadth=0.45, youngest=0.65, bend=0.5, height=1.2)
_KINDS = (
    _Kind(0.29, GRASS, (0.45, 1.6), (1.8, 6), doubles=0.25, residue=0.15),
    _Kind(0.12, _SPROUT, (0.9, 2.8), (3, 7), doubles=0.08, residue=0.8),
    _Kind(0.17, ROSETTE, (0.62, 2.6), (1, 3.5)),
    _Kind(0.13, HEAD, (0.85, 2.2), (0.95, 2.6)),
    _Kind(0.1, DICOT, (0.8, 2.8), (2, 5), doubles=0.9, residue=0.15),
    _Kind(0.06, BUSH, (0.8, 2.2), (1.2, 3.2)),
    _Kind(0.08, TREE, (0.85, 2.6), (1, 3), residue=0),
    _Kind(0.05, PALM, (0.7, 1.4), (0.7, 1.3), residue=0),
)


def random_scene(seed: int, side: int = 512) -> tuple[np.ndarray, Plants]:
    """Float32 pixels (8, side, side) in the order of `BANDS`, and the crop plants whose stems are in view.

    R, G and B are gamma-encoded from 0 to 1; the narrow bands are linear reflectance.
    """
    rng = np.random.default_rng(seed)
    reflectance, plants, leaf_width = (_tobacco_field if rng.random() < _TOBACCO else _random_field)(rng, side)
    return _photograph(rng, reflectance, leaf_width), standing_in(plants, Window(0, 0, side, side))


def _tobacco_field(rng: Generator, side: int) -> tuple[np.ndarray, Plants, float]:
    stage = int(rng.choice(list(STAGES)))
    width = log_uniform(rng, 13, 28) + 8 * STAGES[stage].width
    pixel = STAGES[stage].width / width
    size = max(18, side * pixel)
    field = TobaccoField(int(rng.integers(1 << 40, 1 << 60)), stage, size)  # No seed that a person would type.
    left, top = (rng.random(2) * (size / pixel - side)).astype(int).tolist()
    reflectance, plants = field.view(Window(left, top, left + side, top + side), pixel)
    return reflectance, Plants.from_boxes(plants.boxes), width / 2 * ROSETTE.breadth


def _random_field(rng: Generator, side: int) -> tuple[np.ndarray, Plants, float]:
    """Reflectance, plants, and the usual width of a leaf."""
    kind = _KINDS[rng.choice(len(_KINDS), p=[kind.share for kind in _KINDS])]
    width = log_uniform(rng, 34, 66) if rng.random() < 0.05 else float(np.clip(rng.lognormal(3, 0.27), 11, 40))
    thin = kind.habit.turn == np.pi  # Seedlings, with few leaves.
    width = max(width, 14) if thin else width
    sway = rng.uniform(5, 45) if rng.random() < 0.3 else rng.uniform(0, 2)
    angle = rng.uniform(0, np.pi) if rng.random() < 0.8 else rng.integers(2) * np.pi / 2 + rng.normal(0, 0.02)
    origin = side / 2 + rng.uniform(-100, 100), side / 2 + rng.uniform(-100, 100)
    rows = Rows(width * log_uniform(rng, *kind.spacing), float(angle), origin, sway, rng.uniform(700, 1800))
    soil, colour = spectra.random_soil(rng), spectra.random_leaf(rng)
    if thin:  # Narrow leaves would vanish against soil that is far brighter.
        colour[:3] *= max(1, min(0.3, rng.uniform(0.65, 1.4) * soil[1]) / colour[1])
    if kind.habit in (TREE, PALM):
        colour *= spectra.spectrum(0.6, 0.6, 0.6, 0.8, 0.9)

    surface = Surface(Window(0, 0, side, side), 1.0, int(rng.integers(1 << 32)), soil)
    backdrops.paint_soil(rng, surface, rows, soil)
    stems = _sow(rng, kind, rows, width, side)
    parts: list[Facets] = []
    if rng.random() < (0.65 if kind.habit in (TREE, PALM) else 0.15):
        patches = rng.uniform(0.5, 2) * surface.noise(rng.uniform(60, 300), rough=True) + rng.uniform(-1.5, 0.8)
        turf = spectra.random_leaf(rng) ** 0.7 * soil**0.3
        backdrops.paint_turf(
            surface, np.clip(patches, 0, rng.uniform(0.3, 0.45 if thin else 1)), turf, rng.uniform(1.5, 3)
        )
    if kind.habit is TREE and rng.random() < 0.5:
        stems = _build_town(rng, surface, rows, stems, width, parts)
    elif kind.habit not in (TREE, PALM):
        backdrops.paint_mulch(rng, surface, rows, width)
        parts += backdrops.debris(rng, side, rows, soil, rng.random() < kind.residue, 0.1 * width)
    if rng.random() < 0.25:
        stems = _cut_verge(rng, surface, rows, stems, width, parts)
    if rng.random() < 0.45:
        parts += backdrops.weeds(rng, side, kind.habit, width, colour)

    crop, plants = _grow_crop(rng, kind, rows, stems, width, colour)
    sun = rng.uniform(0, 0.3) if rng.random() < 0.35 else rng.uniform(0.45, 0.88)
    tallest = float(np.percentile(crop.heights, 95)) if len(plants) else width / 2
    light = Light(rng.uniform(0, 2 * np.pi), log_uniform(rng, 0.3, 1.9), sun, tallest, width * rng.uniform(0.12, 0.4))
    reflectance = render(surface, Facets.join([*parts, crop]), light)
    reflectance *= np.exp(rng.uniform(0, 0.1) * surface.noise(3) + rng.uniform(0, 0.12) * surface.noise(300))
    if rng.random() < 0.15:  # A cloud's shadow.
        reflectance *= 1 - rng.uniform(0.25, 0.65) * np.clip(rng.uniform(1, 6) * surface.noise(450), 0, 1)
    if rng.random() < 0.2:
        _smear(rng, reflectance, np.clip(3 * surface.noise(250) - 1, 0, 1))
    return reflectance, plants, width / 2 * kind.habit.breadth


def _sow(rng: Generator, kind: _Kind, rows: Rows, width: float, side: int) -> np.ndarray:
    """Stems in and just around the scene."""
    if rng.random() < 0.04:
        return np.empty((0, 2))
    step = width * log_uniform(rng, *kind.step)
    step = max(step, np.mean(kind.habit.leaves) / _MOST_LEAVES / rows.spacing)
    reach = side * 0.75 + 200
    most_rows, most_places = int(reach / rows.spacing) + 1, int(reach / step) + 1
    row, place = np.mgrid[-most_rows:most_rows, -most_places:most_places].reshape(2, -1)
    lattice = rng.random() < (0.1 if kind.doubles else 0.5)
    offsets = row % 2 * rng.choice([0, 0.5]) if lattice else rng.random(row.max() - row.min() + 1)[row]
    along = step * (place + offsets + rng.normal(0, rng.uniform(0.02, 0.24 if kind.doubles else 0.1), len(row)))
    across = row * rows.spacing + rng.normal(0, width * rng.uniform(0.02, 0.11), len(row))
    kept = rng.random(len(row)) > log_uniform(rng, 0.01, 0.3)
    if rng.random() < 0.35:  # Runs of missing plants.
        kept &= np.sin(along / step / rng.uniform(1.5, 5) + 7.3 * row**2) < rng.uniform(0.5, 0.98)
    if rows.spacing < 2 * width and rng.random() < 0.45:  # Beds.
        kept &= row % rng.integers(3, 8) > 0
    stems = rows.to_ground(along[kept], across[kept])
    if rng.random() < (0.55 if kind.habit is TREE else 0.07):  # No rows at all.
        cell = width * rng.uniform(1.2, 2.2)
        cells = np.mgrid[-1 : side / cell + 1, -1 : side / cell + 1].reshape(2, -1).T
        stems = cell * (cells + rng.uniform(-0.3, 0.3, cells.shape))[rng.random(len(cells)) < rng.uniform(0.1, 0.7)]
    stems = stems[((stems > -width) & (stems < side + width)).all(axis=1)]
    return _add_doubles(rng, kind, rows, stems, width)


def _add_doubles(rng: Generator, kind: _Kind, rows: Rows, stems: np.ndarray, width: float) -> np.ndarray:
    chance = kind.doubles * rng.random()
    twins = stems[rng.random(len(stems)) < chance]
    bearing = rng.normal(rows.angle, 1.5 if kind.habit is DICOT else 0.35, len(twins))
    apart = np.maximum(3, width * rng.uniform(*((0.35, 0.65) if kind.habit is DICOT else (0.18, 0.45)), len(twins)))
    thirds = twins + directions(bearing + rng.uniform(1.2, 3, len(twins))) * apart[:, None]
    return np.vstack([stems, twins + directions(bearing) * apart[:, None], thirds[rng.random(len(twins)) < chance / 2]])


def _grow_crop(
    rng: Generator, kind: _Kind, rows: Rows, stems: np.ndarray, width: float, colour: np.ndarray
) -> tuple[Facets, Plants]:
    usual = kind.habit
    leafiness = 1 if usual is DICOT else rng.uniform(0.65, 1.3)
    blade = replace(
        usual.blade,
        widest=usual.blade.widest + rng.uniform(-0.1, 0.1),
        taper=usual.blade.taper * rng.uniform(0.7, 1.3),
        segments=usual.blade.segments if len(stems) * usual.leaves[1] < 5000 else 1,
        crinkle=usual.blade.crinkle * rng.uniform(0.5, 1.6),
    )
    fewest, most = (max(2, round(count * leafiness)) for count in usual.leaves)
    if usual is DICOT:
        fewest, most = 2 * int(rng.integers(1, 3)), int(rng.integers(4, 9))
    habit = replace(
        usual,
        leaves=(fewest, most),
        blade=blade,
        breadth=max(usual.breadth * log_uniform(rng, 0.65, 1.4), 3 / width),  # Leaves are at least 1.5 px wide.
        scatter=usual.scatter * rng.uniform(0.5, 1.7),
        bend=usual.bend * rng.uniform(0.4, 1.5),
        height=usual.height * rng.uniform(0.6, 1.4),
        heart=rng.uniform(0.9, 2),
        midrib=usual.midrib * (width > 24),
    )
    if usual in (HEAD, ROSETTE, TREE) and rng.random() < (0.2 if usual is HEAD else 0.04):
        colour = spectra.red_leaf(rng)
    elif usual is HEAD and rng.random() < 0.4:
        colour = np.sqrt(colour * spectra.spectrum(0.16, 0.45, 0.3, 0.5, 0.6))
    spread = rng.uniform(0.15, 0.35) if usual is TREE else rng.uniform(0.05, 0.22)
    vigour = rng.uniform(0, 0.2) * np.sin(stems @ rng.normal(0, 0.008, 2) + rng.uniform(0, 6))
    widths = width * np.exp(np.clip(rng.normal(vigour, spread), -0.6, 0.5))
    widths[rng.random(len(stems)) < 0.03] *= 0.7
    facing = rng.normal(rows.angle + np.pi / 2 * rng.integers(2), 0.6, len(stems)) if rng.random() < 0.3 else None
    old_colour = spectra.YELLOW_LEAF if rng.random() < 0.15 else None
    return grow(rng, habit, stems, np.maximum(widths, 9), colour, old_colour=old_colour, facing=facing)


def _cut_verge(
    rng: Generator, surface: Surface, rows: Rows, stems: np.ndarray, width: float, parts: list[Facets]
) -> np.ndarray:
    """Clear a strip for a lane, grass or a thicket, and return the stems that remain."""
    side = surface.window.width
    strip = Rows(1, rows.angle + int(rng.integers(2)) * np.pi / 2, (rng.uniform(0, side), rng.uniform(0, side)))
    half = rng.uniform(15, 80)
    inside = surface.within(
        np.abs(strip.from_ground(surface.x, surface.y)[1]) + 2 * surface.noise(40, rough=True), half
    )
    surface.cover(inside, spectra.random_soil(rng), 0.1 * surface.noise(40, rough=True, stretch=4, angle=strip.angle))
    if rng.random() < 0.55:
        backdrops.paint_turf(surface, inside * rng.uniform(0.4, 1), spectra.random_leaf(rng), rng.uniform(1.5, 4))
    if rng.random() < 0.5:
        size = width * rng.uniform(0.5, 0.9)
        count = min(1200, int(8 * side * half / size**2))
        places = strip.to_ground(rng.uniform(-side, side, count), rng.uniform(-0.4, 0.4, count) * half)
        parts.append(backdrops.thicket(rng, places, size))
    return stems[np.abs(strip.from_ground(*stems.T)[1]) > half + width / 3]


def _build_town(
    rng: Generator, surface: Surface, rows: Rows, stems: np.ndarray, width: float, parts: list[Facets]
) -> np.ndarray:
    """Add streets and roofs, and return the stems that stand on neither."""
    streets, house = replace(rows, spacing=width * rng.uniform(7, 11)), width * rng.uniform(1.4, 2)
    road = surface.within(off_line(streets.from_ground(surface.x, surface.y)[1], streets.spacing), 0.7 * width)
    surface.cover(road, spectra.STONE * rng.uniform(0.3, 1), 0.06 * surface.noise(50, rough=True))
    reach = surface.window.width
    along, across = np.mgrid[-reach : reach : 1.7 * house, -12:12].reshape(2, -1)
    centres = streets.to_ground(along, (across / 2 + 0.25) * streets.spacing)[rng.random(len(along)) < 0.75]
    parts.append(backdrops.roofs(rng, centres, rows.angle, house))
    clear = np.linalg.norm(stems[:, None] - centres, axis=2).min(axis=1, initial=np.inf) > 0.7 * house
    return stems[clear & (off_line(streets.from_ground(*stems.T)[1], streets.spacing) > 0.7 * width)]


def _smear(rng: Generator, reflectance: np.ndarray, share: np.ndarray) -> None:
    """Blend in a displaced copy, as where a mosaic's photographs disagree."""
    displaced = np.roll(reflectance, rng.integers(-2, 3, 2), axis=(1, 2))
    for band, copy in zip(reflectance, displaced):
        band += 0.5 * share * (cv2.blur(copy, (3, 3)) - band)


def _photograph(rng: Generator, reflectance: np.ndarray, leaf_width: float) -> np.ndarray:
    exposure = log_uniform(rng, 0.09, 0.34) / float(reflectance[:3, ::8, ::8].mean())
    blur = rng.uniform(0.3, 0.7) if rng.random() < 0.65 else rng.uniform(0.7, 1.6)
    blur = min(blur, 0.45 * leaf_width)
    camera = ColourCamera(
        gains=tuple((exposure * np.exp(rng.normal(0, (0.06, 0.03, 0.07)))).tolist()),
        gamma=rng.uniform(1.7, 2.5),
        saturation=log_uniform(rng, 0.75, 1.45),
        haze=rng.uniform(0, 0.04) * (rng.random() < 0.4),
        blur=blur,
        sharpening=rng.uniform(0, 1.2) * (rng.random() < 0.6),
        noise=log_uniform(rng, 0.002, 0.02),
        quality=int(rng.integers(45, 96)) if rng.random() < 0.6 else None,
    )
    pixels = np.empty((len(BANDS), *reflectance.shape[1:]), np.float32)
    pixels[:3] = camera.photograph(rng, reflectance) / np.float32(255)
    blur, noise, shift = blur * rng.uniform(0.9, 1.3) + 0.1, log_uniform(rng, 0.005, 0.06), rng.uniform(0, 0.9)
    for band, seen in zip(reflectance, pixels[3:]):
        offset = tuple(rng.uniform(-shift, shift, 2))
        seen[:] = narrow_band(rng, band * rng.uniform(0.88, 1.12), blur * rng.uniform(0.85, 1.2), noise, offset)
    return pixels
