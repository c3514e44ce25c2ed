"""Blocks: the parts of a field whose rows run one way, straight or curved, at one row spacing."""

import heapq
from dataclasses import dataclass

import numpy as np
from scipy.spatial import Delaunay

from msdetect.field.patches import ANGLES, Patches, find_patches, in_line, refined_angles
from msdetect.field.plane import Finder, as_complex, as_points, chunks, groups, sample

_FEWEST_PLANTS = 8
_WEAKEST_SCORE = 3.0  # A weaker direction is not followed.
_SURE_SCORE = 4.5  # A block's mean score, which scattered plants do not reach.
_SHARPEST_TURN = np.radians(9)  # Of the rows, from one patch to the next.
_ADVANTAGE = 1.3  # How much better a second direction must fit to make a block of its own.
_LEAST_GAIN = 12.0  # In score, over all the patches of a second block.
_FEWEST_PATCHES = 8  # In a block that differs from its neighbour only in row spacing.
_LEAST_IN_BLOCKS = 0.25  # Of the patches.
_FARTHEST = 30  # In patch radii. A plant that is farther from every block is in none.
_STRAIGHT = 0.3  # In row spacings. Rows that bend less are taken to run straight on over bare ground.
_ACROSS = np.arange(8 * 24) / 24  # In cells: the bins in which distances across the rows are tallied.
_SPACINGS = np.geomspace(0.45, 6.3, 110)  # In cells: the row spacings that are tried.


@dataclass(frozen=True, eq=False)
class Block:
    """The rows' direction at some places. All directions point the same way along the rows."""

    places: np.ndarray  # Complex.
    along: np.ndarray  # Complex unit vectors.
    route: np.ndarray  # Complex: roughly how far along and across the rows each place is from the first.
    radius: float  # How far from each place its direction was measured.
    row_spacing: float
    is_grid: bool  # The plants line up as well in another direction.


def find_blocks(plants: Finder, row_spacing: float | None = None) -> tuple[list[Block], np.ndarray]:
    """The blocks among some plants, and each plant's block. There are none if the plants are scattered."""
    nowhere = np.full(len(plants.positions), -1)
    if len(plants.positions) < _FEWEST_PLANTS:
        return [], nowhere
    patches = find_patches(plants)
    links = _links(patches)
    sheet, angle = _share_out(patches, links)
    angle = refined_angles(plants.positions, patches, angle)
    blocks = []
    for chosen in _connected(sheet, links):
        parts = [(chosen, row_spacing)] if row_spacing else _by_row_spacing(plants, patches, chosen, angle, links)
        blocks += [_block(patches, part, angle, links, spacing) for part, spacing in parts]
    if not blocks:
        return [], nowhere
    # Among very many scattered plants, a few patches line up by chance.
    in_rows = Finder(patches.centre[sheet >= 0])
    apart = np.abs(in_rows.positions[in_rows.nearest(patches.centre)] - patches.centre)
    if np.mean(apart < np.median(patches.radius)) < _LEAST_IN_BLOCKS:
        return [], nowhere
    return blocks, _block_of_plants(plants, blocks)


def find_row_spacing(points: np.ndarray) -> float | None:
    """The row spacing of the largest block among (n, 2) plant positions, in their unit. None if there are no rows."""
    blocks, block_of = find_blocks(Finder(as_complex(points))) if len(points) else ([], np.empty(0, int))
    return blocks[np.bincount(block_of[block_of >= 0]).argmax()].row_spacing if blocks else None


def _links(patches: Patches) -> np.ndarray:
    """(2, n) pairs of neighbouring patches, each pair both ways."""
    if len(patches) < 5:
        return np.indices((len(patches),) * 2).reshape(2, -1)
    starts, second = Delaunay(
        as_points(patches.centre - patches.centre[0]), qhull_options="QJ"
    ).vertex_neighbor_vertices
    first = np.repeat(np.arange(len(patches)), np.diff(starts))
    reach = 2 * (patches.radius[first] + patches.radius[second])
    return np.stack([first, second])[:, np.abs(patches.centre[first] - patches.centre[second]) < reach]


