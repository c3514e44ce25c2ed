"""Running a network over the tiles of a working image, while the next ones are decoded."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from msdetect.core.grid import Window
from msdetect.core.model import Card
from msdetect.core.parallel import cores, ordered_map
from msdetect.counting.count_maps import near_ground
from msdetect.counting.detections import Detections
from msdetect.counting.edges import is_centred_on_ground
from msdetect.counting.runtime import Runtime
from msdetect.counting.tiles import Tiling
from msdetect.imagery.pictures import view_bands
from msdetect.imagery.scene import Pixels
from msdetect.imagery.surroundings import with_outside_like_inside
from msdetect.imagery.working import PendingWindow, WorkingImage
from msdetect.rasters.masks import mask_of, outline_of

_OVERVIEW_SIDE = 2560
_GROUND_STEP = 2  # The outline of valid ground is traced on every second working pixel.


@dataclass(frozen=True)
class Scanned:
    """The result of one tile. Positions are in the working image's pixels."""

    index: int
    outputs: list[
        np.ndarray
    ]  # The arrays of a detector's detections, or a regressor's outputs; none for an empty tile.
    ground: shapely.Geometry  # The valid ground in the part that the tile owns.
    thumbnail: np.ndarray  # That part of the overview.


@dataclass(frozen=True)
class Scan:
    """The whole job for one scene. Any of its tiles can be run anywhere, with the same result."""

    image: WorkingImage
    tiling: Tiling
    card: Card
    region: shapely.Geometry | None = None  # The ground to be counted, in the scene's pixels; None for all of it.

    @property
    def shrinkage(self) -> int:
        """Working pixels in a pixel of the overview."""
        return math.ceil(max(self.image.window[2:]) / _OVERVIEW_SIDE)

    def overview_window(self, window: Window) -> Window:
        inside = window.intersection(self.image.window)
        return Window(*(math.ceil(edge / self.shrinkage) for edge in inside))

    def run(self, indices: Sequence[int], runtime: Runtime) -> Iterator[Scanned]:
        """The tiles with these rising numbers, in order."""
        decoders = ThreadPoolExecutor(cores())
        try:
            pending = zip(indices, self.image.stream(map(self.tiling.window, indices), decoders))
            batches = iter(lambda: list(itertools.islice(pending, runtime.batch)), [])
            for results in ordered_map(lambda batch: self._run_batch(batch, runtime), batches, runtime.workers):
                yield from results
        finally:
            decoders.shutdown(cancel_futures=True)

    def _run_batch(self, batch: list[tuple[int, PendingWindow]], runtime: Runtime) -> list[Scanned]:
        tiles = {index: pending.result() for index, pending in batch}
        filled = {index: pixels for index, pixels in tiles.items() if not _is_empty(pixels)}
        images = [self._network_input(index, pixels) for index, pixels in filled.items()]
        if self.card.is_detector:
            found = runtime.detect(images, self.card) if images else []
            outputs = {index: self._place(index, filled[index], own).arrays() for index, own in zip(filled, found)}
        else:
            counted = zip(filled, runtime.infer(images))
            outputs = {index: [near_ground(counts, filled[index].valid), *rest] for index, (counts, *rest) in counted}
        return [
            Scanned(index, outputs.get(index, []), self._ground(index, pixels), self._thumbnail(index, pixels))
            for index, pixels in tiles.items()
        ]

    def _network_input(self, index: int, pixels: Pixels) -> np.ndarray:
        if self.region is None:
            return pixels.data
        window, scale = self.tiling.window(index), self.image.scale
        part = shapely.clip_by_rect(self.region, *np.divide(window, np.tile(scale, 2)))
        part = shapely.transform(part, lambda xy: xy * scale)
        if not 0 < part.area < window.width * window.height - 1:
            return pixels.data
        return with_outside_like_inside(pixels, self.image.tones.bands, mask_of(part, window))

    def _place(self, index: int, pixels: Pixels, found: Detections) -> Detections:
        """The detections on ground, in the working image's pixels, and cut to the tile."""
        frame = self.tiling.boxes[index]
        low, high = np.tile(frame[:2], 2), np.tile(frame[2:], 2)
        boxes = found.boxes.astype(float) + low
        keep = is_centred_on_ground(boxes, self.tiling.window(index), pixels.valid, self.image.window)
        return found.with_boxes(boxes.clip(low, high))[keep]

    def _owned(self, index: int) -> tuple[Window, tuple[slice, slice]]:
        owned = self.tiling.owned(index).intersection(self.image.window)
        return owned, owned.slices_in(self.tiling.window(index))

    def _ground(self, index: int, pixels: Pixels) -> shapely.Geometry:
        owned, part = self._owned(index)
        if owned.is_empty:
            return shapely.Polygon()
        if pixels.valid is None or pixels.valid[part].all():
            return shapely.box(*owned)
        return outline_of(pixels.valid[part][::_GROUND_STEP, ::_GROUND_STEP], owned, _GROUND_STEP)

    def _thumbnail(self, index: int, pixels: Pixels) -> np.ndarray:
        owned, part = self._owned(index)
        target, bands = self.overview_window(owned), self.image.bands
        if target.is_empty:
            return np.empty((target.height, target.width, 3), np.uint8)
        picture = as_picture(pixels.data[:, *part], bands)
        return cv2.resize(picture, (target.width, target.height), interpolation=cv2.INTER_LINEAR)


Runner = Callable[[Scan, Sequence[int]], Iterator[Scanned]]


def as_picture(data: np.ndarray, bands: Sequence[str]) -> np.ndarray:
    """Working pixels as (height, width, 3), in the bands that people are shown."""
    return cv2.merge([data[bands.index(band)] for band in (view_bands(bands) * 3)[:3]])


def _is_empty(pixels: Pixels) -> bool:
    """Whether a tile is all one colour, such as nodata."""
    first = pixels.data[:, :1, :1]
    return bool((pixels.data[:, ::16, ::16] == first).all() and (pixels.data == first).all())
