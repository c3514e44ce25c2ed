"""Bringing a scene to the scale that a model learnt. A scale is working pixels per pixel of the scene."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from msdetect.core.errors import InputError
from msdetect.core.grid import Window
from msdetect.core.model import Card
from msdetect.core.notes import inform
from msdetect.core.parallel import ordered_map
from msdetect.core.plants import Plants
from msdetect.counting.detections import Detections
from msdetect.counting.runtime import Runtime
from msdetect.counting.tiles import aligned_up
from msdetect.imagery.brightness import Tones
from msdetect.imagery.scene import Pixels, Scene
from msdetect.imagery.working import WorkingImage
from msdetect.rasters.masks import mask_of
from msdetect.rasters.pixels import valid_in_all

Regions = Mapping[Scene, shapely.Geometry]  # The wanted ground, in pixels, of each scene that is not wanted whole.

MIN_SCALE, MAX_SCALE = 1 / 128, 6.0
FEWEST_PLANTS = 8  # Fewer say nothing about size or confidence.
_PROBE_SIDE = 320
_PROBE_WINDOWS = 12
_ENOUGH_PLANTS = 80
_SIZE_TOLERANCE = 1.08
_UNSURE = 0.8  # Of the usual median score.
_ZOOMS = tuple(2 ** (step / 2) for step in range(-6, 4))
_FURTHER_ZOOMS = tuple(2 ** (step / 2) for step in range(-7, -11, -1))
_PROMISING = 0.75  # Of the best merit so far. Further zooms read far more of the file, so they stop below this.
_PLACES = 8  # At which the zooms are compared.
_TRIAL_PIXELS = 50e6  # Of the source, beyond which no further place is read at one zoom.
_NEAR_THE_BEST = 0.9  # Of the best merit. The answer is the centre of the zooms above this.
LEAST_GAIN = 1.15  # In merit, for a trained model to leave its own scale.
_LEAST_SCORE = 0.65  # Of its usual median score. At some scale it finds weaker plants even in bare ground.
# How far, in the logarithm, boxes may be from the model's usual size. At a wrong scale, a model that has never seen
# the crop finds leaves or clumps of the size that it expects, so for it size only tilts the choice.
_SIZE_SPREAD, _UNSEEN_SIZE_SPREAD = 0.22, 1.3


@dataclass(frozen=True)
class Trials:
    """How well a model does on one scene at each of some rising scales: about the mean score of its plants."""

    scales: np.ndarray
    merits: np.ndarray

    @property
    def best(self) -> float:
        """The centre of the highest peak. Some merit must be above 0."""
        top = self.merits.argmax()
        peak = np.maximum(self.merits - _NEAR_THE_BEST * self.merits[top], 0)
        peak *= np.abs(np.arange(len(peak)) - top) <= 2
        return math.exp(np.average(np.log(self.scales), weights=peak))

    def merit_at(self, scale: float) -> float:
        return float(np.interp(math.log(scale), np.log(self.scales), self.merits, 0, 0))


def scale_for(scene: Scene, card: Card) -> tuple[float, float]:
    """Working pixels per pixel of the scene, across and down; they are square on the ground."""
    across, down = scene.grid.pixel_metres or (1.0, 1.0)
    settled = card.scales.get(scene.signature) if card.scales else None
    if not settled and scene.grid.pixel_metres and card.pixel_metres:
        return across / card.pixel_metres, down / card.pixel_metres
    working_pixel = math.sqrt(across * down) / (settled or card.scale)
    return across / working_pixel, down / working_pixel


def is_scale_known(scene: Scene, card: Card) -> bool:
    """Whether the scale is settled for this scene, or follows from ground resolutions."""
    return bool(scene.grid.pixel_metres and card.pixel_metres) or (bool(card.scales) and scene.signature in card.scales)


def working_image(scene: Scene, card: Card) -> tuple[WorkingImage, bool]:
    """The scene as the model expects it, and whether its scale is known rather than guessed."""
    tones = Tones.of(scene, card.bands, card.brightness, card.level)
    scale = scale_for(scene, card)
    if not MIN_SCALE <= min(scale) <= max(scale) <= MAX_SCALE:
        raise InputError(
            f"The pixels of {scene.path} are {max(scale):.3g} times the size that the model works at, which is too "
            "far to resample. Check its georeference, or train on imagery of this resolution."
        )
    return WorkingImage(scene, card.bands, tones, scale), is_scale_known(scene, card)


def knows_its_plants(card: Card) -> bool:
    """False for the starter, which has seen no real field."""
    return card.typical_score is not None or card.validation is not None


def spread_over(scenes: Sequence[Scene], most: int) -> list[Scene]:
    """Up to `most` of the scenes, evenly spread from the first to the last."""
    return [scenes[index] for index in np.linspace(0, len(scenes) - 1, min(most, len(scenes))).round().astype(int)]


def scattered(windows: Sequence[Window]) -> Iterator[Window]:
    """Every window once, in a fixed order of which any beginning is spread over them all."""
    return (windows[index] for index in np.argsort(np.arange(1, len(windows) + 1) * (5**0.5 - 1) / 2 % 1))


def typical_size(plants: Plants) -> float:
    return float(np.median(np.sqrt(plants.sizes.prod(axis=1))))


def has_usual_size(plants: Plants, card: Card, tolerance: float) -> bool:
    """Whether detections, in working pixels, are within this factor of the sizes in the model's own imagery."""
    smallest, largest = card.plant_pixels or (0, math.inf)
    return smallest / tolerance <= typical_size(plants) <= largest * tolerance


