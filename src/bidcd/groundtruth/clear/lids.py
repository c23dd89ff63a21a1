"""The measured top of a clear part. Cameras that look down leave a cone on its hull, which no silhouette carves.

Heights are metres above the support, with one value for each column of voxels.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from bidcd.geometry.arrays import Array
from bidcd.geometry.frame import Frame
from bidcd.geometry.transforms import transform_points
from bidcd.groundtruth.clear.consistency import subsampled
from bidcd.groundtruth.clear.visual_hull import VoxelSolid

SAMPLED_WIDTH_PX = 128
MAX_CONE_HEIGHT = 0.025  # a reading further below the hull's top went through the part
MAX_LID_SLOPE = 1.0
SLOPE_RADIUS = 0.002  # within which the slope is measured
POOLING_RADIUS = 0.003  # within which a view's readings are averaged
MIN_VIEW_SHARE = 0.25  # of the views, that must read a lid
LID_QUANTILE = 0.7  # of the views' heights: readings sink into a translucent surface, and seldom rise above it
LID_ALLOWANCE = 0.001  # kept above the measured lid
MIN_LID_SHARE = 0.5  # of the top's area


def cut_at_lid(solid: VoxelSolid, frames: Sequence[Frame]) -> VoxelSolid:
    """Cut off what lies above a surface that was measured just under the solid's top.

    The frames must hold only confirmed readings.
    """
    lid = _lid_heights(solid, _top_heights(solid), frames)
    below_lid = lid[..., None] + LID_ALLOWANCE - solid.grid.heights
    truncated = below_lid.clip(min=solid.distance.min())
    return VoxelSolid(solid.grid, np.minimum(solid.distance, truncated, dtype=np.float32))


def has_lid(solid: VoxelSolid, frames: Sequence[Frame]) -> bool:
    """Tell whether readings confirm the solid's top. Silhouettes cannot tell an open vessel from a closed one."""
    tops = _top_heights(solid)
    lid = _lid_heights(solid, tops, frames)
    return bool(np.isfinite(lid).sum() >= MIN_LID_SHARE * np.isfinite(tops).sum())


def _top_heights(solid: VoxelSolid) -> Array:
    """Give the solid's height where it faces up, and minus infinity elsewhere."""
    tops = np.where(solid.inside, solid.grid.heights, -np.inf).max(axis=2)
    return np.where(_is_steep(tops, solid.grid.voxel), -np.inf, tops)


def _is_steep(tops: Array, voxel: float) -> Array:
    """Find the columns that end in a wall. Silhouettes place walls well, and readings of them lie too deep."""
    radius = max(round(SLOPE_RADIUS / voxel), 1)
    lowest_nearby = ndimage.minimum_filter(tops, 2 * radius + 1)
    max_drop = MAX_LID_SLOPE * 2 * radius * voxel
    return np.asarray(lowest_nearby < tops - max_drop)


def _lid_heights(solid: VoxelSolid, tops: Array, frames: Sequence[Frame]) -> Array:
    """Give the height that the views read just under the top, and infinity where too few do."""
    by_view = np.stack([_lid_heights_in_view(solid, tops, frame) for frame in frames])
    view_counts = np.isfinite(by_view).sum(axis=0)
    rank = np.rint(LID_QUANTILE * (view_counts - 1)).astype(int)
    lid = np.take_along_axis(np.sort(by_view, axis=0), rank[None], axis=0)[0]
    is_measured = (view_counts >= MIN_VIEW_SHARE * len(frames)) & np.isfinite(tops)
    return np.where(is_measured, lid, np.inf)


def _lid_heights_in_view(solid: VoxelSolid, tops: Array, frame: Frame) -> Array:
    """Give the mean height of one view's readings near the top, and infinity where it has none."""
    grid = solid.grid
    frame = subsampled(frame, SAMPLED_WIDTH_PX)
    readings = transform_points(frame.pose, frame.intrinsics.unproject(frame.depth)[frame.depth > 0])
    indices = grid.indices(readings)
    top_above = ndimage.map_coordinates(tops, indices[:2], order=0, cval=-np.inf)
    heights = grid.origin[2] + grid.voxel * indices[2]
    is_near_top = np.abs(top_above - heights) < MAX_CONE_HEIGHT

    columns = tuple(np.rint(indices[:2, is_near_top]).astype(int))
    side = 2 * round(POOLING_RADIUS / grid.voxel) + 1

    def pooled_sum(values: Array | int) -> Array:
        by_column = np.zeros(tops.shape)
        np.add.at(by_column, columns, values)
        return np.asarray(ndimage.convolve(by_column, np.ones((side, side)), mode="constant"))

    counts = pooled_sum(1)
    sums = pooled_sum(heights[is_near_top])
    return np.asarray(np.divide(sums, counts, out=np.full_like(sums, np.inf), where=counts > 0))
