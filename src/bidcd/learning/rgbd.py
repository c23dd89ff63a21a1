"""From the arrays that a user's program hands over to those that a network takes."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from bidcd.depth_units import depth_from_units
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Depth, Rgb
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.frame import Frame

READING_RANGE = 0.01, 66.0  # what lies outside is a hole; 16-bit millimetres end at 65.5 m
IMAGENET_MEAN = 0.485, 0.456, 0.406
IMAGENET_DEVIATION = 0.229, 0.224, 0.225
COLOUR_GAIN, COLOUR_OFFSET = np.float32(1 / 64), np.float32(1.8)
UNIT_CHECK_STRIDE = 8  # pixels between those that are looked at

ArrayOrTensor = TypeVar("ArrayOrTensor", bound=Any)


def checked_frame(rgb: ArrayLike, depth: ArrayLike, intrinsics: Intrinsics | ArrayLike) -> Frame:
    """Check a caller's images and intrinsics, and make a frame with depth in metres and 0 for holes."""
    rgb, depth = np.require(rgb, requirements=["C", "W"]), np.asarray(depth)
    if rgb.dtype != np.uint8 or rgb.shape[2:] != (3,) or not rgb.size:
        raise BidcdError(f"Colour must be (H, W, 3) uint8, not {rgb.shape} {rgb.dtype}.")
    if depth.ndim != 2:
        raise BidcdError(f"Depth must be (H, W), not {depth.shape}.")
    if not isinstance(intrinsics, Intrinsics):
        if np.size(intrinsics) != 9:
            raise BidcdError(f"The camera matrix must be 3×3, not {np.shape(intrinsics)}.")
        intrinsics = Intrinsics.from_matrix(intrinsics, rgb.shape[1], rgb.shape[0])
    return Frame(0, rgb, _metres(depth), intrinsics)


def normalised_colour(rgb: ArrayOrTensor) -> ArrayOrTensor:
    """Scale 8-bit colour to a mean of about zero and a deviation of about one."""
    normalised: ArrayOrTensor = rgb * COLOUR_GAIN - COLOUR_OFFSET
    return normalised


def colour_channels(rgb: Rgb) -> Array:
    """Give an image's `normalised_colour` as (3, H, W)."""
    return normalised_colour(rgb.transpose(2, 0, 1))


def _metres(depth: Array) -> Depth:
    if depth.dtype == np.uint16:
        depth = depth_from_units(depth, mm_per_unit=1.0)
    elif depth.dtype.kind != "f":
        raise BidcdError(f"Depth must be float metres or uint16 millimetres, not {depth.dtype}.")
    nearest, farthest = READING_RANGE
    in_range = (depth > nearest) & (depth < farthest)
    sampled = np.s_[::UNIT_CHECK_STRIDE, ::UNIT_CHECK_STRIDE]
    reading_count = np.count_nonzero(np.isfinite(depth[sampled]) & (depth[sampled] > 0))
    if reading_count > 2 * np.count_nonzero(in_range[sampled]):
        raise BidcdError(
            f"Most of the depth is outside {nearest:g}–{farthest:g} m. Float depth must be in metres, "
            "and a scene's depth_scale in millimetres per unit."
        )
    return np.ascontiguousarray(np.where(in_range, depth, 0), np.float32)
