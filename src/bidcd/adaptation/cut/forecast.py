"""How much of each patch the real camera would lose, learned from its frames alone.

A discriminator's gradient says little about a mask of zeros and ones: on its own, the share of holes swings between
none and half the image. The forecast holds the share steady.
"""

from itertools import chain, pairwise

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, binary_cross_entropy_with_logits, max_pool2d

from bidcd.adaptation.cut.inputs import PLACE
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

    def forward(self, context: Tensor, steps: Tensor) -> Tensor:
        """One logit for each cell."""
        look = self.look(context[:, : PLACE.stop].contiguous(memory_format=torch.channels_last))
        logits: Tensor = self.mix(torch.cat([look, max_pool2d(steps, CELL_PX)], dim=1))
        return logits.float() - 2


def surprise(forecast: Tensor, real_valid: Tensor) -> Tensor:
    """The forecast's own loss."""
    return binary_cross_entropy_with_logits(forecast, avg_pool2d(1 - real_valid, CELL_PX))


def disagreement(forecast: Tensor, chance: Tensor) -> Tensor:
    """The generator's loss: Pearson's χ², so that a few holes count for much where none are expected.

    It judges the chance of a hole. The holes of one draw could meet each cell's share only as specks.
    """
    expected, found = forecast.sigmoid(), avg_pool2d(chance, CELL_PX)
    return ((found - expected).square() / (expected * (1 - expected) + 0.03)).mean()
