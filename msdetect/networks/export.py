"""Networks as ONNX graphs and model files."""

import copy
import io
import threading
import warnings

import torch
from torch import nn

from msdetect.core.model import GRAPH, WEIGHTS, Card, Model
from msdetect.networks.weights import build, serialise, transfer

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
    plain = copy.deepcopy(network).to("cpu", torch.float32, memory_format=torch.contiguous_format).eval()
    outputs = ["output0"] if card.is_detector else ["counts", "traits"][: 1 + bool(card.task_classes)]
    free_axes = {"images": {2: "height", 3: "width"}}
    free_axes[outputs[0]] = {2: "anchors"} if card.is_detector else {2: "rows", 3: "columns"}
    graph = io.BytesIO()
    with _exporting, warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            plain,
            (torch.zeros(1, len(card.bands), 96, 128),),
            graph,
            input_names=["images"],
            output_names=outputs,
            dynamic_axes=free_axes,
            opset_version=17,
            dynamo=False,  # Tracing takes a second; the newer exporter takes twenty.
        )
    return graph.getvalue()
