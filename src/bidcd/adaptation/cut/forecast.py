"""A forecast of the share of each cell that the real camera would lose, learned from its frames alone.

A discriminator's gradient says little about a mask of zeros and ones: on its own, the share of holes swings between
none and half the image. The forecast holds the share steady.
"""

from itertools import pairwise

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, binary_cross_entropy_with_logits, max_pool2d

from bidcd.adaptation.cut.inputs import BORDERS
from bidcd.geometry.arrays import Array
from bidcd.learning.grid import fill_nearest

CELL_PX = 8
MIN_STEP_PX = 0.25  # of disparity: above a camera's noise
STEP_CHANNELS = 3
WIDTH = 32
PRIOR_LOGIT = -2
MIN_VARIANCE = 0.03  # keeps the χ² finite where no holes are expected


def depth_steps(disparity: Array) -> Array:
    """Measure the log size of rises to the right, falls to the right and steps between rows, as (3, H, W).

    They look alike with and without holes, so that a forecast learned on real depth holds for exact depth.
    """
    filled, _ = fill_nearest(disparity, disparity > 0)
    smooth = cv2.medianBlur(filled, 5)
    across = cv2.Sobel(smooth, cv2.CV_32F, 1, 0, scale=0.25)
    down = cv2.Sobel(smooth, cv2.CV_32F, 0, 1, scale=0.25)
    across, down = (slope - np.median(slope[::4, ::4]) for slope in (across, down))  # without the table's own slope
    steps = np.stack([across, -across, np.abs(down)])
    return np.asarray(np.log(np.maximum(steps / MIN_STEP_PX, 1)))


class HoleForecast(nn.Module):
    """Predicts each cell's share of holes from colour, the image's borders and steps in depth."""

    def __init__(self) -> None:
        super().__init__()
        # Checkpoints hold the encoder as `look`, and the head as `mix`.
        self.look = nn.Sequential()
        for inputs, outputs in pairwise((BORDERS.stop, 16, 24, WIDTH - STEP_CHANNELS)):
            self.look.append(nn.Conv2d(inputs, outputs, 4, 2, 1))
            self.look.append(nn.LeakyReLU(0.2))
        self.mix = nn.Sequential(
            nn.Conv2d(WIDTH, WIDTH, 3, padding=1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(WIDTH, WIDTH, 3, padding=1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(WIDTH, 1, 1),
        )

    def forward(self, context: Tensor, steps: Tensor) -> Tensor:
        """Give one logit for each cell."""
        colour_and_borders = context[:, : BORDERS.stop].contiguous(memory_format=torch.channels_last)
        logits: Tensor = self.mix(torch.cat([self.look(colour_and_borders), max_pool2d(steps, CELL_PX)], dim=1))
        return logits.float() + PRIOR_LOGIT


def forecast_cross_entropy(forecast: Tensor, real_valid: Tensor) -> Tensor:
    """Compute the forecast's own loss, against the share of holes in real frames."""
    return binary_cross_entropy_with_logits(forecast, avg_pool2d(1 - real_valid, CELL_PX))


def hole_share_loss(forecast: Tensor, hole_chance: Tensor) -> Tensor:
    """Compute the generator's loss as Pearson's χ², so that a few holes count for much where none are expected.

    It judges the chance of a hole. The holes of one draw could meet each cell's share only as specks.
    """
    expected = forecast.sigmoid()
    found = avg_pool2d(hole_chance, CELL_PX)
    variance = expected * (1 - expected) + MIN_VARIANCE
    return ((found - expected).square() / variance).mean()
