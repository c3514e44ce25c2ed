"""Networks through torch: batched in half precision on a GPU, and on any device while training."""

import threading
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.ops import batched_nms, box_convert

from msdetect.core.model import Card
from msdetect.counting.boxes import counted, lowest_score
from msdetect.imagery.brightness import FILL

_GPU_BATCH = 32


class TorchRuntime:
    def __init__(self, network: nn.Module) -> None:
        self._network = network.eval().to(memory_format=torch.channels_last)
        self._device = next(network.parameters()).device
        self._on_gpu = self._device.type == "cuda"
        self._turn = threading.Lock()
        # While one thread has the GPU, the others fill pinned memory.
        self.batch, self.workers = (_GPU_BATCH, 4) if self._on_gpu else (1, 1)

    def infer(self, images: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
        # Padding to a common size would change what global attention sees.
        return [[output[0].cpu().numpy() for output in self._run([image])] for image in images]

    def detect(self, images: Sequence[np.ndarray], card: Card) -> list[np.ndarray]:
        output, *density = self._run(images)
        scores, classes = output[:, 4:].max(dim=1)
        image, anchor = (scores >= lowest_score(card)).nonzero(as_tuple=True)
        boxes, scores = box_convert(output[image, :4, anchor], "cxcywh", "xyxy"), scores[image, anchor]
        rows = torch.column_stack([boxes, scores, classes[image, anchor], image])
        kept = rows[batched_nms(boxes, scores, image, card.iou)].cpu().numpy()
        maps = [one.cpu().numpy() for one in density]
        return [counted(kept[kept[:, 6] == n, :6], [one[n] for one in maps], card) for n in range(len(images))]

    def _run(self, images: Sequence[np.ndarray]) -> tuple[Tensor, ...]:
        shape = np.max([image.shape for image in images], axis=0)
        staged = torch.empty((len(images), *shape), dtype=torch.uint8, pin_memory=self._on_gpu)
        for slot, image in zip(staged.numpy(), images):
            if slot.shape != image.shape:
                slot.fill(FILL)
            slot[:, : image.shape[1], : image.shape[2]] = image
        with self._turn, torch.no_grad(), torch.autocast(self._device.type, torch.float16, enabled=self._on_gpu):
            batch = staged.to(self._device, non_blocking=True).contiguous(memory_format=torch.channels_last)
            return self._network(batch / 255)
