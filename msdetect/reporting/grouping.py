"""Which results are dates of one field, and which are different fields."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.count import Count
from msdetect.core.errors import listed
from msdetect.core.grid import LONGITUDE_LATITUDE
from msdetect.core.notes import inform, warn
from msdetect.field.ground import within
from msdetect.field.scouting import is_placed_photograph
from msdetect.field.survival import follow, pair
from msdetect.reporting.inputs import Result

_SAME_FIELD = 0.5  # The share of the smaller ground that two flights of one field have in common,
_SAME_FIELD_IF_DATED = 0.1  # or this share, if their dates are known to differ.
_SLIVER = 0.02  # Neighbouring parcels may share this much without being cut.


@dataclass(frozen=True)
class Field:
    """The counts of one field, in date order. Each label is a date, or else a result's name."""

    name: str
    labels: list[str]
    counts: list[Count]


def as_fields(results: Sequence[Result], combine: str | None, are_named: bool) -> list[Field]:
    """Sort results into fields, whose totals can be added up. `combine` is the user's word: "dates" or "scenes".

    Otherwise results are dates of one field where they share their ground. Images with no georeference are so only
    if they `are_named` one by one and their plants stand in the same pattern.
    """
    if combine == "scenes" or len(results) == 1:
        groups = [[result] for result in results]
    elif combine == "dates" or (are_named and _show_the_same_plants([result.count for result in results])):
        groups = [list(results)]
    else:
        groups = _by_ground(results)
    fields = [_in_date_order(group) for group in groups]
    names = _distinct([field.name for field in fields])
    fields = [replace(field, name=name) for field, name in zip(fields, names)]
    return fields if combine or len(fields) == 1 else _each_ground_once(fields)


def _show_the_same_plants(counts: list[Count]) -> bool:
    if any(count.grid.crs for count in counts):
        return False
    fates = (follow(pair(counts[0], count)) for count in counts[1:])
    return all(one and len(one.survived) > min(len(one.lost), len(one.new)) for one in fates)


def _by_ground(results: Sequence[Result]) -> list[list[Result]]:
    grounds = _Grounds([result.count for result in results])
    groups: dict[int, list[int]] = {}
    for number, result in enumerate(results):
        shares = grounds.shared_with_earlier(number)
        first = next(
            (n for n in shares if n in groups and _is_one_field(results[n].count, result.count, shares[n])), number
        )
        groups.setdefault(first, []).append(number)
    by_size = (sorted(group, key=lambda number: -grounds.shapes[number].area) for group in groups.values())
    return [[results[number] for number in sorted(_without_recounts(group, results))] for group in by_size]


def _is_one_field(first: Count, second: Count, share: float) -> bool:
    if is_placed_photograph(first) or is_placed_photograph(second):  # A flight's photographs overlap by design.
        return first.signature == second.signature
    is_other_date = first.date and second.date and first.date != second.date
    return share >= (_SAME_FIELD_IF_DATED if is_other_date else _SAME_FIELD)


def _without_recounts(largest_first: list[int], results: Sequence[Result]) -> list[int]:
    """Of several counts of one scene, only the one that covers the most."""
    kept: dict[object, int] = {}
    for number in largest_first:
        if (other := kept.setdefault(results[number].count.signature or number, number)) != number:
            inform(
                "recount-left-out",
                "{result} is left out, because {other} is a count of the same imagery and ground.",
                result=results[number].name,
                other=results[other].name,
            )
    return list(kept.values())


def _in_date_order(results: list[Result]) -> Field:
    dates = [result.count.date or "" for result in results]
    if all(dates) and len(set(dates)) == len(dates):
        results, labels = [results[number] for number in np.argsort(dates)], sorted(dates)
    else:
        labels = _distinct([result.name for result in results])
        if len(results) > 1:
            warn(
                "dates-unknown",
                "{results} are taken as dates of one field in this order, because not all have a date of their own.",
                results=listed(labels),
            )
    return Field(results[-1].name, labels, [result.count for result in results])


def _distinct(names: list[str]) -> list[str]:
    if len({name.casefold() for name in names}) == len(names):
        return names
    return [f"{name}_{number}" for number, name in enumerate(names, 1)]


def _each_ground_once(fields: list[Field]) -> list[Field]:
    """Ground that several fields share stays in the first of them. Photographs stay whole: GPS is too rough."""
    grounds, kept, cut = _Grounds([field.counts[-1] for field in fields]), [], []
    for number, field in enumerate(fields):
        whole, is_photograph = grounds.shapes[number], is_placed_photograph(field.counts[-1])
        earlier = [] if is_photograph else list(grounds.shared_with_earlier(number))
        rest = whole - shapely.union_all([shapely.Polygon(), *grounds.shapes[earlier]])
        if rest.area >= (1 - _SLIVER) * whole.area:
            kept.append(field)
            continue
        cut.append(field.name)
        if rest.area > _SLIVER * whole.area:
            count = field.counts[-1]
            crs = LONGITUDE_LATITUDE if count.grid.is_on_earth else count.grid.crs
            kept.append(replace(field, counts=[*field.counts[:-1], within(count, Areas.of([rest], crs))]))
    if cut:
        warn(
            "scenes-share-ground",
            "{scenes} overlap earlier scenes. The shared ground is counted once, in the first scene that has it.",
            scenes=listed(cut),
        )
    return kept


class _Grounds:
    """The ground of some counts: in degrees where it is on Earth, else in a local CRS or the image's own pixels."""

    def __init__(self, counts: Sequence[Count]) -> None:
        self._frames = [
            True if count.grid.is_on_earth else count.grid.crs or (count.source, count.tiles) for count in counts
        ]
        self.shapes = shapely.make_valid(np.array([self._outline(count) for count in counts]))
        self._tree = shapely.STRtree(self.shapes)

    def shared_with_earlier(self, number: int) -> dict[int, float]:
        """For each earlier count that this one touches, how much of the smaller of the two they share."""
        shape = self.shapes[number]
        near = sorted(
            n for n in self._tree.query(shape).tolist() if n < number and self._frames[n] == self._frames[number]
        )
        shared = shapely.area(shapely.intersection(shape, self.shapes[near]))
        return dict(zip(near, (shared / np.minimum(shapely.area(self.shapes[near]), shape.area)).tolist()))

    @staticmethod
    def _outline(count: Count) -> shapely.Geometry:
        grid, ground = count.grid, count.covered.union()
        if grid.crs is None:
            return ground
        return shapely.transform(ground, lambda xy: grid.to_map(xy, LONGITUDE_LATITUDE if grid.is_on_earth else None))
