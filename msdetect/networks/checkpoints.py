"""ultralytics' `.pt` checkpoints, in without running their pickle, and out."""

import copy
import io
import pickle
import struct
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from msdetect.core.bands import COLOUR
from msdetect.core.errors import ZIP_ERRORS, InputError
from msdetect.core.model import SLIM, WEIGHTS, Card, Model
from msdetect.networks.detector import stock_network
from msdetect.networks.weights import build, restore, serialise

_STEM_WIDTHS = {(16, 3): "yolov8n", (32, 3): "yolov8s", (48, 3): "yolov8m", (64, 3): "yolov8l", (80, 3): "yolov8x"}
_STEM_WIDTHS[32, 6] = "yolov5s"
_OURS = "msdetect_card"  # Under this key, a checkpoint that we wrote keeps its card,
_OUR_TENSORS = "msdetect_tensors"  # and under this, the outputs that ultralytics lacks.
_MAX_BYTES = 2**31


class _Inert:
    """Stands in for every class and function that a checkpoint names, and does nothing."""

    def __init__(self, *_: object, **__: object) -> None:
        pass


def read_checkpoint(path: Path, bands: Sequence[str] | None = None) -> Model:
    """The checkpoint's tensors in our own build of its architecture, without a graph."""
    if not path.is_file():
        raise InputError(
            f"There is no checkpoint at {path}. msdetect downloads nothing, so give the path of your copy."
        )
    try:
        checkpoint = _load_inert(path)
        module = checkpoint.get("ema") or checkpoint["model"]
        tensors = dict(_tensors(module, "yolo.")) | (checkpoint[_OUR_TENSORS] if _OURS in checkpoint else {})
        width, channels, kernel, _ = tensors["yolo.model.0.conv.weight"].shape
        arch = _STEM_WIDTHS[width, kernel]
        classes = tuple(map(str, module.names.values() if isinstance(module.names, dict) else module.names))
        ours = Card.model_validate_json(checkpoint[_OURS]) if _OURS in checkpoint else None
    except (*ZIP_ERRORS, pickle.UnpicklingError, AssertionError, AttributeError, struct.error) as error:
        raise _unsupported(path) from error
    named = tuple(bands or (ours.bands if ours else COLOUR))
    if len(named) != channels:
        raise InputError(f"{path} takes {channels} bands. Name them in order with `msdetect convert --bands`.")
    card = ours.with_changes(bands=named) if ours else _stock_card(arch, named, classes)
    network = build(card)
    wanted = {name: tensor.shape for name, tensor in network.state_dict().items() if ours or name.startswith("yolo.")}
    if any(name not in tensors or tensors[name].shape != shape for name, shape in wanted.items()):
        raise _unsupported(path)
    network.load_state_dict({name: tensors[name] for name in wanted}, strict=False)
    return Model(path.name, card, {WEIGHTS: serialise(network)})


def _stock_card(arch: str, bands: tuple[str, ...], classes: tuple[str, ...]) -> Card:
    return Card(arch=arch, bands=bands, classes=classes, levels=3, brightness="8-bit")


def _unsupported(path: Path) -> InputError:
    return InputError(
        f"{path} is not a whole ultralytics detection checkpoint. Give one of {', '.join(_STEM_WIDTHS.values())}."
    )


def _load_inert(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > _MAX_BYTES:
            raise InputError(f"{path} unpacks to over {_MAX_BYTES >> 30} GiB.")
    names = torch.serialization.get_unsafe_globals_in_checkpoint(path)
    with torch.serialization.safe_globals([(type("Inert", (_Inert,), {}), name) for name in names]):
        return torch.load(path, map_location="cpu", weights_only=True)


def _tensors(module: Any, prefix: str) -> Iterator[tuple[str, Tensor]]:
    for name, tensor in (module._parameters | module._buffers).items():
        if tensor is not None:
            yield prefix + name, tensor.detach()
    for name, child in module._modules.items():
        if child is not None:
            yield from _tensors(child, f"{prefix}{name}.")


def write_checkpoint(model: Model, path: Path) -> None:
    """A checkpoint that stock ultralytics loads. The levels that the model does not use never fire."""
    card = model.card
    stock, network = stock_network(card.arch, len(card.bands), len(card.classes)), restore(model)
    if card.arch == SLIM:
        head = network.yolo.model[-1]
        stock.model[-1].cv2[0] = torch.nn.Sequential(*copy.deepcopy(head.cv3[0][:2]), head.cv2[0][2])
    stock.load_state_dict(network.yolo.state_dict(), strict=False)
    for tower in stock.model[-1].cv3[card.levels :]:
        torch.nn.init.zeros_(tower[-1].weight)
        torch.nn.init.constant_(tower[-1].bias, -20.0)
    stock.names = dict(enumerate(card.classes))
    saved = {"model": stock.eval(), "train_args": {"task": "detect"}, _OURS: card.model_dump_json()}
    extra = {name: tensor for name, tensor in network.state_dict().items() if not name.startswith("yolo.")}
    buffer = io.BytesIO()  # torch reports a full disk as a fault of its own.
    torch.save(saved | {_OUR_TENSORS: extra}, buffer)
    path.write_bytes(buffer.getbuffer())
