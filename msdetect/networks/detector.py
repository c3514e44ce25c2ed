"""YOLO for any number of bands."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from msdetect.core.cells import DENSITY_SIGMA, STRIDE
from msdetect.core.model import SLIM
from msdetect.networks.targets import Batch, window_counts
from msdetect.networks.upstream import DetectionModel, get_cfg, v8DetectionLoss, yaml_model_load

_CENTRE_CELL = 2  # Pixels in a cell of the centre map.
_DENSITY_CELLS = 3  # The density loss compares sums over this many cells each way.
_DENSITY_GAIN = 10
_COUNTING_GAINS = {"box": 3.0, "dfl": 0.6, "cls": 2.0}  # Whether a plant is there matters more than its outline.
_STRIDE_32_LAYERS = range(7, 13)
_FINEST_LAYER = 15


def stock_network(arch: str, bands: int, classes: int) -> nn.Module:
    """As ultralytics builds it. The slim one keeps yolov8n's layer numbers, so that either can start from the other."""
    layout = yaml_model_load("yolov8n.yaml" if arch == SLIM else f"{arch}.yaml")
    if arch == SLIM:
        layers = [*layout["backbone"], *layout["head"]][: _FINEST_LAYER + 1]
        unused = [-1, 1, "nn.Identity", []]
        layout["backbone"] = [unused if number in _STRIDE_32_LAYERS else one for number, one in enumerate(layers)]
        layout["head"] = [*[unused] * 6, [[_FINEST_LAYER], 1, "Detect", ["nc"]]]
    network = DetectionModel(layout, ch=bands, nc=classes, verbose=False)
    # YOLOv10 and YOLO26 have a second head that needs no NMS. ultralytics' predictor does not use it either.
    network.model[-1].one2one_cv2 = network.model[-1].one2one_cv3 = None
    return network


