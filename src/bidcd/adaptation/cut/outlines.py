"""Whether holes come as specks or as blobs.

The discriminator stops teaching that once it can tell the sides apart by their grey images, as with any real camera.
"""

import torch
from torch import Tensor

LAGS_PX = 1, 4
FLOOR = 0.01  # keeps a batch without holes from weighing infinitely


def outline_mismatch(valid: Tensor, real_valid: Tensor) -> Tensor:
    return (_variogram(valid).log() - _variogram(real_valid).log()).square().mean()


def _variogram(valid: Tensor) -> Tensor:
    """By lag: how often a hole and a reading lie that far apart, along the rows plus along the columns."""
    changes = [(one[..., lag:] - one[..., :-lag]).square().mean() for lag in LAGS_PX for one in (valid, valid.mT)]
    return torch.stack(changes).view(-1, 2).sum(1) + FLOOR
