"""The visual hull: the largest solid that fits inside the silhouettes of all but a few views."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from bidcd.geometry.arrays import Array, Depth, Mask, Points
from bidcd.geometry.frame import Frame
from bidcd.geometry.isosurface import isosurface
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.projection import bilinear, is_inside, project
from bidcd.geometry.transforms import rigid
from bidcd.groundtruth.clear.voxel_grid import VoxelGrid
from bidcd.parallel import kernel

TRUNCATION_VOXELS = 3
MIN_VIEW_SHARE = 0.25  # of the views: a voxel that is hidden from all the others is not known to be solid


@dataclass(frozen=True, eq=False)
class PartSilhouette:
    """A part's mask in one frame."""

    frame: Frame
    mask: Mask
    occluders: Depth  # the depth of whatever may hide the part, or infinity. Nothing is carved behind it

    @cached_property
    def signed_distance(self) -> Array:
        """The (H, W, 1) distance to the mask's contour, in pixels and positive inside."""
        inward = cv2.distanceTransform(self.mask.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
        outward = cv2.distanceTransform((~self.mask).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
        # The contour runs half way between two pixels.
        distance = np.where(self.mask, inward - 0.5, 0.5 - outward)
        limit = max(distance.shape)  # an empty or a full mask has no contour
        return np.asarray(np.clip(distance, -limit, limit)[..., None])


@dataclass(frozen=True, eq=False)
class VoxelSolid:
    """A shape as a truncated signed distance field (TSDF), in metres and positive inside."""

    grid: VoxelGrid
    distance: Array

    @property
    def truncation(self) -> float:
        return TRUNCATION_VOXELS * self.grid.voxel

    @property
    def inside(self) -> Array:
        return self.distance > 0

    @property
    def is_empty(self) -> bool:
        return not self.inside.any()

    @cached_property
    def points(self) -> Points:
        """The centres of the voxels inside, in the base frame."""
        return self.grid.centres(self.inside)

    def grown(self, margin: float) -> "VoxelSolid":
        """Offset the surface outward by `margin` metres, which must be less than the truncation."""
        return VoxelSolid(self.grid, self.distance + margin)

    def distance_at(self, points: Points) -> Array:
        """Interpolate the signed distance at points of the base frame."""
        indices = self.grid.indices(points)
        return np.asarray(ndimage.map_coordinates(self.distance, indices, float, order=1, cval=-self.truncation))

    def contains(self, points: Points, margin: float = 0.0) -> Array:
        """Tell which points of the base frame are inside, or within `margin` metres of a voxel that is."""
        gap, _ = self._tree.query(points, distance_upper_bound=margin + self.grid.voxel)
        return np.asarray(np.isfinite(gap))

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.points, balanced_tree=False)

    def piece_holding(self, points: Points) -> "VoxelSolid":
        """Keep the connected piece that holds most of some points of the base frame, or nothing if none holds any."""
        labels, count = ndimage.label(self.inside)
        point_labels = ndimage.map_coordinates(labels, self.grid.indices(points), order=0)
        points_held = np.bincount(point_labels, minlength=count + 1)
        points_held[0] = 0  # the label of empty space
        is_other_piece = (labels != 0) & (labels != points_held.argmax())
        return VoxelSolid(self.grid, np.where(is_other_piece, -self.grid.voxel / 2, self.distance))

    @cached_property
    def mesh(self) -> Mesh:
        """The closed surface, in the base frame. The solid must not be empty."""
        padded = np.pad(self.distance, 1, constant_values=-self.truncation)
        index_from_padded = rigid(translation=(-1, -1, -1))
        return isosurface(-padded).moved(self.grid.base_from_index @ index_from_padded)


def carve_hull(silhouettes: Sequence[PartSilhouette], grid: VoxelGrid, outlier_share: float) -> VoxelSolid:
    """Carve the visual hull of silhouettes of one image size.

    Of the views that see a voxel, the share `outlier_share` may miss it without carving it away.
    """
    truncation = TRUNCATION_VOXELS * grid.voxel
    distance = np.full(grid.shape, -truncation, np.float32)
    if not silhouettes:
        return VoxelSolid(grid, distance)
    projections = np.stack([grid.projection(silhouette.frame) for silhouette in silhouettes])
    angles = np.stack([silhouette.signed_distance / silhouette.frame.intrinsics.fx for silhouette in silhouettes])
    occluders = np.stack([silhouette.occluders for silhouette in silhouettes])
    _carve(projections, angles, occluders, outlier_share, truncation, distance)
    return VoxelSolid(grid, distance)


@kernel
def _carve(
    projections: Array, angles: Array, occluders: Array, outlier_share: float, truncation: float, distance: Array
) -> None:
    """Give each voxel the `outlier_share` quantile of its signed distances to the views' silhouette cones.

    `angles` holds each pixel's signed distance to its view's contour, in radians.
    """
    views = len(projections)
    sorted_votes = np.empty(views + 1, np.float32)
    for x, y, z in np.ndindex(distance.shape):
        voters = 0
        far_outside = 0
        for view in range(views):
            u, v, depth = project(projections[view], x, y, z)
            if not is_inside(angles[view], u, v) or occluders[view, int(v + 0.5), int(u + 0.5)] < depth:
                continue
            vote = min(bilinear(angles[view], u, v, 0) * depth, truncation)
            far_outside += vote < -truncation
            if far_outside > outlier_share * views + 1:  # the remaining views cannot bring the voxel back
                voters = 0
                break
            # One step of an insertion sort.
            place = voters
            while place > 0 and sorted_votes[place - 1] > vote:
                sorted_votes[place] = sorted_votes[place - 1]
                place -= 1
            sorted_votes[place] = vote
            voters += 1
        if voters > max(MIN_VIEW_SHARE * views, 1):
            rank = outlier_share * (voters - 1)
            lower, upper = sorted_votes[int(rank)], sorted_votes[int(rank) + 1]
            distance[x, y, z] = max(lower + (upper - lower) * (rank % 1), -truncation)
