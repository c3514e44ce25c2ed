"""Ground in memory, at the working scale."""

import itertools
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import shapely

from msdetect.core.cells import WINDOW
from msdetect.core.errors import InputError
from msdetect.core.grid import Window
from msdetect.core.model import Card
from msdetect.core.notes import inform
from msdetect.core.parallel import ordered_map
from msdetect.core.plants import Plants
from msdetect.core.progress import track
from msdetect.counting.scale import Regions, scattered, spread_over, working_image
from msdetect.counting.tiles import aligned_up
from msdetect.imagery.brightness import FILL
from msdetect.imagery.scene import Scene
from msdetect.imagery.working import WorkingImage
from msdetect.labels.dataset import LabelledScene
from msdetect.rasters.masks import mask_of

_DETECTOR_SIDE, _REGRESSOR_SIDE = 1536, 3072  # A regressor is judged on whole plots.
_MAX_BYTES = 1.5e9
_UNLABELLED_SIDE = 512
_MOST_UNLABELLED_SCENES = 32
_MOST_SOURCE_PIXELS = 300e6  # Where plants are very large, reading sets the limit to a sample.
_MOST_TRIES = 600  # Blocks that are looked at for ground, in a mosaic that is mostly empty.


@dataclass(frozen=True, eq=False)
class Sample:
    """Everything outside the labelled ground is blanked, so no unlabelled plant is learnt as background."""

    data: np.ndarray  # uint8 (bands, height, width)
    valid: np.ndarray
    plants: Plants
    trait: int = -1
    weight: float = 1.0  # How often it is cropped, against other ground of its size.


@dataclass(frozen=True, eq=False)
class _Block:
    image: WorkingImage
    window: Window
    ground: shapely.Geometry
    plants: Plants
    trait: int


def load_samples(
    labelled: Sequence[LabelledScene], card: Card, point_box: float, traits: Sequence[int] | None = None
) -> list[Sample]:
    """One sample for each piece of labelled ground, large ones in blocks; a random share if they exceed memory."""
    jobs = zip(labelled, traits or [-1] * len(labelled))
    blocks = [block for found in ordered_map(lambda job: _blocks(*job, card, point_box), jobs) for block in found]
    size = sum(block.window.width * block.window.height for block in blocks) * (len(card.bands) + 1)
    if size > _MAX_BYTES:
        kept = np.random.default_rng(0).permutation(len(blocks))[: math.ceil(len(blocks) * _MAX_BYTES / size)]
        inform(
            "labels-sampled",
            "Using {used} of {blocks} labelled blocks, chosen at random, to fit in memory.",
            used=len(kept),
            blocks=len(blocks),
        )
        blocks = [blocks[index] for index in sorted(kept)]
    samples = track(ordered_map(_read, blocks), "Reading labelled ground", len(blocks))
    return [sample for sample in samples if sample.valid.any()]


def _blocks(item: LabelledScene, trait: int, card: Card, point_box: float) -> list[_Block]:
    image, _ = working_image(item.scene, card)
    moved = item.labels.plants.with_names(card.classes).moved(scale=image.scale)
    sizes = np.where(moved.is_point[:, None], point_box, moved.sizes)
    centres = moved.centres.clip(0, np.array(image.window[2:]) - 1e-3)
    plants = Plants.from_centres(centres, sizes, classes=moved.classes, names=moved.names)
    blocks, longest = [], _DETECTOR_SIDE if card.is_detector else _REGRESSOR_SIDE
    for part in shapely.get_parts(shapely.transform(item.ground, lambda xy: xy * image.scale)):
        for window in _even_blocks(part, image, longest):
            inside = np.flatnonzero(((centres >= window[:2]) & (centres < window[2:])).all(axis=1))
            blocks.append(_Block(image, window, part, plants[inside].moved(np.negative(window[:2])), trait))
    return blocks


def sample_ground(scenes: Sequence[Scene], regions: Regions, card: Card, pixels: float) -> list[Sample]:
    """Unlabelled samples with about this many valid pixels in all, spread over the scenes and their `regions`.

    A scene that cannot be read is passed over: its fault is reported when it is counted.
    """

    def blocks_of(scene: Scene) -> list[_Block]:
        with suppress(InputError):
            image, _ = working_image(scene, card)
            region = regions.get(scene, shapely.box(*scene.grid.window))
            ground = shapely.transform(region, lambda xy: xy * image.scale)
            windows = scattered(_even_blocks(ground, image, _UNLABELLED_SIDE))
            return [
                _Block(image, one, ground, Plants.from_boxes(), -1) for one in itertools.islice(windows, _MOST_TRIES)
            ]
        return []

    def read(block: _Block) -> tuple[Sample, float] | None:
        with suppress(InputError):
            sample = _read(block)
            if sample.valid.any() and np.ptp(sample.data[0][sample.valid]):
                return sample, sample.valid.size / block.image.scale.prod()
        return None

    in_turn = itertools.zip_longest(*ordered_map(blocks_of, spread_over(scenes, _MOST_UNLABELLED_SCENES)))
    blocks = itertools.islice(filter(None, itertools.chain(*in_turn)), _MOST_TRIES)
    samples, source_pixels = [], 0.0
    for sample, cost in filter(None, ordered_map(read, blocks)):
        samples.append(sample)
        pixels, source_pixels = pixels - np.count_nonzero(sample.valid), source_pixels + cost
        if pixels <= 0 or source_pixels >= _MOST_SOURCE_PIXELS:
            break
    return samples


def network_input(data: np.ndarray) -> np.ndarray:
    """(bands, height, width) pixels, padded to a size that any network takes."""
    margins = [(0, max(WINDOW, aligned_up(side)) - side) for side in data.shape[1:]]
    return np.pad(data, [(0, 0), *margins], constant_values=FILL)


def _even_blocks(ground: shapely.Geometry, image: WorkingImage, longest: int) -> list[Window]:
    """Blocks of equal size, with sides up to `longest`, that hold some of the ground."""
    if ground.area < 1:
        return []
    bounds = Window(*(round(edge) for edge in ground.bounds)).intersection(image.window)
    sides = [math.ceil(side / math.ceil(side / longest)) if side else 1 for side in (bounds.width, bounds.height)]
    windows = bounds.blocks(*sides)
    shapely.prepare(ground)
    return list(itertools.compress(windows, shapely.intersects(ground, shapely.box(*np.reshape(windows, (-1, 4)).T))))


def _read(block: _Block) -> Sample:
    pixels, window = block.image.read(block.window), block.window
    valid = np.ones(pixels.data.shape[1:], bool) if pixels.valid is None else pixels.valid
    if not block.ground.covers(shapely.box(*window).buffer(-1)):
        valid &= mask_of(block.ground, window)
        np.copyto(pixels.data, FILL, where=~valid)
    x, y = block.plants.centres.astype(int).clip(0, (window.width - 1, window.height - 1)).T
    return Sample(pixels.data, valid, block.plants[valid[y, x]], block.trait)
