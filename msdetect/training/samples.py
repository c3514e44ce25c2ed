"""Labelled ground in memory, at the working scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from msdetect.core.grid import Window
from msdetect.core.model import Card
from msdetect.core.notes import inform
from msdetect.core.parallel import ordered_map
from msdetect.core.plants import Plants
from msdetect.core.progress import track
from msdetect.counting.scale import working_image
from msdetect.imagery.brightness import FILL
from msdetect.imagery.working import WorkingImage
from msdetect.labels.dataset import LabelledScene
from msdetect.rasters.masks import mask_of

_DETECTOR_SIDE, _REGRESSOR_SIDE = 1536, 3072  # A regressor is judged on whole plots.
_MAX_BYTES = 1.5e9


@dataclass(frozen=True, eq=False)
class Sample:
    """Everything outside the labelled ground is blanked, so no unlabelled plant is learnt as background."""

    data: np.ndarray  # uint8 (bands, height, width)
    valid: np.ndarray
    plants: Plants
    trait: int = -1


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
        if part.area < 1:
            continue
        bounds = Window(*(round(edge) for edge in part.bounds)).intersection(image.window)
        sides = [math.ceil(side / math.ceil(side / longest)) if side else 1 for side in (bounds.width, bounds.height)]
        for window in bounds.blocks(*sides):
            if part.intersects(shapely.box(*window)):
                inside = np.flatnonzero(((centres >= window[:2]) & (centres < window[2:])).all(axis=1))
                blocks.append(_Block(image, window, part, plants[inside].moved(np.negative(window[:2])), trait))
    return blocks


def _read(block: _Block) -> Sample:
    pixels, window = block.image.read(block.window), block.window
    valid = np.ones(pixels.data.shape[1:], bool) if pixels.valid is None else pixels.valid
    if not block.ground.covers(shapely.box(*window).buffer(-1)):
        valid &= mask_of(block.ground, window)
        np.copyto(pixels.data, FILL, where=~valid)
    x, y = block.plants.centres.astype(int).clip(0, (window.width - 1, window.height - 1)).T
    return Sample(pixels.data, valid, block.plants[valid[y, x]], block.trait)