class Detector(nn.Module):
    """ultralytics' network, less the coarse detection levels beyond `levels`, which small plants never reach.

    Two extra outputs make it tell touching plants apart: where the centres are, which only the loss uses, and how
    many plants each cell holds. The slim network also lacks the backbone's coarsest stage, and reads its boxes from
    the class tower.
    """

    def __init__(self, arch: str, bands: int, classes: int, levels: int) -> None:
        super().__init__()
        self.yolo = stock_network(arch, bands, classes)
        self.yolo.args = get_cfg(overrides=_COUNTING_GAINS if levels == 1 else None)
        head = self.yolo.model[-1]
        self._has_density, self._counting_level = levels == 1, head.stride.tolist().index(STRIDE)
        levels += self._counting_level  # A -p2 network always keeps its level of stride 4.
        self._strides = head.stride.int().tolist()[:levels]
        for unused in range(head.f[levels - 1] + 1, len(self.yolo.model) - 1):
            self.yolo.model[unused] = nn.Identity()
        head.f, head.stride, head.nl = head.f[:levels], head.stride[:levels], levels
        head.cv2, head.cv3 = head.cv2[:levels], head.cv3[:levels]
        for layer in self.yolo.model:
            if hasattr(layer, "forward_split"):  # The same sums, in a graph that needs no shapes to split channels.
                layer.forward = layer.forward_split
        features = head.cv3[self._counting_level][-1].in_channels
        self._has_one_tower = arch == SLIM
        if self._has_one_tower:
            head.cv2[0] = nn.Sequential(nn.Identity(), nn.Identity(), nn.Conv2d(features, 4 * head.reg_max, 1))
        self.centres = nn.Conv2d(features, (STRIDE // _CENTRE_CELL) ** 2, 1)
        self.density = nn.Conv2d(features, 1, 1)
        for extra, bias in ((self.centres, -5.0), (self.density, 0.0)):
            nn.init.normal_(extra.weight, std=0.01)
            nn.init.constant_(extra.bias, bias)
        self._criterion: Any = None

    def freeze_coarsest_stage(self) -> None:
        """It holds two thirds of the weights. Fixed, it keeps what it knew, and a training step is quicker."""
        for number in _STRIDE_32_LAYERS:
            self.yolo.model[number].requires_grad_(False)

    def _heads(self, images: Tensor) -> tuple[list[Tensor], list[Tensor], Tensor]:
        """Each level's box distributions and class logits, and the class features at stride 8."""
        *body, head = self.yolo.model
        outputs: list[Tensor] = []
        x = images
        for layer in body[: head.f[-1] + 1]:
            x = layer(x if layer.f == -1 else [outputs[source] for source in layer.f])
            outputs.append(x)
        levels = [outputs[source] for source in head.f]
        features = [tower[1](tower[0](level)) for tower, level in zip(head.cv3, levels)]
        boxes = [tower(level) for tower, level in zip(head.cv2, features if self._has_one_tower else levels)]
        return boxes, [tower[2](feature) for tower, feature in zip(head.cv3, features)], features[self._counting_level]

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """(images, 4 + classes, anchors): centre x, centre y, width and height in pixels, then class scores.

        With one level, also (images, 1, H/8, W/8) plants in each cell.
        """
        boxes, logits, features = self._heads(images)
        decoded = torch.cat([_decode(*level) for level in zip(boxes, logits, self._strides)], dim=2)
        return (decoded, self.density(features).float() / _DENSITY_GAIN) if self._has_density else (decoded,)

    def loss(self, batch: Batch) -> Tensor:
        boxes, logits, features = self._heads(batch.images)
        centres, density = self.centres(features).float(), self.density(features).float()
        with torch.autocast(batch.images.device.type, enabled=False):
            total = self._detection_loss(batch, boxes, logits)
            if self._has_density:
                total = total + _centre_loss(batch, centres) + _density_loss(batch, density)
        return total

    def _detection_loss(self, batch: Batch, boxes: list[Tensor], logits: list[Tensor]) -> Tensor:
        if self._criterion is None or self._criterion.device != batch.images.device:
            self._criterion = v8DetectionLoss(self.yolo)
        side = batch.images.shape[-1]
        inside = (batch.classes >= 0) & ((batch.centres >= 0) & (batch.centres < side)).all(dim=2)
        crop, plant = inside.nonzero(as_tuple=True)
        truth = {
            "batch_idx": crop.float(),
            "cls": batch.classes[crop, plant].float(),
            "bboxes": torch.cat([batch.centres, batch.sizes], dim=2)[crop, plant] / side,
        }
        predicted = {
            "boxes": torch.cat([level.flatten(2) for level in boxes], dim=2).float(),
            "scores": torch.cat([level.flatten(2) for level in logits], dim=2).float(),
            "feats": [level.float() for level in logits],
        }
        return self._criterion.loss(predicted, truth)[0].sum() / len(batch.images)


def _decode(distributions: Tensor, logits: Tensor, stride: int) -> Tensor:
    """Each side's expected distance from its cell's centre gives the box; YOLO26 gives the distance itself."""
    count, channels, rows, columns = distributions.shape
    sides = distributions.permute(0, 2, 3, 1).reshape(count, -1, 4, int(channels) // 4).float()
    bins = torch.arange(int(channels) // 4, device=logits.device, dtype=torch.float32)
    left, top, right, bottom = (sides.softmax(3) @ bins if len(bins) > 1 else sides[..., 0]).unbind(2)
    cell = torch.arange(rows * columns, device=logits.device)
    x, y = (cell % columns).float() + 0.5, (cell // columns).float() + 0.5
    boxes = torch.stack([x + (right - left) / 2, y + (bottom - top) / 2, left + right, top + bottom], dim=1)
    return torch.cat([boxes * stride, logits.flatten(2).float().sigmoid()], dim=1)


def _centre_loss(batch: Batch, logits: Tensor) -> Tensor:
    sigma = 2.0
    peaks = window_counts(batch, _CENTRE_CELL, _CENTRE_CELL, sigma)
    plants = peaks.sum().clamp(min=len(peaks))
    cells_per_peak = 2 * math.pi * (sigma / _CENTRE_CELL) ** 2
    heat = functional.pixel_shuffle(logits, STRIDE // _CENTRE_CELL)
    errors = functional.binary_cross_entropy_with_logits(heat, (peaks * cells_per_peak).clamp(max=1), reduction="sum")
    return errors / (plants * cells_per_peak)


def _density_loss(batch: Batch, density: Tensor) -> Tensor:
    truth = window_counts(batch, STRIDE, STRIDE, DENSITY_SIGMA)
    errors = functional.avg_pool2d(density / _DENSITY_GAIN - truth, _DENSITY_CELLS, stride=1)
    return errors.abs().sum() / truth.sum().clamp(min=len(truth))
