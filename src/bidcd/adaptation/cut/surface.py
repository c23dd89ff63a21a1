"""Disparity as both networks see it. A millimetre is invisible beside the range, so they are shown local relief."""

import torch
from torch import Tensor
from torch.nn.functional import conv2d, pad

SURFACE_CHANNELS = 6
NOISE_UNIT = 0.15  # in pixels of disparity: a millimetre at 0.4 m
WINDOWS = 5, 15


def surface_features(disparity: Tensor, valid: Tensor, typical: Tensor) -> Tensor:
    """`valid` is 0 or 1, and may carry a gradient. Nothing under a hole shows."""
    known = valid.detach()
    relief = [disparity - local_mean(disparity, known, size) for size in WINDOWS]
    for axis, padding in ((3, (1, 0)), (2, (0, 0, 1, 0))):
        relief.append(pad(disparity.diff(dim=axis) * (known.diff(dim=axis) == 0), padding))
    nearness = 2 * torch.log(disparity.clamp(min=0.1) / typical)
    features = torch.cat([_squashed(torch.cat(relief, dim=1) / NOISE_UNIT), nearness], dim=1)
    return torch.cat([features * known, 2 * (1 - local_mean(valid, torch.ones_like(known), 3))], dim=1)


def local_mean(values: Tensor, known: Tensor, size: int) -> Tensor:
    """Of the known values in a square around each pixel."""
    sums = torch.cat([values * known, known], dim=1)
    with torch.autocast(values.device.type, enabled=False):
        for rows, columns in ((size, 1), (1, size)):  # on a CPU, far faster than pooling
            sums = conv2d(sums, sums.new_ones(2, 1, rows, columns), padding=(rows // 2, columns // 2), groups=2)
    return sums[:, :1] / sums[:, 1:].detach().clamp(min=1)


def _squashed(relief: Tensor) -> Tensor:
    """So that noise and a bin's wall share one range."""
    return 0.8 * relief * torch.rsqrt((1 + relief.abs()) * (1 + 0.02 * relief.abs()))
