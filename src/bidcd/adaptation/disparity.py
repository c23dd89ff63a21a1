"""Depth as the disparity that a stereo camera would see. Noise and shadows are alike at any range in that unit."""

import numpy as np

from bidcd.geometry.arrays import Array, Depth
from bidcd.geometry.camera import Intrinsics
from bidcd.learning.grid import bounded_step

BASELINE = 0.055  # metres, as on a D415
FOCAL_PX = 460.0  # of the generators' grid: half of a D415's at 720p


def grid_step(intrinsics: Intrinsics) -> float:
    """Choose the image pixels per pixel of the grid."""
    return bounded_step(round(intrinsics.fx / FOCAL_PX), intrinsics)


def to_disparity(depth: Depth, focal: float) -> Array:
    """Turn metres of depth into pixels of disparity, at a focal length in pixels. Holes stay 0."""
    return np.asarray(np.divide(np.float32(focal * BASELINE), depth, out=np.zeros_like(depth), where=depth > 0))


def to_depth(disparity: Array, focal: float) -> Depth:
    """Undo `to_disparity`, which is its own inverse."""
    return to_disparity(disparity, focal)


def stereo_shadow(disparity: Array, offset: float) -> Array:
    """Find by how many pixels each pixel is occluded from a viewpoint that is `offset` baselines to the right."""
    if offset < 0:
        return stereo_shadow(disparity[:, ::-1], -offset)[:, ::-1]
    seen_at = np.arange(disparity.shape[1], dtype=np.float32) - np.float32(offset) * disparity
    leftmost_beyond = np.minimum.accumulate(seen_at[:, ::-1], axis=1)[:, ::-1]
    return np.asarray(seen_at - leftmost_beyond)
