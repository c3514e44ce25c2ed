"""A GPU's failures, met on the CPU: the same code runs on either."""

import numpy as np
import pytest
import torch

from msdetect.core.errors import InputError, explained, is_expected
from msdetect.core.model import Card
from msdetect.core.notes import collect_notes
from msdetect.counting import runtime
from msdetect.counting.torch_runtime import TorchRuntime
from msdetect.networks.export import to_model
from msdetect.networks.weights import build

CARD = Card(arch="yolov8n-slim", bands=("R", "G", "B"), confidence=1e-6)
IMAGE = np.random.default_rng(0).integers(0, 256, (3, 64, 64), np.uint8)


class NaNInHalfPrecision(torch.nn.Conv2d):
    def forward(self, images):
        return (super().forward(images) * (np.nan if torch.is_autocast_enabled("cpu") else 1),)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine on which CUDA fails")
def test_a_gpu_that_is_listed_but_cannot_run_gives_way_to_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with collect_notes() as notes:
        assert runtime.choose_device("cuda") == "cpu"
    assert [note.code for note in notes] == ["gpu-unusable"]


def test_nan_in_half_precision_is_run_again_in_full():
    network = TorchRuntime(NaNInHalfPrecision(3, 1, 1))
    network._in_half = True
    with collect_notes() as notes:
        assert np.isfinite(network.infer([IMAGE])).all()
    assert [note.code for note in notes] == ["gpu-full-precision"]


def test_nan_in_full_precision_is_an_error_and_not_a_count_of_zero():
    network = build(CARD)
    torch.nn.init.constant_(next(network.parameters()), np.nan)
    with pytest.raises(InputError, match="not numbers"):
        TorchRuntime(network).detect([IMAGE], CARD)


def test_a_gpu_that_fails_in_the_middle_of_a_count_hands_over_to_the_cpu(monkeypatch):
    def run_out(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")

    model = to_model("m", CARD, build(CARD))
    monkeypatch.setattr(TorchRuntime, "_run", run_out)
    with collect_notes() as notes:
        (found,) = runtime._GpuThenCpu(model, "cpu").infer([IMAGE])
    assert np.array_equal(found[0], runtime.open_runtime(model, "cpu").infer([IMAGE])[0][0])
    assert "out of memory" in notes[0].figures["cause"]


def test_torchs_lack_of_memory_is_explained_like_pythons():
    error = torch.OutOfMemoryError("CUDA out of memory.")
    assert is_expected(error)
    assert explained(error) == explained(MemoryError())
