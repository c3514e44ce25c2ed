"""Bringing a scene to the scale that a model learnt."""

import itertools
import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import shapely

from msdetect.core.errors import InputError
from msdetect.core.grid import Grid, Window
from msdetect.core.model import Card
from msdetect.core.parallel import ordered_map
from msdetect.core.plants import Plants
from msdetect.counting.boxes import NO_DETECTIONS, as_plants, on_ground
from msdetect.counting.runtime import Runtime
from msdetect.counting.tiles import aligned_up
from msdetect.imagery.brightness import measure_tones, scattered
from msdetect.imagery.scene import Pixels, Scene
from msdetect.imagery.working import WorkingImage

logger = logging.getLogger(__name__)

MIN_SCALE, MAX_SCALE = 1 / 128, 6.0
_PROBE_SIDE = 320
_PROBE_WINDOWS = 12
_ENOUGH_PLANTS = 80
FEWEST_PLANTS = 8  # Fewer say nothing about size or confidence.
_SIZE_TOLERANCE = 1.08
_ZOOMS = tuple(2 ** (step / 2) for step in range(-6, 4))
_FURTHER_ZOOMS = tuple(2 ** (step / 2) for step in range(-7, -11, -1))
_TRIAL_PIXELS = 50e6  # Of the source, beyond which no further place is read at one scale.
_PLACES = 8  # At which the scales are compared, for plants that the model has never seen.
_UNSEEN_SIZE = 0.7  # Of the size that it learnt: the starter does best on unseen crops when their boxes are this small,
_UNSEEN_SPREAD = 0.7  # give or take this much in the logarithm.
_PROMISING = 0.75  # Of the best merit so far.


def scale_for(grid: Grid, card: Card) -> tuple[float, float]:
    """Working pixels per pixel of the grid, across and down; they are square on the ground."""
    across, down = grid.pixel_metres or (1.0, 1.0)
    is_known = grid.pixel_metres and card.pixel_metres
    working_pixel = card.pixel_metres if is_known and card.pixel_metres else math.sqrt(across * down) / card.scale
    return across / working_pixel, down / working_pixel


def working_image(scene: Scene, card: Card) -> tuple[WorkingImage, bool]:
    """The scene as the model expects it, and whether ground resolutions, not a guess, gave the scale."""
    scene.resolve(card.bands)
    scale = scale_for(scene.grid, card)
    if not MIN_SCALE <= min(scale) <= max(scale) <= MAX_SCALE:
        raise InputError(
            f"The pixels of {scene.path} are {max(scale):.3g} times the size that the model works at, which is too "
            "far to resample. Check its georeference, or train on imagery of this resolution."
        )
    tones = measure_tones(scene, card.bands, card.brightness, card.level)
    return WorkingImage(scene, card.bands, tones, scale), bool(scene.grid.pixel_metres and card.pixel_metres)


def typical_size(plants: Plants) -> float:
    return float(np.median(np.sqrt(plants.sizes.prod(axis=1))))


def is_right_size(plants: Plants, card: Card) -> bool:
    """Whether detections, in working pixels, are as large and as sure as those in the model's own imagery."""
    if len(plants) < FEWEST_PLANTS or card.plant_pixels is None:
        return False
    smallest, largest = card.plant_pixels
    fits = smallest / _SIZE_TOLERANCE <= typical_size(plants) <= largest * _SIZE_TOLERANCE
    return fits and not is_unsure(plants, card)


def is_unsure(plants: Plants, card: Card) -> bool:
    """Whether the median score has fallen over halfway from its usual value to its share of the threshold."""
    threshold = card.confidence * (1 - card.density_weight)
    return card.typical_score is not None and np.median(plants.scores) < (card.typical_score + threshold) / 2


def find_scale(image: WorkingImage, card: Card, runtime: Runtime, region: shapely.Geometry | None) -> WorkingImage:
    """The image at a scale where its plants have the size that the model learnt; itself if none is better."""
    assert card.plant_pixels is not None
    if not card.validation:
        return _surest_scale(image, card, runtime, region)
    if is_right_size(_probe(image, card, runtime, region), card):
        return image
    zoomed = (_zoomed(image, zoom) for zoom in _ZOOMS)
    trials = [(other, _probe(other, card, runtime, region, windows=3)) for other in zoomed if other]
    best = max(trials, key=lambda trial: _sureness(trial[1]))[0]
    for _ in range(3):
        found = _probe(best, card, runtime, region)
        if len(found) < FEWEST_PLANTS:
            return image
        zoom = math.sqrt(math.prod(card.plant_pixels)) / typical_size(found)
        if abs(math.log(zoom)) < 0.02:
            break
        best = _zoomed(best, zoom) or best
    change = float(best.scale[0] / image.scale[0])
    if not is_right_size(found, card) or 1 / 1.15 < change < 1.15:
        return image
    logger.info(f"Plants in {image.scene.path.name} look {1 / change:.2f} times their usual size; allowing for it.")
    return best


