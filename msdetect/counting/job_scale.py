"""One scale for the scenes of a job, unless they clearly differ. A single scene's estimate is much noisier."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from msdetect.core.errors import InputError
from msdetect.core.lengths import Length
from msdetect.core.model import Card, Model
from msdetect.core.parallel import ordered_map
from msdetect.core.progress import track
from msdetect.counting.runtime import Runtime, open_runtime
from msdetect.counting.scale import (
    MAX_SCALE,
    MIN_SCALE,
    Estimate,
    Regions,
    at_scale,
    estimate_scale,
    has_right_size,
    is_better,
    is_scale_known,
    knows_its_plants,
    scale_of,
    spread_over,
    usual_size,
    working_image,
)
from msdetect.imagery.scene import Scene

_MOST_MEASURED = 16
_ALIKE = math.log(1.5)  # Estimates that are closer than this to their median share it.
_RELIABLE = 0.6  # Of the median merit. A scene with less, such as a bare one, has no say.
_PLANT_PIXELS = 16.0  # The width that is assumed for the plants of a model whose card does not say.


def with_plant_size(model: Model, scenes: Sequence[Scene], size: Length) -> Model:
    """The model with the scale at which plants of this width have the size that it knows, for each scene."""
    card, scales = model.card, {}
    if knows_its_plants(card) and card.plant_pixels is None:
        raise InputError(f"{model.name} does not record the size of its plants. Leave out --plant-size.")
    for scene in scenes:
        pixels = size.in_pixels(scene.grid)
        if pixels is None:
            raise InputError(f"{scene.path} has no georeference, so it has no metres. Give --plant-size as 40px.")
        scales[scene.signature] = (usual_size(card) if card.plant_pixels else _PLANT_PIXELS) / pixels
        if not MIN_SCALE <= scales[scene.signature] <= MAX_SCALE:
            raise InputError(f"Plants of that size are {pixels:.3g} pixels wide in {scene.path}. Check --plant-size.")
    return model.with_changes(scales=card.scales | scales)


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
    """Scales are compared as the logarithm of working pixels a metre, or a pixel where there is no georeference."""

    def __init__(self, card: Card, runtime: Runtime, regions: Regions) -> None:
        self._card, self._runtime, self._regions = card, runtime, regions

    def is_usual(self, scene: Scene) -> bool:
        with suppress(InputError):
            image, _ = working_image(scene, self._card)
            return has_right_size(image, self._card, self._runtime, self._regions.get(scene))
        return False

    def scales(self, scenes: Sequence[Scene]) -> dict[str, float]:
        measured = spread_over(scenes, _MOST_MEASURED)
        estimates = list(track(ordered_map(self._estimate, measured), "Finding the plants' size", len(measured)))
        least = _RELIABLE * np.median([one.merit for one in estimates] or 0)
        own = {s: math.log(one.scale / _unit(s)) for s, one in zip(measured, estimates) if one.merit > least}
        if not own:
            return {}
        shared = _group_medians(list(own.values()))

        def settle(scene: Scene) -> float:
            scales = np.clip(np.exp(shared) * _unit(scene), MIN_SCALE, MAX_SCALE).tolist()
            if scene in own:
                return scales[np.abs(np.subtract(shared, own[scene])).argmin()]
            return scales[0] if len(scales) == 1 else self._estimate(scene, scales).scale

        return {scene.signature: scale for scene, scale in zip(scenes, ordered_map(settle, scenes))}

    def _estimate(self, scene: Scene, among: Sequence[float] = ()) -> Estimate:
        card, runtime, region = self._card, self._runtime, self._regions.get(scene)
        with suppress(InputError):
            image, _ = working_image(scene, card)
            found = estimate_scale(image, card, runtime, region, among)
            if (
                among
                or not knows_its_plants(card)
                or is_better(at_scale(image, found.scale), image, card, runtime, region)
            ):
                return found
            return Estimate(scale_of(image), found.merit)
        return Estimate(card.scale, 0)


def _unit(scene: Scene) -> float:
    return math.sqrt(math.prod(scene.grid.pixel_metres or ()))


def _group_medians(values: Sequence[float]) -> list[float]:
    """The median of each group of like values, the largest group first."""
    left, medians = np.array(values), []
    while len(left):
        are_alike = np.abs(left[:, None] - left) <= _ALIKE
        medians.append(float(np.median(left[are_alike[are_alike.sum(axis=1).argmax()]])))
        left = left[np.abs(left - medians[-1]) > _ALIKE]
    return medians