def is_unsure(plants: Plants, card: Card) -> bool:
    """Whether the median score is well below that in the model's own imagery."""
    return card.typical_score is not None and bool(np.median(plants.scores) < _UNSURE * card.typical_score)


def are_as_usual(plants: Plants, card: Card) -> bool:
    """Whether there are detections enough to show that the scale is right."""
    return (
        len(plants) >= FEWEST_PLANTS and has_usual_size(plants, card, _SIZE_TOLERANCE) and not is_unsure(plants, card)
    )


def has_right_scale(image: WorkingImage, card: Card, runtime: Runtime, region: shapely.Geometry | None) -> bool:
    """Whether the detections in a few windows are like those in the model's own imagery."""
    windows = _ground(image, region, _PROBE_WINDOWS, tries=20 * _PROBE_WINDOWS)
    return are_as_usual(_detect((pixels for _, pixels in windows), card, runtime), card)


def find_scale(image: WorkingImage, card: Card, runtime: Runtime, region: shapely.Geometry | None) -> WorkingImage:
    """The image at the scale at which the model counts it best: itself, if no other is clearly better."""
    if knows_its_plants(card) and has_right_scale(image, card, runtime, region):
        return image
    trials = try_scales(image, card, runtime, region)
    if not trials.merits.any():
        return image
    if knows_its_plants(card):
        if trials.merit_at(trials.best) <= LEAST_GAIN * trials.merit_at(scale_of(image)):
            return image
        inform(
            "plants-resized",
            "The plants in {scene} look {times:.2f} times their usual size, which is allowed for.",
            scene=image.scene.path.name,
            times=scale_of(image) / trials.best,
        )
    return at_scale(image, trials.best)


