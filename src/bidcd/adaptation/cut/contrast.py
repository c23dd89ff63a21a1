"""PatchNCE, the contrastive loss that ties CUT's output to its input."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

TEMPERATURE = 0.07


class PatchNce(nn.Module):
    """Asks that a place in the output be more like that place in the input than like any other in the same image."""

    def __init__(self, tap_widths: Sequence[int], width: int) -> None:
        super().__init__()
        self.projections = nn.ModuleList(
            nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width)) for inputs in tap_widths
        )

    def forward(self, input_taps: Sequence[Tensor], output_taps: Sequence[Tensor], places: Tensor) -> Tensor:
        """Compare the encoder's feature maps of both images at `places`, which are fractions of the flat index."""
        losses = []
        for projection, input_tap, output_tap in zip(self.projections, input_taps, output_taps, strict=True):
            pixel_count = input_tap[0, 0].numel()
            pixels = torch.unique((places * pixel_count).long())
            keys = _embedded(input_tap, pixels, projection)
            queries = _embedded(output_tap, pixels, projection)
            logits = (queries @ keys.detach().mT).float() / TEMPERATURE
            same_place = torch.arange(len(pixels), device=pixels.device).repeat(len(keys))
            losses.append(cross_entropy(logits.flatten(0, 1), same_place))
        return torch.stack(losses).mean()


def _embedded(tap: Tensor, pixels: Tensor, projection: nn.Module) -> Tensor:
    """Project some pixels of an (N, C, H, W) feature map to unit vectors, as (N, pixels, width)."""
    return normalize(projection(tap.flatten(2).mT[:, pixels]).float(), dim=2)
