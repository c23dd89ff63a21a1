"""What the views agree on above the support plane."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Depth, Mask
from bidcd.geometry.projection import apply
from bidcd.groundtruth.hull.grid import Grid
from bidcd.groundtruth.views import View
from bidcd.parallel import kernel, parallel_map

RAISED = 3.0  # lower readings may be the plane's own noise
SIDE = 2.0  # of the cubes that are voted for
MIN_VOTES = 3
MIN_VOTE_SHARE = 0.12


@dataclass(frozen=True)
class Raised:
    grid: Grid
    is_agreed: Mask  # (rows, columns, levels) of cubes in which several views read a surface

    @classmethod
    def of(cls, views: Sequence[View], grid: Grid) -> Self:
        columns, rows = (side // _cells_per_cube(grid) + 1 for side in grid.size)
        votes = np.zeros((rows, columns, int(grid.ceiling / SIDE) + 1), np.uint8)

        def cubes_read_by(view: View) -> Array:
            cubes = _cubes(view.scene_depth(), view.intrinsics.rays, _cube_from_camera(grid, view), votes.shape)
            return np.asarray(cubes[cubes >= 0])

        for cubes in parallel_map(cubes_read_by, views):
            votes.ravel()[cubes] += 1  # once, however often a cube is listed
        return cls(grid, votes >= max(MIN_VOTE_SHARE * len(views), MIN_VOTES))

    def roof(self) -> Array:
        """By cell, the height of the topmost agreed surface; 0 for none."""
        levels = self.is_agreed.shape[2] - self.is_agreed[..., ::-1].argmax(axis=2)
        roof = (levels * self.is_agreed.any(axis=2) * SIDE).astype(np.float32)
        roof, cells = cv2.morphologyEx(roof, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)), _cells_per_cube(self.grid)
        return np.ascontiguousarray(roof.repeat(cells, 0).repeat(cells, 1)[: self.grid.size[1], : self.grid.size[0]])

    def unconfirmed(self, view: View, depth: Depth) -> Mask:
        """The raised readings that too few other views share."""
        cubes = _cubes(depth, view.intrinsics.rays, _cube_from_camera(self.grid, view), self.is_agreed.shape)
        return np.asarray((cubes >= 0) & ~self.is_agreed.ravel()[cubes])


def _cells_per_cube(grid: Grid) -> int:
    return max(grid.cells(SIDE), 1)


def _cube_from_camera(grid: Grid, view: View) -> Array:
    across = 1 / _cells_per_cube(grid)
    cube_from_cell = np.array([[0, across, 0, across / 2], [across, 0, 0, across / 2], [0, 0, 1 / SIDE, 0]])
    return np.asarray(cube_from_cell @ grid.cell_from_base @ view.pose)


@kernel
def _cubes(depth: Depth, rays: Array, cube_from_camera: Array, shape: tuple[int, ...]) -> Array:
    """By pixel, the flat index of the cube that holds its reading, if that is a raised one; else -1."""
    cubes = np.full(depth.shape, -1, np.int32)
    for y in range(len(depth)):
        for x in range(depth.shape[1]):
            z = depth[y, x]
            row, column, level = apply(cube_from_camera, rays[y, x, 0] * z, rays[y, x, 1] * z, z)
            if z > 0 and RAISED / SIDE < level < shape[2] and 0 <= row < shape[0] and 0 <= column < shape[1]:
                cubes[y, x] = (int(row) * shape[1] + int(column)) * shape[2] + int(level)
    return cubes
