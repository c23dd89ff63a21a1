"""Bringing a floating hull down to the support. A thin wall shows least near its foot, so first masks often miss it."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from bidcd.geometry.arrays import Points
from bidcd.geometry.transforms import invert, transform_points
from bidcd.groundtruth.clear.visual_hull import TRUNCATION_VOXELS, Solid

FOOT_QUANTILE = 0.1  # of the heights of a hull's underside, which is ragged
MIN_GAP = 0.005  # metres: a hull that comes this near the support rests on it, as a lying or a tapered part does
MAX_GAP = 0.04  # a hull whose foot is higher is held up by something
HOLDER_REACH = 0.008  # how far above and beside the underside a tray or a cap may have been fused
MAX_HELD_SHARE = 0.25  # of the underside: a neighbour may come that near to some of it


def footed(solid: Solid, raised: Points) -> Solid:
    """The solid swept down to the support, if it floats a little above it with nothing beneath; else the solid itself.

    `raised` are points of the base frame on all else that stands on the support. The solid must not be empty.
    """
    underside = _underside(solid)
    foot_height = float(np.quantile(underside[:, 2], FOOT_QUANTILE))
    if underside[:, 2].min() < MIN_GAP or foot_height > MAX_GAP:
        return solid
    in_support = transform_points(invert(solid.grid.base_from_support), raised)
    is_low = in_support[:, 2] < foot_height + HOLDER_REACH
    distances, _ = KDTree(in_support[is_low, :2]).query(underside[:, :2], distance_upper_bound=HOLDER_REACH)
    is_held = np.isfinite(distances).mean() > MAX_HELD_SHARE
    return solid if is_held else _swept_down(solid, foot_height)


def _underside(solid: Solid) -> Points:
    """The lowest voxel of each of the solid's columns, in the support frame."""
    is_filled = solid.inside.any(axis=2)
    lowest = solid.inside.argmax(axis=2)[is_filled]
    indices = np.column_stack([np.argwhere(is_filled), lowest])
    return np.asarray(solid.grid.origin + solid.grid.voxel * indices)


def _swept_down(solid: Solid, drop: float) -> Solid:
    """All that the solid passes through as it sinks by `drop` metres, on a grid that reaches the support."""
    grid = solid.grid.down_to_support()
    added_layers = grid.shape[2] - solid.grid.shape[2]
    outside = -TRUNCATION_VOXELS * grid.voxel
    padded = np.pad(solid.distance, [(0, 0), (0, 0), (added_layers, 0)], constant_values=outside)
    layers = int(drop / grid.voxel) + 1
    # The origin makes the window start at each voxel and reach upward.
    return Solid(grid, ndimage.maximum_filter1d(padded, layers, axis=2, mode="nearest", origin=-(layers // 2)))
