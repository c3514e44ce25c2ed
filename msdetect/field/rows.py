"""Rows from plant positions: any direction, curved, and in several blocks."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from msdetect.field.directions import Directions, find_directions
from msdetect.field.plane import Finder, as_complex, chunks, groups, masked_median, ranks_in_runs, spatial_order, unit

_REACHES = (2, 4, 8, 16, 32)  # In row spacings: the lengths of bare ground that a row is followed across, in turn.
_LONE_REACH = 4.5  # In steps: a single plant any farther from a row's end is no evidence that the row goes on.
_SMALLEST_ROW = 4
_LEAST_IN_ROWS = 0.6  # Of the plants. Fewer is a scatter with a few lines in it.


@dataclass(frozen=True, eq=False)
class Rows:
    """The plants that stand in rows, row by row and in order along each."""

    plant: np.ndarray  # Indices into the points that were given. The rest are likely weeds.
    row: np.ndarray  # From 0.
    centre: np.ndarray  # Complex: the nearest place on the row's centre line.
    along: np.ndarray  # Complex: the unit vector towards the row's end.
    spacing: float  # Between rows.
    width: float  # Of the strip in which a row's plants stand.
    is_grid: bool  # The plants line up as well in another direction.
    weed_share: float  # Of all points.

    def __len__(self) -> int:
        return int(self.row[-1]) + 1

    def of_each(self, points: int) -> np.ndarray:
        """Each point's row, or -1."""
        rows = np.full(points, -1)
        rows[self.plant] = self.row
        return rows


def find_rows(points: np.ndarray, row_spacing: float | None = None) -> Rows | None:
    """The rows among (n, 2) points, in any unit that is the same both ways. None where there are no rows."""
    order = spatial_order(points)
    positions = as_complex(points[order])
    directions = find_directions(positions, row_spacing)
    if directions is None:
        return None
    centres, is_sure = _centre(positions, directions)
    plant, row = _walk(centres, *_link(centres, is_sure, directions))
    if len(plant) < _LEAST_IN_ROWS * len(positions):
        return None
    along = _oriented(directions.along[plant], centres[plant], row)
    line = _smooth(positions[plant], along, row, directions.row_spacing)
    aside = np.quantile(np.abs(positions[plant] - line), 0.9)
    width = float(np.clip(5.4 * aside, 0.26 * directions.row_spacing, 0.7 * directions.row_spacing))
    plant, row, line, along = _gather(positions, (plant, row, line, along), width, directions)
    weed_share = 1 - len(plant) / len(positions)
    return Rows(order[plant], row, line, along, directions.row_spacing, width, directions.is_grid, weed_share)


def _centre(positions: np.ndarray, directions: Directions) -> tuple[np.ndarray, np.ndarray]:
    """Move each plant sideways into line with its neighbours, and tell which were nearly there already."""
    centres, is_sure = positions.copy(), np.empty(len(positions), bool)
    for part in chunks(len(positions)):
        along, neighbours = directions.along[part], directions.neighbours[part]
        across = ((positions[neighbours] - positions[part, None]) * along[:, None].conj()).imag.astype(np.float32)
        across /= directions.row_spacing
        parallel = np.abs((directions.along[neighbours] * along[:, None].conj()).real) > 0.9
        spread = masked_median(np.abs(across), parallel & (np.abs(across) < 0.6))
        is_sure[part] = (spread < 0.22) | np.isinf(spread)
        in_line = parallel & (np.abs(across) < 0.3)
        centres[part] += 1j * along * directions.row_spacing * (across * in_line).sum(1) / (in_line.sum(1) + 1)
    return centres, is_sure


