"""CUT's ResNet generator, from RGB-D to depth, and its PatchGAN discriminator."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from bidcd.adaptation.cut.inputs import BORDERS, COLOUR, CONTEXT_CHANNELS, GRAIN_PX, MEDIAN_DISPARITY, PIXEL_DISPARITY
from bidcd.adaptation.cut.layers import ResNetBlock, convolution, doubling, halving, halving_stride, initialise, norm
from bidcd.adaptation.cut.surface import SURFACE_CHANNELS, surface_features

GENERATOR_CHANNELS = CONTEXT_CHANNELS + SURFACE_CHANNELS + 1  # the last is one field of noise
DISCRIMINATOR_CHANNELS = 1 + (BORDERS.stop - BORDERS.start) + SURFACE_CHANNELS  # the first is grey
DISCRIMINATOR_LEVELS = 4
LUMA = 0.299, 0.587, 0.114

# What the generator gives before training.
PRIOR_HOLE_SCORE = -1.2
PRIOR_NOISE_GAIN = 0.4

# A change of disparity is the sinh of a bounded output, so that it spans both noise and gross errors.
CHANGE_UNIT_PX = 0.1
MAX_CHANGE_OUTPUT = 5


class CutOutput(NamedTuple):
    change: Tensor  # of disparity, in pixels
    hole: Tensor  # positive where this draw has one
    hole_log_odds: Tensor  # over all draws
    taps: list[Tensor]  # the encoder's feature maps of the input, for PatchNCE


class CutGenerator(nn.Module):
    """Gives a change of disparity and a hole score, each as a mean plus noise of several grains that it scales.

    A GAN tends to ignore noise that is only an input, and could not draw a millimetre through a tanh.
    """

    def __init__(self, width: int, blocks: int, lean: bool) -> None:
        super().__init__()
        widths = width, 2 * width, 4 * width
        deepest = widths[-1]
        outer_size = 3 if lean else 7
        stride = halving_stride(lean)
        self.lean = lean
        self.tap_widths = GENERATOR_CHANNELS, *widths[1:], deepest, deepest
        self.stem = nn.Sequential(
            convolution(GENERATOR_CHANNELS, width, lean, outer_size), norm(width, lean), nn.ReLU()
        )
        self.downs = nn.ModuleList(convolution(fine, coarse, lean, 3, stride) for fine, coarse in pairwise(widths))
        self.halves = nn.ModuleList(nn.Sequential(norm(wide, lean), nn.ReLU(), halving(lean)) for wide in widths[1:])
        self.blocks = nn.ModuleList(ResNetBlock(deepest, lean) for _ in range(blocks))
        self.ups = nn.ModuleList(doubling(coarse, fine, lean) for coarse, fine in pairwise(widths[::-1]))
        self.head = convolution(width, 2 * (1 + len(GRAIN_PX)), lean, outer_size)
        initialise(self, lean)
        nn.init.xavier_normal_(self.head.weight, 0.02)

    def forward(self, context: Tensor, disparity: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        output = self.translate(context, disparity, noise)
        return output.change, output.hole

    def translate(self, context: Tensor, disparity: Tensor, noise: Tensor) -> CutOutput:
        """Run the whole generator, and give also what only training needs."""
        source = disparity[:, PIXEL_DISPARITY]
        surface = surface_features(source, (source > 0).float(), disparity[:, MEDIAN_DISPARITY])
        taps, skips = self.encode(context, surface, noise)
        image = taps[-1]
        for block in self.blocks[self._encoder_blocks :]:
            image = block(image)
        for up in self.ups:
            image = up(image)
            if self.lean:
                image = image + skips.pop()

        grains = len(GRAIN_PX)
        mean_change, mean_hole, gains = torch.split(self.head(image).float(), [1, 1, 2 * grains], dim=1)
        mean_hole = 2 * mean_hole + PRIOR_HOLE_SCORE
        gains = gains + PRIOR_NOISE_GAIN
        change_noise, hole_noise = (fields.sum(1, keepdim=True) for fields in torch.split(gains * noise, grains, dim=1))
        hole_variance = gains[:, grains:].square().sum(1, keepdim=True)
        hole_log_odds = 2 * mean_hole * torch.rsqrt(hole_variance + 0.01)
        bounded_change = MAX_CHANGE_OUTPUT * torch.tanh((mean_change + change_noise) / MAX_CHANGE_OUTPUT)
        return CutOutput(CHANGE_UNIT_PX * torch.sinh(bounded_change), mean_hole + hole_noise, hole_log_odds, taps)

    def encode(self, context: Tensor, surface: Tensor, noise: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """Give PatchNCE's five taps, and the skip connections.

        The taps are the input, the two downward convolutions, and the first and the middle residual block.
        """
        inputs = torch.cat([context, surface, noise[:, -1:]], dim=1).contiguous(memory_format=torch.channels_last)
        taps = [inputs]
        skips = []
        image = self.stem(inputs)
        for down, half in zip(self.downs, self.halves, strict=True):
            skips.append(image)
            taps.append(down(image))
            image = half(taps[-1])
        for number, block in enumerate(self.blocks[: self._encoder_blocks], 1):
            image = block(image)
            if number in (1, self._encoder_blocks):
                taps.append(image)
        return taps, skips

    @property
    def _encoder_blocks(self) -> int:
        return len(self.blocks) // 2 + 1


class CutDiscriminator(nn.Module):
    """Scores overlapping patches of unmodified grey and of depth."""

    def __init__(self, width: int, lean: bool) -> None:
        super().__init__()
        widths = [width * 2**level for level in range(DISCRIMINATOR_LEVELS)]
        layers: list[nn.Module] = []
        for level, (inputs, outputs) in enumerate(pairwise((DISCRIMINATOR_CHANNELS, *widths))):
            is_last = level == DISCRIMINATOR_LEVELS - 1
            layers += [
                nn.Conv2d(inputs, outputs, 4, 1 if is_last else halving_stride(lean), 1),
                nn.Identity() if level == 0 else norm(outputs, lean),
                nn.LeakyReLU(0.2),
                nn.Identity() if is_last else halving(lean),
            ]
        self.layers = nn.Sequential(*layers, nn.Conv2d(widths[-1], 1, 4, 1, 1))
        initialise(self, lean)

    def forward(self, context: Tensor, surface: Tensor) -> Tensor:
        grey = (context[:, COLOUR] * context.new_tensor(LUMA)[:, None, None]).sum(1, keepdim=True)
        image = torch.cat([grey, context[:, BORDERS], surface], dim=1).contiguous(memory_format=torch.channels_last)
        return self.layers(image).float()  # type: ignore[no-any-return]
