"""Disparity as both networks see it. A millimetre is invisible beside the range, so they are shown local relief."""

import torch
from torch import Tensor
from torch.nn.functional import conv2d, pad

SURFACE_CHANNELS = 6
RELIEF_UNIT_PX = 0.15  # of disparity: a millimetre at 0.4 m
FINE_WINDOW_PX = 5
COARSE_WINDOW_PX = 15
HOLE_WINDOW_PX = 3
MIN_DISPARITY_PX = 0.1  # keeps holes out of divisions and logarithms


def surface_features(disparity: Tensor, valid: Tensor, median_disparity: Tensor) -> Tensor:
    """Stack four channels of relief, the nearness, and the local share of holes. Nothing under a hole shows.

    `valid` is 0 or 1, and may carry a gradient.
    """
    known = valid.detach()
    fine_relief = disparity - _local_mean(disparity, known, FINE_WINDOW_PX)
    coarse_relief = disparity - _local_mean(disparity, known, COARSE_WINDOW_PX)
    slope_across = pad(disparity.diff(dim=3) * (known.diff(dim=3) == 0), (1, 0))
    slope_down = pad(disparity.diff(dim=2) * (known.diff(dim=2) == 0), (0, 0, 1, 0))
    relief = torch.cat([fine_relief, coarse_relief, slope_across, slope_down], dim=1)
    nearness = 2 * torch.log(disparity.clamp(min=MIN_DISPARITY_PX) / median_disparity)
    features = torch.cat([_compressed(relief / RELIEF_UNIT_PX), nearness], dim=1) * known
    hole_share = 1 - _local_mean(valid, torch.ones_like(known), HOLE_WINDOW_PX)
    return torch.cat([features, 2 * hole_share], dim=1)


def _local_mean(values: Tensor, known: Tensor, size: int) -> Tensor:
    """Average the known values in a square around each pixel."""
    sums = torch.cat([values * known, known], dim=1)
    with torch.autocast(values.device.type, enabled=False):
        for rows, columns in ((size, 1), (1, size)):  # on a CPU, far faster than pooling
            sums = conv2d(sums, sums.new_ones(2, 1, rows, columns), padding=(rows // 2, columns // 2), groups=2)
    totals, counts = sums[:, :1], sums[:, 1:]
    return totals / counts.detach().clamp(min=1)


def _compressed(relief: Tensor) -> Tensor:
    """Compress relief, so that noise and a bin's wall share one range."""
    return 0.8 * relief * torch.rsqrt((1 + relief.abs()) * (1 + 0.02 * relief.abs()))
