"""Holding out ground for validation. No held-out ground is trained on, in any scene that shows it."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError
from msdetect.core.labels import Labels
from msdetect.labels.dataset import LabelledScene

HELD_OUT_SHARE = 0.2
_BLOCKS = 20
_FEWEST_IN_A_BLOCK = 8

Piece = tuple[int, shapely.Geometry]  # A scene's number, and a shape in its pixels.


def hold_out(
    labelled: Sequence[LabelledScene], seed: int = 0, strata: Sequence[str] | None = None
) -> tuple[list[LabelledScene], list[LabelledScene]]:
    """Training and validation parts: a fifth of the plants, in whole scenes if those are small, else in blocks.

    The held-out part is spread over large scenes, and over `strata`, one a scene.
    """
    total = sum(len(item.labels.plants) for item in labelled)
    same_ground = _SameGround(labelled)
    held: dict[int, LabelledScene] = {}
    for piece in _in_fair_order(labelled, total, np.random.default_rng(seed), strata):
        for index, shape in same_ground.everywhere(piece):
            before = held[index].ground if index in held else shapely.Polygon()
            held[index] = _within(labelled[index], before | (shape & labelled[index].ground))
        if sum(len(item.labels.plants) for item in held.values()) >= HELD_OUT_SHARE * total:
            break
    validation = _with_ground([held[index] for index in sorted(held)])
    return apart_from(labelled, validation), validation


def apart_from(labelled: Sequence[LabelledScene], validation: Sequence[LabelledScene]) -> list[LabelledScene]:
    """The labelled scenes without the ground that is used for validation."""
    same_ground = _SameGround([*labelled, *validation])
    kept = list(labelled)
    for number, item in enumerate(validation, len(labelled)):
        for index, shape in same_ground.everywhere((number, item.ground)):
            if index < len(kept):
                kept[index] = _within(kept[index], kept[index].ground - shape)
    if not any(len(item.labels.plants) for item in kept):
        raise InputError(
            f"No labelled plants in {labelled[0].scene.path} are left to train on once the validation ground is set "
            "aside. Label more plants, or give --val other ground."
        )
    return _with_ground(kept)


def _with_ground(items: list[LabelledScene]) -> list[LabelledScene]:
    return [item for item in items if item.ground.area >= 16**2]


def _within(item: LabelledScene, ground: shapely.Geometry) -> LabelledScene:
    parts = shapely.get_parts(ground)
    complete = Areas(parts[shapely.area(parts) > 1])
    return replace(item, labels=Labels(item.labels.plants[complete.locate(item.labels.plants.centres) >= 0], complete))


def _in_fair_order(
    labelled: Sequence[LabelledScene], total: int, rng: np.random.Generator, strata: Sequence[str] | None
) -> list[Piece]:
    groups: dict[object, list[Piece]] = {}
    for index, item in enumerate(labelled):
        plants = len(item.labels.plants)
        blocks = 1 if plants <= total / 10 else round(plants / max(total / _BLOCKS, _FEWEST_IN_A_BLOCK))
        pieces = [(index, shape) for shape in _cut(item, max(blocks, 1 + (plants > total / 2)))]
        groups.setdefault(index if blocks > 1 else strata and strata[index], []).extend(pieces)
    shuffled = [[pieces[i] for i in rng.permutation(len(pieces))] for pieces in groups.values()]
    ranked = [((rank + rng.random()) / len(pieces), piece) for pieces in shuffled for rank, piece in enumerate(pieces)]
    return [piece for _, piece in sorted(ranked, key=lambda pair: pair[0])]


def _cut(item: LabelledScene, blocks: int) -> list[shapely.Geometry]:
    """The labelled ground in about this many compact blocks; separate patches stay apart."""
    ground = item.ground
    if blocks <= 1:
        return [ground]
    side, pieces = math.sqrt(ground.area / blocks), []
    for part in shapely.get_parts(ground):
        left, top, right, bottom = part.bounds
        rows = max(1, round((bottom - top) / side))
        columns = max(1, math.ceil((right - left) * (bottom - top) / side**2 / rows - 0.25))
        xs, ys = np.linspace(left, right, columns + 1).round(), np.linspace(top, bottom, rows + 1).round()
        pieces += list(shapely.intersection(shapely.box(xs[:-1], ys[:-1, None], xs[1:], ys[1:, None]).ravel(), part))
    return [piece for piece in pieces if piece.area > 0]


class _SameGround:
    """Finds a shape of one scene in every scene that shows the same ground."""

    def __init__(self, labelled: Sequence[LabelledScene]) -> None:
        self._scenes = [item.scene for item in labelled]
        self._crs = next((scene.grid.crs for scene in self._scenes if scene.grid.crs), None)
        frames = [self._on_map(index, shapely.box(*scene.grid.window)) for index, scene in enumerate(self._scenes)]
        self._frames = shapely.STRtree(frames)

    def _on_map(self, index: int, shape: shapely.Geometry) -> shapely.Geometry | None:
        grid = self._scenes[index].grid
        return shapely.transform(shape, lambda xy: grid.to_map(xy, self._crs)) if grid.crs else None

    def everywhere(self, piece: Piece) -> list[Piece]:
        index, shape = piece
        scene = self._scenes[index]
        itself = {other for other, one in enumerate(self._scenes) if (one.files, one.grid) == (scene.files, scene.grid)}
        mapped = self._on_map(index, shape)
        others = set(self._frames.query(mapped, "intersects").tolist()) - itself
        elsewhere = [(i, Areas.of([mapped], self._crs).in_pixels(self._scenes[i].grid).union()) for i in sorted(others)]
        return [(other, shape) for other in sorted(itself)] + elsewhere
