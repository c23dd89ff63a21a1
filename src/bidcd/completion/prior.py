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
from bidcd.learning.rgbd import normalised_colour

PYRAMID_LEVELS = 4  # from half of the grid's resolution to a sixteenth
BLUR_PASSES = 3  # of the coarsest level, to reach across large holes
COARSER_WEIGHT = 0.02  # the share of measured pixels at which a level counts as much as the coarser ones
MIN_INVERSE_DEPTH = 0.1  # for footprints, since a fill may run along the plane to beyond the horizon
STRAY_DISTANCE = 0.05  # behind the plane, as a share of its inverse depth
STRAY_BLOCK = 16  # pixels over which the density of readings is taken
CONTRAST_GAIN = 40.0
FEATURE_LIMIT = 4
FINE_CHANNELS, COARSE_CHANNELS = 6, 12  # of `fine_features` and `coarse_features`


@dataclass(frozen=True)
class Prior:
    """Raw depth and first guesses at its holes, as (B, C, H, W) images on the network's grid.

    Those named `coarse_` are at half its resolution.
    """

    colour: Tensor  # normalised
    is_measured: Tensor
    relief: Tensor  # 0 in holes
    plane: Tensor  # in inverse depth
    footprint: Tensor  # in inverse depth
    detail: Tensor  # relief less its local mean; 0 in holes
    coarse_fill: Tensor  # relief, with holes filled smoothly
    coarse_colour_fills: Tensor  # two channels: filled from close and from wide neighbours of like colour
    coarse_footprint: Tensor
    coarse_features: Tensor

    @classmethod
    def of(cls, rgb: Tensor, depth: Tensor, focal: Tensor) -> Self:
        """Describe 8-bit `rgb` and `depth` in metres, with 0 for holes. `focal` is (B, 1), in pixels."""
        colour = normalised_colour(rgb.float())
        focal = focal[..., None, None]
        is_measured = torch.sign(depth)
        inverse_depth = is_measured / depth.clamp(min=0.01)
        fitted = dominant_plane(inverse_depth, focal)
        plane = fitted.over(depth)
        relief = inverse_depth - plane * is_measured

        weight = _reading_weight(relief, plane, is_measured)
        fills, densities = _push_pull(relief * weight, weight)
        fill, _, fill_at_eighth, _, widest_fill = fills
        density, *_, widest_density = densities
        coarse_footprint = (fitted.over(fill) + fill).clamp(min=MIN_INVERSE_DEPTH) / focal
        coarse_colour = avg_pool2d(colour, 2)
        by_colour, likeness = colour_fills(fill, density, coarse_colour)

        slope_x, slope_y = _slopes(fitted, depth, coarse_footprint)
        coarse_features = {
            "height above the plane": squashed(fill / coarse_footprint, 0.25),
            "height above what is near": squashed((fill - enlarged(fill_at_eighth, 4)) / coarse_footprint, 0.5),
            "height above what is around": squashed((fill - enlarged(widest_fill, 8)) / coarse_footprint, 0.3),
            "density of readings": 2 * enlarged(widest_density, 8) - 1,
            "log of the footprint in mm": -torch.log(coarse_footprint * focal * focal / 1000),
            "the plane's slope in x": slope_x,
            "the plane's slope in y": slope_y,
            "close and wide colour fills": squashed((by_colour - fill) / coarse_footprint, 0.7),
            "close and wide likeness": 2 * torch.sqrt(likeness) - 1,
            "contrast": _contrast(coarse_colour),
        }
        return cls(
            colour=colour,
            is_measured=is_measured,
            relief=relief,
            plane=plane,
            detail=relief - enlarged(fill, 2, "bilinear") * is_measured,
            footprint=enlarged(coarse_footprint, 2),
            coarse_fill=fill,
            coarse_colour_fills=by_colour,
            coarse_footprint=coarse_footprint,
            coarse_features=torch.cat(list(coarse_features.values()), dim=1),
        )

    def fine_features(self) -> Tensor:
        relief = squashed(self.relief / self.footprint, 0.25)
        detail = squashed(self.detail / self.footprint, 1.0)
        return torch.cat([self.colour, 2 * self.is_measured - 1, relief, detail], dim=1)


def squashed(footprints: Tensor, gain: float) -> Tensor:
    """Compress to linear near zero and a square root beyond, so that noise and gross errors share one range."""
    return (gain * footprints / torch.sqrt(1 + footprints.abs())).clamp(-FEATURE_LIMIT, FEATURE_LIMIT)


def enlarged(image: Tensor, factor: int, mode: str = "nearest") -> Tensor:
    return interpolate(image, scale_factor=float(factor), mode=mode)


def _reading_weight(relief: Tensor, plane: Tensor, is_measured: Tensor) -> Tensor:
    """Weigh each reading for the fills. Sparse ones well behind the plane are false matches, and count for little."""
    density = avg_pool2d(is_measured, STRAY_BLOCK)
    # Some cameras leave a hole beside every reading, so sparse means less than is usual in this image.
    mean_square = (density * density).mean((2, 3), keepdim=True)
    usual_density = mean_square / density.mean((2, 3), keepdim=True).clamp(min=1e-6)
    relative_density = (density / usual_density.clamp(min=1e-6)).clamp(max=1)
    squared = relative_density.square()
    block_weight = squared * squared * squared
    weight_if_behind = enlarged(enlarged(block_weight, 4, "bilinear"), STRAY_BLOCK // 4)
    is_behind = relief < -STRAY_DISTANCE * plane
    return is_measured * torch.where(is_behind, weight_if_behind, 1)


def _push_pull(weighted: Tensor, weight: Tensor) -> tuple[list[Tensor], list[Tensor]]:
    """Fill holes from ever coarser means.

    Gives the fill and the mean weight at each level, finest first, and then for the coarsest level blurred.
    """
    sums, densities = [avg_pool2d(weighted, 2)], [avg_pool2d(weight, 2)]
    for _ in range(PYRAMID_LEVELS - 1):
        sums.append(avg_pool2d(sums[-1], 2))
        densities.append(avg_pool2d(densities[-1], 2))
    wide_sum, wide_density = _blurred(sums[-1]), _blurred(densities[-1])
    widest = wide_sum / (wide_density + COARSER_WEIGHT / 10)  # the plane itself, far from any reading
    fills = [(sums[-1] + COARSER_WEIGHT * widest) / (densities[-1] + COARSER_WEIGHT)]
    for total, density in zip(sums[-2::-1], densities[-2::-1], strict=True):
        coarser = enlarged(fills[0], 2, "bilinear")
        fills.insert(0, (total + COARSER_WEIGHT * coarser) / (density + COARSER_WEIGHT))
    return [*fills, widest], [*densities, wide_density]


def _blurred(image: Tensor) -> Tensor:
    for _ in range(BLUR_PASSES):
        image = avg_pool2d(pad(image, (2, 2, 2, 2)), 5, 1)
    return image


def _contrast(colour: Tensor) -> Tensor:
    """Give brightness less its local mean, stretched so that a faint outline shows."""
    grey = colour.mean(1, keepdim=True)
    local_mean = enlarged(avg_pool2d(grey, 2), 2, "bilinear")
    return squashed(CONTRAST_GAIN * (grey - local_mean), 0.7)


def _slopes(plane: Plane, image: Tensor, footprint: Tensor) -> tuple[Tensor, Tensor]:
    """Give the plane's slopes in footprints per pixel, which tell which way is up."""
    rows, columns = image.shape[2:]
    return squashed(2 * plane.slope_x / columns / footprint, 1.0), squashed(2 * plane.slope_y / rows / footprint, 1.0)
