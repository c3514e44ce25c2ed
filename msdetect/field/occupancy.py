"""Which empty places can really be replanted: those on seen ground of their own block, with nothing growing there."""

import numpy as np
import shapely

from msdetect.field.appearance import Spots, looks_like_plants, on_track, under_canopy
from msdetect.field.open_ground import on_open_ground
from msdetect.field.plane import Finder, as_points, sample
from msdetect.field.planting import Field, Places, PlantedBlock
from msdetect.field.spans import Status
from msdetect.imagery.scene import Scene

_RARE = 0.002  # A gap is long if chance makes fewer than this share of the gaps longer.
_CLOSED = 0.15  # With less of the ground between its rows clear of crowns, a canopy is closed.
_EXAMPLES = 400  # Of plants, and of the ground between rows, from which their looks are learnt.


def doubt_open_ground(places: Places, blocks: list[PlantedBlock], field: Field) -> Places:
    """The places, with long gaps made uncertain where they lie on open ground. Plots leave no such doubt."""
    is_missing = places.status == Status.MISSING
    if field.plots is not None or not is_missing.any():
        return places
    is_bare = is_missing | (places.status == Status.UNCERTAIN)
    run = np.cumsum(~(is_bare & np.roll(is_bare, 1) & (places.line == np.roll(places.line, 1))))
    doubtful = run[places.status == Status.UNCERTAIN]  # One stretch of bare ground is all sure or all uncertain.
    lengths = np.bincount(run[is_missing], minlength=run[-1] + 1)
    miss_rate = np.clip(np.count_nonzero(lengths) / len(field.plants), 0.02, 0.9)
    is_long = is_missing & (lengths[run] > max(2, np.log(_RARE) / np.log(miss_rate)))
    if is_long.any():
        planted = np.r_[field.plants, places.position[is_missing & ~is_long]]
        # More room than one empty row leaves between its neighbours.
        clearance = max(np.hypot(1.1 * block.row_spacing, block.spacings[0] / 2) for block in blocks)
        is_open = on_open_ground(planted, places.position[is_long], clearance, field.is_seen)
        doubtful = np.r_[doubtful, run[is_long][is_open]]
    return places._replace(status=np.where(np.isin(run, doubtful), Status.UNCERTAIN, places.status))


def check_places(
    places: Places, blocks: list[PlantedBlock], field: Field, uncertain: Status, scene: Scene | None
) -> Places:
    """The places, with the empty ones checked against the sown ground, the crowns and the imagery.

    Uncertain places outside the sown ground get the status `uncertain`.
    """
    is_claimed, is_bare = (_empty_within(places, shape) for shape in (field.sown, field.bare))
    is_uncertain = (places.status == Status.UNCERTAIN) | (is_bare & (places.status == Status.UNSOWN))
    status = np.select([is_claimed, is_uncertain], [Status.MISSING, uncertain], places.status)
    empty = np.flatnonzero((status == Status.MISSING) | (status == Status.UNCERTAIN))
    if not len(empty):
        return places._replace(status=status)

    plants = Finder(field.plants)
    near = plants.several(places.position[empty], 6)
    offsets = as_points(field.plants[near] - places.position[empty, None]).reshape(*near.shape, 2)
    spacings = np.concatenate([np.minimum(block.spacings, block.row_spacing) for block in blocks])
    room = spacings[places.kind[empty]]
    is_covered = (np.linalg.norm(offsets / np.maximum(field.crowns[near], 0.3 * room[:, None, None]), axis=2) < 1).any(
        1
    )
    is_sown = field.is_seen(places.position[empty]) & _is_own_ground(places, empty, near[:, 0], room, blocks, field)
    if field.plots is None:  # On the imagery's very edge, the plants in a line are slivers of a neighbour's row.
        for way in (1, -1, 1j, -1j):
            is_sown &= field.is_seen(places.position[empty] + 0.12 * way * room)
    bare = np.flatnonzero(is_sown & ~is_covered)
    if scene is not None and len(bare):
        is_covered[bare], is_track = _look_at(scene, places, empty[bare], room[bare], blocks, field, plants)
        is_sown[bare[is_track & ~is_claimed[empty[bare]]]] = False
    status[empty[is_covered]] = np.where(status[empty[is_covered]] == Status.MISSING, Status.OVERGROWN, Status.UNSOWN)
    status[empty[~is_sown]] = Status.UNSOWN
    return places._replace(status=status)


