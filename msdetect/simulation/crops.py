"""Random crops for random scenes: where the plants stand, and what they look like."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from msdetect.core.plants import Plants
from msdetect.simulation import spectra
from msdetect.simulation.facets import Facets, directions
from msdetect.simulation.habits import BRASSICA, BUSH, DICOT, GRASS, HEAD, PALM, ROSETTE, SPROUT, TREE, Habit, grow
from msdetect.simulation.rows import Rows
from msdetect.simulation.spectra import log_uniform

_CLOSEST_BOXES = 0.8  # In box widths. A plant that stands closer to the next is wider than its box.
_SMALLEST_BOX = 8  # In pixels. A smaller box can fall between a detector's cells.


@dataclass(frozen=True)
class Kind:
    """A family of crops. Distances are ranges, in plant widths."""

    share: float  # Of the scenes.
    habit: Habit
    step: tuple[float, float]  # Along a row.
    spacing: tuple[float, float]  # Between rows.
    width: float = 20  # The usual width of a plant's box, in pixels.
    doubles: float = 0.0  # The greatest chance of another plant in the same hole.
    residue: float = 0.05  # The chance of heavy residue,
    weedy: float = 0.5  # of thick weeds,
    waxy: float = 0.1  # and of blue-grey leaves.
    heart: tuple[float, float] = (0.8, 1.9)  # Brightness of the youngest leaves over the oldest.
    buds: float = 0.0  # The chance that the plants have heads or flowers.
    is_orchard: bool = False


KINDS = (
    Kind(0.16, GRASS, (0.45, 1.6), (1.8, 6), doubles=0.25, residue=0.2, weedy=0.2, waxy=0.03),
    Kind(0.16, SPROUT, (1, 2.6), (3, 7), width=14, doubles=0.06, residue=0.8, weedy=0.03, waxy=0),
    Kind(0.08, ROSETTE, (0.5, 1.5), (0.9, 3), width=22, waxy=0.2),
    Kind(0.14, BRASSICA, (1.3, 4), (2, 5), weedy=0.85, waxy=0.75, heart=(0.7, 1.4)),
    Kind(0.1, BRASSICA, (0.4, 0.75), (0.8, 1.3), width=24, weedy=0.1, waxy=0.7, heart=(0.6, 1.2), buds=0.7),
    Kind(0.04, HEAD, (0.75, 2.4), (0.9, 2.8)),
    Kind(0.05, DICOT, (0.8, 2.8), (2, 5), width=18, doubles=0.9, residue=0.2, weedy=0.2, waxy=0.03),
    Kind(0.03, BUSH, (0.65, 2.2), (1.2, 3.2), weedy=0.1),
    Kind(0.07, TREE, (0.9, 2), (1, 2.2), width=18, waxy=0.4, heart=(0.8, 1.4), is_orchard=True),
    Kind(0.04, TREE, (0.7, 1.05), (0.85, 1.2), width=16, waxy=0.6, heart=(0.8, 1.4), is_orchard=True),
    Kind(0.03, TREE, (1.8, 4), (2.2, 4.5), width=7, waxy=0.3, is_orchard=True),  # Saplings.
    Kind(0.03, PALM, (0.62, 1.3), (0.6, 1.2), width=22, is_orchard=True),
    Kind(0.06, ROSETTE, (1.3, 3.5), (1.8, 4.5), weedy=0.85, waxy=0.2),
    Kind(0.01, PALM, (0.7, 2), (1, 3)),  # Agave and pineapple.
)


@dataclass(frozen=True, eq=False)
class Crop:
    """One field's crop. Lengths are in pixels."""

    kind: Kind
    width: float  # Of a usual plant's canopy,
    box: float  # and of its box.
    step: float
    rows: Rows
    colour: np.ndarray


def random_crop(rng: Generator, side: int, soil: np.ndarray, zoom: float = 1) -> Crop:
    """A crop for a square scene of `side` pixels, whose plants are `zoom` times their usual size."""
    kind = KINDS[rng.choice(len(KINDS), p=[kind.share for kind in KINDS])]
    box = zoom * kind.width * float(np.exp(np.clip(rng.normal(0, 0.26), -0.5, 0.65)))
    step = log_uniform(rng, *kind.step)
    width = box if kind.doubles else box * max(1, _CLOSEST_BOXES / step)
    sway = rng.uniform(5, 45) if rng.random() < 0.3 else rng.uniform(0, 2)
    angle = rng.uniform(0, np.pi) if rng.random() < 0.8 else rng.integers(2) * np.pi / 2 + rng.normal(0, 0.02)
    origin = side / 2 + rng.uniform(-100, 100), side / 2 + rng.uniform(-100, 100)
    rows = Rows(width * log_uniform(rng, *kind.spacing), float(angle), origin, sway, rng.uniform(700, 1800))
    return Crop(kind, width, box, step * width, rows, _leaf_colour(rng, kind, soil))


