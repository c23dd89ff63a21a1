"""The plane that most of a depth image lies on, found with operators that ONNX has.

In inverse depth, a plane is linear in the pixel coordinates.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

SAMPLES = 36, 48  # rows and columns that are looked at
BLOCK, BLOCK_STRIDE = 6, 4  # each block of samples proposes a plane
INLIER_DISTANCE = 3.0  # in pixel footprints: the width of a pixel at its depth
REFINEMENTS = 2
RIDGE = 1e-4  # keeps a plane through too few samples level
MAX_WEIGHT = 3.0  # a sample's weight is its inverse depth, up to this


class Plane(NamedTuple):
    """Inverse depth is `offset + slope_x·x + slope_y·y`, where x and y go from -1 to 1 across the image."""

    slope_x: Tensor
    slope_y: Tensor
    offset: Tensor

    def at(self, x: Tensor, y: Tensor) -> Tensor:
        return (self.offset + self.slope_y * y) + self.slope_x * x

    def over(self, image: Tensor) -> Tensor:
        """Evaluate the plane at each pixel of an image that covers the same field."""
        return self.at(*_coordinates(image))


def dominant_plane(inverse_depth: Tensor, focal: Tensor) -> Plane:
    """Fit a plane to each of (B, 1, H, W) images, in which 0 is a hole. Near surfaces count for more than far ones.

    As in RANSAC, the proposal that most samples support wins. Reweighted least squares then refines it.
    """
    inverse = interpolate(inverse_depth, SAMPLES, mode="nearest-exact")
    x, y = (axis.expand_as(inverse) for axis in _coordinates(inverse))
    weight = inverse.clamp(max=MAX_WEIGHT)
    products = torch.cat([torch.ones_like(x), x, y, inverse, x * x, x * y, y * y, x * inverse, y * inverse], dim=1)
    residual_scale = focal / (INLIER_DISTANCE * inverse.clamp(min=0.1))

    def support(plane: Plane, stride: int = 1) -> Tensor:
        """Give the Cauchy weight of every `stride`th sample."""

        def thinned(image: Tensor) -> Tensor:
            return image[..., ::stride, ::stride]

        residual = (plane.at(thinned(x), thinned(y)) - thinned(inverse)) * thinned(residual_scale)
        return thinned(weight) / (1 + residual * residual)

    block_moments = avg_pool2d(products * weight, BLOCK, BLOCK_STRIDE)
    proposals = Plane(*(term.flatten(1)[..., None, None] for term in _least_squares(block_moments)))  # one a channel
    total_support = support(proposals, stride=2).sum((2, 3), keepdim=True)
    best = total_support.argmax(1, keepdim=True)
    plane = Plane(*(term.gather(1, best) for term in proposals))
    for _ in range(REFINEMENTS):
        moments = (products * support(plane).square()).mean((2, 3), keepdim=True)
        plane = _least_squares(moments)
    return plane


def _coordinates(image: Tensor) -> tuple[Tensor, Tensor]:
    y, x = ((2 * torch.arange(side, device=image.device).float() + 1) / side - 1 for side in image.shape[2:])
    return x, y[:, None]


def _least_squares(moments: Tensor) -> Plane:
    """Solve for planes from the weighted means of 1, x, y, inverse depth and their products."""
    means = moments[:, 1:] / moments[:, :1].clamp(min=1e-20)
    x, y, value, xx, xy, yy, x_value, y_value = torch.split(means, 1, dim=1)
    # From here on, the products are covariances.
    xx, xy, yy = xx - x * x + RIDGE, xy - x * y, yy - y * y + RIDGE
    x_value, y_value = x_value - x * value, y_value - y * value
    determinant = xx * yy - xy * xy
    slope_x = (yy * x_value - xy * y_value) / determinant
    slope_y = (xx * y_value - xy * x_value) / determinant
    return Plane(slope_x, slope_y, value - slope_x * x - slope_y * y)
