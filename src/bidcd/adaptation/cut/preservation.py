"""The paper's equation 2, which keeps CUT from moving surfaces. Depth is in millimetres here."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Preservation:
    """The depth preservation loss."""

    weight: float = 0.3  # per millimetre
    percentile: float = 20.0

    def __call__(self, synthetic: Tensor, fake: Tensor) -> Tensor:
        """Average the changes of depth, counting as 0 those above a percentile of each image's changes."""
        change = (synthetic - fake).abs()
        margin = torch.quantile(change.detach().flatten(1), self.percentile / 100, dim=1)
        return self.weight * (change * (change < margin[:, None, None, None])).mean()
