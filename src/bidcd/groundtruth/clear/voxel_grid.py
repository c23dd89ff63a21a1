"""A box of voxels that stands on the support plane."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Points, Transform
from bidcd.geometry.frame import Frame
from bidcd.geometry.projection import projection_matrix
from bidcd.geometry.transforms import invert, transform_points


@dataclass(frozen=True, eq=False)
class VoxelGrid:
    """A dense grid whose arrays are indexed by x, y and z of the support frame. Lengths are metres."""

    base_from_support: Transform
    origin: Array  # the first voxel's centre, in the support frame
    voxel: float
    shape: tuple[int, ...]

    @classmethod
    def around(
        cls, points: Points, base_from_support: Transform, *, margin: float, voxel: float, max_voxels: int
    ) -> Self:
        """Make a grid above the support that holds points of the base frame. A large one gets coarser voxels."""
        in_support = transform_points(invert(base_from_support), points)
        lower = in_support.min(axis=0) - margin
        upper = in_support.max(axis=0) + margin
        lower[2] = max(lower[2], 0)
        size = np.maximum(upper - lower, voxel)
        voxel = max(voxel, float(np.cbrt(size.prod() / max_voxels)))
        shape = np.ceil(size / voxel).astype(int).tolist()
        return cls(base_from_support, lower + voxel / 2, voxel, tuple(shape))

    def down_to_support(self) -> Self:
        """Add as many layers beneath as have their centres above the support."""
        layers = int(self.origin[2] / self.voxel)
        origin = self.origin - (0, 0, layers * self.voxel)
        return replace(self, origin=origin, shape=(*self.shape[:2], self.shape[2] + layers))

    @property
    def base_from_index(self) -> Transform:
        """The transform from voxel indices to the base frame. It is not rigid: it scales by the voxel's size."""
        support_from_index = np.diag([self.voxel, self.voxel, self.voxel, 1])
        support_from_index[:3, 3] = self.origin
        return np.asarray(self.base_from_support @ support_from_index)

    @property
    def heights(self) -> Array:
        """The height of each layer of voxels above the support."""
        return np.asarray(self.origin[2] + self.voxel * np.arange(self.shape[2]))

    def centres(self, selected: Array) -> Points:
        """Give the (N, 3) centres of the voxels in a mask, in the base frame."""
        return transform_points(self.base_from_index, np.argwhere(selected).astype(float))

    def indices(self, points: Points) -> Array:
        """Convert (..., 3) points of the base frame to (3, ...) fractional voxel indices."""
        return np.moveaxis(transform_points(np.linalg.inv(self.base_from_index), points), -1, 0)

    def projection(self, frame: Frame) -> Array:
        """Give the (3, 4) projection matrix from voxel indices to the frame's pixels."""
        return np.asarray(projection_matrix(frame.intrinsics, frame.pose) @ self.base_from_index)

    def onto_support(self, frame: Frame, image: Array) -> Array:
        """Warp an image of the frame onto the support, with one value for each column of voxels and 0 out of view."""
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpPerspective(image, self._homography(frame), self.shape[:2], flags=flags).T)

    def from_support(self, frame: Frame, columns: Array) -> Array:
        """Warp one value for each column of voxels into the frame's image, which undoes `onto_support`."""
        size = frame.intrinsics.width, frame.intrinsics.height
        return np.asarray(cv2.warpPerspective(columns.T, self._homography(frame), size, flags=cv2.INTER_NEAREST))

    def _homography(self, frame: Frame) -> Array:
        support_layer = -self.origin[2] / self.voxel
        index_from_column = np.array([[1, 0, 0], [0, 1, 0], [0, 0, support_layer], [0, 0, 1]])
        return np.asarray(self.projection(frame) @ index_from_column)
