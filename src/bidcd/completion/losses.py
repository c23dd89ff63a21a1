"""What completion is trained to minimise. All images are (B, C, H, W)."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from bidcd.completion.merge import FAR_READING_TOLERANCE, FAR_TOLERANCE, TOLERANCE

PART_WEIGHT = 4.0
INFERRED_WEIGHT = 0.2  # of ground truth that no view measured, except on parts, where it is the whole point
OUTLIER_PIXEL, OUTLIER_IMAGE = 15.0, 2.0  # errors in footprints: the width of a pixel at its depth
SLOPE_WEIGHT = 0.5
DRAFT_WEIGHT = 0.3
WORKING_DISTANCE = 0.7  # beyond it, an error counts for less, as a stereo camera's noise grows


class Targets(NamedTuple):
    truth: Tensor  # 0 where it is unknown
    raw: Tensor
    is_part: Tensor
    is_inferred: Tensor
    focal_px: Tensor  # (B, 1, 1, 1)

    @property
    def weight(self) -> Tensor:
        return (self.truth > 0) * torch.where(self.is_inferred & ~self.is_part, INFERRED_WEIGHT, 1.0)


def paper_loss(depth: Tensor, targets: Targets) -> Tensor:
    """L1 plus L2, in metres."""
    error = (depth - targets.truth).abs()
    return _means(error + error**2, targets.weight).mean()


def depth_loss(depths: Tensor, targets: Targets) -> Tensor:
    """Judge the estimate in the first channel by its depth and its slopes, and any draft in a second by its depth."""
    truth, known = targets.truth.clamp(min=0.01), targets.weight
    unit = truth / targets.focal_px * (truth / WORKING_DISTANCE).clamp(min=1) ** 2
    weight = known * torch.where(targets.is_part, PART_WEIGHT, 1.0)
    error, *drafts = torch.split((depths - truth) / unit, 1, dim=1)
    loss = _eased_l1(error, weight) + DRAFT_WEIGHT * sum(_eased_l1(draft, weight) for draft in drafts)
    for axis in (2, 3):
        pairs = error.shape[axis] - 1
        both_known = torch.minimum(weight.narrow(axis, 0, pairs), weight.narrow(axis, 1, pairs))
        loss = loss + SLOPE_WEIGHT * _means(torch.log1p(error.diff(dim=axis).abs()), both_known).mean()
    return loss


def confidence_loss(logits: Tensor, depth: Tensor, targets: Targets) -> Tensor:
    """Cross-entropy, with no weight on outcomes, which would bend the probabilities."""
    truth, raw = targets.truth, targets.raw
    estimate_is_right = (depth - truth).abs() <= (FAR_TOLERANCE * truth**2).clamp(min=TOLERANCE)
    reading_is_right = (raw - truth).abs() <= (FAR_READING_TOLERANCE * truth**2).clamp(min=TOLERANCE)
    are_right = torch.cat([estimate_is_right, reading_is_right], dim=1).float()
    cross_entropy = binary_cross_entropy_with_logits(logits, are_right, reduction="none")
    return _means(cross_entropy, targets.weight * torch.cat([truth > 0, raw > 0], dim=1)).mean()


def _means(values: Tensor, weight: Tensor) -> Tensor:
    """One per image."""
    return (values * weight).sum((1, 2, 3)) / weight.sum((1, 2, 3)).clamp(min=1)


def _eased_l1(footprints: Tensor, weight: Tensor) -> Tensor:
    """L1 that flattens, for pixels and again for images, so that what no network could guess does not drown it."""
    per_image = _means(OUTLIER_PIXEL * torch.log1p(footprints.abs() / OUTLIER_PIXEL), weight)
    return (2 * OUTLIER_IMAGE * torch.log1p(per_image / OUTLIER_IMAGE)).mean()
