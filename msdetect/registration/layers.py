"""Aligning a scene's layers to its first, block by block, once."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from msdetect import __version__
from msdetect.core.errors import ZIP_ERRORS, InputError
from msdetect.core.files import atomic, cache_folder, fingerprint
from msdetect.core.grid import Grid, Window
from msdetect.core.notes import warn
from msdetect.core.parallel import cores, ordered_map
from msdetect.core.progress import track
from msdetect.rasters.layers import Fit, Layer
from msdetect.rasters.warp import Shifts

if TYPE_CHECKING:
    from msdetect.registration.aligner import Alignment

_CELL = 32
_BLOCK = 2048
_MARGIN = 96
_PIECE = 1024
_MAX_UNREDUCED_PIXELS = 6 * 10**6  # A larger scene is matched at half size, in a third of the time.
_MAX_WORKERS = 3  # Each holds up to 250 MB.
_MIN_SHARE_MATCHED = 0.12
_MIN_TRIED = 4
_NEGLIGIBLE_PX = 0.25  # Resampling to remove less than this would only blur.
_LIKENESS_TO_GREEN = ("G", "NG", "NR", "R", "NB", "RE", "NIR")


def likeness_to_green(band: str) -> int:
    return _LIKENESS_TO_GREEN.index(band) if band in _LIKENESS_TO_GREEN else len(_LIKENESS_TO_GREEN)


def registered(grid: Grid, layers: Sequence[Layer]) -> list[Layer]:
    """The layers, each aligned to the first when it is first read. The others follow the greenest of them."""
    others = sorted(layers[1:], key=lambda layer: min(map(likeness_to_green, layer.bands)))
    registration = _Registration(grid, [layers[0], *others])
    return [layers[0], *(replace(layer, fit=partial(registration.fit, index)) for index, layer in enumerate(others))]


class _Registration:
    def __init__(self, grid: Grid, layers: Sequence[Layer]) -> None:
        self._grid, self._layers = grid, layers
        self._reduction = 2 if grid.width * grid.height > _MAX_UNREDUCED_PIXELS else 1
        self._found: dict[str, np.ndarray] | None = None
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {"_lock": threading.Lock()}

    def fit(self, index: int) -> Fit:
        with self._lock:
            if self._found is None:
                self._found = self._load_or_estimate()
                self._note_unchecked_layers(self._found["figures"])
            found = self._found
        share, before, after = found["figures"][index].tolist()
        if share < _MIN_SHARE_MATCHED:
            first = [layer.raster for layer in self._layers].index(self._layers[index + 1].raster)
            if first <= index:  # A band that matches nothing, such as a thermal one, moves with the rest of its file.
                return Fit(self._grid, self.fit(first - 1).shifts if first else None, None, None)
            raise InputError(
                f"{self._layers[index + 1].raster.path} cannot be aligned with {self._layers[0].raster.path.name}: "
                f"only {share:.0%} of it matches. Check that they show the same ground on the same day. "
                "`msdetect stack --no-align` uses the bands as they lie."
            )
        field = found[f"field{index}"]
        residuals = (None, None) if np.isnan(after) else (before, after)
        return Fit(self._grid, Shifts(field, _CELL * self._reduction) if field.size else None, *residuals)

    def _note_unchecked_layers(self, figures: np.ndarray) -> None:
        for layer, (share, _, after) in zip(self._layers[1:], figures):
            if share >= _MIN_SHARE_MATCHED and np.isnan(after):
                warn(
                    "alignment-not-checked",
                    "{file} has too little detail to check its alignment, so it is not moved.",
                    file=layer.raster.path,
                )

    def _load_or_estimate(self) -> dict[str, np.ndarray]:
        files = [file for layer in self._layers for file in layer.raster.files]
        placed = [(type(layer).__name__, layer.names, layer.bands, layer.placement) for layer in self._layers]
        cached = cache_folder("registration") / f"{fingerprint(__version__, self._grid, placed, *files)}.npz"
        try:
            with cached.open("rb") as stream, np.load(stream) as stored:
                return dict(stored)
        except ZIP_ERRORS:
            found = self._estimate()
        with suppress(OSError), atomic(cached) as unfinished:  # A full cache only costs time.
            np.savez(unfinished, allow_pickle=False, **found)
        return found

    def _estimate(self) -> dict[str, np.ndarray]:
        reduced = Grid(-(-self._grid.width // self._reduction), -(-self._grid.height // self._reduction))
        blocks = _blocks(reduced, _BLOCK if self._reduction > 1 else 2 * _BLOCK)  # A camera frame stays whole.
        sums = [_Sum.over(reduced, self._reduction) for _ in self._layers[1:]]
        # Blocks are few and long; with a spare worker, no core idles through the last of them.
        results = ordered_map(self._align_block, blocks, min(cores() + 1, _MAX_WORKERS))
        for alignments, block in zip(track(results, "Aligning", len(blocks)), blocks):
            for total, alignment in zip(sums, alignments):
                total.add(block, alignment)
        fields, figures = zip(*(total.finish() for total in sums))
        return {"figures": np.array(figures)} | {f"field{index}": field for index, field in enumerate(fields)}

    def _align_block(self, block: Window) -> list["Alignment"]:
        from msdetect.registration.aligner import Pyramid, align  # Only now, since it brings in SciPy.

        reference, start, alignments = Pyramid(self._image(self._layers[0], block)), None, []
        for layer in self._layers[1:]:
            moving = Pyramid(self._image(layer, block))
            alignments.append(found := align(reference, moving, start))
            # Narrow bands are most like each other, and mosaics stitched together share most of their displacement.
            if start is None and "G" in self._layers[0].bands and found.share_matched > 0.5:
                reference, start = Pyramid(moving.warped(found.field)), found.field
        return alignments

    def _image(self, layer: Layer, block: Window) -> np.ndarray:
        image = np.empty((block.height, block.width), np.float32)
        for piece in block.blocks(_PIECE, _PIECE):
            window = Window(*(side * self._reduction for side in piece))
            pixels = layer.read(
                self._grid, window, [min(layer.bands, key=likeness_to_green)], (piece.height, piece.width)
            )
            image[piece.slices_in(block)] = pixels.data[0]
            if pixels.valid is not None:
                image[piece.slices_in(block)][~pixels.valid] = np.nan
        image /= max(float(np.nan_to_num(np.abs(image[::8, ::8])).mean()), 1e-30)  # Any units then suit float32.
        return image


def _blocks(grid: Grid, largest: int) -> list[Window]:
    """Overlapping blocks of like size, on whole cells."""
    width, height = (-(-side // _CELL) * _CELL for side in (grid.width, grid.height))
    sides = (-(-side // -(-side // largest) // _CELL) * _CELL for side in (width, height))
    whole = Window(0, 0, width, height)
    return [
        Window(left - _MARGIN, top - _MARGIN, right + _MARGIN, bottom + _MARGIN).intersection(whole)
        for left, top, right, bottom in whole.blocks(*sides)
    ]


@dataclass(eq=False)
class _Sum:
    """One layer's blocks, blended into one field."""

    reduction: int
    weighted: np.ndarray
    weights: np.ndarray
    errors: list[np.ndarray]  # For each block, (2, n) before and after.
    matched: float = 0
    tried: int = 0

    @classmethod
    def over(cls, grid: Grid, reduction: int) -> "_Sum":
        shape = -(-grid.height // _CELL), -(-grid.width // _CELL)
        return cls(reduction, np.zeros((*shape, 2), np.float32), np.zeros(shape, np.float32), [])

    def add(self, block: Window, alignment: "Alignment") -> None:
        self.tried += alignment.tried
        if alignment.share_matched < _MIN_SHARE_MATCHED or len(alignment.points) < 2:
            return
        self.matched += alignment.share_matched * alignment.tried
        self.errors.append(np.stack([alignment.errors_before, alignment.errors]))
        cells = Window(*(side // _CELL for side in block))
        down, across = (np.minimum(np.arange(n), np.arange(n)[::-1]) + 0.5 for n in (cells.height, cells.width))
        weight = np.outer(down, across) ** 3 * alignment.share_matched  # A block's rim is its least certain part.
        place = cells.slices_in(Window(0, 0, 0, 0))
        self.weighted[place] += weight[..., None] * cv2.resize(alignment.field, (cells.width, cells.height))
        self.weights[place] += weight

    def finish(self) -> tuple[np.ndarray, tuple[float, float, float]]:
        """The field, empty if there is nothing to correct; the share matched; the residual before and after."""
        nothing = np.empty((0, 0, 2), np.float32)
        if not self.errors:
            if self.tried >= _MIN_TRIED:
                return nothing, (0, np.nan, np.nan)
            return nothing, (1, np.nan, np.nan)
        errors = np.hstack(self.errors) * self.reduction
        before, after = np.median(errors, axis=1)
        if before < _NEGLIGIBLE_PX and np.percentile(errors[0], 90) < 2 * _NEGLIGIBLE_PX:
            return nothing, (self.matched / self.tried, before, before)
        field = self.reduction * self.weighted / np.maximum(self.weights, 1e-30)[..., None]
        return _filled(field, self.weights > 0), (self.matched / self.tried, before, after)


def _filled(field: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Carry the field smoothly across water, bare film and other ground on which nothing matched."""
    if known.all():
        return field
    from scipy.ndimage import distance_transform_edt

    nearest = field[tuple(distance_transform_edt(~known, return_distances=False, return_indices=True))]
    return np.where(known[..., None], field, cv2.GaussianBlur(nearest, (0, 0), 4))
