"""The smooth displacement between two images in memory, found from coarse to fine."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from msdetect.rasters.warp import Shifts, lattice
from msdetect.registration.matching import Matches, match, spectra
from msdetect.registration.smoothing import fit_surface, resample, with_support

CELL = 16
_CLEAR = 1.35
_SETTLED = 0.75  # A pass that moves the field by less than this many of its own pixels is not repeated.
_GOOD_PX = 0.15
_LOST_PX = 2.0


class _Pass(NamedTuple):
    factor: int  # The images are reduced by this. `patch` and `step` are in the reduced pixels.
    patch: int
    step: int
    repeats: int = 1
    stiffness: float = 0.05
    phase: float = 0.5


# Wide patches see many rows at once and cannot slip by one; each later pass only corrects the one before.
_ROUGH = (_Pass(8, 64, 32, 2), _Pass(4, 64, 32, 4), _Pass(2, 48, 64, 2), _Pass(1, 64, 128))
_FINE = (_Pass(2, 48, 32, 4), _Pass(1, 64, 64, 2, stiffness=0.1))
_CHECK = _Pass(1, 64, 128, phase=0.125)  # Centred where no pass above has a node.


class Pyramid:
    """A float32 image, NaN where it has no data, and its reductions."""

    def __init__(self, image: np.ndarray) -> None:
        below, right = (-side % CELL for side in image.shape)
        image = cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT, value=np.nan)
        self.levels = {1: image}
        for factor in (2, 4, 8):
            self.levels[factor] = cv2.resize(self.levels[factor // 2], None, fx=0.5, fy=0.5)
        self._spectra: dict[_Pass, np.ndarray] = {}

    def spectra(self, stage: _Pass) -> np.ndarray:
        if stage not in self._spectra:
            self._spectra[stage] = spectra(self.levels[stage.factor], stage.patch, stage.step, stage.phase)
        return self._spectra[stage]

    def warped(self, field: np.ndarray, factor: int = 1) -> np.ndarray:
        if not field.any():
            return self.levels[factor]
        steps = cv2.resize(field / factor, None, fx=CELL // factor, fy=CELL // factor)
        flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
        return cv2.remap(self.levels[factor], steps, None, flags, borderMode=cv2.BORDER_CONSTANT, borderValue=np.nan)


@dataclass(frozen=True, eq=False)
class Alignment:
    """A displacement in cells of `CELL` pixels, and how it fares at points that it was not fitted to."""

    field: np.ndarray
    points: np.ndarray  # (n, 2) positions at which the two images clearly match.
    left: np.ndarray  # (n, 2) offsets that remain there.
    tried: int  # The number of positions at which both have texture.

    @property
    def errors(self) -> np.ndarray:
        return np.linalg.norm(self.left, axis=1)

    @property
    def errors_before(self) -> np.ndarray:
        return np.linalg.norm(self.left + Shifts(self.field, CELL).at(self.points), axis=1)

    @property
    def cost(self) -> float:
        """The mean error, with a fixed price for each position that found no match nearby."""
        return _LOST_PX - float(np.maximum(_LOST_PX - self.errors, 0).sum()) / max(self.tried, 1)

    @property
    def share_matched(self) -> float:
        return float((self.errors < _LOST_PX).sum()) / max(self.tried, 1)

    @property
    def is_good(self) -> bool:
        return (self.errors < 3 * _GOOD_PX).sum() > 0.85 * self.tried and np.median(self.errors) < _GOOD_PX


def align(reference: Pyramid, moving: Pyramid, start: np.ndarray | None = None) -> Alignment:
    """Where each part of `reference` lies in `moving`. A refinement is kept only if it lessens the error."""
    rows, columns = (side // CELL for side in reference.levels[1].shape)
    field = np.zeros((rows, columns, 2), np.float32) if start is None else start
    best = _check(reference, moving, field)
    for stages in (_ROUGH, _FINE):
        if best.is_good:
            break
        field = best.field if best.share_matched > 0.5 else field
        for stage in stages:
            # Patches wider than the fine ones would only blur a field that already fits nearly everywhere.
            if stage.factor <= 2 or best.share_matched < 0.9:
                field = _refine(reference, moving, field, stage)
        best = min(best, _check(reference, moving, field), key=lambda alignment: alignment.cost)
    return best


def _measure(reference: Pyramid, moving: Pyramid, field: np.ndarray, stage: _Pass) -> Matches:
    return match(
        reference.spectra(stage), spectra(moving.warped(field, stage.factor), stage.patch, stage.step, stage.phase)
    )


def _refine(reference: Pyramid, moving: Pyramid, field: np.ndarray, stage: _Pass) -> np.ndarray:
    rows, columns = (
        (np.arange(side) + 0.5) * CELL / (stage.step * stage.factor) - stage.phase for side in field.shape[:2]
    )
    for _ in range(stage.repeats):
        found = _measure(reference, moving, field, stage)
        trusted = with_support(found.offsets, found.clarity > _CLEAR, 0.15 * min(stage.step, 40))
        if not trusted.any():
            break
        change = fit_surface(found.offsets, trusted * np.minimum(found.clarity - 1, 2) / 2, stage.stiffness)
        field = field + resample(change * stage.factor, rows, columns)
        if np.percentile(np.linalg.norm(change[trusted], axis=-1), 98) < _SETTLED:
            break
    return field


def _check(reference: Pyramid, moving: Pyramid, field: np.ndarray) -> Alignment:
    is_small = field[..., 0].size * CELL**2 < 36 * _CHECK.step**2
    stage = _CHECK._replace(step=40) if is_small else _CHECK
    found = _measure(reference, moving, field, stage)
    rows, columns = ((np.arange(side) + stage.phase) * stage.step for side in found.clarity.shape)
    clear = found.clarity > _CLEAR
    return Alignment(field, lattice(columns, rows)[clear], found.offsets[clear], int(found.textured.sum()))