def _leaf_colour(rng: Generator, kind: Kind, soil: np.ndarray) -> np.ndarray:
    colour = spectra.random_leaf(rng)
    if rng.random() < kind.waxy:
        colour = spectra.waxy_leaf(rng, colour)
    elif kind.habit in (HEAD, ROSETTE, BRASSICA, TREE) and rng.random() < (0.2 if kind.habit is HEAD else 0.04):
        colour = spectra.red_leaf(rng)
    elif kind.habit is HEAD and rng.random() < 0.4:
        colour = np.sqrt(colour * spectra.spectrum(0.16, 0.45, 0.3, 0.5, 0.6))
    if kind.habit is SPROUT and rng.random() < 0.5:  # Just emerged, and still yellowish.
        colour[2] = colour[1] * rng.uniform(0.6, 0.88)
    if kind.doubles and rng.random() < 0.55:  # Young leaves are often as bright as the soil.
        colour[:3] *= max(1, min(0.3, rng.uniform(0.5, 1.4) * soil[1]) / colour[1])
    if kind.is_orchard:
        colour *= log_uniform(rng, 0.2, 0.7) ** spectra.spectrum(1, 1, 1, 0.45, 0.2)
    return colour


def sow(rng: Generator, crop: Crop, side: int) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 2) places that were sown in and just around the scene, and the stems that came up."""
    kind, rows, width, step = crop.kind, crop.rows, crop.width, crop.step
    reach = side * 0.75 + 200
    most_rows, most_places = int(reach / rows.spacing) + 1, int(reach / step) + 1
    row, place = np.mgrid[-most_rows:most_rows, -most_places:most_places].reshape(2, -1)
    is_lattice = rng.random() < (0.1 if kind.doubles else 0.5)
    offsets = row % 2 * rng.choice([0, 0.5]) if is_lattice else rng.random(row.max() - row.min() + 1)[row]
    along = step * (place + offsets + rng.normal(0, rng.uniform(0.02, 0.24 if kind.doubles else 0.12), len(row)))
    across = row * rows.spacing + rng.normal(0, width * rng.uniform(0.02, 0.11), len(row))
    kept = rng.random(len(row)) > log_uniform(rng, 0.01, 0.3)
    if rng.random() < 0.35:  # Runs of missing plants.
        kept &= np.sin(along / step / rng.uniform(1.5, 5) + 7.3 * row**2) < rng.uniform(0.5, 0.98)
    if rows.spacing < 2 * width and rng.random() < 0.3:  # Beds.
        kept &= row % rng.integers(3, 8) > 0
    places = rows.to_ground(along, across)
    if rng.random() < (0.3 if kind.habit is TREE else 0.03):  # No rows at all.
        cell = width * rng.uniform(1.1, 2.2)
        cells = np.mgrid[-1 : side / cell + 1, -1 : side / cell + 1].reshape(2, -1).T
        places = cell * (cells + rng.uniform(-0.3, 0.3, cells.shape))
        kept = rng.random(len(cells)) < rng.uniform(0.1, 0.8)
    if rng.random() < 0.04:  # A field in which nothing came up.
        kept[:] = False
    is_near = ((places > -width) & (places < side + width)).all(axis=1)
    return places[is_near], _add_doubles(rng, crop, places[is_near & kept])


def _add_doubles(rng: Generator, crop: Crop, stems: np.ndarray) -> np.ndarray:
    chance, is_dicot = crop.kind.doubles * rng.random(), crop.kind.habit is DICOT
    twins = stems[rng.random(len(stems)) < chance]
    bearing = rng.normal(crop.rows.angle, 1.5 if is_dicot else 0.35, len(twins))
    apart = np.maximum(3, crop.width * rng.uniform(*((0.35, 0.65) if is_dicot else (0.18, 0.45)), len(twins)))
    thirds = twins + directions(bearing + rng.uniform(1.2, 3, len(twins))) * apart[:, None]
    return np.vstack([stems, twins + directions(bearing) * apart[:, None], thirds[rng.random(len(twins)) < chance / 2]])


def grow_crop(rng: Generator, crop: Crop, stems: np.ndarray) -> tuple[Facets, Plants]:
    """The leaves of the plants at `stems`, and their boxes."""
    count, is_tree = len(stems), crop.kind.habit is TREE
    spread = rng.uniform(0.08, 0.4) if is_tree else rng.uniform(0.06, 0.26)
    vigour = rng.uniform(0, 0.2) * np.sin(stems @ rng.normal(0, 0.008, 2) + rng.uniform(0, 6))
    widths = crop.width * np.exp(np.clip(rng.normal(vigour, spread), -0.6, 0.5))
    is_replanted = rng.random(count) < log_uniform(rng, 0.01, 0.2)
    widths[is_replanted] *= rng.uniform(0.35 if is_tree else 0.55, 0.8, is_replanted.sum())
    facing = rng.normal(crop.rows.angle + np.pi / 2 * rng.integers(2), 0.6, count) if rng.random() < 0.3 else None
    old_colour = spectra.YELLOW_LEAF if rng.random() < 0.08 and not is_tree else None
    habit = _varied_habit(rng, crop, count)
    leaves, plants = grow(rng, habit, stems, np.maximum(widths, 4), crop.colour, old_colour=old_colour, facing=facing)
    if count and rng.random() < 0.4:  # Away from the middle of a photograph, plants seem to lean.
        lean = np.outer(leaves.heights - np.median(leaves.heights), rng.normal(0, 0.35, 2))
        leaves = replace(leaves, outlines=leaves.outlines + lean[:, None])
    return leaves, Plants.from_centres(stems, np.maximum(plants.sizes * crop.box / crop.width, _SMALLEST_BOX))


def _varied_habit(rng: Generator, crop: Crop, count: int) -> Habit:
    usual = crop.kind.habit
    blade = replace(
        usual.blade,
        widest=usual.blade.widest + rng.uniform(-0.1, 0.1),
        taper=usual.blade.taper * rng.uniform(0.7, 1.3),
        segments=usual.blade.segments if count * usual.leaves[1] < 2500 else 1,
        fold=usual.blade.fold * rng.uniform(0.3, 1.4),
        arch=usual.blade.arch * rng.uniform(0.15, 1.2),
        crinkle=usual.blade.crinkle * rng.uniform(0.5, 2.4),
        wavy=rng.uniform(0, 0.2),
    )
    maturity = crop.width / crop.box  # Older plants have more leaves, each a smaller part of the whole.
    if usual in (TREE, BUSH):  # Their facets are sprays of leaves, so a larger crown has more of them.
        maturity = max(0.5, (crop.width / 26) ** 1.2)
    leafiness = rng.uniform(0.65, 1.3) * maturity**1.5
    fewest, most = (max(2, round(leaves * leafiness)) for leaves in usual.leaves)
    if usual is DICOT:
        fewest, most = 2 * int(rng.integers(1, 3)), int(rng.integers(4, 9))
    if usual is BRASSICA:
        usual = replace(usual, stalk=rng.uniform(0, 0.3 * maturity), crowded_heart=rng.uniform(1, 1.2 * maturity))
    return replace(
        usual,
        leaves=(fewest, most),
        blade=blade,
        breadth=max(usual.breadth * log_uniform(rng, 0.65, 1.4), 3 / crop.width),  # Leaves are at least 1.5 px wide.
        scatter=usual.scatter * rng.uniform(0.5, 2),
        bend=usual.bend * rng.uniform(0.4, 1.5),
        longest=usual.longest * (rng.uniform(0.8, 1.35) / maturity**0.4 if usual.longest < 1 else 1),
        ragged=usual.ragged * rng.uniform(0.7, 1.5),
        height=usual.height * rng.uniform(0.5, 1.4),
        heart=log_uniform(rng, *crop.kind.heart),
        midrib=usual.midrib * rng.uniform(0.5, 1.5) * (crop.width > 22),
        patchy=log_uniform(rng, 0.05, 0.3),
        lobes=rng.uniform(0, 0.16),
        bud=rng.uniform(0.11, 0.23) * (rng.random() < crop.kind.buds),
    )