def _neighbour_lists(links: np.ndarray, length: int) -> list[list[int]]:
    neighbours: list[list[int]] = [[] for _ in range(length)]
    for first, second in links.T.tolist():
        neighbours[first].append(second)
    return neighbours


def _connected(labels: np.ndarray, links: np.ndarray) -> list[np.ndarray]:
    """The patches of each connected region that has one label. Label -1 is left out."""
    region = groups(len(labels), *links[:, labels[links[0]] == labels[links[1]]])
    return [np.flatnonzero(region == number) for number in np.unique(region[labels >= 0])]


def _peaks(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The angles and scores of each patch's four best directions."""
    before, after = np.roll(scores, 1, axis=1), np.roll(scores, -1, axis=1)
    heights = np.where((scores > before) & (scores >= after), scores, 0)
    best = np.arange(len(scores))[:, None], np.argsort(-heights, axis=1)[:, :4]
    shift = (after - before)[best] / (2 * (2 * scores - before - after)[best].clip(1e-9))
    return ANGLES[best[1]] + shift * ANGLES[1], heights[best]


def _sheets(angles: np.ndarray, scores: np.ndarray, links: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Follow each direction from patch to patch, the surest first. Each sheet is some patches and a peak of each."""
    neighbours, angle, score = _neighbour_lists(links, len(scores)), angles.tolist(), scores.tolist()
    is_free = (scores >= np.maximum(_WEAKEST_SCORE, 0.4 * scores[:, :1])).tolist()
    sheets = []
    for seed in np.argsort(-scores[:, 0])[: np.sum(scores[:, 0] >= _SURE_SCORE)].tolist():
        sheet: dict[int, int] = {}
        queue = [(0.0, seed, 0, angle[seed][0])] if is_free[seed][0] else []
        while queue:
            _, patch, peak, heading = heapq.heappop(queue)
            if patch in sheet:
                continue
            sheet[patch], is_free[patch][peak] = peak, False
            for other in neighbours[patch]:
                for rank in range(4 * (other not in sheet)):
                    turn = (angle[other][rank] - heading + np.pi / 2) % np.pi - np.pi / 2
                    if is_free[other][rank] and abs(turn) < _SHARPEST_TURN:
                        heapq.heappush(queue, (-score[other][rank], other, rank, heading + turn / 2))
        if sheet:
            sheets.append((np.array(list(sheet)), np.array(list(sheet.values()))))
    return sheets


def _share_out(patches: Patches, links: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each patch's sheet (or -1) and angle. The best sheet keeps its patches unless another fits a region better."""
    angles, scores = _peaks(patches.scores)
    owner, peak_of = np.full(len(patches), -1), np.zeros(len(patches), int)
    sheets = sorted(_sheets(angles, scores, links), key=lambda sheet: -np.sum(scores[sheet] ** 2))
    held = np.zeros(len(patches))
    for number, (members, peaks) in enumerate(sheets):
        offered, offered_peak = np.zeros(len(patches)), np.zeros(len(patches), int)
        offered[members], offered_peak[members] = scores[members, peaks], peaks
        gain = offered - np.maximum(_ADVANTAGE * held, _WEAKEST_SCORE)
        least = min(_LEAST_GAIN, len(patches) / (1 if number else 4))
        if gain.clip(0).sum() < least:
            continue
        for region in _connected(np.where(gain > 0, 0, -1), links):
            if gain[region].sum() >= least and offered[region].mean() >= _SURE_SCORE:
                owner[region], peak_of[region], held[region] = number, offered_peak[region], offered[region]
    return owner, angles[np.arange(len(patches)), peak_of]


def _by_row_spacing(
    plants: Finder, patches: Patches, chosen: np.ndarray, angle: np.ndarray, links: np.ndarray
) -> list[tuple[np.ndarray, float]]:
    """Split patches of one direction where the row spacing changes. Each part comes with its spacing."""
    cell = float(np.median(patches.cell[chosen]))
    fits = _spacing_fits(plants.positions[patches.members[chosen]], angle[chosen], cell)
    if fits.mean(axis=0).max() < 0.5:  # The patches hold one row each.
        return [(chosen, _wide_spacing(plants, patches.centre[chosen], angle[chosen], cell))]
    usual = fits.sum(axis=0).argmax()
    ratios = _SPACINGS / _SPACINGS[usual]
    # Rows at a multiple of the spacing are what dead rows leave.
    is_other = (np.abs(np.log(ratios)) > 0.18) & (np.abs(ratios - 2) > 0.25) & (ratios < 2.7)

    def gain(fit: np.ndarray, least: float) -> np.ndarray:
        return (fit.max(axis=-1) - np.maximum(2 * fit[..., usual], least)) * is_other[fit.argmax(axis=-1)]

    labels = np.full(len(patches), -1)
    labels[chosen[gain(fits, _WEAKEST_SCORE) > 0]] = 0
    parts, rest = [], chosen
    for region in _connected(labels, links):
        fit = fits[np.searchsorted(chosen, region)].sum(axis=0)
        if gain(fit, _WEAKEST_SCORE * len(region)) > _LEAST_GAIN and _FEWEST_PATCHES <= len(region) < len(rest):
            parts.append((region, cell * _SPACINGS[fit.argmax()]))
            rest = np.setdiff1d(rest, region)
    labels = np.where(np.isin(np.arange(len(patches)), rest), 0, -1)
    return [(region, cell * _SPACINGS[usual]) for region in _connected(labels, links)] + parts


def _spacing_fits(members: np.ndarray, angle: np.ndarray, cell: float) -> np.ndarray:
    """For each patch and each of _SPACINGS, how much more often plants are that far apart across than half as far."""
    turned = ((members - members[:, :1]) * np.exp(-1j * angle)[:, None] / cell).astype(np.complex64)
    tallies = np.empty((len(members), len(_ACROSS)))
    for part in chunks(len(members), 256):
        pairs = turned[part, :24, None] - turned[part, None, :]
        bins = np.rint(np.abs(pairs.imag) / _ACROSS[1]).astype(int)
        is_abreast = (np.abs(pairs.real) < 2.5) & (bins < len(_ACROSS))
        bins += len(_ACROSS) * np.arange(len(bins))[:, None, None]
        tallies[part] = np.bincount(bins[is_abreast], minlength=tallies[part].size).reshape(len(bins), -1)
    phase = _ACROSS[:, None] / _SPACINGS
    template = np.cos(2 * np.pi * phase) * (np.abs(phase - 0.75) < 0.5)
    return tallies @ template / np.sqrt(tallies.sum(axis=1, keepdims=True).clip(1))


def _wide_spacing(plants: Finder, centres: np.ndarray, angle: np.ndarray, cell: float) -> float:
    """The distance to the next row where that is out of a patch's reach. A single row gets a nominal one."""
    probes = sample(len(centres), 100)
    near = plants.positions[plants.several(centres[probes], 1000)]
    offsets = (near - near[:, :1]) * np.exp(-1j * angle[probes, None])
    across = np.abs(offsets.imag)
    is_abreast = (across > 3 * cell) & (across > 2 * np.abs(offsets.real))
    spacing = np.quantile(np.where(is_abreast, across, np.inf).min(axis=1), 0.5, method="lower")
    return float(spacing) if np.isfinite(spacing) else 4 * cell


def _block(patches: Patches, chosen: np.ndarray, angle: np.ndarray, links: np.ndarray, row_spacing: float) -> Block:
    """Walk outwards from the middle patch, so that directions agree in sign, even around a bend."""
    is_chosen = np.isin(np.arange(len(patches)), chosen)
    neighbours = _neighbour_lists(links[:, is_chosen[links].all(axis=0)], len(patches))
    centre, radius = patches.centre.tolist(), float(np.median(patches.radius[chosen]))
    smoothed = _smoothed(patches.centre[chosen], angle[chosen], radius)
    along = dict(zip(chosen.tolist(), np.exp(1j * smoothed).tolist()))
    order = [int(chosen[np.abs(patches.centre[chosen] - patches.centre[chosen].mean()).argmin()])]
    along[order[0]] *= 1 if (along[order[0]] * (1 + 1j)).real > 0 else -1  # Rows are numbered from the top or left.
    route = {order[0]: 0j}
    for patch in order:
        for other in neighbours[patch]:
            if other not in route:
                along[other] *= 1 if (along[other] / along[patch]).real > 0 else -1
                route[other] = route[patch] + (centre[other] - centre[patch]) / (along[other] + along[patch]) * 2
                order.append(other)
    angles, scores = _peaks(patches.scores[chosen])
    is_turned = np.abs(np.sin(angles - angle[chosen, None])) > 0.5
    is_grid = (scores * is_turned).max(axis=1).sum() > 0.8 * (scores * ~is_turned).max(axis=1).sum()
    directions, routes = (np.array([values[patch] for patch in order]) for values in (along, route))
    mean = directions.sum() / max(abs(directions.sum()), 1e-9)
    straight = (patches.centre[order] - centre[order[0]]) * mean.conjugate()
    if np.quantile(np.abs((straight - routes).imag), 0.9) < _STRAIGHT * row_spacing:
        directions, routes = np.full(len(order), mean), straight
    return Block(patches.centre[order], directions, routes, radius, row_spacing, bool(is_grid))


def _smoothed(places: np.ndarray, angle: np.ndarray, radius: float) -> np.ndarray:
    """Each angle from a plane through those near it. Unlike a mean, this is also right at the end of a bend."""
    near = Finder(places).several(places, 30)
    offsets = (places[near] - places[:, None]) / radius
    terms = np.stack([np.ones(near.shape), offsets.real, offsets.imag], axis=1)
    middle = np.angle(np.exp(2j * angle[near]).sum(axis=1)) / 2
    turns = np.angle(np.exp(2j * (angle[near] - middle[:, None]))) / 2
    normal = terms @ terms.transpose(0, 2, 1) + np.diag([0, 1.0, 1.0])
    return middle + np.linalg.solve(normal, terms @ turns[..., None])[:, 0, 0]


def _block_of_plants(plants: Finder, blocks: list[Block]) -> np.ndarray:
    """The nearest block. Where two meet, it is the one in whose direction the plant lines up with its neighbours."""
    positions = plants.positions
    owner = np.repeat(np.arange(len(blocks)), [len(block.places) for block in blocks])
    along = np.concatenate([block.along for block in blocks])
    places = np.concatenate([block.places for block in blocks])
    near = Finder(places).several(positions, 10 if len(blocks) > 1 else 1)
    is_far = np.abs(places[near[:, 0]] - positions) > _FARTHEST * max(block.radius for block in blocks)
    is_other = owner[near] != owner[near[:, :1]]
    block_of, border = owner[near[:, 0]], np.flatnonzero(is_other.any(axis=1))
    rivals = np.stack([near[border, 0], near[border, is_other[border].argmax(axis=1)]])
    around = plants.several(positions[border], 13)[:, 1:]
    offsets = positions[around] - positions[border, None]
    offsets /= 0.72 * np.abs(offsets[:, 5:6]).clip(1e-9)
    ours, theirs = (in_line(offsets / along[rival, None]).sum(axis=1) for rival in rivals)
    # Neighbours pool their evidence. Its sign says whether it is for the lower or the higher of two block numbers.
    side = np.sign(owner[rivals[0]] - owner[rivals[1]])
    evidence = np.zeros(len(positions))
    evidence[border] = side * (ours - theirs + 0.2)
    for _ in range(2):
        evidence[border] += evidence[around[:, :4]].mean(axis=1)
    block_of[border] = np.where(side * evidence[border] >= 0, *owner[rivals])
    return np.where(is_far, -1, block_of)
