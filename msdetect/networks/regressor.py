"""Networks that regress the count in every 64 px window: PlotCounter (TasselNetV2++) and its ablations."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from msdetect.core.cells import STRIDE, WINDOW
from msdetect.networks.blocks import C3, SPPF, Rep, attended, cbr, cbs, vgg
from msdetect.networks.targets import Batch, window_counts

_FEATURES = 128


def _attention_stages(bands: int) -> list[nn.Module]:
    return [
        nn.Sequential(vgg(bands, 16), nn.MaxPool2d(2)),
        nn.Sequential(vgg(16, 32), nn.MaxPool2d(2)),
        nn.Sequential(vgg(32, 64), nn.MaxPool2d(2), vgg(64, 128), vgg(128, 128)),
    ]


def _yolo_stages(bands: int) -> list[nn.Module]:
    return [
        cbs(bands, 64, 6, stride=2),
        nn.Sequential(cbs(64, 128, 3, stride=2), C3(128)),
        nn.Sequential(cbs(128, 256, 3, stride=2), C3(256)),
        nn.Sequential(SPPF(256), cbs(256, 512, 3, stride=2), C3(512)),
    ]


def _tasselnet(bands: int) -> nn.Module:
    pooled = [layer for a, b in ((bands, 16), (16, 32), (32, 64)) for layer in (cbr(a, b, 3), nn.MaxPool2d(2))]
    return nn.Sequential(*pooled, cbr(64, 128, 3), cbr(128, _FEATURES, 3))


def _resized(features: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(features, size=like.shape[2:], mode="bilinear")


class _YoloEncoder(nn.Module):
    def __init__(self, bands: int) -> None:
        super().__init__()
        *fine, self.coarse = _yolo_stages(bands)
        self.fine = nn.Sequential(*fine)
        self.out = cbs(512, _FEATURES, 3)

    def forward(self, images: Tensor) -> Tensor:
        fine = self.fine(images)
        return self.out(_resized(self.coarse(fine), like=fine))


class _TwoBranchEncoder(nn.Module):
    """An attention branch X and a YOLO branch Y, which exchange features after each stage and are then fused."""

    def __init__(self, bands: int) -> None:
        super().__init__()
        self.x, self.y = nn.ModuleList(_attention_stages(bands)), nn.ModuleList(_yolo_stages(bands))
        widths = ((16, 64), (32, 128), (128, 256))
        self.to_x = nn.ModuleList(attended(x + y, x) for x, y in widths)
        self.to_y = nn.ModuleList(attended(x + y, y) for x, y in widths)
        self.fuse = nn.Sequential(
            cbs(1136, _FEATURES, 1),
            *(Rep(_FEATURES) for _ in range(3)),
            cbs(_FEATURES, _FEATURES, 1),
            cbs(_FEATURES, _FEATURES, 3),
        )

    def forward(self, images: Tensor) -> Tensor:
        x = y = images
        gathered = []
        for stage, pooling in enumerate((4, 2, 1)):
            both = torch.cat([self.x[stage](x), self.y[stage](y)], dim=1)
            x, y = self.to_x[stage](both), self.to_y[stage](both)
            gathered += [functional.avg_pool2d(y, pooling), functional.avg_pool2d(x, pooling)]
        return self.fuse(torch.cat([*gathered, _resized(self.y[3](y), like=y)], dim=1))


_ENCODERS = {
    "plotcounter": _TwoBranchEncoder,
    "tasselnetv2plus": _tasselnet,
    "cbam-tasselnetv2plus": lambda bands: nn.Sequential(*_attention_stages(bands)),
    "yolov5s-counter": _YoloEncoder,
}


class Regressor(nn.Module):
    """An encoder to stride 8, a counter and, with `traits` classes, MTL-PlotCounter's classifier."""

    def __init__(self, arch: str, bands: int, traits: int, pools_plants: bool) -> None:
        super().__init__()
        self.sigma = 8.0  # Of the Gaussian around each labelled plant, in pixels.
        self.trait_weight = 0.01
        self.register_buffer("mean", torch.zeros(1, bands, 1, 1))
        self.register_buffer("deviation", torch.ones(1, bands, 1, 1))
        self.encoder = _ENCODERS[arch](bands)
        self.counter = nn.Sequential(
            nn.AvgPool2d(WINDOW // STRIDE, stride=1),
            *([] if arch == "tasselnetv2plus" else [attended(_FEATURES, _FEATURES, 1)]),
            cbr(_FEATURES, _FEATURES, 1),
            nn.Conv2d(_FEATURES, 1, 1),
        )
        self.classifier = _classifier(traits) if traits else None
        self._pools_plants = pools_plants
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.normal_(layer.weight, std=0.01)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """(images, 1, H/8 - 7, W/8 - 7) window counts and, if it classifies, (images, traits) logits."""
        features = self.encoder((images - self.mean) / self.deviation)
        counts = self.counter(features).float()
        if self.classifier is None:
            return (counts,)
        looks = self.classifier[0](features)
        if self._pools_plants:  # So that a whole plot, which is mostly soil, looks like the crops around its plants.
            weights = counts.detach()[:, :, ::2, ::2].clamp(min=0) + 1e-4
            looks = functional.avg_pool2d(looks, WINDOW // STRIDE // 2, stride=1) * weights / weights.mean((2, 3), True)
        return counts, self.classifier[1:](looks).float()

    def loss(self, batch: Batch) -> Tensor:
        counts, *logits = self(batch.images)
        with torch.autocast(batch.images.device.type, enabled=False):
            total = functional.l1_loss(counts, window_counts(batch, WINDOW, STRIDE, self.sigma))
            if logits:
                mistakes = functional.cross_entropy(logits[0], batch.traits, ignore_index=-1, reduction="none")
                total = total + self.trait_weight * mistakes.mean()
        return total


def _classifier(classes: int) -> nn.Module:
    return nn.Sequential(
        cbs(_FEATURES, 64, 3, stride=2),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Dropout(0.5),
        nn.Linear(64, 64),
        nn.BatchNorm1d(64),
        nn.ReLU(),
        nn.Dropout(0.5),
        nn.Linear(64, classes),
    )
