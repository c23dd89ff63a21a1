"""A residual U-Net without normalisation, whose hidden layers can be served in 8 bits."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, interpolate, relu

RESIDUAL_GAIN = 0.5


class Conv(nn.Module):
    """A convolution whose weight is a matrix, which is what the Muon optimiser takes."""

    def __init__(
        self, inputs: int, outputs: int, size: int = 3, stride: int = 1, gain: float = 1.0, dilation: int = 1
    ) -> None:
        super().__init__()
        self.shape, self.stride, self.dilation = (outputs, size, size, inputs), stride, dilation
        self.padding = dilation * (size - 1) // 2
        fan_in = size * size * inputs
        self.matrix = nn.Parameter(torch.randn(outputs, fan_in) * gain / fan_in**0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, image: Tensor) -> Tensor:
        weight = self.matrix.view(self.shape).permute(0, 3, 1, 2)
        return conv2d(image, weight, self.bias, self.stride, self.padding, self.dilation)


class Stage(nn.Module):
    """Halves an image's sides, and then has a residual layer for each of `dilations`."""

    def __init__(self, inputs: int, width: int, dilations: Sequence[int], size: int = 3) -> None:
        super().__init__()
        self.down = Conv(inputs, width, size, stride=2)
        self.layers = nn.ModuleList(Conv(width, width, gain=RESIDUAL_GAIN, dilation=dilation) for dilation in dilations)

    def forward(self, image: Tensor, extra: Tensor | None = None) -> Tensor:
        """`extra` joins the halved image."""
        image = relu(self.down(image) if extra is None else self.down(image) + extra)
        for layer in self.layers:
            image = relu(layer(image) + image)
        return image


class Merge(nn.Module):
    """Brings a coarse level up to a finer one."""

    def __init__(self, coarse: int, width: int) -> None:
        super().__init__()
        self.narrow, self.mix = Conv(coarse, width, 1), Conv(width, width, gain=RESIDUAL_GAIN)

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:
        joined = interpolate(self.narrow(coarse), scale_factor=2.0).to(skip.dtype) + skip
        return relu(self.mix(joined) + joined)


class UNet(nn.Module):
    """Gives `widths[0]` channels at half its input's resolution. Each further level is half as fine again."""

    def __init__(self, inputs: int, widths: Sequence[int], dilations: Sequence[Sequence[int]]) -> None:
        super().__init__()
        sizes = 4, *[3] * (len(widths) - 1)
        self.stages = nn.ModuleList(map(Stage, (inputs, *widths), widths, dilations, sizes))
        self.merges = nn.ModuleList(Merge(coarse, width) for coarse, width in pairwise(reversed(widths)))

    def forward(self, image: Tensor, extras: dict[int, Tensor]) -> Tensor:
        """`extras` are added to the levels with those numbers, from 0 for the finest."""
        levels = []
        for number, stage in enumerate(self.stages):
            image = stage(image, extras.get(number))
            levels.append(image)
        for merge, skip in zip(self.merges, levels[-2::-1], strict=True):
            image = merge(image, skip)
        return image
