"""A batch of training crops, and the maps that networks learn from its plants."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """Plants are padded to the fullest crop, and include those centred just outside it."""

    images: Tensor  # (crops, bands, side, side) from 0 to 1.
    centres: Tensor  # (crops, plants, 2) in pixels.
    sizes: Tensor  # (crops, plants, 2)
    classes: Tensor  # (crops, plants), -1 for padding.
    traits: Tensor  # (crops,) the class of each crop's plot, -1 where it has none.


def window_counts(batch: Batch, window: int, stride: int, sigma: float) -> Tensor:
    """(crops, 1, rows, columns) plants in each window, when every plant is a Gaussian of unit mass.

    A Gaussian is separable, so each window's share is a product of two differences of its integral.
    """
    starts = torch.arange(0, batch.images.shape[-1] - window + 1, stride, device=batch.centres.device)
    offsets = (starts - batch.centres[..., None]) / sigma
    shares = torch.special.ndtr(offsets + window / sigma) - torch.special.ndtr(offsets)
    shares = shares * (batch.classes >= 0)[..., None, None]
    return (shares[:, :, 1].transpose(1, 2) @ shares[:, :, 0])[:, None]
