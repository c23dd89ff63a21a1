"""Trimming from a visual hull what no view could carve, as far as the silhouettes allow."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy import ndimage

from bidcd.geometry.arrays import Array, Points
from bidcd.geometry.frame import Frame
from bidcd.groundtruth.clear.close_ups import pixels_of
from bidcd.groundtruth.clear.hull_fit import HullFit, nearest_depth
from bidcd.groundtruth.clear.lids import cut_at_lid
from bidcd.groundtruth.clear.revolution import revolved
from bidcd.groundtruth.clear.visual_hull import PartSilhouette, VoxelSolid

MAX_IOU_LOSS = 0.045  # a part that loses more as a solid of revolution is not one
PROTRUSION_PX = 3  # a silhouette that reaches this far past the body shows a protrusion
MIN_PROTRUSION_VIEWS = 0.15  # the share of the views that must put a protrusion at a voxel
MIN_SHARE_OF_BEST = 0.85  # of the highest view count along a ray, for a voxel to get that ray's vote
PROTRUSION_MARGIN = 0.002  # metres that are kept around such voxels, to join them to the body
NO_RAY = 0


def trimmed(hull: HullFit, frames: Sequence[Frame], neighbours: Sequence[VoxelSolid]) -> HullFit:
    """Round a hull if its silhouettes fit that, and cut it at a lid that the frames' depth measured.

    Spouts and handles stay. The hull must not be empty.
    """
    rounded = HullFit(revolved(hull.solid), hull.silhouettes)
    is_round = rounded.iou > max(hull.iou - MAX_IOU_LOSS, 0)
    body = cut_at_lid(rounded.solid if is_round else hull.solid, frames)
    return HullFit(_with_protrusions(body, hull, neighbours), hull.silhouettes)


def _with_protrusions(body: VoxelSolid, hull: HullFit, neighbours: Sequence[VoxelSolid]) -> VoxelSolid:
    """Add to the body those voxels of the hull that best explain what the silhouettes show beyond it."""
    excess = hull.solid.inside & ~body.inside
    points = body.grid.centres(excess)
    rays_by_view = [_unexplained_rays(points, [body, *neighbours], silhouette) for silhouette in hull.silhouettes]
    view_counts = np.count_nonzero(rays_by_view, axis=0)
    votes = sum(_is_best_on_ray(rays, view_counts) for rays in rays_by_view)

    is_protrusion = np.zeros_like(excess)
    is_protrusion[excess] = votes >= MIN_PROTRUSION_VIEWS * len(hull.silhouettes)
    margin_voxels = round(PROTRUSION_MARGIN / body.grid.voxel)
    is_kept = ndimage.maximum_filter(is_protrusion, 2 * margin_voxels + 1)
    union = np.maximum(body.distance, hull.solid.distance)
    return VoxelSolid(body.grid, np.where(is_kept, union, body.distance))


def _unexplained_rays(points: Points, solids: Sequence[VoxelSolid], silhouette: PartSilhouette) -> Array:
    """Number the ray through each point that is inside a silhouette but clear of the solids. Others get `NO_RAY`."""
    covered = np.isfinite(nearest_depth(solids, silhouette.frame))
    side = 2 * PROTRUSION_PX + 1
    near_covered = cv2.dilate(covered.view(np.uint8), np.ones((side, side), np.uint8)) > 0
    unexplained = silhouette.mask & ~near_covered
    rows_and_columns = pixels_of(points, silhouette.frame).T[::-1]
    is_unexplained = ndimage.map_coordinates(unexplained, rows_and_columns, order=0)
    # A ray is several pixels wide, as the voxels are.
    rows, columns = (rows_and_columns // side).astype(int)
    return np.where(is_unexplained, 1 + rows * unexplained.shape[1] + columns, NO_RAY)


def _is_best_on_ray(rays: Array, view_counts: Array) -> Array:
    """Find the points that nearly as many views call for as for any other point on their ray."""
    best_by_ray = np.zeros(rays.max(initial=0) + 1, int)
    np.maximum.at(best_by_ray, rays, view_counts)
    return np.asarray((rays != NO_RAY) & (view_counts >= MIN_SHARE_OF_BEST * best_by_ray[rays]))
