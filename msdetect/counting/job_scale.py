"""One scale for the scenes of a job, unless they clearly differ. A single scene's estimate is much noisier."""

import itertools
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from msdetect.core.errors import InputError
from msdetect.core.lengths import Length
from msdetect.core.model import Card, Model
from msdetect.core.parallel import ordered_map
from msdetect.core.progress import track
from msdetect.counting.runtime import Runtime, open_runtime
from msdetect.counting.scale import (
    LEAST_GAIN,
    MAX_SCALE,
    MIN_SCALE,
    Regions,
    Trials,
    has_right_scale,
    is_scale_known,
    knows_its_plants,
    spread_over,
    try_scales,
    usual_size,
    working_image,
)
from msdetect.imagery.scene import Scene

_MOST_MEASURED = 16
_ALIKE = math.log(1.5)  # Estimates that are closer than this to their median share it.
_RELIABLE = 0.85  # Of the median merit. A scene with less, such as a bare one, has no say.
_CLEAR_GAIN = 0.1  # In merit, for one scene: about twice what chance gives.
_FARTHEST = math.log(5)  # What is surest at a scale further from the job's is not its crop, but grass or grit.
_UNSEEN_WIDTHS = (7.0, 10.0, 14.0, 20.0)  # In working pixels. It depends on the crop at which the starter does best.
_MOST_TRIED = 4  # Scenes on which those are compared.


def with_plant_size(model: Model, scenes: Sequence[Scene], size: Length) -> Model:
    """The model with the scale at which plants of this width have a size that suits it, for each scene."""
    card, widths = model.card, {}
    if card.plant_pixels is None:
        raise InputError(f"{model.name} does not record the size of its plants. Leave out --plant-size.")
    for scene in scenes:
        pixels = size.in_pixels(scene.grid)
        if pixels is None:
            raise InputError(f"{scene.path} has no georeference, so it has no metres. Give --plant-size as 40px.")
        if not MIN_SCALE <= usual_size(card) / pixels <= MAX_SCALE:
            raise InputError(f"Plants of that size are {pixels:.3g} pixels wide in {scene.path}. Check --plant-size.")
        widths[scene] = pixels
    wanted = usual_size(card) if knows_its_plants(card) else _best_width(model, widths)
    scales = {scene.signature: max(wanted / pixels, MIN_SCALE) for scene, pixels in widths.items()}
    return model.with_changes(scales=card.scales | scales)


def _best_width(model: Model, widths: Mapping[Scene, float]) -> float:
    """In working pixels, for plants that the model has never seen and that have these widths in the scenes."""
    runtime, merits = open_runtime(model, "cpu"), np.zeros(len(_UNSEEN_WIDTHS))
    for scene in spread_over(list(widths), _MOST_TRIED):
        with suppress(InputError):
            scales = np.maximum(np.divide(_UNSEEN_WIDTHS, widths[scene]), MIN_SCALE).tolist()
            merits += try_scales(working_image(scene, model.card)[0], model.card, runtime, None, scales).merits
    return _UNSEEN_WIDTHS[merits.argmax()]


def with_shared_scale(model: Model, scenes: Sequence[Scene], regions: Regions) -> Model:
    """The model with a settled scale for those scenes that need one.

    Where a trained model's own scale suits the job, nothing is settled, and each scene is checked as it is counted.
    A scene that cannot be read is passed over: its fault is reported when it is counted.
    """
    card = model.card
    unknown = [scene for scene in scenes if card.plant_pixels and _needs_a_scale(scene, card)]
    if not unknown or (knows_its_plants(card) and len(unknown) == 1):
        return model
    search = _Search(card, open_runtime(model, "cpu"), regions)
    if knows_its_plants(card) and search.is_usual(unknown[len(unknown) // 2]):
        return model
    scales = dict(card.scales)
    for is_mapped in (True, False):
        scales |= search.scales([scene for scene in unknown if bool(scene.grid.pixel_metres) == is_mapped])
    return model.with_changes(scales=scales)


def _needs_a_scale(scene: Scene, card: Card) -> bool:
    with suppress(InputError):
        return bool(scene.signature) and not is_scale_known(scene, card)
    return False


class _Search:
    def __init__(self, card: Card, runtime: Runtime, regions: Regions) -> None:
        self._card, self._runtime, self._regions = card, runtime, regions

    def is_usual(self, scene: Scene) -> bool:
        with suppress(InputError):
            image, _ = working_image(scene, self._card)
            return has_right_scale(image, self._card, self._runtime, self._regions.get(scene))
        return False

    def scales(self, scenes: Sequence[Scene]) -> dict[str, float]:
        """By signature, for scenes that all have a georeference or that all lack one."""
        measured = spread_over(scenes, _MOST_MEASURED)
        found = track(ordered_map(self._trials, measured), "Finding the plants' size", len(measured))
        trials = {scene: own for scene, own in zip(measured, found) if own}
        if not trials:
            return {}
        shared = shared_scales(list(trials.values()))
        if knows_its_plants(self._card):
            usual = sum(own.merit_at(self._card.scale / _unit(scene)) for scene, own in trials.items())
            if sum(own.merit_at(shared[0]) for own in trials.values()) <= LEAST_GAIN * usual:
                return {}

        def settle(scene: Scene) -> float:
            own = trials.get(scene) or (len(shared) > 1 and self._trials(scene, sorted(shared)))
            scale = max(shared, key=own.merit_at) if own else shared[0]
            return float(np.clip(scale * _unit(scene), MIN_SCALE, MAX_SCALE))

        return {scene.signature: scale for scene, scale in zip(scenes, ordered_map(settle, scenes))}

    def _trials(self, scene: Scene, scales: Sequence[float] = ()) -> Trials | None:
        """Its scales are working pixels a metre, where there is a georeference. None if no plant was found."""
        with suppress(InputError):
            image, unit = working_image(scene, self._card)[0], _unit(scene)
            own = np.clip(np.multiply(scales, unit), MIN_SCALE, MAX_SCALE).tolist()
            trials = try_scales(image, self._card, self._runtime, self._regions.get(scene), own)
            return Trials(trials.scales / unit, trials.merits) if trials.merits.any() else None
        return None


def _unit(scene: Scene) -> float:
    """The metres in a pixel, or 1 where that is not known."""
    return math.sqrt(math.prod(scene.grid.pixel_metres or ()))


def shared_scales(trials: Sequence[Trials]) -> list[float]:
    """The scale that suits most scenes, and then one for each group of scenes that does clearly better at another."""
    least = _RELIABLE * np.median([one.merits.max() for one in trials])
    left, scales = [one for one in trials if one.merits.max() >= least], list[float]()
    while left:
        best = np.log([one.best for one in left])
        are_alike = np.abs(best[:, None] - best) <= _ALIKE
        is_in = are_alike[are_alike.sum(axis=1).argmax()]
        group, scale = list(itertools.compress(left, is_in)), math.exp(np.median(best[is_in]))
        gain = sum(one.merit_at(scale) - max(map(one.merit_at, scales), default=-1) for one in group)
        is_near = not scales or abs(math.log(scale / scales[0])) <= _FARTHEST
        if is_near and gain > _CLEAR_GAIN * math.sqrt(len(group)):
            scales.append(scale)
        left = list(itertools.compress(left, ~is_in))
    return scales
