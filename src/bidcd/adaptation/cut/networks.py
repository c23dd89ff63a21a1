"""CUT's ResNet generator, from RGB-D to depth, and its PatchGAN discriminator."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from bidcd.adaptation.cut.inputs import COLOUR, CONTEXT_CHANNELS, NOISE_PX, PLACE
from bidcd.adaptation.cut.layers import Residual, convolution, halving, initialise, norm
from bidcd.adaptation.cut.surface import SURFACE_CHANNELS, surface_features

CHANNELS = CONTEXT_CHANNELS + SURFACE_CHANNELS + 1
LUMA = 0.299, 0.587, 0.114


class Drawn(NamedTuple):
    change: Tensor  # of disparity
    hole: Tensor  # positive where this draw has one
    log_odds: Tensor  # of a hole, over all draws
    taps: list[Tensor]  # the input's features, for PatchNCE


class Generator(nn.Module):
    """It gives a change of disparity and a hole's logit, each as a mean plus noise of several sizes that it scales.
    A GAN tends to ignore noise that is only an input, and could not draw a millimetre through a tanh."""

    def __init__(self, width: int, blocks: int, lean: bool) -> None:
        super().__init__()
        widths, outer, (stride, _) = (width, 2 * width, 4 * width), 3 if lean else 7, halving(lean)
        self.lean, self.tap_widths = lean, (CHANNELS, *widths[1:], widths[2], widths[2])
        self.stem = nn.Sequential(convolution(CHANNELS, width, lean, outer), norm(width, lean), nn.ReLU())
        self.downs = nn.ModuleList(convolution(fine, coarse, lean, 3, stride) for fine, coarse in pairwise(widths))
        self.halves = nn.ModuleList(nn.Sequential(norm(wide, lean), nn.ReLU(), halving(lean)[1]) for wide in widths[1:])
        self.blocks = nn.ModuleList(Residual(widths[2], lean) for _ in range(blocks))
        self.ups = nn.ModuleList(_doubling(coarse, fine, lean) for coarse, fine in pairwise(widths[::-1]))
        self.head = convolution(width, 2 * (1 + len(NOISE_PX)), lean, outer)
        initialise(self, lean)
        nn.init.xavier_normal_(self.head.weight, 0.02)

    def forward(self, context: Tensor, disparity: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        drawn = self.translate(context, disparity, noise)
        return drawn.change, drawn.hole

    def translate(self, context: Tensor, disparity: Tensor, noise: Tensor) -> Drawn:
        values, typical = disparity[:, :1], disparity[:, 1:]
        taps, skips = self.encode(context, surface_features(values, (values > 0).float(), typical), noise)
        image = taps[-1]
        for block in self.blocks[self._last_tap :]:
            image = block(image)
        for up in self.ups:
            image = up(image) + skips.pop() if self.lean else up(image)
        outputs, scales = self.head(image).float(), len(NOISE_PX)
        change, hole, gains = torch.split(outputs, [1, 1, 2 * scales], dim=1)
        hole, gains = 2 * hole - 1.2, gains + 0.4
        ripple, scatter = (part.sum(1, keepdim=True) for part in torch.split(gains * noise, scales, dim=1))
        log_odds = 2 * hole * torch.rsqrt(gains[:, scales:].square().sum(1, keepdim=True) + 0.01)
        return Drawn(0.1 * torch.sinh(5 * torch.tanh((change + ripple) / 5)), hole + scatter, log_odds, taps)

    def encode(self, context: Tensor, surface: Tensor, noise: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """PatchNCE's five taps: the input, two convolutions, and the first and middle blocks. Then the skips."""
        taps = [torch.cat([context, surface, noise[:, -1:]], dim=1).contiguous(memory_format=torch.channels_last)]
        image, skips = self.stem(taps[0]), []
        for down, half in zip(self.downs, self.halves, strict=True):
            skips.append(image)
            taps.append(down(image))
            image = half(taps[-1])
        for index, block in enumerate(self.blocks[: self._last_tap], 1):
            image = block(image)
            if index in (1, self._last_tap):
                taps.append(image)
        return taps, skips

    @property
    def _last_tap(self) -> int:
        return len(self.blocks) // 2 + 1


def _doubling(coarse: int, fine: int, lean: bool) -> nn.Module:
    """Convolving first is a quarter of the work."""
    layers = convolution(coarse, fine, lean), nn.Upsample(scale_factor=2, mode="bilinear")
    return nn.Sequential(*(layers if lean else layers[::-1]), norm(fine, lean), nn.ReLU())


class Discriminator(nn.Module):
    """Scores overlapping patches of unmodified grey and of depth."""

    def __init__(self, width: int, lean: bool) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for level, (inputs, outputs) in enumerate(pairwise((4 + SURFACE_CHANNELS, *(width << n for n in range(4))))):
            stride, half = halving(lean) if level < 3 else (1, nn.Identity())
            layers += [nn.Conv2d(inputs, outputs, 4, stride, 1), norm(outputs, lean or not level), nn.LeakyReLU(0.2)]
            layers.append(half)
        self.layers = nn.Sequential(*layers, nn.Conv2d(8 * width, 1, 4, 1, 1))
        initialise(self, lean)

    def forward(self, context: Tensor, surface: Tensor) -> Tensor:
        grey = (context[:, COLOUR] * context.new_tensor(LUMA)[:, None, None]).sum(1, keepdim=True)
        image = torch.cat([grey, context[:, PLACE], surface], dim=1).contiguous(memory_format=torch.channels_last)
        return self.layers(image).float()  # type: ignore[no-any-return]
