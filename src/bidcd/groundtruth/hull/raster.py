"""A raster on the support plane."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Depth, Transform
from bidcd.geometry.transforms import invert, transform_points
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth.views import Observation

MIN_CELL = 0.6
MAX_SIDE_CELLS = 1100
MARGIN_PER_HEIGHT = 0.3  # what is behind a part at the workspace's edge lies outside it, the more so for a tall part
THICKNESS = 2.0  # readings this close are on the plane


@dataclass(frozen=True)
class Raster:
    """Square cells on the support plane, and the homographies between them and the views."""

    base_from_cell: Transform  # not rigid: x and y count cells, z is height above the plane in units
    size: tuple[int, int]  # columns and rows
    unit: float  # metres: about the sensor's noise, and no less than a voxel
    cell: float  # a cell's side, in units
    max_height: float  # of the workspace above the plane, in units

    @classmethod
    def under(cls, bounds: Workspace, base_from_support: Transform, unit: float) -> Self:
        """Cover the plane under a workspace, and a margin around it."""
        corners = transform_points(invert(base_from_support), bounds.corners) / unit
        max_height = max(float(corners[:, 2].max()), 0)
        margin = MARGIN_PER_HEIGHT * max_height
        lower = corners[:, :2].min(axis=0) - margin
        upper = corners[:, :2].max(axis=0) + margin
        cell = max(MIN_CELL, float(np.max(upper - lower)) / MAX_SIDE_CELLS)
        support_from_cell = np.diag([cell * unit, cell * unit, unit, 1])
        support_from_cell[:2, 3] = lower * unit
        columns, rows = np.ceil((upper - lower) / cell).astype(int).tolist()
        return cls(base_from_support @ support_from_cell, (columns, rows), unit, cell, max_height)

    @property
    def cell_from_base(self) -> Transform:
        return np.linalg.inv(self.base_from_cell)

    def cells(self, length: float) -> int:
        """Convert a length in units to whole cells."""
        return round(length / self.cell)

    def heights(self, view: Observation, depth: Depth) -> Array:
        """Give each reading's height above the plane, in units. Holes get the camera's height."""
        up_x, up_y, up_z, camera_height = (self.cell_from_base[2] @ view.pose).astype(np.float32)
        rays = view.intrinsics.rays
        rise_per_metre = rays[:1, :, 0] * up_x + (rays[:, :1, 1] * up_y + up_z)
        return np.asarray(camera_height + rise_per_metre * depth)

    def from_image(self, view: Observation, image: Array, interpolation: int) -> Array:
        """Warp an image of the view onto the raster."""
        flags = interpolation | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpPerspective(image, self._homography(view), self.size, flags=flags))

    def to_image(self, view: Observation, cells: Array, interpolation: int) -> Array:
        """Warp an array of cells into the view's image."""
        size = view.intrinsics.width, view.intrinsics.height
        return np.asarray(cv2.warpPerspective(cells, self._homography(view), size, flags=interpolation))

    def _homography(self, view: Observation) -> Array:
        return np.asarray(view.projection @ self.base_from_cell[:, [0, 1, 3]])
