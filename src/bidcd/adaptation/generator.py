"""The generator that learns from pairs, and the discriminator that judges the shapes of its holes and errors."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, relu

from bidcd.adaptation.inputs import ERROR_KINDS, FEATURES, GRAIN_PX, OUT_OF_RANGE
from bidcd.adaptation.mixture import Draw, Mixture
from bidcd.learning.unet import Conv, UNet

WIDTHS = 24, 48, 64, 96
DILATIONS = (1,), (1,), (1,), (1, 2)
FINE_WIDTH = 16

# The generator predicts how the mixture differs from these priors.
PRIOR_LOGITS = 0.0, -1.5, -3.0  # of a right reading, a hole and a wrong one
OUT_OF_RANGE_PENALTY = 8.0  # taken from a right reading's logit
PRIOR_SPREADS_PX = 0.1, 0.3, 0.3, 0.3, 2.0, 12.0  # of a right reading, and of each of ERROR_KINDS
SPREAD_PER_CANDIDATE_PX = 0.2  # a candidate that is far from the truth is less exact
MAX_LOG_SCALE = 3.0
MIN_GRAIN_WEIGHT = 0.01

DISCRIMINATOR_CHANNELS = "change", "is hole", "chance of a hole", "chance of a wrong reading"
DISCRIMINATOR_WIDTH = 16


class MixtureGenerator(nn.Module):
    """Predicts each pixel's `Mixture` and the weights of its noise grains, and draws from them."""

    prior_logits: Tensor
    prior_spreads: Tensor

    def __init__(self) -> None:
        super().__init__()
        kinds = len(ERROR_KINDS)
        self.head_widths = [len(PRIOR_LOGITS), kinds, 1 + kinds, 1 + kinds]  # in the order of `Mixture`
        self.unet = UNet(len(FEATURES), WIDTHS, DILATIONS)
        self.coarse = Conv(WIDTHS[0], FINE_WIDTH, 1)
        self.fine = Conv(len(FEATURES), FINE_WIDTH, 1)
        self.head = nn.Conv2d(FINE_WIDTH, sum(self.head_widths), 1)
        self.grain = nn.Conv2d(FINE_WIDTH, 2 * len(GRAIN_PX), 1)  # of the outcome, and of the ripple
        for layer in self.head, self.grain:
            nn.init.normal_(layer.weight, std=0.02)
        self.register_buffer("prior_logits", torch.tensor(PRIOR_LOGITS)[:, None, None], persistent=False)
        self.register_buffer("prior_spreads", torch.tensor(PRIOR_SPREADS_PX)[:, None, None], persistent=False)

    def forward(self, cues: Tensor, candidates: Tensor, noise: Tensor) -> Draw:
        """Draw readings from a batch of `MixtureFrame.inputs`. The arguments' names are those of the ONNX inputs."""
        mixture, grain = self.predict(cues, candidates)
        return mixture.draw(grain, noise)

    def predict(self, features: Tensor, candidates: Tensor) -> tuple[Mixture, Tensor]:
        """Give the mixture and the grain weights. No gradient of the grain reaches the mixture's layers."""
        image = features.contiguous(memory_format=torch.channels_last)
        context = interpolate(self.coarse(self.unet(image, {})), scale_factor=2.0)
        hidden = relu(context + self.fine(image))
        outcomes, kinds, shifts, log_scales = self.head(hidden).float().contiguous().split(self.head_widths, dim=1)

        is_out_of_range = features[:, OUT_OF_RANGE].sum(1, keepdim=True)
        right, others = torch.split(outcomes + self.prior_logits, [1, 2], dim=1)
        outcomes = torch.cat([right - OUT_OF_RANGE_PENALTY * is_out_of_range, others], dim=1)

        no_change = torch.zeros_like(is_out_of_range)
        centres = torch.cat([no_change, candidates], dim=1)
        spreads = self.prior_spreads + SPREAD_PER_CANDIDATE_PX * centres.abs()
        scales = spreads / 2 * torch.exp(MAX_LOG_SCALE * torch.tanh(log_scales / MAX_LOG_SCALE))
        mixture = Mixture(_log_softmax(outcomes), _log_softmax(kinds), centres + spreads * shifts, scales)
        grain = self.grain(hidden.detach()).float().contiguous().sigmoid() + MIN_GRAIN_WEIGHT
        return mixture, grain


def _log_softmax(logits: Tensor) -> Tensor:
    """Normalise across channels. ONNX Runtime's own operator would transpose the image twice."""
    shifted = logits - logits.amax(1, keepdim=True).detach()
    return shifted - shifted.exp().sum(1, keepdim=True).log()


class MixtureDiscriminator(nn.Sequential):
    """A PatchGAN. It sees holes and errors, beside the chances of each that the generator predicted."""

    def __init__(self) -> None:
        width = DISCRIMINATOR_WIDTH
        super().__init__(
            nn.Conv2d(len(DISCRIMINATOR_CHANNELS), width, 4, 2, 1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(width, 2 * width, 4, 2, 1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(2 * width, 2 * width, 4, 2, 1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(2 * width, 1, 3),
        )
