"""Changes of light, sharpness and bands that a count should survive. Bands are never treated as hue or reordered."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from msdetect.core.bands import COLOUR
from msdetect.networks.stems import band_mixture

_DROPOUT_SUBSETS = 60


class Augmenter:
    def __init__(self, bands: Sequence[str], strength: float, subsets: Sequence[Sequence[str]], device: str) -> None:
        """Each crop keeps the bands of one of `subsets`; the nearest kept band stands in for each of the others."""
        self._strength, self._device = strength, device
        self._gain_spread = np.array([0.04 if band in COLOUR else 0.1 for band in bands])
        mixtures = torch.zeros(len(subsets), len(bands), len(bands))
        for mixture, kept in zip(mixtures, subsets):
            mixture[:, [bands.index(band) for band in kept]] = torch.from_numpy(band_mixture(bands, kept))
        self._mixtures = mixtures.to(device)

    def __call__(self, images: Tensor, rng: np.random.Generator) -> Tensor:
        """(crops, bands, height, width) from 0 to 1, in and out."""
        count, strength = len(images), self._strength
        if strength:
            gain = np.exp(strength * rng.normal(0, 0.15, (count, 1)))
            gain = gain * np.exp(strength * rng.normal(0, self._gain_spread, (count, len(self._gain_spread))))
            contrast = np.exp(strength * rng.normal(0, 0.12, (count, 1)))
            softness = strength * rng.uniform(-0.9, 0.7, (count, 1))  # Negative sharpens, as interpolation has blurred.
            noise = strength * rng.uniform(0, 0.02, (count, 1)) * (rng.random((count, 1)) < 0.5)
            images = _blurred(images).lerp_(images, self._each(1 - softness))
            shift = images.mean(dim=(2, 3), keepdim=True) * self._each(gain * (1 - contrast))
            images.mul_(self._each(gain * contrast)).add_(shift)
            images.addcmul_(torch.randn_like(images[:1]), self._each(noise)).clamp_(0, 1)
        if len(self._mixtures) > 1:
            chosen = self._mixtures[torch.from_numpy(rng.integers(len(self._mixtures), size=count))]
            images = (chosen @ images.flatten(2)).view(images.shape)
        return images

    def _each(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values.astype(np.float32))[..., None, None].to(self._device, non_blocking=True)


def _blurred(images: Tensor) -> Tensor:
    """The mean of each 3 × 3 pixels; torch's pooling takes five times as long on a CPU."""
    padded = functional.pad(images, (1, 1, 1, 1), mode="replicate")
    rows = (padded[:, :, :-2] + padded[:, :, 1:-1]).add_(padded[:, :, 2:])
    return (rows[..., :-2] + rows[..., 1:-1]).add_(rows[..., 2:]).div_(9)


def dropout_subsets(bands: Sequence[str], share: float) -> list[tuple[str, ...]]:
    """All the bands, mostly; in `share` of the list, a random few, so that no count leans on one band."""
    if len(bands) <= 3 or not share:
        return [tuple(bands)]
    rng = np.random.default_rng(0)
    dropped = round(share * _DROPOUT_SUBSETS)
    few = [tuple(map(str, rng.choice(bands, rng.integers(2, len(bands)), replace=False))) for _ in range(dropped)]
    return few + [tuple(bands)] * (_DROPOUT_SUBSETS - dropped)