def _surest_scale(image: WorkingImage, card: Card, runtime: Runtime, region: shapely.Geometry | None) -> WorkingImage:
    """For plants that the model has never seen. At a wrong scale it finds leaves or clumps of the size that it expects,
    so size only tilts the choice; confidence decides, shared with the neighbouring scales to steady it.
    """
    assert card.plant_pixels is not None
    wanted = _UNSEEN_SIZE * math.sqrt(math.prod(card.plant_pixels))
    places = [np.add(b[:2], b[2:]) / 2 / image.scale for b, _ in _ground(image, region, _PLACES, tries=100 * _PLACES)]

    def merit(trial: WorkingImage) -> float:
        some = places[: math.ceil(_TRIAL_PIXELS * trial.scale.prod() / _PROBE_SIDE**2)]
        corners = dict.fromkeys(tuple(map(int, at * trial.scale // _PROBE_SIDE * _PROBE_SIDE)) for at in some)
        blocks = (Window(x, y, x + _PROBE_SIDE, y + _PROBE_SIDE).intersection(trial.window) for x, y in corners)
        found = _detect((trial.read(_padded(block)) for block in blocks), card, runtime)
        misfit = math.log(typical_size(found) / wanted) / _UNSEEN_SPREAD if len(found) else 0
        return _sureness(found) * math.exp(-(misfit**2) / 2)

    trials = list(filter(None, (_zoomed(image, zoom) for zoom in _ZOOMS)))
    merits = [merit(trial) for trial in trials]
    # Smaller scales read far more of the file, so they are tried only while they look promising.
    for smaller in filter(None, (_zoomed(image, zoom) for zoom in _FURTHER_ZOOMS)):
        if max(merits[:2]) <= _PROMISING * max(merits):
            break
        trials, merits = [smaller, *trials], [merit(smaller), *merits]
    return trials[np.convolve(merits, (0.5, 1, 0.5), "same").argmax()] if any(merits) else image


def _sureness(plants: Plants) -> float:
    """The mean confidence, shrunk towards zero where few plants vouch for it."""
    return float(plants.scores.sum() / (len(plants) + FEWEST_PLANTS))


def _zoomed(image: WorkingImage, zoom: float) -> WorkingImage | None:
    across, down = (zoom * side for side in image.wanted_scale)
    return replace(image, wanted_scale=(across, down)) if MIN_SCALE <= across <= MAX_SCALE else None


def _probe(
    image: WorkingImage, card: Card, runtime: Runtime, region: shapely.Geometry | None, windows: int = _PROBE_WINDOWS
) -> Plants:
    """Detections in a few windows spread over the valid ground."""
    return _detect((pixels for _, pixels in _ground(image, region, windows, tries=20 * windows)), card, runtime)


def _ground(
    image: WorkingImage, region: shapely.Geometry | None, windows: int, tries: int
) -> Iterator[tuple[Window, Pixels]]:
    blocks = scattered(image.window.blocks(_PROBE_SIDE, _PROBE_SIDE))
    wanted = (b for b in blocks if region is None or region.intersects(shapely.box(*(b / np.tile(image.scale, 2)))))
    read = ((block, image.read(_padded(block))) for block in itertools.islice(wanted, tries))
    return itertools.islice(((b, p) for b, p in read if p.valid is None or p.valid.any()), windows)


def _padded(block: Window) -> Window:
    return Window(block.left, block.top, block.left + aligned_up(block.width), block.top + aligned_up(block.height))


def _detect(pieces: Iterable[Pixels], card: Card, runtime: Runtime) -> Plants:
    found = NO_DETECTIONS

    def detect(pixels: Pixels) -> np.ndarray:
        return on_ground(runtime.detect([pixels.data], card)[0], pixels.data.shape[1:], pixels.valid)

    for rows in ordered_map(detect, pieces, workers=1):  # While the next piece is decoded.
        found = np.vstack([found, rows])
        if len(found) >= _ENOUGH_PLANTS:
            break
    return as_plants(found, card.classes)
