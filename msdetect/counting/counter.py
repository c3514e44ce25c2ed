"""Counting one scene: each plant once."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.cells import STRIDE, WINDOW
from msdetect.core.count import Count, CountMap, Overview
from msdetect.core.errors import InputError
from msdetect.core.grid import Window
from msdetect.core.model import WITH_ATTENTION, Card, Model
from msdetect.core.plants import Plants
from msdetect.core.progress import track
from msdetect.counting.count_maps import cell_counts, padded_extent
from msdetect.counting.detections import Detections
from msdetect.counting.doubts import NEARLY_COUNTED, doubts_of_model, doubts_of_plants
from msdetect.counting.foliage_check import doubts_of_count_map
from msdetect.counting.resume import Resumable
from msdetect.counting.runtime import Runtime, choose_device, open_runtime
from msdetect.counting.scale import are_as_usual, find_scale, knows_its_plants, scale_for, working_image
from msdetect.counting.scan import Runner, Scan, Scanned
from msdetect.counting.seams import merge_seams
from msdetect.counting.tiles import Tiling
from msdetect.imagery.brightness import FILL
from msdetect.imagery.scene import Scene
from msdetect.imagery.working import WorkingImage
from msdetect.options.common import OVERLAP

Outputs = dict[int, list[np.ndarray]]  # The network's, by tile.

TILE = 640
_REGRESSOR_TILE = 1024  # PlotCounter sees this much in a gigabyte.
_REGRESSOR_OVERLAP = 2 * WINDOW  # Half a window of context on each side of every window that a tile owns.
_SMALL_PIXELS = 4e6  # Counting a scene this small costs little more than probing its scale would.


@dataclass(frozen=True, eq=False)
class TiledCount:
    """A count, and what its pictures and the papers' tables need."""

    count: Count
    image: WorkingImage
    tiles: np.ndarray  # (tiles, 4) in source pixels.
    trait_logits: np.ndarray | None = None


def count_tiles(
    scene: Scene,
    model: Model,
    *,
    tile: int | None = None,
    overlap: int = OVERLAP,
    within: Areas | None = None,
    device: str = "auto",
    runtime: Runtime | None = None,
    runner: Runner | None = None,
    resume: Resumable | None = None,
) -> TiledCount:
    """Count the scene, or only the plants centred `within` some areas. `runner` runs the tiles elsewhere."""
    card = model.card
    pixels = scene.grid.width * scene.grid.height * math.prod(scale_for(scene, card))

    def network() -> Runtime:
        return runtime or open_runtime(model, choose_device(device, pixels))

    image, scale_is_known = working_image(scene, card)
    region = None if within is None else _region(scene, within)
    # Detections a little under the threshold are not counted, but many of them raise a doubt.
    scanned = card.with_changes(confidence=NEARLY_COUNTED * card.confidence) if card.typical_score else card

    def count_at(image: WorkingImage) -> TiledCount:
        scan = Scan(image, _tiling(image.window, card, tile, overlap), scanned, region)
        indices = _tiles_in(scan, region)
        run = runner or partial(Scan.run, runtime=network())
        results = resume.run(run, scan, indices) if resume else run(scan, indices)
        return _gather(scan, track(results, f"Counting {scene.path.name}", len(indices)), region, model)

    if scale_is_known or card.plant_pixels is None:
        return count_at(image)
    first_try = count_at(image) if pixels <= _SMALL_PIXELS and knows_its_plants(card) else None
    if first_try and first_try.count.plants and are_as_usual(first_try.count.plants.moved(scale=image.scale), card):
        return first_try
    rescaled = find_scale(image, card, network(), region)
    return first_try if first_try and rescaled is image else count_at(rescaled)


def _region(scene: Scene, within: Areas) -> shapely.Geometry:
    region = within.in_pixels(scene.grid).union()
    if not region.intersects(shapely.box(*scene.grid.window)):
        raise InputError(f"The shapes lie outside {scene.path}. Check that they belong to this field, and their CRS.")
    shapely.prepare(region)
    return region


def _tiling(image: Window, card: Card, tile: int | None, overlap: int) -> Tiling:
    if card.is_detector:
        return Tiling.of(image, tile or TILE, overlap, aligned=card.merge == "strip")
    extent = padded_extent(image, card.border)
    if tile is None and card.arch in WITH_ATTENTION and extent.width * extent.height <= _REGRESSOR_TILE**2:
        return Tiling(extent, max(extent.width, extent.height), max(extent.width, extent.height))
    return Tiling.of(extent, tile or _REGRESSOR_TILE, max(overlap, _REGRESSOR_OVERLAP))


def _tiles_in(scan: Scan, region: shapely.Geometry | None) -> Sequence[int]:
    if region is None:
        return range(len(scan.tiling))
    frames = shapely.box(*(scan.tiling.boxes / np.tile(scan.image.scale, 2)).T)
    return np.flatnonzero(shapely.intersects(region, frames)).tolist()