def try_scales(
    image: WorkingImage, card: Card, runtime: Runtime, region: shapely.Geometry | None, scales: Sequence[float] = ()
) -> Trials:
    """How sure the detections are, and how near to the model's usual size, at these `scales` or at all likely ones."""
    places = [np.add(b[:2], b[2:]) / 2 / image.scale for b, _ in _ground(image, region, _PLACES, tries=100 * _PLACES)]

    def merit(scale: float) -> float:
        return _merit(at_scale(image, scale), places, card, runtime, region)

    if scales:
        return Trials(np.array(scales), np.array([merit(scale) for scale in scales]))
    own = scale_of(image)
    tried = [own * zoom for zoom in _ZOOMS if MIN_SCALE <= own * zoom <= MAX_SCALE]
    merits = [merit(scale) for scale in tried]
    for scale in (own * zoom for zoom in _FURTHER_ZOOMS if own * zoom >= MIN_SCALE):
        if max(merits[:2]) <= _PROMISING * max(merits):
            break
        tried, merits = [scale, *tried], [merit(scale), *merits]
    # Neighbours steady each other.
    return Trials(np.array(tried), np.convolve(np.pad(merits, 1, "edge"), (0.25, 0.5, 0.25), "valid"))


def scale_of(image: WorkingImage) -> float:
    return math.sqrt(math.prod(image.wanted_scale))


def at_scale(image: WorkingImage, scale: float) -> WorkingImage:
    across, down = (side * scale / scale_of(image) for side in image.wanted_scale)
    return replace(image, wanted_scale=(across, down))


def usual_size(card: Card) -> float:
    """The width of the model's plants in working pixels."""
    assert card.plant_pixels is not None
    return math.sqrt(math.prod(card.plant_pixels))


def _merit(
    image: WorkingImage, places: Sequence[np.ndarray], card: Card, runtime: Runtime, region: shapely.Geometry | None
) -> float:
    """The mean score around some places in the scene, less where the plants are few or of an unusual size."""
    some = places[: math.ceil(_TRIAL_PIXELS * image.scale.prod() / _PROBE_SIDE**2)]
    corners = dict.fromkeys(tuple(map(int, at * image.scale // _PROBE_SIDE * _PROBE_SIDE)) for at in some)
    blocks = (Window(x, y, x + _PROBE_SIDE, y + _PROBE_SIDE).intersection(image.window) for x, y in corners)
    found = _detect((_probe(image, block, region) for block in blocks if not block.is_empty), card, runtime)
    if not len(found) or np.median(found.scores) < _LEAST_SCORE * (card.typical_score or 0):
        return 0.0
    misfit = math.log(typical_size(found) / usual_size(card)) / (
        _SIZE_SPREAD if knows_its_plants(card) else _UNSEEN_SIZE_SPREAD
    )
    return float(found.scores.sum() / (len(found) + FEWEST_PLANTS)) * math.exp(-(misfit**2) / 2)


def _ground(
    image: WorkingImage, region: shapely.Geometry | None, windows: int, tries: int
) -> Iterator[tuple[Window, Pixels]]:
    blocks = scattered(image.window.blocks(_PROBE_SIDE, _PROBE_SIDE))
    wanted = (b for b in blocks if region is None or region.intersects(shapely.box(*(b / np.tile(image.scale, 2)))))
    read = ((block, _probe(image, block, region)) for block in itertools.islice(wanted, tries))
    return itertools.islice(((b, p) for b, p in read if p.valid is None or p.valid.any()), windows)


def _probe(image: WorkingImage, block: Window, region: shapely.Geometry | None) -> Pixels:
    """Ground outside the region is not valid, so that a forest beside the field has no say in the scale."""
    window = Window(block.left, block.top, block.left + aligned_up(block.width), block.top + aligned_up(block.height))
    pixels = image.read(window, reach=0)
    if region is None:
        return pixels
    inside = mask_of(shapely.transform(region, lambda xy: xy * image.scale), window)
    return replace(pixels, valid=valid_in_all([pixels.valid, inside]))


def _detect(pieces: Iterable[Pixels], card: Card, runtime: Runtime) -> Plants:
    def detect(pixels: Pixels) -> Detections:
        return runtime.detect([pixels.data], card)[0].on_ground(pixels.data.shape[1:], pixels.valid)

    found = []
    for part in ordered_map(detect, pieces, workers=1):  # While the next piece is decoded.
        found.append(part)
        if sum(map(len, found)) >= _ENOUGH_PLANTS:
            break
    return Detections.join(found).plants(card.classes)
