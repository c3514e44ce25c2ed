"""ultralytics' `.pt` checkpoints, in without running their pickle, and out."""

import copy
import io
import pickle
import struct
import zipfile
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from msdetect.core.bands import COLOUR
from msdetect.core.errors import ZIP_ERRORS, InputError
from msdetect.core.model import DETECTORS, SLIM, WEIGHTS, Card, Model
from msdetect.core.notes import inform
from msdetect.networks.detector import stock_network
from msdetect.networks.upstream import yaml_model_load
from msdetect.networks.weights import build, restore, serialise

USUAL_IMAGE_SIZE = 640  # Of the tiles that people cut for ultralytics.
_ONLY_BOXES = "Give a detection checkpoint of YOLOv5, YOLOv8, YOLOv10, YOLO11, YOLO12 or YOLO26."
_OTHER_KINDS = {
    "OBB": "finds rotated boxes (-obb)",
    "Classify": "classifies whole images (-cls)",
    "RTDETR": "is an RT-DETR",
}
_OURS = "msdetect_card"  # Under this key, a checkpoint that we wrote keeps its card,
_OUR_TENSORS = "msdetect_tensors"  # and under this, the outputs that ultralytics lacks.
_STEM = "yolo.model.0.conv.weight"
_MAX_BYTES = 2**31


class _Inert:
    """Stands in for every class and function that a checkpoint names, and does nothing."""

    def __init__(self, *_: object, **__: object) -> None:
        pass


def read_checkpoint(path: Path, bands: Sequence[str] | None = None, image_size: int | None = None) -> Model:
    """The checkpoint's tensors in our own build of its architecture, without a graph.

    `image_size` is the longer side of the images that it was trained on, which ultralytics resized to its `imgsz`.
    """
    if not path.is_file():
        raise InputError(
            f"There is no checkpoint at {path}. msdetect downloads nothing, so give the path of your copy."
        )
    try:
        checkpoint = _load_inert(path)
        module = checkpoint.get("ema") or checkpoint["model"]
        layers = [type(layer).__name__ for layer in module._modules["model"]._modules.values()]
        tensors = dict(_tensors(module, "yolo.")) | (checkpoint[_OUR_TENSORS] if _OURS in checkpoint else {})
        width, channels, _, _ = tensors[_STEM].shape
        classes = tuple(map(str, module.names.values() if isinstance(module.names, dict) else module.names))
        ours = Card.model_validate_json(checkpoint[_OURS]) if _OURS in checkpoint else None
        imgsz = float(np.max((checkpoint.get("train_args") or {}).get("imgsz") or USUAL_IMAGE_SIZE))
    except (*ZIP_ERRORS, pickle.UnpicklingError, AssertionError, AttributeError, struct.error) as error:
        raise InputError(f"{path} is not a whole ultralytics checkpoint. {_ONLY_BOXES}") from error
    if kind := next((kind for head, kind in _OTHER_KINDS.items() if layers[-1].startswith(head)), None):
        raise InputError(f"{path} {kind}, which msdetect cannot use. {_ONLY_BOXES}")
    named = tuple(bands or (ours.bands if ours else COLOUR))
    if len(named) != channels:
        raise InputError(f"{path} takes {channels} bands. Name them in order with `msdetect convert --bands`.")
    stock = Card(arch="yolov8n", bands=named, classes=classes, levels=3, brightness="8-bit")
    cards = (
        [ours.with_changes(bands=named)]
        if ours
        else [stock.with_changes(arch=a) for a in _architectures(layers, width)]
    )
    for card in cards:
        network = build(card)
        wanted = {
            name: tensor.shape for name, tensor in network.state_dict().items() if ours or name.startswith("yolo.")
        }
        if all(name in tensors and tensors[name].shape == shape for name, shape in wanted.items()) and (
            ours or _has_no_more(tensors, wanted, len(layers))
        ):
            network.load_state_dict({name: tensors[name] for name in wanted}, strict=False)
            return Model(
                path.name,
                card if ours else card.with_changes(scale=_scale(imgsz, image_size)),
                {WEIGHTS: serialise(network)},
            )
    raise InputError(
        f"{path} has layers that msdetect does not know, as -p6, fused and custom networks do. {_ONLY_BOXES}"
    )


def _architectures(layers: list[str], stem_width: int) -> Iterator[str]:
    """Those whose layers are of these kinds. The checkpoint's own layout is never built, since it can hold code."""
    for arch in DETECTORS[1:]:
        layout = yaml_model_load(f"{arch}.yaml")
        body = [*layout["backbone"], *layout["head"]][:-1]
        kinds = [kind.removeprefix("nn.") for _, _, kind, _ in body]
        if kinds == layers[:-1] and body[0][3][0] * layout["scales"][layout["scale"]][1] == stem_width:
            yield arch


def _has_no_more(tensors: Iterable[str], wanted: Container[str], layers: int) -> bool:
    """A deeper network holds a shallower one's tensors too. Only the head may have more, such as those for masks."""
    return all(name in wanted or name.startswith(f"yolo.model.{layers - 1}.") for name in tensors)


def _scale(imgsz: float, image_size: int | None) -> float:
    """Unless the user says so, the training images are not taken to have been enlarged."""
    scale = float(np.clip(imgsz / (image_size or max(imgsz, USUAL_IMAGE_SIZE)), 1 / 128, 6))
    if image_size is None:
        inform(
            "checkpoint-scale",
            "The checkpoint was trained at {imgsz:g} px, and its images are taken to have been {side:g} px. "
            "If they were of another size, convert it with --image-size.",
            imgsz=imgsz,
            side=imgsz / scale,
        )
    return scale


def _load_inert(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > _MAX_BYTES:
            raise InputError(f"{path} unpacks to over {_MAX_BYTES >> 30} GiB.")
    names = torch.serialization.get_unsafe_globals_in_checkpoint(path)
    with torch.serialization.safe_globals([(type(name.rpartition(".")[2], (_Inert,), {}), name) for name in names]):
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
    for tower in stock.model[-1].cv3[network.yolo.model[-1].nl :]:
        torch.nn.init.zeros_(tower[-1].weight)
        torch.nn.init.constant_(tower[-1].bias, -20.0)
    stock.names = dict(enumerate(card.classes))
    saved = {
        "model": stock.eval(),
        "train_args": {"task": "detect", "imgsz": USUAL_IMAGE_SIZE},
        _OURS: card.model_dump_json(),
    }
    extra = {name: tensor for name, tensor in network.state_dict().items() if not name.startswith("yolo.")}
    buffer = io.BytesIO()  # torch reports a full disk as a fault of its own.
    torch.save(saved | {_OUR_TENSORS: extra}, buffer)
    path.write_bytes(buffer.getbuffer())
