"""Losses that keep objects from vanishing. Depth is in millimetres here."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from bidcd.adaptation.surface import local_mean

RIPPLE_MM, OUTLIER_MM = 0.3, 2.0
RAISED_MM, ERASED_MM = 1.5, 20.0
LEAST_KEPT = 0.3
SHIFT_PX, OBJECT_PX = 9, 21


@dataclass(frozen=True)
class Preservation:
    kind: Literal["surface", "paper", "none"] = "surface"
    weight: float = 0.3  # per millimetre
    percentile: float = 20.0

    def __call__(self, synthetic: Tensor, fake: Tensor, valid: Tensor) -> Tensor:
        """`fake` has values under its holes too. `valid` is 0 or 1, and carries a gradient."""
        if self.kind == "none":
            return fake.new_zeros(())
        if self.kind == "paper":
            return self.weight * marginal_change(synthetic, fake * valid, self.percentile)
        return self.weight * (surface_shift(synthetic, fake, valid.detach()) + erasure(synthetic, valid))


def marginal_change(synthetic: Tensor, fake: Tensor, percentile: float) -> Tensor:
    """The paper's equation 2: only changes below a percentile of the image's changes count."""
    change = (synthetic - fake).abs()
    margin = torch.quantile(change.detach().flatten(1), percentile / 100, dim=1)
    return (change * (change < margin[:, None, None, None])).mean()


def surface_shift(synthetic: Tensor, fake: Tensor, valid: Tensor) -> Tensor:
    """Noise is free, but a surface must stay in place. The cost flattens, to leave room for rare gross errors."""
    shift = (local_mean(fake - synthetic, valid, SHIFT_PX).abs() - RIPPLE_MM).relu()
    return (valid * OUTLIER_MM * torch.log1p(shift / OUTLIER_MM)).mean()


def erasure(synthetic: Tensor, valid: Tensor) -> Tensor:
    """Holes are free, but some of whatever stands above its surroundings must be left."""
    known = (synthetic > 0).float()
    is_inside = local_mean(known, torch.ones_like(known), OBJECT_PX) > 0.999
    rim = OBJECT_PX // 2  # where the window is cut off, a slope would seem raised
    is_inside[..., :rim, :] = is_inside[..., -rim:, :] = is_inside[..., :rim] = is_inside[..., -rim:] = False
    raised = (is_inside & (local_mean(synthetic, known, OBJECT_PX) - synthetic > RAISED_MM)).float()
    return ERASED_MM * (raised * (LEAST_KEPT - local_mean(valid, raised, OBJECT_PX)).relu()).mean()
