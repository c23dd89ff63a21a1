"""Filling depth from the readings nearby that have a like colour.

This moves depth edges to colour edges, which a small network is slow to learn for itself.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

COLOUR_TOLERANCE = 0.3  # summed over the channels, in units of 64 grey levels
OWN_WEIGHT = 1e-3  # that of a pixel's own value, which stands where no reading looks like it
# Rows and columns from a pixel to those that it is compared with.
CLOSE_TAPS = (0, 1), (1, 0), (0, -1), (-1, 0), (2, 2), (2, -2), (-2, 2), (-2, -2)
WIDE_TAPS = (0, 4), (4, 0), (0, -4), (-4, 0), (5, 5), (5, -5), (-5, 5), (-5, -5)
REACH = 5  # of the farthest tap


def colour_fills(values: Tensor, density: Tensor, colour: Tensor) -> tuple[Tensor, Tensor]:
    """Average `values` over close and over wide taps, by likeness of colour and by the `density` of readings.

    Gives the two means, and the mean weight that each found. All are (B, C, H, W).
    """
    rows, columns = values.shape[2:]
    padded = pad(torch.cat([colour, density, values], dim=1), (REACH,) * 4)
    means, weights = [], []
    for taps in (CLOSE_TAPS, WIDE_TAPS):
        ring = [padded.narrow(2, REACH + down, rows).narrow(3, REACH + right, columns) for down, right in taps]
        their_colour, their_density, their_values = torch.split(torch.stack(ring, dim=1), [3, 1, 1], dim=2)
        colour_distance = (their_colour - colour[:, None]).abs().sum(2, keepdim=True)
        falloff = COLOUR_TOLERANCE**2 / (COLOUR_TOLERANCE**2 + colour_distance * colour_distance)
        weight = their_density * falloff * falloff
        total = weight.sum(1) + OWN_WEIGHT
        means.append(((weight * their_values).sum(1) + OWN_WEIGHT * values) / total)
        weights.append(total / len(ring))
    return torch.cat(means, dim=1), torch.cat(weights, dim=1)
