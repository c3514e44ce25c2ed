"""Networks through torch: batched in half precision on a GPU, and on any device while training."""

import threading
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.ops import batched_nms, box_convert

from msdetect.core.errors import InputError
from msdetect.core.model import Card
from msdetect.core.notes import inform
from msdetect.counting.boxes import counted, lowest_score
from msdetect.counting.detections import Detections
from msdetect.imagery.brightness import FILL

_GPU_BATCH = 32


class TorchRuntime:
    """On `device`, or else where the network is."""

    def __init__(self, network: nn.Module, device: str | None = None) -> None:
        self._network = network.eval().to(memory_format=torch.channels_last)
        self._device = torch.device(device) if device else next(network.parameters()).device
        self._on_gpu = self._in_half = self._device.type == "cuda"
        self._is_moved = device is None
        self._turn = threading.Lock()
        # While one thread has the GPU, the others fill pinned memory.
        self.batch, self.workers = (_GPU_BATCH, 4) if self._on_gpu else (1, 1)

    def infer(self, images: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
        # Padding to a common size would change what global attention sees.
        return [[output[0].cpu().numpy() for output in self._run([image])] for image in images]

    def detect(self, images: Sequence[np.ndarray], card: Card) -> list[Detections]:
        output, *density = self._run(images)
        scores, classes = output[:, 4:].max(dim=1)
        image, anchor = (scores >= lowest_score(card)).nonzero(as_tuple=True)
        boxes, scores = box_convert(output[image, :4, anchor], "cxcywh", "xyxy"), scores[image, anchor]
        kept = batched_nms(boxes, scores, image, card.iou)
        found = Detections.of(*(values[kept].cpu().numpy() for values in (boxes, scores, classes[image, anchor])))
        image_of, maps = image[kept].cpu().numpy(), [one.cpu().numpy() for one in density]
        return [counted(found[image_of == n], [one[n] for one in maps], card) for n in range(len(images))]

    def _run(self, images: Sequence[np.ndarray]) -> tuple[Tensor, ...]:
        shape = np.max([image.shape for image in images], axis=0)
        staged = torch.empty((len(images), *shape), dtype=torch.uint8, pin_memory=self._on_gpu)
        for slot, image in zip(staged.numpy(), images):
            if slot.shape != image.shape:
                slot.fill(FILL)
            slot[:, : image.shape[1], : image.shape[2]] = image
        with self._turn, torch.no_grad():
            if not self._is_moved:  # Only now, so that a GPU with no room fails where it can be replaced.
                self._network, self._is_moved = self._network.to(self._device), True
            batch = staged.to(self._device, non_blocking=True).contiguous(memory_format=torch.channels_last)
            return self._finite_outputs(batch / 255)

    def _finite_outputs(self, batch: Tensor) -> tuple[Tensor, ...]:
        """NaN would count as no plants. Some GPUs, such as the GTX 16 series, give it in half precision."""
        with torch.autocast(self._device.type, torch.float16, enabled=self._in_half):
            outputs = self._network(batch)
        if all(output.isfinite().all() for output in outputs):
            return outputs
        if not self._in_half:
            raise InputError("The network gives values that are not numbers. Train the model again.")
        inform("gpu-full-precision", "This GPU fails in half precision, so it runs more slowly in full precision.")
        self._in_half = False
        return self._finite_outputs(batch)
