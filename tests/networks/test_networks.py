import numpy as np
import pytest
import torch

from msdetect.core.model import INT8_GRAPH, INT8_WEIGHTS, WEIGHTS, Card, Model
from msdetect.counting.openvino_runtime import OpenVinoRuntime, openvino, read_graph
from msdetect.counting.torch_runtime import TorchRuntime
from msdetect.networks.export import to_model
from msdetect.networks.stems import band_mixture
from msdetect.networks.targets import Batch, window_counts
from msdetect.networks.weights import build, serialise, transfer

RGB = ("R", "G", "B")
SEVEN = (*RGB, "NG", "NR", "RE", "NIR")
STEM = "yolo.model.0.conv.weight"


def lively(card):
    """A random network whose output depends on its input, as a fresh one's hardly does."""
    torch.manual_seed(0)
    network = build(card).train()
    for layer in network.modules():
        if isinstance(layer, torch.nn.modules.batchnorm._BatchNorm):
            layer.momentum = 1.0
    with torch.no_grad():
        network(torch.rand(4, len(card.bands), 96, 128))
    return network.eval()


@pytest.mark.parametrize(
    ("arch", "traits", "parameters"),
    [("tasselnetv2plus", 0, 262_161), ("plotcounter", 0, 5_996_073), ("plotcounter", 2, 6_074_347),
     ("plotcounter", 3, 6_074_412), ("cbam-tasselnetv2plus", 0, 286_941), ("yolov5s-counter", 0, 3_901_027)],
)  # fmt: skip
def test_regressors_have_the_papers_sizes_and_give_a_count_a_window(arch, traits, parameters):
    network = build(Card(arch=arch, bands=RGB, task_classes=tuple("abc"[:traits]))).eval()
    assert sum(weight.numel() for weight in network.parameters()) == parameters
    assert network(torch.rand(1, 3, 64, 96))[0].shape == (1, 1, 1, 5)


@pytest.mark.parametrize("arch", ["yolov8n", "yolov5s"])
def test_three_levels_compute_what_ultralytics_computes(arch):
    network, images = lively(Card(arch=arch, bands=SEVEN, classes=("a", "b"), levels=3)), torch.rand(2, 7, 64, 96)
    torch.testing.assert_close(network(images)[0], network.yolo(images)[0], atol=1e-2, rtol=1e-3)


@pytest.mark.parametrize(
    "card", [Card(arch="yolov8n", bands=("NIR",)), Card(arch="plotcounter", bands=SEVEN, task_classes=("a", "b"))]
)
def test_openvino_and_torch_agree_at_any_size(card, monkeypatch):
    core = openvino.Core()
    core.set_property("CPU", {"INFERENCE_PRECISION_HINT": "f32"})  # Random weights magnify bfloat16's rounding.
    monkeypatch.setattr(openvino, "Core", lambda: core)
    network = lively(card)
    image = np.random.default_rng(0).integers(0, 256, (len(card.bands), 160, 96), np.uint8)
    (ours,), (theirs,) = (
        OpenVinoRuntime(to_model("m", card, network)).infer([image]),
        TorchRuntime(network).infer([image]),
    )
    assert len(ours) == len(theirs) == 2
    for a, b in zip(ours, theirs):
        assert np.linalg.norm(a - b) < 1e-3 * np.linalg.norm(b)


def test_only_the_int8_graph_takes_its_gain(tmp_path):
    card = Card(arch="yolov8n-slim", bands=RGB, confidence=1e-6)
    exact = to_model("m", card, lively(card))
    openvino.save_model(read_graph(exact), tmp_path / INT8_GRAPH, compress_to_fp16=False)
    parts = {name: (tmp_path / name).read_bytes() for name in (INT8_GRAPH, INT8_WEIGHTS)}
    image = np.random.default_rng(0).integers(0, 256, (3, 96, 96), np.uint8)
    for model, gain in ((exact, 1), (Model("m", card, exact.parts | parts), 2)):
        runtime = OpenVinoRuntime(model)
        (every,) = runtime.detect([image], card)
        cut = float(np.median(every.scores))
        (found,) = runtime.detect([image], card.with_changes(confidence=gain * cut, int8_gain=2))
        assert 0 < len(found) == (every.scores >= np.float32(cut)).sum() < len(every)


@pytest.mark.parametrize("arch", ["yolov8n", "tasselnetv2plus", "cbam-tasselnetv2plus", "yolov5s-counter"])
def test_more_bands_start_out_computing_the_same_when_they_repeat_the_old_ones(arch):
    source = lively(card := Card(arch=arch, bands=RGB))
    network = build(card.with_changes(bands=SEVEN)).eval()
    transfer(network, SEVEN, Model("m", card, {WEIGHTS: serialise(source)}))
    images = torch.rand(1, 3, 64, 64)
    torch.testing.assert_close(network(images[:, [0, 1, 2, 1, 0, 0, 0]]), source(images), atol=1e-2, rtol=1e-2)


def test_a_fresh_stem_is_the_only_tensor_not_loaded():
    source, network = lively(card := Card(arch="yolov8n", bands=RGB)), build(card)
    loaded = transfer(network, RGB, Model("m", card, {WEIGHTS: serialise(source)}), fresh_stem=True)
    different = [name for name, tensor in network.state_dict().items() if not tensor.equal(source.state_dict()[name])]
    assert (different, loaded) == ([STEM], len(source.state_dict()) - 1)


def test_bands_are_mixed_from_the_nearest():
    assert band_mixture(RGB, ("R", "G", "NIR")).tolist() == [[0.5, 0, 0.5], [0, 1, 0], [0, 1, 0]]
    assert np.array_equal(band_mixture(SEVEN, SEVEN), np.eye(7))


def test_window_counts_hold_each_plant_once_and_ignore_padding():
    centres = torch.tensor([[[40.0, 90.0], [41.0, 90.0], [64.0, 64.0]]])
    batch = Batch(torch.zeros(1, 3, 128, 128), centres, centres, torch.tensor([[0, 0, -1]]), torch.tensor([-1]))
    cells = window_counts(batch, 8, 8, sigma=2)[0, 0]
    assert float(cells.sum()) == pytest.approx(2)
    assert divmod(int(cells.argmax()), 16) == (11, 5)
