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
MIN_VOTERS = 0.25  # of the views: a voxel that is hidden from all the others is not known to be solid


@dataclass(frozen=True, eq=False)
class Silhouette:
    """A part's outline in one frame."""

    frame: Frame
    mask: Mask
    occluders: Depth  # of whatever may hide the part, and infinite elsewhere. Nothing is carved behind it

    @cached_property
    def signed_distance(self) -> Array:
        """(H, W, 1) pixels to the outline, positive inside."""
        inward, outward = (
            cv2.distanceTransform(side.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
            for side in (self.mask, ~self.mask)
        )
        # The outline runs half way between two pixels.
        distance = np.where(self.mask, inward - 0.5, 0.5 - outward)
        return np.asarray(np.clip(distance, -max(distance.shape), max(distance.shape))[..., None])


@dataclass(frozen=True, eq=False)
class Solid:
    """A shape, as the truncated distance to its surface from each voxel: in metres, and positive inside."""

    grid: VoxelGrid
    distance: Array

    @property
    def inside(self) -> Array:
        return self.distance > 0

    @property
    def is_empty(self) -> bool:
        return not self.inside.any()

    @property
    def volume(self) -> float:
        return float(self.inside.sum() * self.grid.voxel**3)

    @cached_property
    def points(self) -> Points:
        """The centres of the voxels inside, in the base frame."""
        return self.grid.centres(self.inside)

    def keeping(self, kept: Array) -> "Solid":
        """Without the voxels that are not marked."""
        return Solid(self.grid, np.where(kept, self.distance, np.minimum(self.distance, -self.grid.voxel / 2)))

    def grown(self, margin: float) -> "Solid":
        """Larger all round, by less than the truncation."""
        return Solid(self.grid, self.distance + margin)

    def distance_at(self, points: Points) -> Array:
        """The distance at points of the base frame."""
        outside = -TRUNCATION_VOXELS * self.grid.voxel
        indices = self.grid.indices(points)
        return np.asarray(ndimage.map_coordinates(self.distance, indices, float, order=1, cval=outside))

    def contains(self, points: Points, margin: float = 0.0) -> Array:
        """Which points of the base frame are inside, or within `margin` of a voxel that is."""
        gap, _ = self._tree.query(points, distance_upper_bound=margin + self.grid.voxel)
        return np.asarray(np.isfinite(gap))

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.points, balanced_tree=False)

    def piece_holding(self, points: Points) -> "Solid":
        """The connected piece that holds most of some points of the base frame. It is empty if none holds any."""
        labels, count = ndimage.label(self.inside)
        held = np.bincount(ndimage.map_coordinates(labels, self.grid.indices(points), order=0), minlength=count + 1)
        held[0] = 0
        return self.keeping((labels == 0) | (labels == held.argmax()))

    @cached_property
    def mesh(self) -> Mesh:
        """The closed surface, in the base frame. The solid must not be empty."""
        closed = np.pad(self.distance, 1, constant_values=-TRUNCATION_VOXELS * self.grid.voxel)
        return isosurface(-closed).moved(self.grid.base_from_index @ rigid(translation=(-1, -1, -1)))


def carve_hull(silhouettes: Sequence[Silhouette], grid: VoxelGrid, outvoted: float) -> Solid:
    """The hull of silhouettes of one size. Of the views that see a voxel, the share `outvoted` may miss it."""
    distance = np.full(grid.shape, -TRUNCATION_VOXELS * grid.voxel, np.float32)
    if not silhouettes:
        return Solid(grid, distance)
    projections = np.stack([grid.projection(silhouette.frame) for silhouette in silhouettes])
    outlines = np.stack([silhouette.signed_distance / silhouette.frame.intrinsics.fx for silhouette in silhouettes])
    occluders = np.stack([silhouette.occluders for silhouette in silhouettes])
    _carve(projections, outlines, occluders, outvoted, TRUNCATION_VOXELS * grid.voxel, distance)
    return Solid(grid, distance)


@kernel
def _carve(
    projections: Array, outlines: Array, occluders: Array, outvoted: float, truncation: float, distance: Array
) -> None:
    """Give each voxel the `outvoted` quantile of its distances to the outlines, which are given as angles."""
    views = len(projections)
    ranked = np.empty(views + 1, np.float32)
    for x, y, z in np.ndindex(distance.shape):
        voters = far_outside = 0
        for view in range(views):
            u, v, depth = project(projections[view], x, y, z)
            if not is_inside(outlines[view], u, v) or occluders[view, int(v + 0.5), int(u + 0.5)] < depth:
                continue
            vote = min(bilinear(outlines[view], u, v, 0) * depth, truncation)
            far_outside += vote < -truncation
            if far_outside > outvoted * views + 1:
                voters = 0
                break
            place = voters
            while place > 0 and ranked[place - 1] > vote:
                ranked[place] = ranked[place - 1]
                place -= 1
            ranked[place] = vote
            voters += 1
        if voters > max(MIN_VOTERS * views, 1):
            rank = outvoted * (voters - 1)
            lower, upper = ranked[int(rank)], ranked[int(rank) + 1]
            distance[x, y, z] = max(lower + (upper - lower) * (rank % 1), -truncation)
