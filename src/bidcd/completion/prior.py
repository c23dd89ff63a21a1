"""What a network is told about raw depth, in terms that look alike at any range and focal length.

Shape is *relief*: inverse depth less that of the dominant plane, so that a fill follows the table's slope. It is
measured in *footprints*: the width of a pixel at its depth.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, pad

from bidcd.completion.colour_fill import colour_fills
from bidcd.completion.plane import Plane, dominant_plane

PYRAMID_LEVELS = 4  # from half of the grid's resolution to a sixteenth
BLURS = 3  # of the coarsest level, to reach across large holes
PULL = 0.02  # the share of measured pixels at which a level counts as much as the coarser ones
FARTHEST_FOOTPRINT = 0.1  # as inverse depth
STRAY_DISTANCE = 0.05  # behind the plane, as a share of its inverse depth
STRAY_BLOCK = 16  # pixels over which the density of readings is taken
CONTRAST_GAIN = 40.0
FINE_CHANNELS, COARSE_CHANNELS = 6, 12  # of `fine_features` and `coarse_features`


@dataclass(frozen=True)
class Prior:
    """(B, 1, H, W) images on the network's grid. Those named `coarse_` are at half its resolution."""

    is_measured: Tensor
    relief: Tensor  # 0 in holes
    plane: Tensor
    footprint: Tensor  # in inverse depth
    detail: Tensor  # relief less its local mean; 0 in holes
    coarse_fill: Tensor  # relief, with holes filled smoothly
    coarse_colour_fills: Tensor  # two channels: filled from close and from wide neighbours of like colour
    coarse_footprint: Tensor
    coarse_features: Tensor

    @classmethod
    def of(cls, colour: Tensor, depth: Tensor, focal: Tensor) -> Self:
        """`depth` is in metres, with 0 for holes, and `focal` is (B, 1) pixels."""
        focal = focal[..., None, None]
        is_measured = torch.sign(depth)
        inverse = is_measured / depth.clamp(min=0.01)
        fitted = dominant_plane(inverse, focal)
        plane = fitted.over(depth)
        relief = inverse - plane * is_measured
        trust = _trust(relief, plane, is_measured)
        fills, densities = _push_pull(relief * trust, trust)
        fill = fills[0]
        coarse_footprint = (fitted.over(fill) + fill).clamp(min=FARTHEST_FOOTPRINT) / focal
        coarse_colour = avg_pool2d(colour, 2)
        by_colour, likeness = colour_fills(fill, densities[0], coarse_colour)
        coarse_features = [
            squashed(fill / coarse_footprint, 0.25),
            squashed((fill - enlarged(fills[2], 4)) / coarse_footprint, 0.5),
            squashed((fill - enlarged(fills[-1], 8)) / coarse_footprint, 0.3),
            2 * enlarged(densities[-1], 8) - 1,
            -torch.log(coarse_footprint * focal * focal / 1000),  # of the footprint in millimetres
            *_slopes(fitted, depth, coarse_footprint),
            squashed((by_colour - fill) / coarse_footprint, 0.7),
            2 * torch.sqrt(likeness) - 1,
            _contrast(coarse_colour),
        ]
        detail = relief - enlarged(fill, 2, "bilinear") * is_measured
        footprint = enlarged(coarse_footprint, 2)
        coarse = fill, by_colour, coarse_footprint, torch.cat(coarse_features, dim=1)
        return cls(is_measured, relief, plane, footprint, detail, *coarse)

    def fine_features(self, colour: Tensor) -> Tensor:
        relief, detail = squashed(self.relief / self.footprint, 0.25), squashed(self.detail / self.footprint, 1.0)
        return torch.cat([colour, 2 * self.is_measured - 1, relief, detail], dim=1)


def squashed(footprints: Tensor, gain: float) -> Tensor:
    """Compress to linear near zero and a square root beyond, so that noise and gross errors share one range."""
    return (gain * footprints / torch.sqrt(1 + footprints.abs())).clamp(-4, 4)


def enlarged(image: Tensor, factor: int, mode: str = "nearest") -> Tensor:
    return interpolate(image, scale_factor=float(factor), mode=mode)


def _trust(relief: Tensor, plane: Tensor, is_measured: Tensor) -> Tensor:
    """Weigh each reading for the fills. Sparse ones well behind the plane are false matches, and count for little."""
    density = avg_pool2d(is_measured, STRAY_BLOCK)
    # Some cameras leave a hole beside every reading, so sparse means less than is usual in this image.
    usual = (density * density).mean((2, 3), keepdim=True) / density.mean((2, 3), keepdim=True).clamp(min=1e-6)
    squared = (density / usual.clamp(min=1e-6)).clamp(max=1).square()
    trust_behind = enlarged(enlarged(squared * squared * squared, 4, "bilinear"), STRAY_BLOCK // 4)
    return is_measured * torch.where(relief < -STRAY_DISTANCE * plane, trust_behind, 1)


def _push_pull(weighted: Tensor, weight: Tensor) -> tuple[list[Tensor], list[Tensor]]:
    """Fill holes from ever coarser means. Gives the fill and the mean weight, by level."""
    sums, densities = [avg_pool2d(weighted, 2)], [avg_pool2d(weight, 2)]
    for _ in range(PYRAMID_LEVELS - 1):
        sums.append(avg_pool2d(sums[-1], 2))
        densities.append(avg_pool2d(densities[-1], 2))
    wide_sum, wide_density = _blurred(sums[-1]), _blurred(densities[-1])
    widest = wide_sum / (wide_density + PULL / 10)  # the plane itself, far from any reading
    fills = [(sums[-1] + PULL * widest) / (densities[-1] + PULL)]
    for total, density in zip(sums[-2::-1], densities[-2::-1], strict=True):
        fills.insert(0, (total + PULL * enlarged(fills[0], 2, "bilinear")) / (density + PULL))
    return [*fills, widest], [*densities, wide_density]


def _blurred(image: Tensor) -> Tensor:
    for _ in range(BLURS):
        image = avg_pool2d(pad(image, (2, 2, 2, 2)), 5, 1)
    return image


def _contrast(colour: Tensor) -> Tensor:
    """Give brightness less its local mean, stretched so that a faint outline shows."""
    grey = colour.mean(1, keepdim=True)
    return squashed(CONTRAST_GAIN * (grey - enlarged(avg_pool2d(grey, 2), 2, "bilinear")), 0.7)


def _slopes(plane: Plane, image: Tensor, footprint: Tensor) -> list[Tensor]:
    """Give the plane's slopes in footprints per pixel, which tell which way is up."""
    rows, columns = image.shape[2:]
    return [squashed(2 * slope / side / footprint, 1.0) for slope, side in zip(plane[:2], (columns, rows), strict=True)]
