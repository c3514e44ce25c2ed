"""How two flights' plants lie on each other, when they may disagree by more than a plant spacing."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from msdetect.field.plane import Finder, sample

Covers = Callable[[np.ndarray], np.ndarray]  # Whether a flight saw the ground at each of its own complex positions.

_MOST_TURN = np.radians(0.7)
_RIVALS = 8
_CERTAIN = 4.0  # Standard errors by which the best fit must beat every other.
_MOST_VOTES = 2_000_000


@dataclass(frozen=True, eq=False)
class _Fit:
    """Turns, scales and shifts; then bends as the nearest anchor does, since mosaics are not rigid."""

    turn: complex
    shift: complex
    anchors: Finder | None = None
    bends: np.ndarray | None = None

    def __call__(self, positions: np.ndarray) -> np.ndarray:
        moved = positions * self.turn + self.shift
        return moved if self.anchors is None or self.bends is None else moved + self.bends[self.anchors.nearest(moved)]

    def inverse(self) -> "_Fit":
        rigid = _Fit(1 / self.turn, -self.shift / self.turn)
        if self.anchors is None or self.bends is None:
            return rigid
        return replace(rigid, anchors=Finder(rigid(self.anchors.positions)), bends=-self.bends / self.turn)


@dataclass(frozen=True, eq=False)
class Alignment:
    forward: _Fit  # From the earlier flight's positions to the later one's.
    back: _Fit
    shift: complex  # At the middle of the plants.
    degrees: float
    radius: float  # Two aligned sightings this close are one plant.


def align(earlier: np.ndarray, later: np.ndarray, covers: tuple[Covers, Covers], reach: float = 0) -> Alignment | None:
    """None where no fit is clearly the best: the pattern is too regular, or the flights share too few plants.

    Rows repeat, so many shifts fit. Only the gaps, the edges and each plant's small error of place tell them apart.
    Shifts of `reach` are tried, and always those of a few plants.
    """
    # Plants die or emerge between flights, so those of the thinner stand are looked for in the other.
    is_reversed = covers[0](later).sum() < covers[1](earlier).sum()
    source, target, seen = (later, earlier, covers[0]) if is_reversed else (earlier, later, covers[1])
    source = source[seen(source)]
    if len(source) < 10:
        return None
    finder = Finder(target)
    some = target[sample(len(target), 2000)]
    step = float(np.median(np.abs(target[finder.several(some, 2)[:, 1]] - some)))
    if step == 0:
        return None
    middle = source[np.abs(source - source.mean()).argmin()]
    source = source[np.argsort(np.abs(source - middle))]
    reach = max(reach, 6 * step) + _MOST_TURN * np.abs(target - middle).max()

    turn = _turn(source, finder, step, reach)
    source = source[sample(len(source), 20_000)]
    turned = _Fit(turn, middle * (1 - turn))
    fits = [
        replace(turned, shift=turned.shift + shift) for shift in _likely_shifts(turned(source), finder, step, reach)
    ]
    fit = _clear_winner([_tighten(fit, source, finder, step) for fit in fits], source, finder, step, seen)
    if fit is None:
        return None
    fit = _bent(fit, source, finder, step)
    forward, back = (fit.inverse(), fit) if is_reversed else (fit, fit.inverse())
    errors = np.abs(_errors(fit(source), finder))
    radius = np.clip(4 * np.median(errors[errors < step / 2]), 0.25 * step, 0.7 * step)
    shift = middle * (forward.turn - 1) + forward.shift
    return Alignment(forward, back, complex(shift), float(np.angle(forward.turn, deg=True)), float(radius))


def _errors(moved: np.ndarray, target: Finder) -> np.ndarray:
    return target.positions[target.nearest(moved)] - moved


def _turn(outwards: np.ndarray, target: Finder, step: float, reach: float) -> complex:
    """Fit the first few plants, then ever more. A fit that is out by whole plants still has the right turn."""
    shifts = _likely_shifts(outwards[:300], target, step, reach)
    fit, size = _Fit(1, shifts[0] if len(shifts) else 0), 100
    while size < len(outwards):
        size *= 3
        fit = _tighten(fit, outwards[sample(min(size, len(outwards)), 3000)], target, step)
    return fit.turn


def _likely_shifts(source: np.ndarray, target: Finder, step: float, reach: float) -> np.ndarray:
    """The commonest offsets from one flight's plants to the other's, best first."""
    crowd = len(target.close_pairs(source[sample(len(source), 20)], reach)[0]) / 20
    source = source[sample(len(source), int(_MOST_VOTES / (crowd + 100)) + 1)]
    first, second = target.close_pairs(source, reach)
    cell = max(step / 12, reach / 750)
    half = int(reach / cell) + 1
    offsets = (target.positions[second] - source[first]) / cell + half * (1 + 1j)
    cells = np.rint(offsets.imag).astype(int) * (2 * half + 1) + np.rint(offsets.real).astype(int)
    votes = np.bincount(cells, minlength=(2 * half + 1) ** 2).reshape(2 * half + 1, -1)
    votes = cv2.GaussianBlur(votes.astype(float), (0, 0), 1.5)
    y, x = np.nonzero((votes == cv2.dilate(votes, np.ones((11, 11), np.uint8))) & (votes > 0))
    return ((x - half + 1j * (y - half)) * cell)[np.argsort(-votes[y, x])[:_RIVALS]]


def _tighten(fit: _Fit, source: np.ndarray, target: Finder, step: float) -> _Fit:
    """Least squares on the pairs that are close, a few times over."""
    for _ in range(3):
        moved = fit(source)
        errors = _errors(moved, target)
        is_close = np.abs(errors) < 0.35 * step
        if is_close.sum() < 5:
            break
        here, there = source[is_close], (moved + errors)[is_close]
        spread = here - here.mean()
        turn = np.vdot(spread, there - there.mean()) / np.vdot(spread, spread).real.clip(1e-12)
        fit = _Fit(turn, there.mean() - turn * here.mean())
    return fit


def _clear_winner(fits: list[_Fit], source: np.ndarray, target: Finder, step: float, seen: Covers) -> _Fit | None:
    """Compare fits plant by plant, on ground that both put in view, so that more overlap earns nothing."""
    if not fits:
        return None
    moved = np.array([fit(source) for fit in fits])
    errors = np.abs([_errors(positions, target) for positions in moved])
    in_view = np.array([seen(positions) for positions in moved])
    blur = np.clip(1.5 * np.median(errors, axis=1).min(), 0.05 * step, 0.25 * step)
    scores = np.exp(-0.5 * (errors / blur) ** 2)
    best = int(np.argmax((scores * in_view).sum(axis=1) / (in_view.sum(axis=1) + 1)))
    is_rival = np.abs(moved - moved[best]).mean(axis=1) > 0.4 * step
    leads = ((scores[best] - scores) * (in_view & in_view[best]))[is_rival]
    is_clear = leads.sum(axis=1) > _CERTAIN * np.sqrt((leads**2).sum(axis=1) + 1)
    return fits[best] if is_rival.any() and is_clear.all() else None


def _bent(fit: _Fit, source: np.ndarray, target: Finder, step: float) -> _Fit:
    moved = fit(source)
    anchors = Finder(moved[sample(len(moved), 2000)])
    bends = np.zeros(len(anchors.positions), complex)
    around, host = Finder(moved).several(anchors.positions, 50), anchors.nearest(moved)
    for _ in range(3):
        errors = _errors(moved + bends[host], target)
        is_close = (np.abs(errors) < 0.4 * step)[around]
        bends = ((bends[host] + errors)[around] * is_close).sum(axis=1) / (is_close.sum(axis=1) + 1)
    return replace(fit, anchors=anchors, bends=bends)
