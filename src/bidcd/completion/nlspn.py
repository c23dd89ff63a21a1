"""The two shipped networks. Each gives depth, and two logits: that it is right, and that the sensor's reading is."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, pixel_shuffle

from bidcd.completion.head import Head
from bidcd.completion.merge import MAX_DEPTH
from bidcd.completion.prior import COARSE_CHANNELS, FINE_CHANNELS, Prior, squashed
from bidcd.completion.propagation import Propagation
from bidcd.completion.unet import Conv, UNet
from bidcd.learning.image_encoder import FEATURE_CHANNELS

NEIGHBOURS = (0, -2), (0, 2), (-2, 0), (2, 0), (-1, -1), (-1, 1), (1, -1), (1, 1)
REFINING_CHANNELS = 8  # colour, and `_draft_features`
HALF, QUARTER, EIGHTH, SIXTEENTH = range(4)  # a U-Net's levels, by their resolution


class FastNlspn(nn.Module):
    """`nlspn-fast`: one small U-Net, for 30 Hz on a CPU. Only its colour fills spread depth: sampling is too slow."""

    WIDTHS = 24, 48, 64, 112
    DILATIONS = (), (1,), (1, 2), (1, 2, 4)

    def __init__(self) -> None:
        super().__init__()
        self.context = Conv(COARSE_CHANNELS, self.WIDTHS[HALF], 1, gain=0.7)
        self.unet = UNet(FINE_CHANNELS, self.WIDTHS, self.DILATIONS)
        self.head = Head(self.WIDTHS[HALF])

    def forward(self, rgb: Tensor, depth: Tensor, focal: Tensor) -> tuple[Tensor, Tensor]:
        prior = Prior.of(rgb, depth, focal)
        decoded = self.unet(prior.fine_features(), {HALF: self.context(prior.coarse_features)})
        relief, logits = self.head(decoded, prior.coarse_fill, prior)
        return _depth(relief, prior), logits


class Nlspn(nn.Module):
    """`nlspn`: a U-Net that also reads DINOv2's features, and a second one that sees and mends the first's result."""

    WIDTHS = 24, 48, 80, 128
    DILATIONS = (), (1,), (1, 2), (1, 2, 4)
    REFINING_WIDTHS = 24, 48, 64
    REFINING_DILATIONS = (1,), (1,), (1, 2)
    SEMANTIC_WIDTH = 128

    def __init__(self, propagation_steps: int = 3) -> None:
        super().__init__()
        self.context = Conv(COARSE_CHANNELS, self.WIDTHS[HALF], 1, gain=0.7)
        self.semantics = Conv(FEATURE_CHANNELS, self.SEMANTIC_WIDTH, 1)
        self.to_eighth = Conv(self.SEMANTIC_WIDTH, 4 * self.WIDTHS[EIGHTH], 1, gain=0.7)
        self.to_sixteenth = Conv(self.SEMANTIC_WIDTH, self.WIDTHS[SIXTEENTH], 1, gain=0.7)
        self.unet = UNet(FINE_CHANNELS, self.WIDTHS, self.DILATIONS)
        self.head = Head(self.WIDTHS[HALF])
        self.refiner = UNet(REFINING_CHANNELS, self.REFINING_WIDTHS, self.REFINING_DILATIONS)
        self.refining_head = Head(self.REFINING_WIDTHS[HALF], Propagation(NEIGHBOURS, propagation_steps))

    def forward(self, rgb: Tensor, depth: Tensor, focal: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """Give depth and the two logits. In training, the first U-Net's depth follows as a second channel."""
        prior = Prior.of(rgb, depth, focal)
        semantics = torch.relu(self.semantics(features))
        extras = {
            HALF: self.context(prior.coarse_features),
            EIGHTH: pixel_shuffle(self.to_eighth(semantics), 2),
            SIXTEENTH: self.to_sixteenth(semantics),
        }
        decoded = self.unet(prior.fine_features(), extras)
        first, _ = self.head(decoded, prior.coarse_fill, prior)

        draft = first.detach()
        refining_input = torch.cat([prior.colour, _draft_features(draft, prior)], dim=1)
        refined = self.refiner(refining_input, {HALF: decoded})
        relief, logits = self.refining_head(refined, avg_pool2d(draft, 2), prior)
        if self.training:
            relief = torch.cat([relief, first], dim=1)
        return _depth(relief, prior), logits


def _draft_features(draft: Tensor, prior: Prior) -> Tensor:
    """Describe an estimate's height, its slopes, and how far the readings are from it."""
    slope_y, slope_x = (draft.roll(-1, axis) - draft.roll(1, axis) for axis in (2, 3))
    disagreement = (prior.relief - draft) * prior.is_measured
    shape = squashed(torch.cat([slope_x, slope_y, disagreement], dim=1) / prior.footprint, 0.7)
    height = squashed(draft / prior.footprint, 0.25)
    return torch.cat([shape, height, 2 * prior.is_measured - 1], dim=1)


def _depth(relief: Tensor, prior: Prior) -> Tensor:
    return 1 / (prior.plane + relief).clamp(min=1 / MAX_DEPTH)
