"""The layers from which the regressors are built."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def _normalised(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


def cbr(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    return _normalised(inputs, outputs, kernel).append(nn.ReLU(inplace=True))


def cbs(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    return _normalised(inputs, outputs, kernel, stride).append(nn.SiLU(inplace=True))


def attended(inputs: int, outputs: int, kernel: int = 3) -> nn.Sequential:
    return cbs(inputs, outputs, kernel).append(CBAM(outputs))


def vgg(inputs: int, outputs: int) -> nn.Sequential:
    return attended(inputs, outputs).extend([nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)])


class CBAM(nn.Module):
    """Gates channels, then positions. The first gate pools the whole input, so results depend on the tiling."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channel_gate = nn.Sequential(
            nn.Conv2d(channels, channels // 16, 1, bias=False),
            nn.ReLU(),
            nn.Conv2d(channels // 16, channels, 1, bias=False),
        )
        self.spatial_gate = nn.Conv2d(2, 1, 7, padding=3, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        mean, peak = x.mean((2, 3), keepdim=True), x.amax((2, 3), keepdim=True)
        x = x * (self.channel_gate(mean) + self.channel_gate(peak)).sigmoid()
        return x * self.spatial_gate(torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], dim=1)).sigmoid()


class C3(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        half = channels // 2
        self.main, self.bypass = cbs(channels, half, 1), cbs(channels, half, 1)
        self.residual = nn.Sequential(cbs(half, half, 1), cbs(half, half, 3))
        self.out = cbs(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        main = self.main(x)
        return self.out(torch.cat([main + self.residual(main), self.bypass(x)], dim=1))


class SPPF(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.reduce, self.out = cbs(channels, channels // 2, 1), cbs(2 * channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        pyramid = [self.reduce(x)]
        for _ in range(3):
            pyramid.append(functional.max_pool2d(pyramid[-1], 5, stride=1, padding=2))
        return self.out(torch.cat(pyramid, dim=1))


class Rep(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.wide, self.point = _normalised(channels, channels, 3), _normalised(channels, channels, 1)
        self.identity = nn.BatchNorm2d(channels)

    def forward(self, x: Tensor) -> Tensor:
        return functional.silu(self.wide(x) + self.point(x) + self.identity(x))
