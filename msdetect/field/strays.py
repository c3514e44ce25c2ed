"""Plants that line up without being a row: weeds in line by chance, and trees set between the rows."""

import numpy as np

from msdetect.field.lines import Lines
from msdetect.field.row_ends import places_to_neighbours, shortfalls
from msdetect.field.spacing import empty_places

_THIN, _PART_FILLED = 0.25, 0.75  # Of the share of places that have a plant in the usual line.
_RARE_GAP = 0.03  # The chance of a gap so long.
_OUT_OF_STEP = 0.12  # In row spacings.


def chance_lines(lines: Lines, spacing: np.ndarray, row_spacing: float, track: np.ndarray) -> np.ndarray:
    """The thin lines that are no rows: those outside the others, or not a whole number of rows from them.

    `track` numbers the rows across all plots. A line is a row if its track is full in another plot.
    """
    is_thin = ~np.isin(track, track[_fullness(lines, spacing) >= _THIN])
    thin, full = np.flatnonzero(is_thin), np.flatnonzero(~is_thin)
    after = np.searchsorted(full, thin)
    beside = full[np.stack([after - 1, after]).clip(0, len(full) - 1)]
    rows_away = (lines.level[beside] - lines.level[thin]) / row_spacing * np.array([[-1], [1]])
    is_inside = ((lines.parcel[beside] == lines.parcel[thin]) & (rows_away > 0.7)).all(axis=0)
    return thin[~is_inside | (np.abs(rows_away - np.rint(rows_away)).min(axis=0) > _OUT_OF_STEP)]


def stray_ends(lines: Lines, spacing: np.ndarray) -> np.ndarray:
    """The last plants of lines that stand after a rare gap, beyond their neighbours: weeds on a headland."""
    ends = lines.ends
    gaps = lines.distances[ends - np.array([[0], [1]])] / spacing[ends]
    is_rare = lines.miss_rate(spacing) ** empty_places(gaps) < _RARE_GAP
    return ends[is_rare & (shortfalls(lines, spacing) < -np.maximum(0.9, gaps / 3))]


def interplanted_lines(lines: Lines, spacing: np.ndarray, row_spacing: float) -> np.ndarray:
    """The partly filled lines that are squeezed in beside a fuller one. Nobody meant to fill their other places."""
    fullness, each = _fullness(lines, spacing), np.arange(len(lines))
    is_squeezed = np.zeros(len(lines), bool)
    for side in (-1, 1):
        other, exists = lines.beside(each, side)
        is_close = np.abs(lines.level[other] - lines.level) < 0.7 * np.maximum(row_spacing, spacing[lines.first])
        is_squeezed |= exists & is_close & (fullness[other] > fullness)
    return np.flatnonzero(is_squeezed & (fullness < _PART_FILLED))


def _fullness(lines: Lines, spacing: np.ndarray) -> np.ndarray:
    """The share of each line's places that have a plant, over that share in the line of the median plant."""
    places = np.bincount(lines.line, np.nan_to_num(lines.distances / spacing, nan=1))
    plants = np.bincount(lines.line)
    shares = plants / (places + places_to_neighbours(lines, spacing).sum(axis=0))
    # A short, dense line is a row whose ends have failed.
    shares = np.maximum(shares, (plants > 3) * plants / places)
    return shares / np.median(shares[lines.line])
