"""Random scenes of many crops, soils, lights and cameras, for training a detector that transfers to real ones."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from msdetect.core.grid import Window
from msdetect.core.plants import Plants
from msdetect.simulation import backdrops, spectra, weeds
from msdetect.simulation.camera import ColourCamera, narrow_band
from msdetect.simulation.crops import Crop, grow_crop, random_crop, sow
from msdetect.simulation.facets import Facets, discs
from msdetect.simulation.habits import ROSETTE, TREE, standing_in
from msdetect.simulation.render import Light, render
from msdetect.simulation.rows import Rows, off_line
from msdetect.simulation.spectra import log_uniform
from msdetect.simulation.surface import Surface
from msdetect.simulation.tobacco import STAGES, TobaccoField

BANDS = ("R", "G", "B", "NB", "NG", "NR", "RE", "NIR")
_TOBACCO = 0.04  # The share of scenes cut from simulated tobacco fields.
_FEATURELESS = 0.1  # The share of crops that stand apart which show no leaves. It is twice that in orchards.


def random_scene(seed: int, side: int = 512, zoom: float = 1) -> tuple[np.ndarray, Plants]:
    """Float32 pixels (8, side, side) in the order of `BANDS`, and the crop plants whose stems are in view.

    R, G and B are gamma-encoded from 0 to 1; the narrow bands are linear reflectance. Plants are about 20 pixels
    wide, times `zoom`.
    """
    rng = np.random.default_rng(seed)
    is_tobacco = rng.random() < _TOBACCO and zoom == 1
    reflectance, plants, detail = _tobacco_field(rng, side) if is_tobacco else _random_field(rng, side, zoom)
    if rng.random() < 0.22:  # An oblique view, or a video frame that was resized to a square.
        stretch = rng.uniform(1.15, 1.9)
        reflectance = np.stack([cv2.resize(band, None, fx=1, fy=stretch)[:side] for band in reflectance])
        plants = plants.moved(scale=(1, stretch))
    if rng.random() < 0.15:
        reflectance = _motion_blurred(rng, reflectance, min(5, detail))
    return _photograph(rng, reflectance, detail), standing_in(plants, Window(0, 0, side, side))


def _tobacco_field(rng: Generator, side: int) -> tuple[np.ndarray, Plants, float]:
    stage = int(rng.choice(list(STAGES)))
    width = log_uniform(rng, 13, 28) + 8 * STAGES[stage].width
    pixel = STAGES[stage].width / width
    size = max(18, side * pixel)
    field = TobaccoField(int(rng.integers(1 << 40, 1 << 60)), stage, size)  # No seed that a person would type.
    left, top = (rng.random(2) * (size / pixel - side)).astype(int).tolist()
    reflectance, plants = field.view(Window(left, top, left + side, top + side), pixel)
    return reflectance, Plants.from_boxes(plants.boxes), width / 2 * ROSETTE.breadth


def _random_field(rng: Generator, side: int, zoom: float) -> tuple[np.ndarray, Plants, float]:
    """Reflectance, plants, and the size of the detail that blur must leave."""
    soil = spectra.random_soil(rng)
    crop = random_crop(rng, side, soil, zoom)
    if (
        crop.width > crop.box and not crop.kind.is_orchard and rng.random() < 0.5
    ):  # Soil under a closed canopy stays wet and dark.
        soil *= rng.uniform(0.2, 0.7)
    surface = Surface(Window(0, 0, side, side), 1.0, int(rng.integers(1 << 32)), soil)
    parts: list[Facets] = []
    stems = _prepare_ground(rng, surface, crop, soil, parts)
    if rng.random() < (0.2 if crop.kind.doubles or crop.kind.is_orchard else 0.4):
        parts += weeds.small_weeds(rng, side, crop)
    if not crop.kind.is_orchard and rng.random() < crop.kind.weedy:
        parts += [weeds.thick_weeds(rng, surface, crop) for _ in range(rng.integers(1, 3))]

    leaves, plants = grow_crop(rng, crop, stems)
    sun = rng.uniform(0, 0.3) if rng.random() < 0.3 else rng.uniform(0.55, 0.94)
    tallest = float(np.percentile(leaves.heights, 95)) if len(plants) else crop.width / 2
    hollow = crop.width * log_uniform(rng, 0.08, 0.5)
    contact, rim = rng.uniform(0, 0.7), rng.uniform(-0.25, 0.3)
    light = Light(rng.uniform(0, 2 * np.pi), log_uniform(rng, 0.25, 1.9), sun, tallest, hollow, contact, rim)
    if len(plants) and rng.random() < (
        2 * _FEATURELESS if crop.kind.is_orchard else _FEATURELESS * (crop.step > crop.width)
    ):
        leaves, light = _featureless(rng, crop, plants), replace(light, sun=sun * rng.uniform(0, 0.3), contact=0, rim=0)
    reflectance = render(surface, Facets.join([*parts, leaves]), light)
    mottle = rng.uniform(0, 0.12) * surface.noise(rng.uniform(2, 5))
    reflectance *= np.exp(mottle + rng.uniform(0, 0.12) * surface.noise(300))
    if rng.random() < 0.15:  # A cloud's shadow.
        reflectance *= 1 - rng.uniform(0.25, 0.65) * np.clip(rng.uniform(1, 6) * surface.noise(450), 0, 1)
    if rng.random() < 0.2:
        _smear(rng, reflectance, np.clip(3 * surface.noise(250) - 1, 0, 1))
    return reflectance, plants, crop.box / (4 if crop.kind.doubles or crop.kind.is_orchard else 9)


def _featureless(rng: Generator, crop: Crop, plants: Plants) -> Facets:
    """Plain discs, as compact plants and crowns are in flat light and coarse pixels."""
    colours = spectra.varied(rng, crop.colour, len(plants), rng.uniform(0, 0.1), 0.02)
    return discs(rng, plants.centres, plants.sizes.mean(axis=1), np.full(len(plants), 0.05 * crop.width), colours)


def _prepare_ground(rng: Generator, surface: Surface, crop: Crop, soil: np.ndarray, parts: list[Facets]) -> np.ndarray:
    """Paint the ground, add what lies on it to `parts`, and return the crop's stems."""
    kind, rows, width, side = crop.kind, crop.rows, crop.width, surface.window.width
    backdrops.paint_soil(rng, surface, rows, soil)
    places, stems = sow(rng, crop, side)
    if rng.random() < (0.4 if kind.is_orchard else 0.15):
        patches = rng.uniform(0.5, 2) * surface.noise(rng.uniform(60, 300), rough=True) + rng.uniform(-1.5, 0.8)
        turf = spectra.random_leaf(rng) ** 0.7 * soil**0.3
        share = np.clip(patches, 0, rng.uniform(0.3, 0.45 if kind.doubles else 1))
        backdrops.paint_turf(surface, share, turf, rng.uniform(1.5, 3))
    if kind.habit is TREE and rng.random() < 0.2:
        stems = _build_town(rng, surface, rows, stems, width, parts)
    elif not kind.is_orchard:
        is_untilled = rng.random() < kind.residue
        if not is_untilled:
            backdrops.paint_mulch(rng, surface, rows, width)
        parts += backdrops.debris(rng, side, rows, soil, is_untilled, width * rng.uniform(0.08, 0.3))
        if not kind.doubles and rng.random() < 0.12:
            parts.append(backdrops.planting_holes(rng, places, soil, width))
    if rng.random() < 0.15:
        stems = _cut_verge(rng, surface, rows, stems, width, parts)
    return stems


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
        parts.append(weeds.thicket(rng, places, size))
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