def _empty_within(places: Places, shape: shapely.Geometry | None) -> np.ndarray:
    is_within = (places.plant < 0) & (shape is not None)
    shapely.prepare(shape)
    is_within[is_within] = shapely.intersects_xy(shape, as_points(places.position[is_within]))
    return is_within


def _is_own_ground(
    places: Places, empty: np.ndarray, nearest: np.ndarray, room: np.ndarray, blocks: list[PlantedBlock], field: Field
) -> np.ndarray:
    """Whether each empty place is in its own plot, and not among the plants of another block or another row."""
    position, has_plant = places.position[empty], places.plant >= 0
    place_of = np.full(len(field.plants), -1)
    place_of[places.plant[has_plant]] = np.flatnonzero(has_plant)
    other = place_of[nearest]
    row_spacing = np.array([block.row_spacing for block in blocks])[places.block[empty]]
    apart, is_end = np.abs(places.position[other] - position), ~places.is_between[empty]
    is_close = apart < np.where(is_end, 0.6, 0.4) * row_spacing
    is_close = np.where(places.line[other] == places.line[empty], is_end & (apart < 0.6 * room), is_close)
    is_beside_other_block = is_end & (places.block[other] != places.block[empty])
    if field.plots is None:
        return ~(is_close | is_beside_other_block) | (other < 0)
    is_own = ~(is_close | (is_beside_other_block & (field.plot[nearest] == places.parcel[empty]))) | (other < 0)
    shapely.prepare(field.plots)
    for side in (1j, -1j):  # A row on the plot's very edge has some of its plants outside.
        aside = position + side * 0.1 * row_spacing * places.heading[empty]
        is_own &= shapely.intersects_xy(field.plots[places.parcel[empty]], aside.real, aside.imag)
    return is_own


def _look_at(
    scene: Scene,
    places: Places,
    empty: np.ndarray,
    room: np.ndarray,
    blocks: list[PlantedBlock],
    field: Field,
    plants: Finder,
) -> tuple[np.ndarray, np.ndarray]:
    """Which of the empty places the imagery shows under foliage, and which on a track.

    Ground is sampled in the rows as well as between them, since a ridge or a film may look unlike the soil.
    """
    pairs = np.flatnonzero((places.status[:-1] == Status.PLANT) & (np.diff(places.line) == 0))
    chosen = pairs[sample(len(pairs), _EXAMPLES)]
    in_rows = (places.position[chosen] + places.position[chosen + 1]) / 2
    row_spacing = np.array([block.row_spacing for block in blocks])[places.block[chosen]]
    between_rows = in_rows + 0.5j * places.heading[chosen] * row_spacing
    side = np.median(field.radii) or 0.3 * min(blocks[0].spacings[0], blocks[0].row_spacing)
    grounds = []
    for at in (in_rows, between_rows):
        near = plants.several(at, 4)
        is_clear = (np.abs(field.plants[near] - at[:, None]) > field.radii[near] + side / 2).all(axis=1)
        if field.plots is not None:
            is_clear &= shapely.intersects_xy(field.plots[places.parcel[chosen]], at.real, at.imag)
        grounds.append(at[is_clear & field.is_seen(at)])
    is_covered, is_track = np.zeros((2, len(empty)), bool)
    if len(grounds[1]) < _CLOSED * len(chosen):
        is_covered = under_canopy(scene, places.position[empty], side)
    spots = Spots(scene, side)
    at_places, at_plants, *at_grounds = spots.colours_of(
        places.position[empty], field.plants[places.plant[chosen]], *grounds
    )
    is_covered |= looks_like_plants(at_places, at_plants, at_grounds)
    # Where plants stand closer than a wheel is wide, a track takes many places at once, and is found as a lane.
    if blocks[0].spacings[0] > blocks[0].row_spacing / 2:
        steps = places.heading[empty] * room
        is_track = on_track(spots, places.position[empty], steps, at_places, np.vstack(at_grounds))
    return is_covered, is_track
