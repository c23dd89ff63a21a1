"""From a decoder's features to depth: a first estimate, non-local propagation, and sharp edges at full resolution."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d, pixel_shuffle, relu

from bidcd.completion.prior import Prior, enlarged
from bidcd.completion.propagation import Propagation

# Whether to take each colour fill, how much of that to keep, how far to move, and how much neighbours may rely on it.
COARSE_OUTPUTS = 5
FINE_OUTPUTS = 5  # the side of an edge, whether to take the reading, a correction, and the two logits
START_GAIN = 0.1  # so that an untrained network gives about the smooth fill


class Head(nn.Module):
    def __init__(
        self, width: int, taps: Sequence[tuple[int, int]], steps: int, weighs_neighbours: bool = False
    ) -> None:
        """`weighs_neighbours` by NLSPN's confidence, in propagation."""
        super().__init__()
        self.weighs_neighbours = weighs_neighbours
        self.sizes = [COARSE_OUTPUTS, 3 * len(taps), 4 * FINE_OUTPUTS]
        self.output = nn.Conv2d(width, sum(self.sizes), 1)
        self.propagation = Propagation(taps, steps)
        with torch.no_grad():
            self.output.weight *= START_GAIN

    def forward(self, decoded: Tensor, start: Tensor, prior: Prior) -> tuple[Tensor, Tensor]:
        """Improve the relief `start`, which is at half resolution like `decoded`. Gives relief and two logits."""
        with torch.autocast(decoded.device.type, enabled=False):  # bfloat16 would round depth to millimetres
            outputs = self.output(decoded.float()).contiguous()
        coarse, guidance, fine = torch.split(outputs, self.sizes, dim=1)
        take_close, take_wide, keep, move, reliability = torch.split(coarse, 1, dim=1)
        close, wide = torch.split(prior.coarse_colour_fills, 1, dim=1)
        start = start + torch.sigmoid(take_wide - 1) * (wide - start)
        start = start + torch.sigmoid(take_close - 1) * (close - start)
        relief = start * torch.sigmoid(keep + 2) + 4 * move * (1 + move.abs()) * prior.coarse_footprint
        if self.propagation.steps:
            confidence = torch.sigmoid(reliability + 1) if self.weighs_neighbours else None
            relief = self.propagation(relief, guidance, confidence)

        side, take_reading, correction, logits = torch.split(pixel_shuffle(fine, 2), [1, 1, 1, 2], dim=1)
        relief = _sharpened(relief, side)
        relief = relief + torch.sigmoid(take_reading - 1) * prior.is_measured * (prior.relief - relief)
        return relief + correction * prior.footprint, logits


def _sharpened(coarse: Tensor, side: Tensor) -> Tensor:
    """Double the resolution. A pixel on an edge takes the near or the far side, not a blend that floats between."""
    near, far = enlarged(max_pool2d(coarse, 3, 1, 1), 2), enlarged(-max_pool2d(-coarse, 3, 1, 1), 2)
    blend, pull = enlarged(coarse, 2, "bilinear"), torch.tanh(side)
    return blend + relu(pull) * (near - blend) + relu(-pull) * (far - blend)
