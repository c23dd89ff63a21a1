"""A small U-Net that picks among guesses at the depth, rather than regressing it."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate, max_pool2d, pixel_shuffle, relu

from bidcd.completion.merge import MAX_DEPTH
from bidcd.completion.propagation import Propagation
from bidcd.completion.unet import Merge, Stage
from bidcd.completion.version_1.inputs import FEATURES

WIDTHS = 32, 48, 80, 128  # at 1/2, 1/4, 1/8 and 1/16 of the working grid
DILATIONS = (1,), (1,), (1, 1), (1, 1, 1)
TAPS = (0, -2), (0, 2), (-2, 0), (2, 0)
COARSE_OUTPUTS, FINE_OUTPUTS = 5, 8


class PrefilledNlspn(nn.Module):
    def __init__(self, propagation_steps: int = 2) -> None:
        super().__init__()
        sizes = 4, 3, 3, 3
        self.stages = nn.ModuleList(map(Stage, (FEATURES, *WIDTHS), WIDTHS, DILATIONS, sizes))
        self.merges = nn.ModuleList(Merge(coarse, width) for coarse, width in pairwise(reversed(WIDTHS)))
        self.head = nn.Conv2d(WIDTHS[0], COARSE_OUTPUTS + 3 * len(TAPS) + 4 * FINE_OUTPUTS, 1)
        self.propagation = Propagation(TAPS, propagation_steps)
        with torch.no_grad():
            self.head.weight *= 0.1

    def forward(self, features: Tensor, prior: Tensor) -> tuple[Tensor, Tensor]:
        """Give depth, and two logits: that it is right, and that the sensor's reading is."""
        levels = [features]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        image = levels.pop()
        for merge in self.merges:
            image = merge(image, levels.pop())
        outputs = self.head(image).contiguous().float()
        coarse, guidance, fine = torch.split(outputs, [COARSE_OUTPUTS, 3 * len(TAPS), 4 * FINE_OUTPUTS], dim=1)
        nearest, close, wide, smooth, plane, footprint = torch.split(prior, 1, dim=1)

        relief = _initial(coarse, *(avg_pool2d(guess, 2) for guess in (nearest, wide, smooth, footprint)))
        if self.propagation.steps:
            relief = self.propagation(relief, guidance)
        choices, correction, logits = torch.split(pixel_shuffle(fine, 2), [5, 1, 2], dim=1)
        relief = _sharpened(relief, nearest, close, choices) + correction * footprint
        return 1 / (plane + relief).clamp(min=1 / MAX_DEPTH), logits


def _initial(outputs: Tensor, nearest: Tensor, wide: Tensor, smooth: Tensor, footprint: Tensor) -> Tensor:
    """Choose one of the three fills or the plane, and move it by any amount."""
    is_smooth, is_wide, off_plane, small, large = torch.split(outputs, 1, dim=1)
    fill = _blend(_blend(nearest, smooth, is_smooth), wide, is_wide - 1)
    chosen = fill * torch.sigmoid(off_plane + 2)
    return chosen + (2 * small + 8 * relu(large)) * footprint


def _sharpened(coarse: Tensor, nearest: Tensor, close: Tensor, choices: Tensor) -> Tensor:
    """Double the resolution. A pixel on an edge takes the near or the far side, not a blend that floats between."""
    is_near, on_edge, is_close, is_measured, off_plane = torch.split(choices, 1, dim=1)
    near, far = (interpolate(sign * max_pool2d(sign * coarse, 3, 1, 1), scale_factor=2.0) for sign in (1, -1))
    blended = interpolate(coarse, scale_factor=2.0, mode="bilinear")
    relief = _blend(blended, _blend(far, near, 2 * is_near), on_edge)
    relief = _blend(relief, _blend(nearest, close, is_close), is_measured)
    return relief * torch.sigmoid(2 * off_plane + 3)


def _blend(start: Tensor, end: Tensor, logit: Tensor) -> Tensor:
    return start + torch.sigmoid(logit) * (end - start)
