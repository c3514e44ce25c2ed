"""One pass of a detector over a scene, from which the count at any confidence and by any merge rule follows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from msdetect.core.areas import Areas
from msdetect.core.model import Model
from msdetect.core.plants import Plants
from msdetect.counting.counter import OVERLAP, TiledCount, count_tiles, joined_tiles
from msdetect.counting.detections import Detections
from msdetect.counting.runtime import choose_device, open_runtime
from msdetect.counting.scan import Scan, Scanned
from msdetect.counting.seams import Merged, merge_seams
from msdetect.imagery.scene import Scene

LEAST_CONFIDENCE = 0.01


@dataclass(frozen=True, eq=False)
class AllBoxes:
    """Every tile's boxes down to the least confidence.

    A box is suppressed only by surer ones, so those above any threshold are what counting at it would find.
    """

    scan: Scan
    found: Plants  # In working pixels.
    tiles: np.ndarray
    is_counted: np.ndarray  # By the model's own rule.

    def in_tiles(self) -> Plants:
        """The counted boxes before merging, in source pixels."""
        return self.found[self.is_counted].moved(scale=1 / self.scan.image.scale)

    def merged(self, rule: str, confidence: float | None = None) -> Merged:
        """The counted boxes, or those whose scores reach a confidence, in source pixels."""
        keep = self.is_counted if confidence is None else _reach(self.found.scores, confidence)
        merged = merge_seams(self.found[keep], self.tiles[keep], self.scan.tiling, rule)
        return replace(merged, plants=merged.plants.moved(scale=1 / self.scan.image.scale))


@dataclass(frozen=True)
class CountSettings:
    """The options of `count` that are not in the model."""

    tile: int | None = None
    overlap: int = OVERLAP
    device: str = "auto"

    def count(self, scene: Scene, model: Model, within: Areas | None) -> TiledCount:
        return count_tiles(scene, model, within=within, **vars(self))

    def detect(self, scene: Scene, model: Model, within: Areas | None) -> tuple[TiledCount, AllBoxes]:
        """What `count` gives, and every detection down to the least confidence."""
        passes: list[AllBoxes] = []

        def run(scan: Scan, indices: Sequence[int]) -> Iterator[Scanned]:
            card, window = scan.card, scan.image.window
            runtime = open_runtime(model, choose_device(self.device, window.width * window.height))
            lowered = replace(scan, card=card.with_changes(confidence=min(LEAST_CONFIDENCE, card.confidence)))
            outputs = {}
            for tile in lowered.run(indices, runtime):
                if tile.outputs:
                    outputs[tile.index], own = tile.outputs, Detections(*tile.outputs)
                    yield replace(tile, outputs=own[own.reach(card.confidence)].arrays())
                else:
                    yield tile
            found, tiles = joined_tiles(outputs)
            passes.append(AllBoxes(scan, found.plants(card.classes), tiles, found.reach(model.card.confidence)))

        counted = count_tiles(scene, model, within=within, runner=run, **vars(self))
        # A scene of unknown resolution may have been tried at two scales.
        return counted, next(one for one in passes if one.scan.image is counted.image)


def _reach(scores: np.ndarray, confidence: float) -> np.ndarray:
    return scores.astype(np.float32) >= np.float32(confidence)  # In the network's own precision.
