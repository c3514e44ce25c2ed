"""Networks as ONNX graphs and model files."""

import copy
import io
import threading
import warnings

import torch
from torch import nn

from msdetect.core.model import GRAPH, WEIGHTS, Card, Model
from msdetect.networks.weights import build, serialise, transfer

_CELLS = {2: "rows", 3: "columns"}
_FREE_AXES = {"images": {2: "height", 3: "width"}, "output0": {2: "anchors"}, "density": _CELLS, "counts": _CELLS}
_exporting = threading.Lock()  # The exporter keeps its state in globals.


def to_model(name: str, card: Card, network: nn.Module) -> Model:
    return Model(name, card, {WEIGHTS: serialise(network), GRAPH: to_onnx(card, network)})


def rebuilt(source: Model, card: Card, name: str) -> Model:
    """A model with a graph, from the weights of one whose card differs in bands or levels."""
    network = build(card)
    transfer(network, card.bands, source)
    return to_model(name, card, network)


def to_onnx(card: Card, network: nn.Module) -> bytes:
    """A graph from `images`, float (1, bands, height, width) from 0 to 1 with sides in multiples of 32."""
    if card.is_detector:
        outputs = ["output0", "density"][: 1 + (card.levels == 1)]
    else:
        outputs = ["counts", "traits"][: 1 + bool(card.task_classes)]
    free_axes = {name: axes for name, axes in _FREE_AXES.items() if name in ("images", *outputs)}
    return traced(network, (1, len(card.bands), 96, 128), outputs, free_axes)


def traced(
    network: nn.Module, shape: tuple[int, ...], outputs: list[str], free_axes: dict[str, dict[int, str]]
) -> bytes:
    plain = copy.deepcopy(network).to("cpu", torch.float32, memory_format=torch.contiguous_format).eval()
    graph = io.BytesIO()
    with _exporting, warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            plain,
            (torch.zeros(shape),),
            graph,
            input_names=["images"],
            output_names=outputs,
            dynamic_axes=free_axes,
            opset_version=17,
            dynamo=False,  # Tracing takes a second; the newer exporter takes twenty.
        )
    return graph.getvalue()
