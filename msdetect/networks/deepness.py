"""A detector as QGIS's Deepness plugin needs it: tiles of one size, one output, and its settings as metadata."""

import json
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from msdetect.core.bands import COLOUR
from msdetect.core.errors import InputError
from msdetect.core.model import Card, Model
from msdetect.networks.export import traced
from msdetect.networks.weights import restore

_TILE, _OVERLAP_PERCENT = 640, 10
_LIGHT_CELL = 160  # Pixels over which brightness is averaged.


def deepness_graph(model: Model) -> bytes:
    card = model.card
    if not card.is_detector or card.bands != COLOUR:
        raise InputError(
            f"Deepness can run only a detector of R, G and B, which {model.name} is not. Train one with --bands RGB."
        )
    graph = onnx.load_model_from_string(
        traced(_OnPlainTiles(restore(model), card), (1, 3, _TILE, _TILE), ["output0"], {})
    )
    settings: dict[str, Any] = {
        "model_type": "Detector",
        "det_type": "YOLO_Ultralytics",
        "names": dict(enumerate(card.classes)),
        "det_conf": card.confidence,
        "det_iou_thresh": card.iou,
        "tiles_overlap": _OVERLAP_PERCENT,
    }
    if card.pixel_metres:
        settings["resolution"] = 100 * card.pixel_metres
    onnx.helper.set_model_props(graph, {key: json.dumps(value) for key, value in settings.items()})
    return graph.SerializeToString()


class _OnPlainTiles(nn.Module):
    """Deepness only divides by 255, so the graph itself brings each part of a tile to the model's brightness."""

    def __init__(self, network: nn.Module, card: Card) -> None:
        super().__init__()
        self.network, self.card = network, card

    def forward(self, images: Tensor) -> Tensor:
        if self.card.brightness == "scene":
            brightness = images.mean(dim=1, keepdim=True)
            is_ground = ((brightness > 0) & (brightness < 1)).float()
            logs, shares = (
                functional.interpolate(functional.avg_pool2d(layer, _LIGHT_CELL), (_TILE, _TILE), mode="bilinear")
                for layer in (is_ground * torch.log(brightness + 1e-3), is_ground)
            )
            images = (images * (self.card.level / 255) * torch.exp(-logs / (shares + 1e-6))).clamp(max=1)
        return self.network(images)[0]
