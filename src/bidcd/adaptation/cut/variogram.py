"""A loss on whether holes come as specks or as blobs.

The discriminator stops teaching that once it can tell real from synthetic by the grey images, as with any real camera.
"""

import torch
from torch import Tensor

LAGS_PX = 1, 4
FLOOR = 0.01  # keeps a batch without holes from weighing infinitely


def variogram_loss(valid: Tensor, real_valid: Tensor) -> Tensor:
    """Compare the logarithms of the variograms of two batches of masks, which are 0 in holes and 1 elsewhere."""
    return (_variogram(valid).log() - _variogram(real_valid).log()).square().mean()


def _variogram(valid: Tensor) -> Tensor:
    """Measure how often a hole and a reading lie each lag apart, along the rows plus along the columns."""
    by_lag = [_share_differing(valid, lag) + _share_differing(valid.mT, lag) for lag in LAGS_PX]
    return torch.stack(by_lag) + FLOOR


def _share_differing(valid: Tensor, lag: int) -> Tensor:
    return (valid[..., lag:] - valid[..., :-lag]).square().mean()