def _motion_blurred(rng: Generator, reflectance: np.ndarray, length: float) -> np.ndarray:
    streak = np.zeros((7, 7), np.float32)
    streak[3] = np.clip(length / 2 + 0.5 - np.abs(np.arange(-3, 4)), 0, 1)
    streak = cv2.warpAffine(streak, cv2.getRotationMatrix2D((3, 3), rng.uniform(0, 180), 1), (7, 7))
    return np.stack([cv2.filter2D(band, -1, streak / streak.sum()) for band in reflectance])


def _photograph(rng: Generator, reflectance: np.ndarray, detail: float) -> np.ndarray:
    exposure = log_uniform(rng, 0.07, 0.36) / float(reflectance[:3, ::8, ::8].mean())
    blur = rng.uniform(0.12, 0.5) if rng.random() < 0.66 else rng.uniform(0.6, 1.8)
    blur = min(blur, 0.45 * detail)
    cast = rng.normal(0, (0.06, 0.03, 0.07))
    saturation = log_uniform(rng, 0.75, 1.4)
    if rng.random() < 0.1:
        saturation = log_uniform(rng, 0.6, 2.2)
    elif rng.random() < 0.3:  # A wrong white balance: from green to magenta, and from blue to orange.
        cast += rng.normal(0.05, 0.3) * np.array([0.7, -1.3, 0.7]) + rng.normal(0, 0.2) * np.array([1, 0, -1])
    camera = ColourCamera(
        gains=tuple((exposure * np.exp(cast)).tolist()),
        gamma=rng.uniform(1.7, 2.5),
        saturation=saturation,
        haze=rng.uniform(0, 0.04) * (rng.random() < 0.3),
        black=rng.uniform(0, 0.22) * (rng.random() < 0.6),
        blur=blur,
        colour_blur=rng.uniform(0.5, 0.8 + blur) * (rng.random() < 0.35),
        sharpening=rng.uniform(0, 1.2) * (rng.random() < 0.6),
        noise=log_uniform(rng, 0.002, 0.014),
        quality=int(rng.integers(50, 96)) if rng.random() < 0.4 else None,
    )
    pixels = np.empty((len(BANDS), *reflectance.shape[1:]), np.float32)
    pixels[:3] = camera.photograph(rng, reflectance) / np.float32(255)
    blur, noise, shift = blur * rng.uniform(0.9, 1.3) + 0.1, log_uniform(rng, 0.005, 0.06), rng.uniform(0, 0.9)
    for band, seen in zip(reflectance, pixels[3:]):
        offset = tuple(rng.uniform(-shift, shift, 2))
        seen[:] = narrow_band(rng, band * rng.uniform(0.88, 1.12), blur * rng.uniform(0.85, 1.2), noise, offset)
    return pixels
