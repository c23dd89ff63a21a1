"""PatchNCE, the contrastive loss that ties CUT's output to its input."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

TEMPERATURE = 0.07


class PatchNce(nn.Module):
    """A place in the output should be more like that place in the input than like any other in the same image."""

    def __init__(self, tap_widths: Sequence[int], width: int) -> None:
        super().__init__()
        self.projections = nn.ModuleList(
            nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width)) for inputs in tap_widths
        )

    def forward(self, before: Sequence[Tensor], after: Sequence[Tensor], places: Tensor) -> Tensor:
        """`places` are fractions of the way through an image."""
        losses = []
        for project, *taps in zip(self.projections, before, after, strict=True):
            pixels = torch.unique((places * taps[0][0, 0].numel()).long())
            keys, queries = (normalize(project(tap.flatten(2).mT[:, pixels]).float(), dim=2) for tap in taps)
            likeness = (queries @ keys.detach().mT).float() / TEMPERATURE
            own = torch.arange(len(pixels), device=pixels.device).repeat(len(keys))
            losses.append(cross_entropy(likeness.flatten(0, 1), own))
        return torch.stack(losses).mean()
