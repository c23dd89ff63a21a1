"""The generator that learns from pairs, and the discriminator that judges the shapes of its holes and errors."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, relu

from bidcd.adaptation.inputs import CUES, ERROR_KINDS, GRAIN_PX, OUT_OF_RANGE
from bidcd.adaptation.mixture import Draw, Mixture
from bidcd.learning.unet import Conv, UNet

WIDTHS, DILATIONS, FINE_WIDTH = (24, 48, 64, 96), ((1,), (1,), (1,), (1, 2)), 16
USUAL_LOGITS = 0.0, -1.5, -3.0  # of a right reading, a hole and a wrong one, before training
OUT_OF_RANGE_LOGIT = 8.0
USUAL_SPREADS_PX = 0.1, 0.3, 0.3, 0.3, 2.0, 12.0  # of a right reading, and of each of ERROR_KINDS
SPREAD_PER_CANDIDATE_PX = 0.2
MOST_LOG_SCALE = 3.0
JUDGED_CHANNELS, JUDGE_WIDTH = 4, 16


class Generator(nn.Module):
    """Predicts each pixel's `Mixture` and the grain of its noise, and draws from them."""

    usual_logits: Tensor
    usual_spreads: Tensor

    def __init__(self) -> None:
        super().__init__()
        kinds = len(ERROR_KINDS)
        self.head_widths = [len(USUAL_LOGITS), kinds, 1 + kinds, 1 + kinds]
        self.unet = UNet(len(CUES), WIDTHS, DILATIONS)
        self.coarse, self.fine = Conv(WIDTHS[0], FINE_WIDTH, 1), Conv(len(CUES), FINE_WIDTH, 1)
        self.head = nn.Conv2d(FINE_WIDTH, sum(self.head_widths), 1)
        self.grain = nn.Conv2d(FINE_WIDTH, 2 * len(GRAIN_PX), 1)  # of the outcome, and of the ripple
        for layer in self.head, self.grain:
            nn.init.normal_(layer.weight, std=0.02)
        for name, values in {"usual_logits": USUAL_LOGITS, "usual_spreads": USUAL_SPREADS_PX}.items():
            self.register_buffer(name, torch.tensor(values)[:, None, None], persistent=False)

    def forward(self, cues: Tensor, candidates: Tensor, noise: Tensor) -> Draw:
        mixture, grain = self.predict(cues, candidates)
        return mixture.draw(grain, noise)

    def predict(self, cues: Tensor, candidates: Tensor) -> tuple[Mixture, Tensor]:
        """Give the mixture, and the grain. No gradient of the grain reaches the mixture's weights."""
        image = cues.contiguous(memory_format=torch.channels_last)
        hidden = relu(interpolate(self.coarse(self.unet(image, {})), scale_factor=2.0) + self.fine(image))
        outcomes, kinds, shifts, log_scales = self.head(hidden).float().contiguous().split(self.head_widths, dim=1)
        is_out_of_range = cues[:, OUT_OF_RANGE].sum(1, keepdim=True)
        right, others = torch.split(outcomes + self.usual_logits, [1, 2], dim=1)
        outcomes = torch.cat([right - OUT_OF_RANGE_LOGIT * is_out_of_range, others], dim=1)
        centres = torch.cat([torch.zeros_like(is_out_of_range), candidates], dim=1)
        spreads = self.usual_spreads + SPREAD_PER_CANDIDATE_PX * centres.abs()
        scales = spreads / 2 * torch.exp(MOST_LOG_SCALE * torch.tanh(log_scales / MOST_LOG_SCALE))
        mixture = Mixture(_log_softmax(outcomes), _log_softmax(kinds), centres + spreads * shifts, scales)
        return mixture, self.grain(hidden.detach()).float().contiguous().sigmoid() + 0.01


def _log_softmax(logits: Tensor) -> Tensor:
    """Across channels. ONNX Runtime's own would transpose the image twice."""
    shifted = logits - logits.amax(1, keepdim=True).detach()
    return shifted - shifted.exp().sum(1, keepdim=True).log()


class Discriminator(nn.Sequential):
    """A PatchGAN. It sees holes and errors, beside the chances of each that the generator predicted."""

    def __init__(self) -> None:
        super().__init__(
            nn.Conv2d(JUDGED_CHANNELS, JUDGE_WIDTH, 4, 2, 1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(JUDGE_WIDTH, 2 * JUDGE_WIDTH, 4, 2, 1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(2 * JUDGE_WIDTH, 2 * JUDGE_WIDTH, 4, 2, 1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(2 * JUDGE_WIDTH, 1, 3),
        )
