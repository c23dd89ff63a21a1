"""How much of each patch the real camera would lose, learned from its frames alone.

A discriminator's gradient says little about a mask of zeros and ones: on its own, the share of holes swings between
none and half the image. The forecast holds the share steady, and leaves the holes' shapes to the discriminator.
"""

from itertools import chain, pairwise

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, binary_cross_entropy_with_logits, max_pool2d

from bidcd.adaptation.inputs import PLACE
from bidcd.geometry.arrays import Array
from bidcd.learning.grid import fill_nearest

CELL_PX = 8
LEAST_STEP = 0.25  # in pixels of disparity: above a camera's noise


def depth_steps(disparity: Array) -> Array:
    """(3, H, W): the steps up and down to the right, and those across the rows. They are made to look alike with
    and without holes, so that a forecast learned on real depth holds for exact depth."""
    smooth = cv2.medianBlur(fill_nearest(disparity, disparity > 0)[0], 5)
    across, down = (cv2.Sobel(smooth, cv2.CV_32F, *axis, scale=0.25) for axis in ((1, 0), (0, 1)))
    across, down = (slope - np.median(slope[::4, ::4]) for slope in (across, down))
    return np.asarray(np.log(np.maximum(np.stack([across, -across, np.abs(down)]) / LEAST_STEP, 1)))


class HoleForecast(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        halvings = ((nn.Conv2d(*pair, 4, 2, 1), nn.LeakyReLU(0.2)) for pair in pairwise((PLACE.stop, 16, 24, 29)))
        self.look = nn.Sequential(*chain(*halvings))
        mixings = ((nn.Conv2d(32, 32, 3, padding=1), nn.LeakyReLU(0.2)) for _ in range(2))
        self.mix = nn.Sequential(*chain(*mixings), nn.Conv2d(32, 1, 1))
        self.offset = nn.Parameter(torch.zeros(()))

    def forward(self, context: Tensor, steps: Tensor) -> tuple[Tensor, Tensor]:
        """One logit for each cell, of the synthetic half of the batch and of the real half.

        Holes leave steps of their own, which exact depth lacks, so its forecast would be low without an offset.
        """
        look = self.look(context[:, : PLACE.stop].contiguous(memory_format=torch.channels_last))
        synthetic, real = (self.mix(torch.cat([look, max_pool2d(steps, CELL_PX)], dim=1)).float() - 2).chunk(2)
        return synthetic.detach() + 3 * self.offset, real


def surprise(synthetic: Tensor, real: Tensor, real_valid: Tensor) -> Tensor:
    """The forecast's own loss: it must be right for each real cell, and for the synthetic ones on average."""
    holes = avg_pool2d(1 - real_valid, CELL_PX)
    on_average = binary_cross_entropy_with_logits(synthetic, holes.mean().expand_as(synthetic))
    return binary_cross_entropy_with_logits(real, holes) + on_average


def disagreement(forecast: Tensor, valid: Tensor) -> Tensor:
    """The generator's loss: Pearson's χ², so that a few holes count for much where none are expected."""
    expected, found = avg_pool2d(forecast.sigmoid(), 2), avg_pool2d(1 - valid, 2 * CELL_PX)
    return ((found - expected).square() / (expected * (1 - expected) + 0.03)).mean()
