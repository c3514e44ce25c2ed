"""The spacings at which a block was planted, from the distances between neighbours in its rows.

A distance is a whole number of spacings, plus an error; each place is empty with some chance; and a few plants are
doubles or strays. The spacings are those that make the distances most likely, so that they hold in a poor stand too.
"""

from functools import cache

import numpy as np

from msdetect.field.plane import ranks_in_runs, sample

_STEP = 0.03  # Distances and spacings are binned by their logarithm, in steps of this.
_REACH = 100  # Bins on each side of the median distance.
_TRIED = np.arange(-60, 45)  # The bins that are tried as the spacing.
_MISS_RATES, _ERRORS = (0.03, 0.15, 0.4, 0.65), (0.06, 0.11, 0.18, 0.3)  # Errors are in spacings.
_PIECE = 24  # Distances in a piece of row that may have a spacing of its own.
_SWITCH_COST = 8.0  # In log-likelihood: the evidence that a change of spacing needs.
_LONGEST_SEQUENCE = 400
_MOST_SPACINGS = 8


def find_spacings(distances: np.ndarray, parcel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The spacings, commonest first, and the index of each plant's spacing.

    `distances` go from each plant to the next, row by row, with NaN at the end of a row. `parcel` is each plant's.
    """
    known = np.flatnonzero(distances > 0)
    median = np.median(distances[known])
    bins = np.rint(np.log(distances[known] / median) / _STEP).clip(-_REACH, _REACH).astype(int) + _REACH
    piece = _cut(parcel[known], _PIECE)
    chosen = sample(piece[-1] + 1, 1500)
    is_chosen = np.isin(piece, chosen)
    tallies = np.zeros((len(chosen), 2 * _REACH + 1), np.float32)
    np.add.at(tallies, (np.searchsorted(chosen, piece[is_chosen]), bins[is_chosen]), 1)
    of_pieces = np.tensordot(tallies, _log_likelihoods(), 1)
    models = _choose_models(of_pieces.max(axis=3))

    kind = np.zeros(len(known), int)
    if len(models) > 1:
        # Each miss rate is as likely as the pieces show it to be.
        rates = np.bincount(of_pieces.max(axis=(1, 2)).argmax(axis=1), minlength=len(_MISS_RATES)) / len(chosen) + 0.01
        fits = np.log([np.exp(_log_likelihoods()[:, tried, error]) @ rates for tried, error in models]).T
        is_row_start = np.r_[True, np.diff(known) > 1]
        kind = _likeliest_path(fits[bins], _cut(parcel[known], _LONGEST_SEQUENCE), is_row_start)
    used, kind = np.unique(kind, return_inverse=True)
    rough = median * np.exp(_STEP * _TRIED[[models[number][0] for number in used]])
    spacings = np.array([_refined(distances[known[kind == number]], guess) for number, guess in enumerate(rough)])
    return spacings, kind[(np.searchsorted(known, np.arange(len(distances)), "right") - 1).clip(0)]


def corrected_ratios(ratios: np.ndarray) -> np.ndarray:
    """Distances over the spacing, after allowing for plants that stand off their places.

    Such a plant lengthens the distance on one side by what it takes from the other. How far that holds is measured:
    it does for a planter that keeps time, and not for one that measures from the last plant.
    """
    has_extra = ratios + np.roll(ratios, -1) < 1.4  # A double or a weed splits one distance in two.
    is_clean = np.isfinite(ratios) & ~has_extra & ~np.roll(has_extra, 1)
    errors = np.where(is_clean, ratios - np.rint(ratios).clip(1), 0)
    beside = np.roll(errors, 1) + np.roll(errors, -1)
    slope = np.clip(errors @ beside / (beside @ beside + 1), -0.5, 0)
    return np.where(ratios > 1, ratios - slope * beside, ratios)


def empty_places(ratios: np.ndarray) -> np.ndarray:
    """How many places lie between two plants that are this many spacings apart: none up to 1.5, one up to 2.5."""
    return np.ceil(np.nan_to_num(ratios) - 1.5 - 1e-6).clip(0).astype(int)


def _cut(parcel: np.ndarray, length: int) -> np.ndarray:
    """Number runs of about `length` items, none of which spans two parcels."""
    sizes = np.diff(np.flatnonzero(np.r_[True, np.diff(parcel) != 0, True]))
    run, rank = ranks_in_runs(sizes)
    parts = np.rint(sizes / length).astype(int).clip(1)
    return (np.cumsum(parts) - parts)[run] + rank * parts[run] // sizes[run]


@cache
def _log_likelihoods() -> np.ndarray:
    """Of each bin of distances, for each spacing tried, error and miss rate."""
    shifts = np.arange(-_REACH - _TRIED[-1], _REACH - _TRIED[0] + 1)
    ratio = np.exp(_STEP * shifts)[:, None, None, None]
    error, miss, places = np.array(_ERRORS)[:, None, None], np.array(_MISS_RATES)[:, None], np.arange(1, 16)
    spread = error * places**0.3
    bells = np.exp(-0.5 * ((ratio - places) / spread) ** 2) / (spread * np.sqrt(2 * np.pi))
    in_step = (bells * (1 - miss) * miss ** (places - 1)).sum(axis=3, keepdims=True)
    density = 0.9 * in_step + 0.07 * (ratio < 1) + 0.03 / (1 + ratio) ** 2
    table = np.log(density * ratio)[..., 0].astype(np.float32)
    return table[np.arange(-_REACH, _REACH + 1)[:, None] - _TRIED - shifts[0]]


def _choose_models(fits: np.ndarray) -> list[tuple[int, int]]:
    """Add spacings, each with its error, while some pieces fit one much better than they fit those before."""
    # The first is the one that the most pieces agree on: a piece that it fits badly counts no more than the switch.
    support = np.maximum(fits - fits.max(axis=(1, 2), keepdims=True), -_SWITCH_COST).sum(axis=0)
    models: list[tuple[int, int]] = []
    best = np.full(len(fits), -np.inf)
    while support.max() != 0 or not models:
        tried, error = np.unravel_index(support.argmax(), support.shape)
        models.append((int(tried), int(error)))
        best = np.maximum(best, fits[:, tried].max(axis=1))
        fits[:, np.abs(_TRIED - _TRIED[tried]) * _STEP < 0.14] = -np.inf
        fits[:, :, max(models[0][1], 1) + 1 :] = -np.inf  # A jumble of strays is no spacing of its own.
        support = (fits - best[:, None, None] - _SWITCH_COST).clip(0).sum(axis=0)
        if len(models) == _MOST_SPACINGS or support.max() < 0.01 * len(fits):
            break
    return models


def _likeliest_path(fits: np.ndarray, sequence: np.ndarray, is_row_start: np.ndarray) -> np.ndarray:
    """The model of each distance, by the Viterbi algorithm, for all sequences at once."""
    starts = np.flatnonzero(np.r_[True, np.diff(sequence) > 0])
    lengths = np.bincount(sequence)
    at_start = _SWITCH_COST * np.where(
        np.arange(fits.shape[1]) > 0, 0.75, 0.1
    )  # A row may well have the usual spacing.
    totals = np.tile(-at_start, (len(starts), 1))
    came_from = np.empty(fits.shape, np.int8)
    for step in range(lengths.max()):
        live = np.flatnonzero(lengths > step)
        item, so_far = starts[live] + step, totals[live]
        switched = so_far.max(axis=1, keepdims=True) - np.where(is_row_start[item, None], at_start, _SWITCH_COST)
        came_from[item] = np.where(switched > so_far, so_far.argmax(axis=1, keepdims=True), np.arange(fits.shape[1]))
        totals[live] = np.maximum(so_far, switched) + fits[item]
    path, model = np.empty(len(fits), int), totals.argmax(axis=1)
    for step in reversed(range(lengths.max())):
        live = np.flatnonzero(lengths > step)
        path[starts[live] + step] = model[live]
        model[live] = came_from[starts[live] + step, model[live]]
    return path


def _refined(distances: np.ndarray, spacing: float) -> float:
    """The summed length of the short distances over the number of spacings in them."""
    for _ in range(4):
        places = np.rint(distances / spacing)
        is_short = (places >= 1) & (places <= 3)
        if is_short.any():
            spacing = distances[is_short].sum() / places[is_short].sum()
    return float(spacing)
