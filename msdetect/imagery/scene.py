"""A scene: named bands, a validity mask and a grid, read by window at any scale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from msdetect.core.bands import INDEX_INPUTS, NARROW_TWIN, compute_index
from msdetect.core.errors import InputError
from msdetect.core.files import fingerprint
from msdetect.core.grid import Grid, Window
from msdetect.core.notes import inform
from msdetect.rasters.layers import Layer
from msdetect.rasters.pixels import Pixels, valid_in_all

__all__ = ["Pixels", "Scene"]

_COLOUR_TWIN = {narrow: colour for colour, narrow in NARROW_TWIN.items()}


@dataclass(frozen=True, eq=False)
class Scene:
    """The imagery of one field or photograph: named bands on one grid of pixels. `open_scene` makes one.

    Pixels are read only when they are needed, so a scene can be far larger than memory. `bands` names its bands, such
    as ("R", "G", "B", "NIR"). `grid` has its `width`, `height`, `transform` and `crs`. `read` gives the pixels of a
    window, and `signature` identifies its content. A flight's band files are one scene, and are aligned as they are
    read. Threads can share a scene. It can be pickled, unless it reads from a dataset that you hold open.
    """

    path: Path  # The raster, or the flight's folder. For an image in memory it is only a name.
    files: tuple[Path, ...]  # Every file that its own bands come from; none for an image in memory.
    bands: tuple[str, ...]
    grid: Grid
    layers: Sequence[Layer]
    flight: Path  # Its reference file, which is the same for a flight's folder and the stacks made from it.
    block: tuple[int, int]  # Width and height of the pieces in which the file is decoded.
    overviews: tuple[int, ...] = ()  # The factors by which the file holds reduced copies of itself.
    date: str | None = None  # Of the flight, as YYYY-MM-DD, where the files tell.
    is_capture: bool = False  # One camera frame of a flight, which overlaps its neighbours.
    tiles: tuple[Path, ...] = ()  # The files of a mosaic that is stored in several.
    relatives: Callable[[], Sequence[Layer]] = tuple  # Opens related files, for bands that it lacks.

    @classmethod
    def of_layer(cls, layer: Layer) -> "Scene":
        """The scene of one raster, on its own grid."""
        raster = layer.raster
        return cls(
            path=raster.path,
            files=raster.files,
            bands=layer.bands,
            grid=raster.grid,
            layers=[layer],
            flight=raster.path.resolve() if raster.files else Path(raster.signature),
            block=raster.block,
            overviews=raster.overviews,
            date=raster.date,
        )

    @cached_property
    def signature(self) -> str:
        """A short text that identifies the content, from the grid and a sample of the pixels.

        It stays the same when files are moved, renamed, copied or given overviews, and whatever the bands are called.
        It changes when other imagery replaces them.
        """
        return fingerprint(self.grid.signature, *sorted(layer.raster.signature for layer in self.layers))

    def resolve(self, bands: Sequence[str]) -> tuple[str, ...]:
        """The band that `read` gives for each name: itself, or its substitute. Raises InputError if one is missing."""
        found = self._resolve(bands)
        for band, given in zip(bands, found):
            if given != band:
                inform(
                    "band-replaced",
                    "There is no {band} band from a colour camera, so {given} is used instead.",
                    band=band,
                    given=given,
                )
        return found

    def _resolve(self, bands: Sequence[str]) -> tuple[str, ...]:
        found = [self._substitute(band, bands) for band in bands]
        if missing := [band for band, given in zip(bands, found) if given is None]:
            needs = [f"{b} (from {', '.join(INDEX_INPUTS[b])})" if b in INDEX_INPUTS else b for b in missing]
            raise InputError(
                f"{self.path} lacks {', '.join(needs)}: it has {','.join(self.bands)}, and {','.join(bands)} "
                "is needed. Give a flight's folder or a stack with those bands. If the file's bands have the wrong "
                "names, give --source-bands."
            )
        return tuple(map(str, found))

    def is_8_bit(self, band: str) -> bool:
        """Whether the band's original file holds values of 0 to 255."""
        (given,) = self._resolve([band])
        layer = self._layer(given)
        return layer is not None and layer.is_8_bit(given)

    def read(self, window: Window, bands: Sequence[str] | None = None, shape: tuple[int, int] | None = None) -> Pixels:
        """Read a window of the grid, such as `scene.grid.window` for all of it.

        `bands` are names of bands or vegetation indices; the default is all the scene's bands. `shape` (height, width)
        resamples the window. The result has `data`, of (bands, height, width), and `valid`, which is a mask of the
        pixels that show ground, or None if all do.
        """
        if window.is_empty or window.intersection(self.grid.window) != window:
            raise ValueError(f"{window} is not inside the {self.grid.width} × {self.grid.height} grid")
        wanted = self._resolve(bands or self.bands)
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
    def _related_layers(self) -> Sequence[Layer]:
        return self.relatives()

    def _layer(self, band: str) -> Layer | None:
        layers = self.layers if band in self.bands else self._related_layers
        return next((layer for layer in layers if band in layer.bands), None)

    def _substitute(self, band: str, among: Sequence[str]) -> str | None:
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
