"""A scene: named bands, a validity mask and a grid, read by window at any scale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from msdetect.core.bands import INDEX_INPUTS, NARROW_TWIN, compute_index
from msdetect.core.errors import InputError
from msdetect.core.grid import Grid, Window
from msdetect.imagery.remarks import remark
from msdetect.rasters.layers import Layer
from msdetect.rasters.pixels import Pixels, valid_in_all

__all__ = ["Pixels", "Scene"]

_COLOUR_TWIN = {narrow: colour for colour, narrow in NARROW_TWIN.items()}


@dataclass(frozen=True, eq=False)
class Scene:
    """One raster, or one flight's band files aligned on reading. Safe to share among threads, and to pickle."""

    path: Path  # The raster, or the flight's folder.
    files: tuple[Path, ...]  # Every file that its own bands come from.
    bands: tuple[str, ...]
    grid: Grid
    layers: Sequence[Layer]
    flight: Path  # Its reference file, which is the same for a flight's folder and the stacks made from it.
    block: tuple[int, int]  # Width and height of the pieces in which the file is decoded.
    overviews: tuple[int, ...] = ()  # The factors by which the file holds reduced copies of itself.
    date: str | None = None  # Of the flight, as YYYY-MM-DD, where the files tell.
    is_capture: bool = False  # One camera frame of a flight, which overlaps its neighbours.
    relatives: Callable[[], Sequence[Layer]] = tuple  # Opens the files that lend any band that it lacks.

    def resolve(self, bands: Sequence[str]) -> tuple[str, ...]:
        """The band that `read` gives for each name: itself, or its stand-in. An InputError names any missing."""
        found = [self._stand_in(band, bands) for band in bands]
        if missing := [band for band, given in zip(bands, found) if given is None]:
            needs = [f"{b} (from {', '.join(INDEX_INPUTS[b])})" if b in INDEX_INPUTS else b for b in missing]
            raise InputError(
                f"{self.path} lacks {', '.join(needs)}: it has {','.join(self.bands)}, and {','.join(bands)} "
                "is needed. Give a flight's folder or a stack with those bands, or name the file's bands with "
                "--source-bands."
            )
        for band, given in zip(bands, found):
            if given != band:
                remark(self.path.parent, f"There is no {band} band from a colour camera, so {given} stands in for it.")
        return tuple(map(str, found))

    def is_8_bit(self, band: str) -> bool:
        """Whether the band's own camera file holds values of 0 to 255."""
        (given,) = self.resolve([band])
        layer = self._layer(given)
        return layer is not None and layer.is_8_bit(given)

    def read(self, window: Window, bands: Sequence[str] | None = None, shape: tuple[int, int] | None = None) -> Pixels:
        """A window inside the grid, resampled to `shape` (height, width) if given, from overviews if there are any."""
        if window.is_empty or window.intersection(self.grid.window) != window:
            raise ValueError(f"{window} is not inside the {self.grid.width} × {self.grid.height} grid")
        wanted = self.resolve(bands or self.bands)
        by_layer = self.layers_for(wanted)
        parts = [layer.read(self.grid, window, names, shape) for layer, names in by_layer.items()]
        if list(by_layer.values()) == [list(wanted)]:
            return parts[0]
        planes = {name: plane for names, part in zip(by_layer.values(), parts) for name, plane in zip(names, part.data)}
        for index in set(wanted) - set(planes):
            planes[index] = compute_index(index, [planes[band] for band in self._inputs(index)])
        return Pixels(np.stack([planes[band] for band in wanted]), valid_in_all([part.valid for part in parts]))

    def layers_for(self, resolved: Sequence[str]) -> dict[Layer, list[str]]:
        """The layers that these bands are read or computed from, with the bands that each gives."""
        by_layer: dict[Layer, list[str]] = {}
        for band in dict.fromkeys(name for wanted in resolved for name in self._inputs(wanted)):
            if layer := self._layer(band):
                by_layer.setdefault(layer, []).append(band)
        return by_layer

    @cached_property
    def _lenders(self) -> Sequence[Layer]:
        return self.relatives()

    def _layer(self, band: str) -> Layer | None:
        layers = self.layers if band in self.bands else self._lenders
        return next((layer for layer in layers if band in layer.bands), None)

    def _stand_in(self, band: str, among: Sequence[str]) -> str | None:
        """A narrow band replaces a missing colour, unless the set holds both: it would then be there twice."""
        if self._inputs(band):
            return band
        twin = NARROW_TWIN.get(band)
        return twin if twin and twin not in among and self._layer(twin) else None

    def _inputs(self, band: str) -> Sequence[str]:
        """The stored bands that give this one; none if it cannot be had. An index needs them all on one scale."""
        if self._layer(band):
            return (band,)
        inputs = INDEX_INPUTS.get(band, ())
        for choice in (inputs, [(NARROW_TWIN | _COLOUR_TWIN).get(name, name) for name in inputs]):
            depths = {layer.is_8_bit(name) if (layer := self._layer(name)) else None for name in choice}
            if depths in ({True}, {False}):
                return choice
        return ()
