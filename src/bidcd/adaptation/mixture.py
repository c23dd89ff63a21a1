"""What a camera may read at each pixel: the right value with noise, a hole, or one of several kinds of error.

Readings are changes of disparity, in pixels, and each kind has a logistic distribution. Tensors are (N, C, H, W).
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus

from bidcd.adaptation.inputs import GRAIN_PX

RIGHT, HOLE, WRONG = slice(0, 1), slice(1, 2), slice(2, 3)  # the channels of the outcomes

# Without a penalty, a kind of error could stand in for plain noise, and holes would be drawn around it.
SMALL_ERROR_PX = 0.3
SMALL_ERROR_PENALTY = 1.5  # in log-likelihood

KIND_RAMP = 1 / 200  # a ramp this narrow lies between two kinds, so that rounding cannot flip a pixel's value
MIN_CHANCE = 1e-6


class Draw(NamedTuple):
    """A pixel is wrong where `is_wrong` is positive, or else a hole where `is_lost` is, or else right."""

    ripple: Tensor  # the noise of a right reading
    error: Tensor  # the change of a wrong one
    is_lost: Tensor
    is_wrong: Tensor


class Mixture(NamedTuple):
    """Each pixel's distribution of readings."""

    outcomes: Tensor  # log-probabilities of RIGHT, HOLE and WRONG
    kinds: Tensor  # log-probabilities of the kinds of error, given that the reading is wrong
    means: Tensor  # of the right reading, and then of each kind
    scales: Tensor

    def negative_log_likelihood(self, change: Tensor, is_hole: Tensor, resolution: Tensor) -> Tensor:
        """Score a camera's readings, which it rounded to steps of `resolution`, by pixel."""
        centre = (change - self.means) / self.scales
        half_step = resolution / (2 * self.scales)
        # This is log(sigmoid(centre + half_step) - sigmoid(centre - half_step)), in a form that holds in the tails.
        masses = torch.log(-torch.expm1(-2 * half_step)) - softplus(centre - half_step) - softplus(-centre - half_step)
        right = self.outcomes[:, RIGHT] + masses[:, :1]
        wrong = self.outcomes[:, WRONG] + torch.logsumexp(self.kinds + masses[:, 1:], dim=1, keepdim=True)
        wrong = wrong - SMALL_ERROR_PENALTY * (change.abs() < SMALL_ERROR_PX)
        return -torch.where(is_hole, self.outcomes[:, HOLE], torch.logaddexp(right, wrong))

    def draw(self, grain: Tensor, noise: Tensor) -> Draw:
        """Draw readings. `grain` weights the fields of `noise`: it shapes patches, and changes no pixel's chances."""
        grains = len(GRAIN_PX)
        outcome_fields, ripple_fields, kind_field, error_field = torch.split(noise, [grains, grains, 1, 1], dim=1)
        outcome_weights, ripple_weights = torch.split(grain, grains, dim=1)
        outcome_noise = _mixed(outcome_weights, outcome_fields)
        ripple_noise = _mixed(ripple_weights, ripple_fields)

        right_mean, *kind_means = torch.split(self.means, 1, dim=1)
        right_scale, *kind_scales = torch.split(self.scales, 1, dim=1)
        # Pick a kind by inverse transform sampling: each kind's chance is taken off a uniform value in turn.
        remainder = torch.sigmoid(_to_logistic(kind_field))
        chances = self.kinds.exp()
        mean, scale = kind_means[0], kind_scales[0]
        for kind in range(1, chances.shape[1]):
            remainder = remainder - chances[:, kind - 1 : kind]
            is_reached = (remainder / KIND_RAMP + 0.5).clamp(0, 1)
            mean = mean + is_reached * (kind_means[kind] - mean)
            scale = scale + is_reached * (kind_scales[kind] - scale)

        # One field decides both thresholds, so wrong patches lie within holes, as a matcher's do.
        right, hole, wrong = torch.split(self.outcomes.exp() + MIN_CHANCE, 1, dim=1)
        return Draw(
            ripple=right_mean + right_scale * ripple_noise,
            error=mean + scale * _to_logistic(error_field),
            is_lost=outcome_noise + torch.log((hole + wrong) / right),
            is_wrong=outcome_noise + torch.log(wrong / (right + hole)),
        )


def _mixed(weights: Tensor, fields: Tensor) -> Tensor:
    """Mix standard normal fields into a standard logistic one."""
    normal = (weights * fields).sum(1, keepdim=True) * torch.rsqrt((weights * weights).sum(1, keepdim=True))
    return _to_logistic(normal)


def _to_logistic(normal: Tensor) -> Tensor:
    """Give the logistic value of the same quantile as a standard normal one, to within 0.0002 of probability."""
    return normal * (1.5976 + 0.070566 * normal * normal)