def _link(centres: np.ndarray, is_sure: np.ndarray, directions: Directions) -> tuple[np.ndarray, np.ndarray]:
    """Join each plant to the next in its row, over ever longer gaps.

    Plant i has two hands, 2i ahead and 2i + 1 behind. Two free hands that choose each other join.
    """
    held = np.full(2 * len(centres), -1)
    free = np.repeat(is_sure, 2)

    def links() -> tuple[np.ndarray, np.ndarray]:
        hands = np.flatnonzero(held > np.arange(len(held)))
        return hands // 2, held[hands] // 2

    def join(hands: np.ndarray, candidates: np.ndarray, reach: np.ndarray) -> np.ndarray:
        choice = np.full(len(held), -1)
        for part in chunks(len(hands)):
            near = candidates[part] if len(candidates) == len(hands) else candidates[hands[part] // 2]
            choice[hands[part]] = _choose(hands[part], near, reach, free, centres, directions)
        mutual = hands[(choice[hands] >= 0) & (choice[choice[hands]] == hands)]
        held[mutual], free[mutual] = choice[mutual], False
        return choice

    choice = join(np.arange(len(held)), directions.neighbours, np.full(len(centres), _LONE_REACH * directions.step))
    # A plant that its row passed by would start a second row on top of the first.
    is_passed = ((choice >= 0) & ~free[choice]).reshape(-1, 2).any(axis=1) & (held < 0).reshape(-1, 2).all(axis=1)
    free &= ~np.repeat(is_passed, 2)
    for reach in directions.row_spacing * np.array(_REACHES):
        hands = np.flatnonzero(free)
        if not len(hands):
            break
        ends = np.unique(hands // 2)
        finder, heading = Finder(centres[ends]), _heading(hands, directions)
        probes = [centres[hands // 2] + heading * reach * share for share in (0.2, 0.55, 0.7, 0.85, 1)]
        candidates = ends[np.hstack([finder.several(probe, 6) for probe in probes])]
        chain = groups(len(centres), *links())
        size = np.bincount(chain)[chain]
        join(hands, candidates, np.where(size < _SMALLEST_ROW, size * _LONE_REACH * directions.step, reach))
    return links()


def _heading(hands: np.ndarray, directions: Directions) -> np.ndarray:
    return directions.along[hands // 2] * (1 - 2 * (hands % 2))


def _choose(
    hands: np.ndarray, near: np.ndarray, reach: np.ndarray, free: np.ndarray, centres: np.ndarray, found: Directions
) -> np.ndarray:
    """For each hand, the free hand that faces it from the closest of the `near` plants in line with it, or -1."""
    plants = hands // 2
    back = _heading(hands, found).conj().astype(np.complex64)[:, None]
    turn = found.along[near].astype(np.complex64) * back
    facing = 2 * near + (turn.real > 0)
    # A chord of a bend runs midway between the directions at its ends.
    offsets = (centres[near] - centres[plants, None]).astype(np.complex64) * back
    offsets *= (1 + turn * np.sign(turn.real)).conj() / 2
    fits = free[facing] & free[hands, None] & (np.abs(turn.real) > 0.9) & (offsets.real > 0)
    fits &= (np.abs(offsets.imag) < 0.36 * found.row_spacing) & (offsets.real < reach[near])
    fits &= offsets.real < reach[plants, None]
    best = np.arange(len(hands)), np.where(fits, offsets.real, np.inf).argmin(axis=1)
    return np.where(fits[best], facing[best], -1)


def _walk(centres: np.ndarray, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The plants of each chain that is long enough, from one end to the other, and their chains' numbers."""
    n = len(centres)
    # A ring, as under a centre pivot, is opened at its shortest link, which hides no gap.
    chains = minimum_spanning_tree(coo_array((1 / np.abs(centres[first] - centres[second]), (first, second)), (n, n)))
    first, second = chains.nonzero()
    chain = groups(n, first, second)
    ends = np.flatnonzero(np.bincount(np.r_[first, second], minlength=n) == 1)
    ends = ends[np.bincount(chain)[chain[ends]] >= _SMALLEST_ROW]
    if not len(ends):
        return ends, ends
    # Start every row at the same side of the field, and number the rows across it.
    ends = ends[np.argsort(chain[ends], kind="stable")].reshape(-1, 2)
    turned = centres[ends] / np.sqrt(unit(np.sum(np.diff(centres[ends]) ** 2, keepdims=True)))
    starts = ends[np.arange(len(ends)), turned.real.argmin(axis=1)][np.argsort(turned.imag.sum(axis=1))]
    links = (np.r_[first, np.full(len(starts), n)], np.r_[second, starts])
    plant = breadth_first_order(coo_array((np.ones(len(links[0])), links), (n + 1, n + 1)), n, False, False)[1:]
    number = np.zeros(n, int)
    number[chain[starts]] = np.arange(len(starts))
    plant = plant[np.argsort(number[chain[plant]], kind="stable")]
    return plant, number[chain[plant]]


def _oriented(along: np.ndarray, centres: np.ndarray, row: np.ndarray) -> np.ndarray:
    steps = np.diff(centres) * (np.diff(row) == 0)
    return np.where(((np.r_[0, steps] + np.r_[steps, 0]) / along).real < 0, -along, along)


def _smooth(positions: np.ndarray, along: np.ndarray, row: np.ndarray, row_spacing: float) -> np.ndarray:
    """The centre line: each plant moved sideways to the median of itself and up to four plants each way."""
    line = positions.copy()
    for part in chunks(len(row)):
        window = np.arange(len(row))[part, None] + np.arange(-4, 5)
        near = window.clip(0, len(row) - 1)
        offsets = (positions[near] - positions[part, None]) * (along[near] + along[part, None]).conj() / 2
        usable = (near == window) & (row[near] == row[part, None]) & (np.abs(offsets.real) < 6 * row_spacing)
        line[part] += 1j * along[part] * masked_median(offsets.imag, usable)
    return line


def _gather(
    positions: np.ndarray, linked: tuple[np.ndarray, ...], width: float, found: Directions
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Settle the rows' members: every point, linked or not, that lies in a row's strip."""
    plant, row, line, along = linked
    steps = np.r_[np.diff(line) * (np.diff(row) == 0), 0]
    station = np.cumsum(np.abs(steps)) - np.abs(steps)

    is_loose = np.ones(len(positions), bool)
    is_loose[plant] = False
    loose = np.flatnonzero(is_loose)
    marks = np.ceil(np.abs(steps) / found.row_spacing * 2).astype(int).clip(1)
    owner, rank = ranks_in_runs(marks)
    way = steps[owner] * rank / marks[owner]
    near = Finder(line[owner] + way).several(positions[loose], 10)
    offsets = (positions[loose, None] - line[owner[near]] - way[near]) / along[owner[near]]
    fits = (np.abs(offsets.imag) < width / 2) & (np.abs(offsets.real) < 2.5 * found.step)
    taken = np.flatnonzero(fits.any(axis=1))
    best = taken, fits[taken].argmax(axis=1)
    mark, onward = near[best], offsets[best].real
    host, kept = owner[mark], np.abs(positions[plant] - line) < width / 2

    hosts = np.r_[np.flatnonzero(kept), host]
    centres = np.r_[line[kept], line[host] + way[mark] + onward * along[host]]
    order = np.lexsort((np.r_[station[kept], station[host] + np.abs(way[mark]) + onward], row[hosts]))
    numbers = np.unique(row[hosts][order], return_inverse=True)[1]
    return np.r_[plant[kept], loose[taken]][order], numbers, centres[order], along[hosts][order]
