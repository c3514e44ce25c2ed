"""Lanes, which are gaps that line up across the rows, and the beds between them."""

from dataclasses import dataclass

import numpy as np

from msdetect.field.lines import Lines
from msdetect.field.plane import chunks, groups

_SLOPES = np.tan(np.radians(np.arange(-60, 61, 6)))  # At which a lane may cross the rows.
_PLAY = 0.05  # Half the step between two slopes.
_CLEAR = 0.2  # A lane keeps this share of a gap's length free on each side of its middle.
_ALIKE = 1.8  # Gaps that are this many times longer belong to a failed patch, and are no evidence of a lane.
_SURPRISE = 4.0  # A lane is e ** this many times less likely than the likeliest that chance gives in the whole block.
_LONG_LANE = 10  # Rows each way. A lane this long, and longer than wide, need not reach the side of the field.
_WIDEST_SKIP = 5  # In row spacings. After this much ground without rows, the field has ended.


@dataclass(frozen=True, eq=False)
class _Walk:
    """Straight lines from the middles of gaps to one side, for as long as they pass between the plants."""

    rows: np.ndarray  # How many each passed through a gap of about its own length, less those that stopped it.
    is_through: np.ndarray  # No plant stopped it.
    walker: np.ndarray  # This and the next three have a value for each row that was passed.
    line: np.ndarray
    along: np.ndarray
    is_hit: np.ndarray  # A plant stands there.


def lane_widths(lines: Lines, spacing: np.ndarray, row_spacing: float, fewest_rows: int) -> np.ndarray:
    """For each plant, the width of the lane that follows it in its row; infinite if none does.

    A lane is a straight strip, free of plants, that crosses at least `fewest_rows` rows, and more than chance allows.
    """
    is_gap = lines.distances > 1.5 * np.maximum(spacing, np.nanmedian(lines.distances))
    widths, gaps = np.full(len(spacing), np.inf), np.flatnonzero(is_gap)
    least = np.log(max(len(gaps), 1)) + _SURPRISE
    clearance = np.maximum(_CLEAR * lines.distances[gaps], 0.65 * spacing[gaps])
    chance = _chance_of_passing(lines.distances, clearance, _PLAY * row_spacing)
    own_share = (lines.distances[gaps] - 2 * clearance) / np.nansum(lines.distances)
    for part in chunks(len(gaps), 1 << 12):
        gap, clear, usual, own = (np.repeat(of[part], len(_SLOPES)) for of in (gaps, clearance, chance, own_share))
        slope = np.tile(_SLOPES, len(gaps[part]))
        left, right = (_walk(lines, gap, slope, clear, side, row_spacing) for side in (-1, 1))
        rows = left.rows + right.rows
        # In a small field, a lane's own gaps are much of all gaps, and would make it look like chance.
        per_row = -np.log(np.maximum(usual - rows * own, usual / 2))
        is_along = left.is_through & right.is_through & (rows + 1 >= fewest_rows) & (rows * per_row > least)
        np.minimum.at(widths, gap[is_along], lines.distances[gap[is_along]])
        for walk in (left, right):
            passed = is_along[walk.walker]
            walker = walk.walker[passed]
            for shift in (-0.8, 0, 0.8):  # Both sides of a weed that stands in the lane.
                crossed = lines.plant_before(walk.line[passed], walk.along[passed] + shift * clear[walker])
                width = lines.distances[gap[walker]]
                is_part = ~walk.is_hit[passed] | (lines.distances[crossed] < 0.7 * width)
                np.minimum.at(widths, crossed[is_part], width[is_part])
    return np.where(is_gap, widths, np.inf)


def find_beds(lines: Lines, is_lane: np.ndarray) -> np.ndarray:
    """Each plant's bed: the stretches of row that lie side by side between lanes."""
    ends = np.flatnonzero(is_lane | np.isnan(lines.distances))
    starts = np.r_[0, ends[:-1] + 1]
    stretch = np.repeat(np.arange(len(ends)), ends - starts + 1)
    middle, links = (lines.along[starts] + lines.along[ends]) / 2, []
    for side in (-1, 1):
        seeking = np.arange(len(ends))
        for away in range(1, 2 * _LONG_LANE):
            line, exists = lines.beside(lines.line[starts[seeking]], side * away)
            other = stretch[lines.plant_before(line, middle[seeking])]
            meets = (
                exists & (lines.along[starts[other]] <= middle[seeking]) & (middle[seeking] <= lines.along[ends[other]])
            )
            links.append(np.stack([seeking[meets], other[meets]]))
            seeking = seeking[exists & ~meets]
    return groups(len(ends), *np.hstack(links))[stretch]


def _chance_of_passing(distances: np.ndarray, clearance: np.ndarray, play: float) -> np.ndarray:
    """How often a line across a row, at a place picked at random, can keep each clearance from the plants."""
    ordered = np.sort(distances[np.isfinite(distances)])
    beyond, first = np.r_[np.cumsum(ordered[::-1])[::-1], 0], np.searchsorted(ordered, 2 * clearance)
    return ((beyond[first] - 2 * (clearance - play) * (len(ordered) - first)) / beyond[0]).clip(0.01)


def _walk(lines: Lines, gap: np.ndarray, slope: np.ndarray, clear: np.ndarray, side: int, row_spacing: float) -> _Walk:
    start, middle = lines.line[gap], lines.along[gap] + lines.distances[gap] / 2
    (rows, alike, stops), reached = np.zeros((3, len(gap)), int), np.zeros(len(gap))
    is_through = np.ones(len(gap), bool)
    longest = np.maximum(_LONG_LANE, 2 * lines.distances[gap] / row_spacing)
    live, passed, away = np.arange(len(gap)), [], 0
    while len(live):
        away += 1
        line, exists = lines.beside(start[live], side * away)
        aside = lines.level[line] - lines.level[start[live]]
        exists &= np.abs(aside - reached[live]) < _WIDEST_SKIP * row_spacing
        live, line, aside = live[exists], line[exists], aside[exists]
        along = middle[live] + slope[live] * aside
        before = lines.plant_before(line, along)
        behind, ahead = along - lines.along[before], lines.along[before] + lines.distances[before] - along
        # The line may bend a little to keep clear, since its slope is one of few, and lanes are not quite straight.
        play = _PLAY * np.abs(aside - reached[live]).clip(max=row_spacing) * ((behind > 0) & (ahead > 0))
        move = np.nan_to_num((clear[live] - behind).clip(0) - (clear[live] - ahead).clip(0)).clip(-play, play) * 1.001
        middle[live] += move
        along, behind, ahead = along + move, behind + move, ahead - move
        is_hit = np.fmin(np.abs(behind), np.abs(ahead)) < clear[live]
        is_in_row = (behind > 0) & (ahead > 0)
        stops[live] += is_hit
        # One row in five may have a weed in the lane, but not the first.
        is_through[live] = stops[live] <= (rows[live] + 4) // 5
        rows[live] += is_in_row & ~is_hit
        alike[live] += is_in_row & ~is_hit & (lines.distances[before] < _ALIKE * lines.distances[gap[live]])
        reached[live[is_in_row]] = aside[is_in_row]
        is_kept = is_in_row & is_through[live]
        passed.append((live[is_kept], line[is_kept], along[is_kept], is_hit[is_kept]))
        live = live[is_through[live] & (rows[live] < longest[live])]
    return _Walk(alike - stops, is_through, *map(np.concatenate, zip(*passed)))
