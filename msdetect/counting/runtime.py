"""What runs a network, and which one to use."""

import shutil
import threading
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Protocol, TypeVar

import numpy as np

from msdetect.core.errors import InputError
from msdetect.core.model import Card, Model
from msdetect.core.notes import warn
from msdetect.counting.detections import Detections

T = TypeVar("T")
_PIXELS_WORTH_A_GPU = 50e6  # Working pixels that a CPU counts in the time that torch and CUDA take to start.
_loading = threading.Lock()


class Runtime(Protocol):
    """Takes uint8 (bands, height, width) images, `batch` at a time, from up to `workers` threads at once."""

    batch: int
    workers: int

    def infer(self, images: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
        """The network's outputs for each image."""

    def detect(self, images: Sequence[np.ndarray], card: Card) -> list[Detections]:
        """A detector's detections in each image, by the card's thresholds."""


def choose_device(device: str, pixels: float = float("inf")) -> str:
    """The device, cpu or cuda, for this many working pixels. torch is imported only if there may be a GPU."""
    if device == "cpu" or (device == "auto" and (pixels < _PIXELS_WORTH_A_GPU or not shutil.which("nvidia-smi"))):
        return "cpu"
    import torch

    if not torch.cuda.is_available():
        if device == "cuda":
            raise InputError("torch finds no CUDA GPU here. Install its CUDA build, or give --device cpu.")
        return "cpu"
    if fault := _gpu_fault():
        _warn_of_gpu(fault)
        return "cpu"
    return "cuda"


@cache
def _gpu_fault() -> str | None:
    """torch also calls a GPU available when it has no kernels for it, or torchvision is the CPU's build."""
    import torch
    from torchvision.ops import nms

    try:
        ones = torch.ones(1, 1, 4, 4, device="cuda")
        nms(ones[0, 0], torch.conv2d(ones, ones[..., :1, :])[0, 0, :, 0], 0.5).cpu()
    except Exception as error:
        return _first_line(error)
    return None


def _first_line(error: Exception) -> str:
    return f"{error!s:.200}".partition("\n")[0].rstrip(".")


def _warn_of_gpu(fault: str) -> None:
    warn("gpu-unusable", "The GPU cannot run the network ({cause}), so the CPU is used.", cause=fault)


def open_runtime(model: Model, device: str) -> Runtime:
    with _loading:
        return _open(_SameNetwork(model), device)


class _SameNetwork:
    """A cache key that ignores the card's thresholds, so that one process compiles a network once."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def __hash__(self) -> int:
        return hash(tuple(self.model.parts.values()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _SameNetwork) and self.model.parts == other.model.parts


@lru_cache(maxsize=2)
def _open(key: _SameNetwork, device: str) -> Runtime:
    if device != "cpu":
        return _GpuThenCpu(key.model, device)
    from msdetect.counting.openvino_runtime import OpenVinoRuntime

    return OpenVinoRuntime(key.model)


class _GpuThenCpu:
    """The GPU until it fails, as by running out of memory or giving NaN, and the CPU from that batch on."""

    def __init__(self, model: Model, device: str) -> None:
        from msdetect.counting.torch_runtime import TorchRuntime
        from msdetect.networks.weights import restore

        self._model, self._fault = model, ""
        self._gpu = TorchRuntime(restore(model), device)
        self.batch, self.workers = self._gpu.batch, self._gpu.workers

    def infer(self, images: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
        return self._run(lambda runtime: runtime.infer(images))

    def detect(self, images: Sequence[np.ndarray], card: Card) -> list[Detections]:
        return self._run(lambda runtime: runtime.detect(images, card))

    def _run(self, call: Callable[[Runtime], T]) -> T:
        if not self._fault:
            try:
                return call(self._gpu)
            except (RuntimeError, InputError) as error:
                self._fault = _first_line(error) or repr(error)
        _warn_of_gpu(self._fault)
        return call(open_runtime(self._model, "cpu"))
