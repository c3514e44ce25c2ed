"""How kinds of plant arrange their leaves, seen from above."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from msdetect.core.grid import Window
from msdetect.core.plants import Plants
from msdetect.simulation.facets import Blade, Facets, blades, directions, discs
from msdetect.simulation.spectra import varied

_GOLDEN_ANGLE = 2.39996
_LEAST_ASPECT = 0.6  # A seedling with two opposite leaves still gets a box that can be matched.


@dataclass(frozen=True)
class Habit:
    """A kind of plant. Lengths are shares of its radius."""

    leaves: tuple[int, int]  # The fewest and the most.
    blade: Blade
    breadth: float  # A leaf's width over its length.
    turn: float = _GOLDEN_ANGLE  # From each leaf to the next; pi makes a fan.
    scatter: float = 0.2  # Of that turn.
    bend: float = 0.3
    youngest: float = 0.35  # How far the top leaf reaches.
    longest: float = 1.0  # A leaf that reaches further than this stands on a stalk or a branch.
    stalk: float = 0.0  # The least share of its reach that a leaf leaves bare.
    crowded_heart: float = 1.0  # Over 1, more of the leaves are short ones near the centre.
    ragged: float = 0.12  # Variation in reach.
    height: float = 0.8
    heart: float = 1.3  # Brightness of the top leaf over the oldest.
    paired: bool = False  # Opposite leaves, each pair across the last.
    midrib: float = 0.0  # Its width as a share of the leaf's.
    patchy: float = 0.07  # Variation in brightness from leaf to leaf.
    lobes: float = 0.0  # How far the outline is from a circle.
    bud: float = 0.0  # The radius of a head or flower at the centre.


GRASS = Habit((3, 6), Blade(0.45, 0.6, segments=2, arch=0.6), 0.2, np.pi, 0.4, 0.8, 0.3, ragged=0.22, height=0.9)
SPROUT = replace(GRASS, leaves=(2, 4), breadth=0.45, youngest=0.65, bend=0.5, height=1.2)
ROSETTE = Habit((7, 13), Blade(0.55, 0.75, 0.25, 2, 0.4, 0.12), 0.52, midrib=0.06)
BRASSICA = Habit(
    (7, 14), Blade(0.6, 0.5, 0.15, arch=0.4), 0.78, scatter=0.3, youngest=0.25, longest=0.66, height=1, midrib=0.06
)
HEAD = Habit((14, 22), Blade(0.65, 0.5, arch=0.8, crinkle=0.3), 0.95, youngest=0.25, longest=0.65, ragged=0.07)
DICOT = Habit((4, 4), Blade(0.45, 0.55, 0.2), 0.8, np.pi, 0.2, 0.15, 0.6, 0.82, paired=True)
BUSH = Habit((22, 40), Blade(0.45, 0.6, arch=0.8, crinkle=0.35), 0.7, scatter=0.8, youngest=0.15, longest=0.38)
TREE = replace(BUSH, leaves=(36, 54), blade=Blade(0.5, 0.4, arch=1.8), breadth=0.95, longest=0.42, height=1.8)
PALM = Habit((14, 22), Blade(0.6, 0.5, 0.4, arch=0.6), 0.17, scatter=0.12, bend=0.2, youngest=0.55, height=1.3)


def grow(
    rng: Generator,
    habit: Habit,
    stems: np.ndarray,
    widths: np.ndarray,
    colour: np.ndarray,
    *,
    old_colour: np.ndarray | None = None,
    facing: np.ndarray | None = None,
) -> tuple[Facets, Plants]:
    """Plants at (n, 2) `stems`, and boxes as large as their canopies, centred on the stems.

    Some of the lowest leaves take `old_colour`. `facing` is the direction of each plant's first leaf.
    """
    count = len(stems)
    if not count:
        return Facets.join([]), Plants.from_boxes()
    leaves = rng.integers(*habit.leaves, count, endpoint=True)
    first = np.cumsum(leaves) - leaves
    plant = np.repeat(np.arange(count), leaves)
    total = len(plant)
    rank = np.arange(total) - first[plant]
    youth = rank / np.maximum(leaves - 1, 1)[plant]
    radius = widths[plant] / 2

    angles = (rng.uniform(0, 2 * np.pi, count) if facing is None else facing)[plant] + rank * habit.turn
    angles += rng.normal(0, habit.scatter, total)
    if habit.paired:
        angles += rank // 2 * np.pi / 2
    reach = (
        radius
        * (1 - (1 - habit.youngest) * youth ** (1.6 / habit.crowded_heart))
        * np.exp(rng.normal(0, habit.ragged, total))
    )
    if habit.lobes:
        waves = rng.integers(1, 6, (2, count))[:, plant] * angles + rng.uniform(0, 2 * np.pi, (2, count))[:, plant]
        reach *= np.exp(habit.lobes * np.sin(waves).sum(axis=0))
    lengths = np.minimum(reach * (1 - habit.stalk), habit.longest * radius)
    bases = stems[plant] + directions(angles) * (reach - lengths)[:, None]
    sizes = np.column_stack([lengths, np.sqrt(lengths * np.minimum(habit.longest * radius, 1.6 * lengths))])
    sizes[:, 1] *= habit.breadth * rng.uniform(0.8, 1.2, total)
    heights = radius * habit.height * (0.45 + 0.55 * youth) * rng.uniform(0.85, 1.15, count)[plant]
    bends = rng.normal(0, habit.bend, total)

    spectra = varied(rng, varied(rng, colour, count, 0.1, 0.07)[plant], total, habit.patchy, 0.04)
    spectra *= habit.heart ** np.outer(youth**2.5 - 0.35, (0.7, 1, 1.1, 0.5, 0.2))
    if old_colour is not None:
        spectra += (old_colour - spectra) * np.clip(rng.uniform(-0.5, 1.1, total) - 1.5 * youth, 0, 1)[:, None]

    parts = [blades(rng, habit.blade, bases, angles, sizes, bends, heights, spectra)]
    starts = first * (len(parts[0].heights) // total)
    left, top, right, bottom = parts[0].bounds
    extents = np.column_stack(
        [np.maximum.reduceat(b, starts) - np.minimum.reduceat(a, starts) for a, b in ((left, right), (top, bottom))]
    )
    if habit.midrib:
        ribs = sizes * (0.8, habit.midrib)
        parts.append(blades(rng, Blade(0.3), bases, angles, ribs, bends * 0.64, heights * 1.03, spectra * 1.25))
    if habit.bud:
        diameters = habit.bud * widths * rng.uniform(0.6, 1.2, count)
        colours = varied(rng, varied(rng, colour, 1, 0.25, 0.08) * (0.6, 0.75, 0.75, 1, 1), count, 0.1, 0.04)
        parts.append(discs(rng, stems, diameters, 1.02 * np.maximum.reduceat(heights, first), colours))
    boxes = Plants.from_centres(stems, np.maximum(extents, _LEAST_ASPECT * extents.max(axis=1, keepdims=True)))
    return Facets.join(parts), boxes


def standing_in(plants: Plants, window: Window) -> Plants:
    """The plants whose stems are in a window, in that window's pixels."""
    x, y = plants.centres.T
    inside = (x >= window.left) & (x < window.right) & (y >= window.top) & (y < window.bottom)
    return plants[inside].moved((-window.left, -window.top))