def _gather(scan: Scan, results: Iterator[Scanned], region: shapely.Geometry | None, model: Model) -> TiledCount:
    scene, scale = scan.image.scene, scan.image.scale
    whole = scan.overview_window(scan.image.window)
    overview = np.full((whole.height, whole.width, 3), FILL, np.uint8)
    grounds, outputs = [], {}
    for result in results:
        if result.thumbnail.size:
            overview[scan.overview_window(scan.tiling.owned(result.index)).slices_in(whole)] = result.thumbnail
        grounds.append(result.ground)
        if result.outputs:
            outputs[result.index] = result.outputs
    ground = shapely.transform(shapely.union_all(grounds).simplify(0), lambda xy: xy / scale)
    ground &= shapely.box(*scene.grid.window)
    parts = shapely.get_parts(ground if region is None else ground & region)
    covered = Areas(parts[shapely.area(parts) > 0])
    count = Count(scene.path, scene.grid, covered, bands=scene.bands, date=scene.date, model=model.summary())
    count = replace(count, scene=scene, signature=scene.signature, overview=Overview(overview, scale / scan.shrinkage))
    counted = TiledCount(count, scan.image, scan.tiling.boxes / np.tile(scale, 2))
    if model.card.is_detector:
        return _with_plants(counted, scan, outputs, region, model.card)
    return _with_count_map(counted, scan, outputs, region, overview)


def joined_tiles(outputs: Outputs) -> tuple[Detections, np.ndarray]:
    """The detections of all the tiles, and the tile of each."""
    parts = [Detections(*arrays) for arrays in outputs.values()]
    return Detections.join(parts), np.repeat(np.array(list(outputs), int), [len(part) for part in parts])


def _with_plants(
    counted: TiledCount, scan: Scan, outputs: Outputs, region: shapely.Geometry | None, card: Card
) -> TiledCount:
    found, tiles = joined_tiles(outputs)
    is_counted, scale = found.reach(card.confidence), scan.image.scale

    def wanted(plants: Plants | Detections) -> np.ndarray:
        return np.ones(len(plants), bool) if region is None else shapely.intersects_xy(region, plants.centres / scale)

    merged = merge_seams(found[is_counted].plants(card.classes), tiles[is_counted], scan.tiling, card.merge)
    keep = wanted(merged.plants)
    plants, is_wanted = merged.plants[keep], wanted(found)
    # Both kinds of detection come twice where tiles overlap, so their ratio holds for the merged plants too.
    nearly_counted = len(plants) * np.sum(is_wanted & ~is_counted) / max(np.sum(is_wanted & is_counted), 1)
    doubts = doubts_of_model(card) + doubts_of_plants(card, plants, nearly_counted, _working_ground(counted))
    count = replace(counted.count, plants=plants.moved(scale=1 / scale), doubts=tuple(doubts))
    return replace(counted, count=count)


def _with_count_map(
    counted: TiledCount, scan: Scan, outputs: Outputs, region: shapely.Geometry | None, overview: np.ndarray
) -> TiledCount:
    extent = scan.tiling.extent

    def numbers(window: Window, inset: int) -> Window:
        """The numbers of the windows whose corner, moved in by `inset`, lies in a window of the extent."""
        return Window(*(-((origin + inset - edge) // STRIDE) for edge, origin in zip(window, extent[:2] * 2)))

    every = Window(0, 0, (extent.width - WINDOW) // STRIDE + 1, (extent.height - WINDOW) // STRIDE + 1)
    windows = np.zeros((every.height, every.width), np.float32)
    logits, weights = [], []
    for index, ((counts,), *traits) in outputs.items():
        owned = numbers(scan.tiling.owned(index), WINDOW // 2).intersection(every)
        windows[owned.slices_in(every)] = own = counts[owned.slices_in(numbers(scan.tiling.window(index), 0))]
        logits += traits
        weights.append(max(float(own.sum()), 1e-6))
    cells, cell = cell_counts(windows, scan.image.window, scan.card.border), STRIDE / scan.image.scale
    doubts = doubts_of_model(scan.card)
    if usual := scan.card.foliage:
        found = CountMap(cells, (STRIDE, STRIDE))
        doubts += doubts_of_count_map(usual, found, overview, scan.shrinkage, _working_ground(counted))
    if region is not None:
        rows, columns = np.nonzero(cells)
        centres = np.minimum((np.column_stack([columns, rows]) + 0.5) * cell, scan.image.scene.grid.window[2:])
        cells[rows, columns] *= shapely.intersects_xy(region, centres)
    count = replace(counted.count, count_map=CountMap(cells, tuple(cell.tolist())), doubts=tuple(doubts))
    return replace(counted, count=count, trait_logits=np.average(logits, 0, weights) if logits else None)


def _working_ground(counted: TiledCount) -> shapely.Geometry:
    ground = shapely.transform(counted.count.covered.union(), lambda xy: xy * counted.image.scale)
    shapely.prepare(ground)
    return ground
