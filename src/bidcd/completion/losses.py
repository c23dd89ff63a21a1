"""What completion is trained to minimise. All images are (B, C, H, W)."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from bidcd.completion.result import CONFIDENCE_TOLERANCE, ESTIMATE_TOLERANCE_GROWTH, READING_TOLERANCE_GROWTH

PART_WEIGHT = 4.0
INFERRED_WEIGHT = 0.2  # of ground truth that no view measured, except on parts, where it is the whole point
OUTLIER_PIXEL_ERROR, OUTLIER_IMAGE_ERROR = 15.0, 2.0  # in footprints: the width of a pixel at its depth
SLOPE_WEIGHT = 0.5
DRAFT_WEIGHT = 0.3
WORKING_DISTANCE = 0.7  # beyond it, an error counts for less, as a stereo camera's noise grows


class Targets(NamedTuple):
    """What a batch is judged against. Depth is in metres."""

    truth: Tensor  # 0 where it is unknown
    raw: Tensor
    is_part: Tensor
    is_inferred: Tensor
    focal_px: Tensor  # (B, 1, 1, 1)

    @property
    def weight(self) -> Tensor:
        return (self.truth > 0) * torch.where(self.is_inferred & ~self.is_part, INFERRED_WEIGHT, 1.0)


def paper_loss(depth: Tensor, targets: Targets) -> Tensor:
    """Give the paper's loss: L1 plus L2, in metres."""
    error = (depth - targets.truth).abs()
    return _image_means(error + error**2, targets.weight).mean()


def depth_loss(depths: Tensor, targets: Targets) -> Tensor:
    """Judge the estimate in the first channel by its depth and its slopes, and any draft in a second by its depth."""
    truth = targets.truth.clamp(min=0.01)
    footprint = truth / targets.focal_px
    error_unit = footprint * (truth / WORKING_DISTANCE).clamp(min=1) ** 2
    weight = targets.weight * torch.where(targets.is_part, PART_WEIGHT, 1.0)
    error, *draft_errors = torch.split((depths - truth) / error_unit, 1, dim=1)
    loss = _robust_l1(error, weight) + DRAFT_WEIGHT * sum(_robust_l1(draft, weight) for draft in draft_errors)
    for axis in (2, 3):
        pairs = error.shape[axis] - 1
        pair_weight = torch.minimum(weight.narrow(axis, 0, pairs), weight.narrow(axis, 1, pairs))
        slope_error = error.diff(dim=axis).abs()
        loss = loss + SLOPE_WEIGHT * _image_means(torch.log1p(slope_error), pair_weight).mean()
    return loss


def confidence_loss(logits: Tensor, depth: Tensor, targets: Targets) -> Tensor:
    """Give the cross-entropy of the two logits. Outcomes are not weighted, as that would bend the probabilities."""
    truth, raw = targets.truth, targets.raw
    estimate_is_right = _is_right(depth, truth, ESTIMATE_TOLERANCE_GROWTH)
    reading_is_right = _is_right(raw, truth, READING_TOLERANCE_GROWTH)
    labels = torch.cat([estimate_is_right, reading_is_right], dim=1).float()
    has_label = torch.cat([truth > 0, raw > 0], dim=1)
    cross_entropy = binary_cross_entropy_with_logits(logits, labels, reduction="none")
    return _image_means(cross_entropy, targets.weight * has_label).mean()


def _is_right(depth: Tensor, truth: Tensor, tolerance_growth: float) -> Tensor:
    tolerance = (tolerance_growth * truth**2).clamp(min=CONFIDENCE_TOLERANCE)
    return (depth - truth).abs() <= tolerance


def _image_means(values: Tensor, weight: Tensor) -> Tensor:
    return (values * weight).sum((1, 2, 3)) / weight.sum((1, 2, 3)).clamp(min=1)


def _robust_l1(footprints: Tensor, weight: Tensor) -> Tensor:
    """L1 that flattens, for pixels and again for images, so that what no network could guess does not drown it."""
    per_image = _image_means(OUTLIER_PIXEL_ERROR * torch.log1p(footprints.abs() / OUTLIER_PIXEL_ERROR), weight)
    return (2 * OUTLIER_IMAGE_ERROR * torch.log1p(per_image / OUTLIER_IMAGE_ERROR)).mean()
