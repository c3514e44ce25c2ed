"""Networks from cards, and their tensors to and from model files."""

from collections.abc import Sequence

import safetensors.torch
import torch
from torch import Tensor, nn

from msdetect.core.errors import InputError
from msdetect.core.model import WEIGHTS, Card, Model
from msdetect.networks.regressor import Regressor
from msdetect.networks.stems import DETECTOR_STEM, mixed_filters

# Weights that read the image itself, whichever the architecture.
_STEMS = (
    DETECTOR_STEM,
    "encoder.0.0.weight",
    "encoder.0.0.0.weight",
    "encoder.fine.0.0.weight",
    "encoder.x.0.0.0.weight",
    "encoder.y.0.0.weight",
)


def build(card: Card) -> nn.Module:
    """The card's network, with random weights."""
    if not card.is_detector:
        return Regressor(card.arch, len(card.bands), len(card.task_classes), card.pooling == "plants")
    from msdetect.networks.detector import Detector

    return Detector(card.arch, len(card.bands), len(card.classes), card.levels)


def restore(model: Model) -> nn.Module:
    network = build(model.card)
    try:
        network.load_state_dict(tensors_of(model))
    except RuntimeError as error:
        raise InputError(f"The weights in {model.name} do not fit its card. Copy or train it again.") from error
    return network.eval()


def tensors_of(model: Model) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load(model.parts[WEIGHTS])
    except (safetensors.SafetensorError, KeyError) as error:
        raise InputError(f"The weights in {model.name} are damaged. Copy or train it again.") from error


def serialise(network: nn.Module, half: bool = False) -> bytes:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in network.state_dict().items()}
    return safetensors.torch.save({n: t.half() if half and t.is_floating_point() else t for n, t in tensors.items()})


def transfer(network: nn.Module, bands: Sequence[str], source: Model, fresh_stem: bool = False) -> int:
    """Load every tensor of `source` that fits, and return how many did.

    The first convolution is mixed from the filters of the nearest bands, or left as it is if `fresh_stem`.
    """
    own, theirs = network.state_dict(), tensors_of(source)
    for name in set(_STEMS) & set(theirs):
        filters = theirs.pop(name).float()
        if not fresh_stem:
            theirs[name] = torch.from_numpy(mixed_filters(filters.numpy(), source.card.bands, bands))
    fitting = {name: tensor for name, tensor in theirs.items() if name in own and own[name].shape == tensor.shape}
    network.load_state_dict(fitting, strict=False)
    return len(fitting)
