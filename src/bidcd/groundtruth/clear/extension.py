"""Extending a floating hull down to the support. A thin wall shows least near its base, so first masks often miss it.

Lengths are metres.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from bidcd.geometry.arrays import Points
from bidcd.geometry.transforms import invert, transform_points
from bidcd.groundtruth.clear.visual_hull import VoxelSolid

GAP_QUANTILE = 0.1  # of the heights of a hull's underside, which is ragged
MIN_GAP = 0.005  # a hull that comes this near the support rests on it, as a lying or a tapered part does
MAX_GAP = 0.04  # a hull that floats higher is held up by something
HOLDER_REACH = 0.008  # how far above and beside the underside a tray or a cap may have been fused
MAX_HELD_SHARE = 0.25  # of the underside: a neighbour may come that near to some of it


def extended_to_support(solid: VoxelSolid, raised: Points) -> VoxelSolid:
    """Sweep a solid down to the support if it floats a little above it with nothing beneath. Others are unchanged.

    `raised` are points of the base frame on all else that stands on the support. The solid must not be empty.
    """
    underside = _underside(solid)
    gap = float(np.quantile(underside[:, 2], GAP_QUANTILE))
    if underside[:, 2].min() < MIN_GAP or gap > MAX_GAP:
        return solid
    in_support = transform_points(invert(solid.grid.base_from_support), raised)
    holders = in_support[in_support[:, 2] < gap + HOLDER_REACH]
    distances, _ = KDTree(holders[:, :2]).query(underside[:, :2], distance_upper_bound=HOLDER_REACH)
    is_held = np.isfinite(distances).mean() > MAX_HELD_SHARE
    return solid if is_held else _swept_down(solid, gap)


def _underside(solid: VoxelSolid) -> Points:
    """Find the lowest voxel of each of the solid's columns, in the support frame."""
    is_filled = solid.inside.any(axis=2)
    lowest = solid.inside.argmax(axis=2)[is_filled]
    indices = np.column_stack([np.argwhere(is_filled), lowest])
    return np.asarray(solid.grid.origin + solid.grid.voxel * indices)


def _swept_down(solid: VoxelSolid, drop: float) -> VoxelSolid:
    """Give the volume that the solid passes through as it sinks by `drop`, on a grid that reaches the support."""
    grid = solid.grid.down_to_support()
    added_layers = grid.shape[2] - solid.grid.shape[2]
    padded = np.pad(solid.distance, [(0, 0), (0, 0), (added_layers, 0)], constant_values=-solid.truncation)
    layers = int(drop / grid.voxel) + 1
    # The origin makes the window start at each voxel and reach upward.
    return VoxelSolid(grid, ndimage.maximum_filter1d(padded, layers, axis=2, mode="nearest", origin=-(layers // 2)))
