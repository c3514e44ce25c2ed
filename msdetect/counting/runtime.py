"""What runs a network, and which one to use."""

import shutil
import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Protocol

import numpy as np

from msdetect.core.errors import InputError
from msdetect.core.model import Card, Model

_PIXELS_WORTH_A_GPU = 50e6  # Working pixels that a CPU counts in the time that torch and CUDA take to start.
_loading = threading.Lock()


class Runtime(Protocol):
    """Takes uint8 (bands, height, width) images, `batch` at a time, from up to `workers` threads at once."""

    batch: int
    workers: int

    def infer(self, images: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
        """The network's outputs for each image."""

    def detect(self, images: Sequence[np.ndarray], card: Card) -> list[np.ndarray]:
        """A detector's detections in each image, by the card's thresholds."""


def choose_device(device: str, pixels: float = float("inf")) -> str:
    """The device, cpu or cuda, for this many working pixels. torch is imported only if there may be a GPU."""
    if device == "cpu" or (device == "auto" and (pixels < _PIXELS_WORTH_A_GPU or not shutil.which("nvidia-smi"))):
        return "cpu"
    import torch

    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("torch finds no CUDA GPU here. Install its CUDA build, or give --device cpu.")
    return "cuda" if torch.cuda.is_available() else "cpu"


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
    if device == "cpu":
        from msdetect.counting.openvino_runtime import OpenVinoRuntime

        return OpenVinoRuntime(key.model)
    from msdetect.counting.torch_runtime import TorchRuntime
    from msdetect.networks.weights import restore

    return TorchRuntime(restore(key.model).to(device))
