"""The general model that comes with msdetect, fitted to a scene's bands without torch."""

import threading
from functools import lru_cache
from pathlib import Path

import numpy as np

from msdetect.core.model import GRAPH, WEIGHTS, Model, load_model
from msdetect.networks.stems import DETECTOR_STEM, mixed_filters

GRAPH_TEMPLATE = Path(__file__).with_name("templates") / "starter.onnx"  # From tools/make_starter_graph.py.

_fitting = threading.Lock()  # The scenes of a batch wait for one model, instead of each making its own.


def starter_for(bands: tuple[str, ...]) -> Model:
    """The starter, with a graph that reads these bands."""
    with _fitting:
        return _fitted(bands)


@lru_cache(maxsize=2)
def _fitted(bands: tuple[str, ...]) -> Model:
    """The template is the network's graph with each weight as an input, so that the package holds them only once."""
    import onnx
    import safetensors.numpy

    starter, template = load_model("starter"), onnx.load_model_from_string(GRAPH_TEMPLATE.read_bytes())
    tensors = safetensors.numpy.load(starter.parts[WEIGHTS])
    tensors[DETECTOR_STEM] = mixed_filters(tensors[DETECTOR_STEM], starter.card.bands, bands)
    images, *weights = template.graph.input
    images.type.tensor_type.shape.dim[1].dim_value = len(bands)
    template.graph.initializer.extend(
        onnx.numpy_helper.from_array(tensors[weight.name].astype(np.float32), weight.name) for weight in weights
    )
    del template.graph.input[1:]
    parts = {WEIGHTS: safetensors.numpy.save(tensors), GRAPH: template.SerializeToString()}
    return Model(starter.name, starter.card.with_changes(bands=bands), parts)
