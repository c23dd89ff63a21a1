"""The measured top of a clear part. Cameras that look down leave a cone on its hull, which no silhouette carves."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from bidcd.geometry.arrays import Array
from bidcd.geometry.frame import Frame
from bidcd.geometry.transforms import transform_points
from bidcd.groundtruth.clear.soundness import subsampled
from bidcd.groundtruth.clear.visual_hull import Solid

READING_WIDTH = 128  # pixels across a frame at which its readings are taken
MAX_CONE_HEIGHT = 0.025  # a reading further below the hull's top went through the part
MAX_LID_SLOPE = 1.0
SLOPE_REACH = 0.002
POOLING_REACH = 0.003  # within which a view's readings are averaged
MIN_LID_VIEWS = 0.25  # the share of the views that must read a lid
LID_QUANTILE = 0.7  # of the views' heights: readings sink into a translucent surface, and seldom rise above it
LID_ALLOWANCE = 0.001
MIN_LID_AREA = 0.5  # of the top


def cut_at_lid(solid: Solid, frames: Sequence[Frame]) -> Solid:
    """The solid without what lies above a surface just under its top. The frames must hold only sound readings."""
    lid = _lid(solid, _tops(solid), frames)
    below_lid = (lid[..., None] + LID_ALLOWANCE - solid.grid.heights).clip(min=solid.distance.min())
    return Solid(solid.grid, np.minimum(solid.distance, below_lid, dtype=np.float32))


def has_lid(solid: Solid, frames: Sequence[Frame]) -> bool:
    """Whether readings confirm the solid's top. Silhouettes cannot tell an open vessel from a closed one."""
    tops = _tops(solid)
    return bool(np.isfinite(_lid(solid, tops, frames)).sum() >= MIN_LID_AREA * np.isfinite(tops).sum())


def _tops(solid: Solid) -> Array:
    """By column of voxels: the solid's height where it faces up, and minus infinity elsewhere."""
    tops = np.where(solid.inside, solid.grid.heights, -np.inf).max(axis=2)
    return np.where(_is_steep(tops, solid.grid.voxel), -np.inf, tops)


def _lid(solid: Solid, tops: Array, frames: Sequence[Frame]) -> Array:
    """By column of voxels: the height that the views read just under its top, and infinity where too few do."""
    by_view = np.stack([_lid_heights(solid, tops, frame) for frame in frames])
    views = np.isfinite(by_view).sum(axis=0)
    rank = np.rint(LID_QUANTILE * (views - 1)).astype(int)
    lid = np.take_along_axis(np.sort(by_view, axis=0), rank[None], axis=0)[0]
    return np.where((views >= MIN_LID_VIEWS * len(frames)) & np.isfinite(tops), lid, np.inf)


def _is_steep(tops: Array, voxel: float) -> Array:
    """Which columns end in a wall. Silhouettes place walls well, and readings of them lie too deep."""
    reach = max(round(SLOPE_REACH / voxel), 1)
    return np.asarray(ndimage.minimum_filter(tops, 2 * reach + 1) < tops - MAX_LID_SLOPE * 2 * reach * voxel)


def _lid_heights(solid: Solid, tops: Array, frame: Frame) -> Array:
    """By column of voxels: the mean height of one view's readings near the top, and infinity where it has none."""
    grid = solid.grid
    frame = subsampled(frame, READING_WIDTH)
    readings = transform_points(frame.pose, frame.intrinsics.unproject(frame.depth)[frame.depth > 0])
    indices = grid.indices(readings)
    top = ndimage.map_coordinates(tops, indices[:2], order=0, cval=-np.inf)
    heights = grid.origin[2] + grid.voxel * indices[2]
    is_near_top = np.abs(top - heights) < MAX_CONE_HEIGHT

    columns = tuple(np.rint(indices[:2, is_near_top]).astype(int))
    counts, sums = totals = np.zeros((2, *tops.shape))
    np.add.at(counts, columns, 1)
    np.add.at(sums, columns, heights[is_near_top])
    side = 2 * round(POOLING_REACH / grid.voxel) + 1
    counts, sums = ndimage.convolve(totals, np.ones((1, side, side)), mode="constant")
    return np.asarray(np.divide(sums, counts, out=np.full_like(sums, np.inf), where=counts > 0))
