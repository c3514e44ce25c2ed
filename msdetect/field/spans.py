"""Stretches of row that have no plants, in a block's straightened coordinates."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from msdetect.field.lines import Lines
from msdetect.field.plane import ranks_in_runs
from msdetect.field.spacing import corrected_ratios, empty_places


class Status(IntEnum):
    """What a place in a row holds."""

    PLANT = 0
    MISSING = 1
    OVERGROWN = 2  # No counted plant, but a crown or other foliage.
    UNCERTAIN = 3  # Bare ground that may have failed, or may never have been sown.
    UNSOWN = 4  # A lane or an alley, or ground that was not seen.


class Spans(NamedTuple):
    """Stretches of row without plants. Places divide each evenly; its two ends are not among them."""

    row: np.ndarray
    before: np.ndarray
    after: np.ndarray
    ratio: np.ndarray  # Its length in spacings.
    plant: np.ndarray  # The plant of the lines whose spacing it has.
    status: np.ndarray

    @classmethod
    def join(cls, *parts: "Spans") -> "Spans":
        whole = cls(*map(np.concatenate, zip(*parts)))
        return cls(*(values[whole.ratio > 1] for values in whole))


class EmptyRows(NamedTuple):
    """Rows with no plants. Each runs beside a line, its guide."""

    guide: np.ndarray  # -1 in a plot with no plants, whose rows run along x.
    offset: np.ndarray  # Across the rows, from the guide or from the x axis.
    parcel: np.ndarray
    status: np.ndarray

    @classmethod
    def join(cls, *parts: "EmptyRows") -> "EmptyRows":
        return cls(*map(np.concatenate, zip(*parts)))

    def level(self, lines: Lines) -> np.ndarray:
        return np.r_[lines.level, 0][self.guide] + self.offset


@dataclass(frozen=True, eq=False)
class Planting:
    """A block's rows. The first are its lines, and the rest have no plants."""

    lines: Lines
    guide: np.ndarray  # This and the next two have a value for each row: the line that it runs beside (or -1),
    offset: np.ndarray  # how far from that (or from the x axis),
    parcel: np.ndarray  # and its plot or bed.
    spans: Spans

    @classmethod
    def of(cls, lines: Lines, empty: EmptyRows, *spans: Spans) -> "Planting":
        guide, offset = np.r_[np.arange(len(lines)), empty.guide], np.r_[np.zeros(len(lines)), empty.offset]
        return cls(lines, guide, offset, np.r_[lines.parcel, empty.parcel], Spans.join(*spans))

    def places(self, stretch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The span and the position of each empty place, with each span's spacing `stretch` times its own."""
        numbers = empty_places(self.spans.ratio / stretch)
        span, rank = ranks_in_runs(numbers)
        before, after, row = self.spans.before[span], self.spans.after[span], self.spans.row[span]
        along = before + (after - before) * (rank + 1) / (numbers[span] + 1)
        across = np.where(self.guide[row] < 0, 0, self.lines.across_at(self.guide[row].clip(0), along))
        return span, along + 1j * (across + self.offset[row])


def between_plants(lines: Lines, spacing: np.ndarray, status: np.ndarray) -> Spans:
    """The span after each plant. `spacing` and `status` have one value a plant."""
    ratios = corrected_ratios(lines.distances / spacing)
    return Spans(lines.line, lines.along, lines.along + lines.distances, ratios, np.arange(len(spacing)), status)


def beyond_ends(lines: Lines, spacing: np.ndarray, skipped: np.ndarray, reached: np.ndarray, status: Status) -> Spans:
    """The places before and after each line, from number `skipped` + 1 to number `reached`. Both are (2, lines)."""
    plant = lines.ends
    pitch = spacing[plant] * np.array([[-1], [1]])
    before, after = np.sort([lines.along[plant] + pitch * skipped, lines.along[plant] + pitch * (reached + 1)], axis=0)
    parts = lines.line[plant], before, after, reached - skipped + 1.0, plant, np.full(plant.shape, status)
    return Spans(*(part.ravel() for part in parts))


def along_empty_rows(lines: Lines, spacing: np.ndarray, rows: EmptyRows, first: np.ndarray, last: np.ndarray) -> Spans:
    """The places of each empty row, from position `first` along it to position `last`."""
    plant = np.where(rows.guide < 0, np.argmin(np.abs(spacing - np.median(spacing))), lines.first[rows.guide])
    before, after = first - spacing[plant], last + spacing[plant]
    return Spans(
        len(lines) + np.arange(len(plant)), before, after, (after - before) / spacing[plant], plant, rows.status
    )
