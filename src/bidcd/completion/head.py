"""From a decoder's features to depth: a first estimate, non-local propagation, and sharp edges at full resolution."""

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d, pixel_shuffle, relu

from bidcd.completion.prior import Prior, enlarged
from bidcd.completion.propagation import Propagation

COARSE_OUTPUTS = 4  # whether to take each colour fill, how much of the result to keep, and how far to move it
FINE_OUTPUTS = 4  # the side of an edge, whether to take the reading, and the two logits
PIXELS_PER_CELL = 4  # each cell at half resolution has fine outputs for its 2×2 pixels
START_GAIN = 0.1  # so that an untrained network gives about the smooth fill


class Head(nn.Module):
    def __init__(self, width: int, propagation: Propagation | None = None) -> None:
        super().__init__()
        self.propagation = propagation
        # NLSPN's confidence, and then each neighbour's two offsets and affinity.
        guiding_outputs = 1 + 3 * len(propagation.taps) if propagation else 0
        self.output = nn.Conv2d(width, COARSE_OUTPUTS + PIXELS_PER_CELL * FINE_OUTPUTS + guiding_outputs, 1)
        with torch.no_grad():
            self.output.weight *= START_GAIN

    def forward(self, decoded: Tensor, start: Tensor, prior: Prior) -> tuple[Tensor, Tensor]:
        """Improve the relief `start`, which is at half resolution like `decoded`. Gives relief and two logits."""
        with torch.autocast(decoded.device.type, enabled=False):  # bfloat16 would round depth to millimetres
            outputs = self.output(decoded.float()).contiguous()
        end_of_fine = COARSE_OUTPUTS + PIXELS_PER_CELL * FINE_OUTPUTS
        relief = _first_estimate(start, outputs[:, :COARSE_OUTPUTS], prior)
        if self.propagation:
            confidence = torch.sigmoid(outputs[:, end_of_fine : end_of_fine + 1] + 1)
            guidance = outputs[:, end_of_fine + 1 :]
            relief = self.propagation(relief, guidance, confidence)

        fine = pixel_shuffle(outputs[:, COARSE_OUTPUTS:end_of_fine], 2)
        side, take_reading, logits = torch.split(fine, [1, 1, 2], dim=1)
        relief = _sharpened(relief, side)
        reading_share = torch.sigmoid(take_reading - 1) * prior.is_measured
        return relief + reading_share * (prior.relief - relief), logits


def _first_estimate(start: Tensor, outputs: Tensor, prior: Prior) -> Tensor:
    """Blend `start` with the colour fills, flatten it towards the plane, and move it.

    The sigmoids are offset so that outputs of zero leave `start` mostly as it is.
    """
    take_close, take_wide, keep, move = torch.split(outputs, 1, dim=1)
    close, wide = torch.split(prior.coarse_colour_fills, 1, dim=1)
    relief = start + torch.sigmoid(take_wide - 2) * (wide - start)
    relief = relief + torch.sigmoid(take_close - 1) * (close - relief)
    relief = relief * torch.sigmoid(2 * keep + 3)
    move_in_footprints = 4 * move * (1 + move.abs())
    return relief + move_in_footprints * prior.coarse_footprint


def _sharpened(coarse: Tensor, side: Tensor) -> Tensor:
    """Double the resolution. A pixel on an edge takes the near or the far side, not a blend that floats between."""
    near = enlarged(max_pool2d(coarse, 3, 1, 1), 2)
    far = enlarged(-max_pool2d(-coarse, 3, 1, 1), 2)
    blend = enlarged(coarse, 2, "bilinear")
    towards_near = torch.tanh(side)
    return blend + relu(towards_near) * (near - blend) + relu(-towards_near) * (far - blend)
