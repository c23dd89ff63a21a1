"""What a camera may read at each pixel: the right value with noise, a hole, or one of several kinds of error.

Readings are changes of disparity, in pixels, and each kind has a logistic distribution. Tensors are (N, C, H, W).
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus

from bidcd.adaptation.inputs import GRAIN_PX

RIGHT, HOLE, WRONG = (slice(index, index + 1) for index in range(3))
SMALL_ERROR_PX, SMALL_ERROR_PENALTY = 0.3, 1.5
KIND_EDGE = 1 / 200  # a ramp this narrow lies between two kinds, so that rounding cannot flip a pixel's value


class Draw(NamedTuple):
    """A pixel is wrong where `is_wrong` is positive, or else a hole where `is_lost` is, or else right."""

    ripple: Tensor  # of a right reading
    error: Tensor  # of a wrong one
    is_lost: Tensor
    is_wrong: Tensor


class Mixture(NamedTuple):
    outcomes: Tensor  # log-probabilities of RIGHT, HOLE and WRONG
    kinds: Tensor  # log-probabilities of the kinds of error, given that the reading is wrong
    means: Tensor  # of the right reading, and then of each kind
    scales: Tensor

    def negative_log_likelihood(self, change: Tensor, is_hole: Tensor, resolution: Tensor) -> Tensor:
        """Score a camera's readings, which it rounded to steps of `resolution`, by pixel."""
        centre, half_step = (change - self.means) / self.scales, resolution / (2 * self.scales)
        # This is log(sigmoid(centre + half_step) - sigmoid(centre - half_step)), in a form that holds in the tails.
        masses = torch.log(-torch.expm1(-2 * half_step)) - softplus(centre - half_step) - softplus(-centre - half_step)
        right = self.outcomes[:, RIGHT] + masses[:, :1]
        wrong = self.outcomes[:, WRONG] + torch.logsumexp(self.kinds + masses[:, 1:], dim=1, keepdim=True)
        # Otherwise a kind of error could stand in for plain noise, and holes would be drawn around it.
        wrong = wrong - SMALL_ERROR_PENALTY * (change.abs() < SMALL_ERROR_PX)
        return -torch.where(is_hole, self.outcomes[:, HOLE], torch.logaddexp(right, wrong))

    def draw(self, grain: Tensor, noise: Tensor) -> Draw:
        """Draw readings. `grain` weights the sizes of `noise`: it shapes patches, and changes no pixel's chances."""
        sizes = len(GRAIN_PX)
        outcome_noise, ripple_noise, kind_noise, error_noise = torch.split(noise, [sizes, sizes, 1, 1], dim=1)
        outcome, ripple = map(_mixed, torch.split(grain, sizes, dim=1), (outcome_noise, ripple_noise))
        share = torch.sigmoid(_logistic(kind_noise))
        chances = self.kinds.exp()
        means, scales = torch.split(self.means, 1, dim=1), torch.split(self.scales, 1, dim=1)
        mean, scale = means[1], scales[1]
        for kind in range(1, chances.shape[1]):
            share = share - chances[:, kind - 1 : kind]
            is_later = (share / KIND_EDGE + 0.5).clamp(0, 1)
            mean, scale = mean + is_later * (means[kind + 1] - mean), scale + is_later * (scales[kind + 1] - scale)
        # One field decides both thresholds, so wrong patches lie within holes, as a matcher's do.
        right, hole, wrong = torch.split(self.outcomes.exp() + 1e-6, 1, dim=1)
        is_lost, is_wrong = outcome + torch.log((hole + wrong) / right), outcome + torch.log(wrong / (right + hole))
        return Draw(means[0] + scales[0] * ripple, mean + scale * _logistic(error_noise), is_lost, is_wrong)


def _mixed(weights: Tensor, noise: Tensor) -> Tensor:
    """Mix standard normal fields into a standard logistic one."""
    normal = (weights * noise).sum(1, keepdim=True) * torch.rsqrt((weights * weights).sum(1, keepdim=True))
    return _logistic(normal)


def _logistic(normal: Tensor) -> Tensor:
    """Give the logistic value of the same quantile, to within 0.0002 of probability."""
    return normal * (1.5976 + 0.070566 * normal * normal)
