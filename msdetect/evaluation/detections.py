"""One pass of a detector over a scene, from which the count at any confidence and by any merge rule follows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from msdetect.core.areas import Areas
from msdetect.core.model import Model
from msdetect.core.plants import Plants
from msdetect.counting.boxes import as_plants
from msdetect.counting.counter import OVERLAP, Counted, count_scene
from msdetect.counting.runtime import choose_device, open_runtime
from msdetect.counting.scan import Scan, Scanned
from msdetect.counting.seams import Merged, merge_seams
from msdetect.imagery.scene import Scene

LEAST_CONFIDENCE = 0.01


@dataclass(frozen=True, eq=False)
class Detections:
    """Every tile's boxes down to the least confidence.

    A box is suppressed only by surer ones, so those above any threshold are what counting at it would find.
    """

    scan: Scan
    found: Plants  # In working pixels.
    tiles: np.ndarray

    def in_tiles(self, confidence: float) -> Plants:
        """Before merging, in source pixels."""
        return self.found[_reach(self.found.scores, confidence)].moved(scale=1 / self.scan.image.scale)

    def merged(self, confidence: float, rule: str) -> Merged:
        """In source pixels."""
        keep = _reach(self.found.scores, confidence)
        merged = merge_seams(self.found[keep], self.tiles[keep], self.scan.tiling, rule)
        return replace(merged, plants=merged.plants.moved(scale=1 / self.scan.image.scale))


@dataclass(frozen=True)
class Counting:
    """The options of `count` that are not in the model."""

    tile: int | None = None
    overlap: int = OVERLAP
    device: str = "auto"

    def count(self, scene: Scene, model: Model, within: Areas | None) -> Counted:
        return count_scene(scene, model, within=within, **vars(self))

    def detect(self, scene: Scene, model: Model, within: Areas | None) -> tuple[Counted, Detections]:
        """What `count` gives, and all that the detector saw on the way."""
        passes: list[Detections] = []

        def run(scan: Scan, indices: Sequence[int]) -> Iterator[Scanned]:
            card, window = scan.card, scan.image.window
            runtime = open_runtime(model, choose_device(self.device, window.width * window.height))
            generous = replace(scan, card=card.but(confidence=min(LEAST_CONFIDENCE, card.confidence)))
            boxes, tiles = [np.empty((0, 6))], [np.empty(0, int)]
            for tile in generous.run(indices, runtime):
                boxes += tile.outputs
                tiles += [np.full(len(rows), tile.index) for rows in tile.outputs]
                yield replace(tile, outputs=[rows[_reach(rows[:, 4], card.confidence)] for rows in tile.outputs])
            passes.append(Detections(scan, as_plants(np.vstack(boxes), card.classes), np.concatenate(tiles)))

        counted = count_scene(scene, model, within=within, runner=run, **vars(self))
        # A scene of unknown resolution may have been tried at two scales.
        return counted, next(one for one in passes if one.scan.image is counted.image)


def _reach(scores: np.ndarray, confidence: float) -> np.ndarray:
    return scores.astype(np.float32) >= np.float32(confidence)  # In the network's own precision.
