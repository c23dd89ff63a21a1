"""Non-local spatial propagation (Park et al., ECCV 2020), in operators that every backend has."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import grid_sample

RING = [(row, column) for row in (-1, 0, 1) for column in (-1, 0, 1) if row or column]


class Propagation(nn.Module):
    """Each step replaces a pixel by a weighted sum of itself and its neighbours, wherever the network puts them."""

    taps: Tensor

    def __init__(self, taps: Sequence[tuple[int, int]], steps: int) -> None:
        """`taps` are the neighbours' (row, column) places before their learned offsets."""
        super().__init__()
        self.steps = steps
        self.register_buffer("taps", torch.tensor(taps, dtype=torch.float32), persistent=False)
        self.affinity_scale = nn.Parameter(torch.tensor(len(taps) / 2))

    def forward(self, values: Tensor, guidance: Tensor, confidence: Tensor | None = None) -> Tensor:
        """Propagate (B, 1, H, W) `values`.

        For K neighbours, `guidance` has K (row, column) pairs of offsets, then K raw affinities.
        Everything here is float32: in bfloat16, coordinates would step by whole pixels and depth by millimetres.
        """
        count = len(self.taps)
        offsets, raw_affinity = torch.split(guidance.float(), [2 * count, count], dim=1)
        offsets = offsets.unflatten(1, (count, 2))  # type: ignore[no-untyped-call]
        affinity = torch.tanh(raw_affinity) / (self.affinity_scale + 1e-8)
        if confidence is not None:
            affinity = affinity * _sample(confidence.float(), _grid(offsets.detach()))
        affinity = affinity / (affinity.abs().sum(1, keepdim=True) + 1e-4).clamp(min=1)
        own_weight = 1 - affinity.sum(1, keepdim=True)
        grid = _grid(offsets + self.taps[:, :, None, None])
        for _ in range(self.steps):
            values = own_weight * values + (affinity * _sample(values, grid)).sum(1, keepdim=True)
        return values


def _grid(offsets: Tensor) -> Tensor:
    """Turn (B, K, 2, H, W) rows and columns away from each pixel into grid_sample's (B, K·H, W, 2) of x and y."""
    height, width = offsets.shape[-2:]
    rows, columns = (torch.arange(side, device=offsets.device).float() + 0.5 for side in (height, width))
    down, right = offsets.unbind(2)
    x, y = (right + columns) / width, (down + rows[:, None]) / height
    return (2 * torch.stack([x, y], dim=-1) - 1).flatten(1, 2)


def _sample(values: Tensor, grid: Tensor) -> Tensor:
    """Read each pixel's K neighbours bilinearly, as (B, K, H, W). Outside the image is zero."""
    return grid_sample(values, grid, align_corners=False).reshape(values.shape[0], -1, *values.shape[2:])
