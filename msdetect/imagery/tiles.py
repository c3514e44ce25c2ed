"""Which georeferenced images are tiles of one mosaic.

Tiles have the same bands and pixel size, meet along an edge, and show the same picture where they overlap. Parcels that
were cut out along their own outlines do not meet along an edge of the file. Two dates differ where they overlap.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from functools import cache

import cv2
import numpy as np
import shapely

from msdetect.core.errors import InputError
from msdetect.core.grid import Window
from msdetect.imagery.naming import band_in_file_name, ends_in_mask
from msdetect.rasters.mosaic import read_placed
from msdetect.rasters.pixels import Pixels, valid_in_all
from msdetect.rasters.raster import Raster
from msdetect.rasters.warp import footprint

_PIXEL_SIZE_TOLERANCE = 0.01  # Cutting a mosaic along map coordinates stretches its pixels slightly.
_MIN_SEAM_SHARE = 0.25  # Of the shorter edge. A parcel's outline touches the edge of its file only at a corner.
_COMPARED_SIDE, _COMPARED_WINDOWS = 256, 12
_AVERAGED_SIDE = 8  # Means of such squares survive JPEG and a shift of half a pixel.
_MAX_DIFFERENCE = 0.12  # Of the mean value.


def group_tiles(rasters: Sequence[Raster]) -> list[list[Raster]]:
    """The groups of two or more of these rasters that are each one mosaic, or an image and copies of parts of it."""
    alike: defaultdict[object, list[list[Raster]]] = defaultdict(list)
    has_rgb = any(len(raster.dtypes) == 3 for raster in rasters)
    for raster in rasters:
        if raster.is_placed:
            count = 3 if has_rgb and _is_rgba(raster) else None  # Some programs give only the outer tiles a mask.
            band = band_in_file_name(raster.path.stem) if len(raster.dtypes) < 3 else None
            families = alike[raster.grid.crs, tuple(raster.dtypes[:count]), tuple(raster.descriptions[:count]), band]
            if family := next((family for family in families if _has_same_pixels(family[0], raster)), None):
                family.append(raster)
            else:
                families.append([raster])
    return [group for families in alike.values() for family in families for group in _Family(family).mosaics()]


def covering_tile(tiles: Sequence[Raster]) -> Raster | None:
    """The tile that already shows all the ground of the others, if there is one."""
    largest = max(tiles, key=lambda tile: (_area(tile.grid.window), -len(tile.path.name)))
    spans_all = all(_holds(largest.grid.window, footprint(tile.grid, largest.grid)) for tile in tiles)
    return largest if spans_all and not any(_adds_ground(tile, largest) for tile in tiles if tile != largest) else None


class _Family:
    """Rasters with the same bands and pixel size, placed on the grid of the first."""

    def __init__(self, rasters: Sequence[Raster]) -> None:
        self._rasters = rasters
        self._places = [footprint(raster.grid, rasters[0].grid) for raster in rasters]
        self._is_same_picture = cache(self._compare)
        boxes = shapely.box(*np.array(self._places).T)
        self._neighbours: list[list[int]] = [[] for _ in rasters]
        for one, other in shapely.STRtree(boxes).query(boxes, "dwithin", 1).T.tolist():
            if one != other:
                self._neighbours[one].append(other)

    def mosaics(self) -> list[list[Raster]]:
        groups = [{index} for index in range(len(self._rasters))]
        pairs = [(one, other) for one, near in enumerate(self._neighbours) for other in near if one < other]
        # A tile also meets the tiles of another date, so those with like names get the first chance.
        for one, other in sorted(pairs, key=self._likeness_of_names, reverse=True):
            small, large = sorted((groups[one], groups[other]), key=len)
            with suppress(InputError):  # A damaged file is reported when it is counted.
                if small is not large and self._meet(one, other) and self._agree(small, large):
                    large |= small
                    for index in small:
                        groups[index] = large
        mosaics = [group for index, group in enumerate(groups) if len(group) > 1 and index == min(group)]
        # In a collection of samples of one size, a few may touch by chance.
        lone = Counter(raster.grid.window for raster, group in zip(self._rasters, groups) if len(group) == 1)
        found = [[self._rasters[index] for index in sorted(group)] for group in mosaics]
        return [tiles for tiles in found if min(lone[tile.grid.window] for tile in tiles) <= 2 * len(tiles)]

    def _likeness_of_names(self, pair: tuple[int, int]) -> tuple[bool, float]:
        one, other = (self._rasters[index].path for index in pair)
        return one.parent == other.parent, SequenceMatcher(None, one.name, other.name).ratio()

    def _meet(self, one: int, other: int) -> bool:
        """Whether they lie side by side as in a grid, or the picture runs on across an edge, or one holds the other."""
        first, second = self._places[one], self._places[other]
        if _holds(first, second) or _holds(second, first):
            in_one_folder = self._rasters[one].path.parent == self._rasters[other].path.parent
            return in_one_folder and bool(self._is_same_picture(one, other))
        if first[::2] == second[::2] or first[1::2] == second[1::2]:
            return True
        return self._crosses_edge(one, other) or self._crosses_edge(other, one)

    def _crosses_edge(self, one: int, other: int) -> bool:
        """Whether ground on an edge of `one` goes on in `other`, along a good part of that edge."""
        left, top, right, bottom = place = self._places[one]
        beyond = self._places[other]
        edges = {
            (-1, 0): Window(left, top, left + 1, bottom),
            (1, 0): Window(right - 1, top, right, bottom),
            (0, -1): Window(left, top, right, top + 1),
            (0, 1): Window(left, bottom - 1, right, bottom),
        }
        for (across, down), edge in edges.items():
            outside = _moved(edge, 2 * across, 2 * down).intersection(beyond)  # Rounding may leave a gap of a pixel.
            if outside.is_empty:
                continue
            masks = [self._read(one, _moved(outside, -2 * across, -2 * down)).valid, self._read(other, outside).valid]
            valid = valid_in_all(masks)
            shorter = min(place.height, beyond.height) if across else min(place.width, beyond.width)
            if (_area(outside) if valid is None else valid.sum()) >= _MIN_SEAM_SHARE * shorter:
                return True
        return False

    def _agree(self, group: set[int], others: set[int]) -> bool:
        """Whether the groups show the same picture in their largest overlap that has data, or have none."""
        pairs = [(one, other) for one in group for other in self._neighbours[one] if other in others]
        pairs.sort(key=lambda pair: _area(self._places[pair[0]].intersection(self._places[pair[1]])), reverse=True)
        verdicts = (self._is_same_picture(*sorted(pair)) for pair in pairs)
        return next((verdict for verdict in verdicts if verdict is not None), True)

    def _compare(self, one: int, other: int) -> bool | None:
        """Whether they show the same picture where both have data. None if they have no such ground."""
        shared = self._places[one].intersection(self._places[other])
        if shared.is_empty:
            return None
        windows = shared.blocks(_COMPARED_SIDE, _COMPARED_SIDE)
        if len(windows) > _COMPARED_WINDOWS:
            windows = shared.spread(_COMPARED_WINDOWS, _COMPARED_SIDE, _COMPARED_SIDE)
        verdict = None
        for window in windows:
            difference = _difference(self._read(one, window), self._read(other, window))
            if difference is not None and not (verdict := difference <= _MAX_DIFFERENCE):
                break
        return verdict

    def _read(self, index: int, window: Window) -> Pixels:
        return _read_ground(self._rasters[index], self._places[index], window, (window.height, window.width))


def _is_rgba(raster: Raster) -> bool:
    with suppress(InputError):  # A damaged file is reported when it is counted.
        return len(raster.dtypes) == 4 and ends_in_mask(raster)
    return False


def _read_ground(raster: Raster, place: Window, window: Window, shape: tuple[int, int]) -> Pixels:
    """Every band but the mask, which marks the background instead."""
    count = len(raster.dtypes) - ends_in_mask(raster)
    raster.alpha = count if count < len(raster.dtypes) else None
    return read_placed(raster, place, window, range(count), shape)


def _difference(first: Pixels, second: Pixels) -> float | None:
    """The largest difference between the means of small squares, as a share of the mean value."""
    valid = valid_in_all([first.valid, second.valid])
    weights = np.ones(first.data.shape[1:], np.float32) if valid is None else valid.astype(np.float32)
    side = (_AVERAGED_SIDE, _AVERAGED_SIDE)
    is_whole = cv2.blur(weights, side) > 0.99
    if not is_whole.any():
        return None
    changes = (cv2.blur(np.subtract(a, b, dtype=np.float32), side)[is_whole] for a, b in zip(first.data, second.data))
    level = np.abs(first.data[:, is_whole]).mean(dtype=float)
    return max(float(np.abs(change).max()) for change in changes) / level if level else None


def _adds_ground(tile: Raster, largest: Raster) -> bool:
    """Whether `tile` has data where `largest`, whose extent holds it, has none."""
    place = footprint(tile.grid, largest.grid)
    shape = min(place.height, _COMPARED_SIDE), min(place.width, _COMPARED_SIDE)
    known = _read_ground(largest, largest.grid.window, place, shape).valid
    if known is None:
        return False
    own = _read_ground(tile, place, place, shape).valid
    return bool((~known if own is None else own & ~known).mean() > 0.01)


def _has_same_pixels(one: Raster, other: Raster) -> bool:
    relative = ~one.grid.transform @ other.grid.transform
    is_same_size = max(abs(relative.a - 1), abs(relative.e - 1)) < _PIXEL_SIZE_TOLERANCE
    return is_same_size and max(abs(relative.b) * other.grid.height, abs(relative.d) * other.grid.width) < 0.5


def _holds(outer: Window, inner: Window) -> bool:
    return outer.intersection(inner) == inner


def _moved(window: Window, across: int, down: int) -> Window:
    return Window(window.left + across, window.top + down, window.right + across, window.bottom + down)


def _area(window: Window) -> int:
    return window.width * window.height
