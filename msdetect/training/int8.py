"""A second graph in 8-bit integers, which a CPU runs faster."""

import io
import logging
import tempfile
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

import numpy as np

from msdetect.core.model import INT8_GRAPH, INT8_WEIGHTS, Model
from msdetect.core.notes import inform
from msdetect.core.offline import offline_import
from msdetect.counting.openvino_runtime import OpenVinoRuntime, openvino, read_graph
from msdetect.training.calibration import confidence_for, score
from msdetect.training.samples import Sample, network_input

_FEWEST_PLANTS = 600  # Fewer cannot show a change of half a percent.
_COUNT_TOLERANCE, _F1_TOLERANCE = 0.005, 0.004
_MAE_TOLERANCE = 1.05  # For a regressor, which has no F1.
_RANGE_SAMPLES, _RANGE_SIDE = 24, 512
_MOST_SAMPLES = 60


def with_int8_if_free(model: Model, held_out: Sequence[Sample], learnt: Sequence[Sample] = ()) -> Model:
    """The model with an int8 graph if, on these samples, it counts as the exact one does."""
    if sum(len(sample.plants) for sample in held_out[:_MOST_SAMPLES]) < _FEWEST_PLANTS:
        return model
    card, samples = model.card, [*held_out, *learnt][:_MOST_SAMPLES]
    quantised = replace(model, parts=model.parts | _quantise(model, samples))
    exact, runtime = score(card, OpenVinoRuntime(model), samples), OpenVinoRuntime(quantised)
    if card.is_detector:  # Rounding lowers the scores a little, which would lose about one plant in 150.
        plants = (exact["accuracy"] or 0) * (exact["plants"] or 0)
        card = card.with_changes(confidence=confidence_for(plants, card, runtime, samples))
        quantised = quantised.with_changes(int8_gain=model.card.confidence / card.confidence)
    rough = score(card, runtime, samples)
    drift, *losses = ((exact.get(key) or 0) - (rough.get(key) or 0) for key in ("accuracy", "f1", "trait_accuracy"))
    errs_alike = card.is_detector or (rough["mae"] or 0) <= _MAE_TOLERANCE * (exact["mae"] or 0)
    is_free = abs(drift) <= _COUNT_TOLERANCE and max(losses) <= _F1_TOLERANCE and errs_alike
    if not is_free:
        inform("int8-not-used", "8-bit integers move the count by {change:+.1%}, so they are not used.", change=-drift)
        return model
    inform("int8-used", "8-bit integers move the count by only {change:+.1%}, so they are used.", change=-drift)
    return quantised


def _quantise(model: Model, samples: Sequence[Sample]) -> dict[str, bytes]:
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # NNCF makes it lament a missing GPU.
    with offline_import():
        import nncf
        from openvino._offline_transformations import apply_moc_transformations
    nncf.set_log_level(logging.ERROR)
    views = [network_input(sample.data)[None, :, :_RANGE_SIDE, :_RANGE_SIDE] for sample in samples[:_RANGE_SAMPLES]]
    graph = read_graph(model)
    apply_moc_transformations(graph, False)  # Makes each SiLU one operation, which then fuses with its convolution.
    with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        graph = nncf.quantize(
            graph,
            nncf.Dataset(views, lambda view: view / np.float32(255)),
            preset=nncf.QuantizationPreset.MIXED,
            subset_size=len(views),
            # Box coordinates and counts need more than 8 bits.
            ignored_scope=nncf.IgnoredScope(patterns=["^/(?!model\\.|cv[23]\\.|encoder/)"], validate=False),
            # Seven-bit weights give the same sums on CPUs with and without VNNI.
            advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE),
        )
    with tempfile.TemporaryDirectory() as folder:
        openvino.save_model(graph, Path(folder, INT8_GRAPH), compress_to_fp16=False)
        return {name: Path(folder, name).read_bytes() for name in (INT8_GRAPH, INT8_WEIGHTS)}
