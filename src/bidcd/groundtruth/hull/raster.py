"""A raster on the support plane."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Depth, Transform
from bidcd.geometry.transforms import invert, transform_points
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth.views import Observation

CELL = 0.6
MAX_SIDE = 1100  # cells
THICKNESS = 2.0  # readings this close are on the plane


@dataclass(frozen=True)
class Raster:
    base_from_cell: Transform  # not rigid: x and y count cells, z is height above the plane in units
    size: tuple[int, int]
    unit: float  # metres: about the sensor's noise, and no less than a voxel
    cell: float  # units
    ceiling: float

    @classmethod
    def under(cls, bounds: Workspace, base_from_support: Transform, unit: float) -> Self:
        """Wider than the workspace, because what is behind a part at its edge lies outside."""
        corners = transform_points(invert(base_from_support), bounds.corners) / unit
        ceiling = max(float(corners[:, 2].max()), 0)
        lower, upper = corners[:, :2].min(axis=0) - 0.3 * ceiling, corners[:, :2].max(axis=0) + 0.3 * ceiling
        cell = max(CELL, float(np.max(upper - lower)) / MAX_SIDE)
        support_from_cell = np.diag([cell * unit, cell * unit, unit, 1])
        support_from_cell[:2, 3] = lower * unit
        columns, rows = np.ceil((upper - lower) / cell).astype(int).tolist()
        return cls(base_from_support @ support_from_cell, (columns, rows), unit, cell, ceiling)

    @property
    def cell_from_base(self) -> Transform:
        return np.linalg.inv(self.base_from_cell)

    def cells(self, length: float) -> int:
        return round(length / self.cell)

    def heights(self, view: Observation, depth: Depth) -> Array:
        """Of each reading above the plane. Holes get the camera's."""
        x, y, z, camera = (self.cell_from_base[2] @ view.pose).astype(np.float32)
        rays = view.intrinsics.rays
        return np.asarray(camera + (rays[:1, :, 0] * x + (rays[:, :1, 1] * y + z)) * depth)

    def from_image(self, view: Observation, image: Array, interpolation: int) -> Array:
        flags = interpolation | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpPerspective(image, self._homography(view), self.size, flags=flags))

    def to_image(self, view: Observation, cells: Array, interpolation: int) -> Array:
        size = view.intrinsics.width, view.intrinsics.height
        return np.asarray(cv2.warpPerspective(cells, self._homography(view), size, flags=interpolation))

    def _homography(self, view: Observation) -> Array:
        return np.asarray(view.projection @ self.base_from_cell[:, [0, 1, 3]])
