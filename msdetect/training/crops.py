"""Random turned and zoomed crops, cut on the training device."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from msdetect.imagery.brightness import FILL
from msdetect.networks.targets import Batch
from msdetect.training.augment import Augmenter
from msdetect.training.recipe import Recipe
from msdetect.training.samples import Sample


class Cropper:
    def __init__(self, samples: Sequence[Sample], recipe: Recipe, augment: Augmenter, device: str) -> None:
        self._samples, self._recipe, self._augment, self._device = samples, recipe, augment, device
        # The last plane is the mask.
        self._planes = [torch.from_numpy(np.concatenate([s.data, s.valid[None]])).to(device) for s in samples]
        self._rows = [np.column_stack([s.plants.centres, s.plants.sizes, s.plants.classes]) for s in samples]
        self._plants = np.cumsum([sample.weight * len(sample.plants) for sample in samples])
        self._pixels = np.cumsum([sample.weight * np.count_nonzero(sample.valid) for sample in samples])

    @property
    def crops_per_epoch(self) -> float:
        each = self._recipe.crops_per_epoch
        return each * len(self._samples) if each else self._pixels[-1] / self._recipe.crop**2

    def batch(self, rng: np.random.Generator, progress: float = 0.0) -> Batch:
        count, side = self._recipe.crops_at(progress)
        places = [self._place(rng, side) for _ in range(count)]
        turns = _turns(rng, self._recipe, count)
        reach = math.ceil(side / 2 * np.abs(turns).sum(axis=2).max()) + 2
        squares = self._squares(places, reach)
        theta = np.concatenate([turns * side / 2, rng.uniform(-0.5, 0.5, (count, 2, 1))], axis=2)
        grid = functional.affine_grid(self._tensor(theta / reach), [count, 1, side, side], align_corners=False)
        crops = functional.grid_sample(squares.float(), grid, align_corners=False)
        images = torch.where(crops[:, -1:] > 0.5, self._augment(crops[:, :-1] / 255, rng), FILL / 255)
        rows = self._tensor(self._targets(places, turns, theta[:, :, 2], side))
        traits = self._tensor(np.array([self._samples[index].trait for index, _ in places])).long()
        images = images.contiguous(memory_format=torch.channels_last)
        return Batch(images, rows[..., :2], rows[..., 2:4], rows[..., 4].long(), traits)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array.astype(np.float32)).to(self._device, non_blocking=True)

    def _place(self, rng: np.random.Generator, side: int) -> tuple[int, np.ndarray]:
        """A sample's number, and the crop's centre in it."""
        near_plant = rng.random() < self._recipe.near_plants
        totals = self._plants if near_plant else self._pixels
        index = int(np.searchsorted(totals, rng.random() * totals[-1], side="right"))
        size = np.array(self._samples[index].valid.shape[::-1])
        if near_plant:
            rows = self._rows[index]
            centre = rows[rng.integers(len(rows)), :2] + rng.uniform(-0.45, 0.45, 2) * side
        else:
            centre = rng.random(2) * size
        # Turned crops may hang over the edge, which teaches the network what the edge of a field looks like.
        inset = np.minimum(side * (0.25 if self._recipe.turn else 0.5), size / 2)
        return index, centre.clip(inset, size - inset).astype(int)

    def _squares(self, places: list[tuple[int, np.ndarray]], reach: int) -> Tensor:
        shape = (len(places), len(self._planes[0]), 2 * reach, 2 * reach)
        squares = torch.full(shape, FILL, dtype=torch.uint8, device=self._device)
        squares[:, -1] = 0
        for number, (index, centre) in enumerate(places):
            left, top = (centre - reach).tolist()
            part = self._planes[index][:, max(top, 0) : top + 2 * reach, max(left, 0) : left + 2 * reach]
            x, y = max(-left, 0), max(-top, 0)
            squares[number, :, y : y + part.shape[1], x : x + part.shape[2]] = part
        return squares

    def _targets(
        self, places: list[tuple[int, np.ndarray]], turns: np.ndarray, nudges: np.ndarray, side: int
    ) -> np.ndarray:
        """(crops, plants, 5) centre, size and class in each crop's pixels. A box turns as its ellipse would."""
        half, found = side / 2, []
        for (index, centre), back, nudge in zip(places, np.linalg.inv(turns), nudges):
            offsets = (self._rows[index][:, :2] - centre - nudge) @ back.T
            near = np.abs(offsets).max(axis=1, initial=0) < half + 3 * self._recipe.sigma
            rows = self._rows[index][near]
            found.append(np.column_stack([offsets[near] + half, np.sqrt(rows[:, 2:4] ** 2 @ back.T**2), rows[:, 4]]))
        targets = np.full((len(found), max(1, *map(len, found)), 5), -1.0)
        for slot, rows in zip(targets, found):
            slot[: len(rows)] = rows
        return targets


def _turns(rng: np.random.Generator, recipe: Recipe, count: int) -> np.ndarray:
    """(crops, 2, 2) matrices from offsets in a crop to offsets in its sample."""
    angle = rng.uniform(0, 2 * np.pi, count) * recipe.turn
    zoom = recipe.zoom ** rng.uniform(-1, 1, count)
    mirror = rng.choice([-1, 1], count)
    cos, sin = np.cos(angle) * zoom, np.sin(angle) * zoom
    return np.array([[cos * mirror, -sin], [sin * mirror, cos]]).transpose(2, 0, 1)
