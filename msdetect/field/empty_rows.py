"""Rows in which no plant stands."""

import numpy as np

from msdetect.field.lines import Lines
from msdetect.field.plane import ranks_in_runs
from msdetect.field.spans import EmptyRows, Status

_WIDE = 1.65  # In row spacings: two rows this far apart have room for another between them.


def rows_between(lines: Lines, row_spacing: float, status: Status) -> EmptyRows:
    """The rows that would fit between lines that lie far apart.

    They get `status`, unless such strips recur evenly. Those are paths between beds, or, if they are single rows
    among many, either tramlines or the work of a blocked planter unit.
    """
    apart = np.where(np.diff(lines.parcel) == 0, np.diff(lines.level) / row_spacing, np.inf)
    breaks = np.flatnonzero(apart >= _WIDE)
    runs = np.diff(np.r_[-1, breaks, len(lines) - 1])
    is_strip = np.isfinite(apart[breaks])
    guide, run, recurs = breaks[is_strip], runs[1:][is_strip], _recurs(apart[breaks], runs)[is_strip]
    rows = np.floor(apart[guide] - _WIDE + 1).astype(int)
    is_one_of_many = (np.abs(apart[guide] - 2) < 0.25) & (run >= 3)
    statuses = np.select([~recurs, is_one_of_many], [status, Status.UNCERTAIN], Status.UNSOWN)
    strip, rank = ranks_in_runs(rows)
    offset = (rank + 1) * (apart[guide] * row_spacing / (rows + 1))[strip]
    return EmptyRows(guide[strip], offset, lines.parcel[guide[strip]], statuses[strip])


def rows_beyond(lines: Lines, outer: np.ndarray, rows: np.ndarray, row_spacing: float, status: Status) -> EmptyRows:
    """So many `rows` below the first of some `outer` lines and above the second. Both are (2, n)."""
    edge, rank = ranks_in_runs(rows.ravel())
    guide, offset = outer.ravel()[edge], (rank + 1) * row_spacing * np.where(edge < outer.shape[1], -1, 1)
    return EmptyRows(guide, offset, lines.parcel[guide], np.full(len(guide), status))


def rows_of_bare_plots(plots: np.ndarray, low: np.ndarray, high: np.ndarray, row_spacing: float) -> EmptyRows:
    """The rows of plots with no plants, whose first and last rows should lie near `low` and `high`."""
    rows = np.rint((high - low) / row_spacing + 1).astype(int).clip(1)
    plot, rank = ranks_in_runs(rows)
    level = (low + high)[plot] / 2 + (rank - (rows[plot] - 1) / 2) * row_spacing
    return EmptyRows(np.full(len(plot), -1), level, plots[plot], np.full(len(plot), Status.MISSING))


def _recurs(widths: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """Which bare strips form a pattern, given the runs of rows around them. A width is infinite between parcels."""
    is_strip = np.isfinite(widths)
    is_even = is_strip & (runs[:-1] == runs[1:])
    if is_even.sum() >= max(2, 0.7 * is_strip.sum(), (1 + np.sum(~is_strip)) / 2):
        return is_even
    # Where the whole block does not follow one pattern, it takes three alike in succession.
    is_alike = np.abs(np.diff(np.where(is_even, widths, np.nan))) < 0.3
    return np.isin(np.arange(len(widths)), np.flatnonzero(is_alike[:-1] & is_alike[1:])[:, None] + np.arange(3))
