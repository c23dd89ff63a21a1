"""From a decoder's features to depth: a first estimate, non-local propagation, and sharp edges at full resolution."""

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d, pixel_shuffle, relu

from bidcd.completion.prior import Prior, enlarged
from bidcd.completion.propagation import Propagation

COARSE_OUTPUTS = 4  # whether to take each colour fill, how much of the result to keep, and how far to move it
FINE_OUTPUTS = 4  # the side of an edge, whether to take the reading, and the two logits
START_GAIN = 0.1  # so that an untrained network gives about the smooth fill


class Head(nn.Module):
    def __init__(self, width: int, propagation: Propagation | None = None) -> None:
        super().__init__()
        self.propagation = propagation
        # NLSPN's confidence, and then each neighbour's two offsets and affinity.
        guiding_outputs = 1 + 3 * len(propagation.taps) if propagation else 0
        self.output = nn.Conv2d(width, COARSE_OUTPUTS + 4 * FINE_OUTPUTS + guiding_outputs, 1)
        with torch.no_grad():
            self.output.weight *= START_GAIN

    def forward(self, decoded: Tensor, start: Tensor, prior: Prior) -> tuple[Tensor, Tensor]:
        """Improve the relief `start`, which is at half resolution like `decoded`. Gives relief and two logits."""
        with torch.autocast(decoded.device.type, enabled=False):  # bfloat16 would round depth to millimetres
            outputs = self.output(decoded.float()).contiguous()
        take_close, take_wide, keep, move = torch.split(outputs[:, :COARSE_OUTPUTS], 1, dim=1)
        close, wide = torch.split(prior.coarse_colour_fills, 1, dim=1)
        start = start + torch.sigmoid(take_wide - 2) * (wide - start)
        start = start + torch.sigmoid(take_close - 1) * (close - start)
        relief = start * torch.sigmoid(2 * keep + 3) + 4 * move * (1 + move.abs()) * prior.coarse_footprint
        end_of_fine = COARSE_OUTPUTS + 4 * FINE_OUTPUTS
        if self.propagation:
            confidence = torch.sigmoid(outputs[:, end_of_fine : end_of_fine + 1] + 1)
            relief = self.propagation(relief, outputs[:, end_of_fine + 1 :], confidence)

        fine = pixel_shuffle(outputs[:, COARSE_OUTPUTS:end_of_fine], 2)
        side, take_reading, logits = torch.split(fine, [1, 1, 2], dim=1)
        relief = _sharpened(relief, side)
        return relief + torch.sigmoid(take_reading - 1) * prior.is_measured * (prior.relief - relief), logits


def _sharpened(coarse: Tensor, side: Tensor) -> Tensor:
    """Double the resolution. A pixel on an edge takes the near or the far side, not a blend that floats between."""
    near, far = enlarged(max_pool2d(coarse, 3, 1, 1), 2), enlarged(-max_pool2d(-coarse, 3, 1, 1), 2)
    blend, pull = enlarged(coarse, 2, "bilinear"), torch.tanh(side)
    return blend + relu(pull) * (near - blend) + relu(-pull) * (far - blend)
