"""Holding a gripper against a depth image. Whatever lies behind a surface counts as solid."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bidcd.geometry.arrays import Array, Depth, Mask, Points
from bidcd.geometry.camera import Intrinsics
from bidcd.parallel import kernel

MIN_DEPTH = 0.01  # nearer points are not projected


class ProbeReading(NamedTuple):
    """What a depth image shows at M points of each of N grippers."""

    heights: Array  # (N, M) metres by which the surface is nearer than the point, along the line of sight; 0 if unknown
    known: Mask  # (N, M)

    def rises_above(self, height: float) -> Mask:
        """Say for each gripper whether the surface is higher than `height` at any known point."""
        return np.asarray((self.known & (self.heights > height)).any(axis=1))

    def is_known(self, share: float) -> Mask:
        """Say for each gripper whether at least this share of the points is known."""
        return np.asarray(np.count_nonzero(self.known, axis=1) >= share * self.known.shape[1])


@dataclass(frozen=True, eq=False)
class DepthProbe:
    """A depth image in metres, which is read at the points of a gripper."""

    depth: Depth  # 0 for none, never NaN
    intrinsics: Intrinsics

    def read(self, camera_from_gripper: Array, pattern: Points) -> ProbeReading:
        """Read the depth at the (M, 3) `pattern` of a gripper's points, in each of its (N, 4, 4) poses."""
        shape = len(camera_from_gripper), len(pattern)
        reading = ProbeReading(np.zeros(shape, np.float32), np.zeros(shape, bool))
        # One type and layout, so that the kernel is compiled once.
        arrays = self.depth, self.intrinsics.matrix, camera_from_gripper, pattern.T
        depth, matrix, poses, points = (np.ascontiguousarray(array, np.float32) for array in arrays)
        _read_heights(depth, matrix, poses, points, reading.heights, reading.known)
        return reading


def grid_points(xs: Array, ys: Array, z: float = 0) -> Points:
    """Make a pattern of points in a gripper's frame, row by row."""
    x, y = np.meshgrid(xs, ys)
    return np.stack([x.ravel(), y.ravel(), np.full(x.size, z)], axis=1)


@kernel
def _read_heights(depth: Depth, matrix: Array, poses: Array, pattern: Array, heights: Array, known: Mask) -> None:
    """Project in one pass and read in another, so that the compiler can vectorise the first. `pattern` is (3, M)."""
    half = np.float32(0.5)  # so that truncating gives the nearest pixel
    fx, fy, cx, cy = matrix[0, 0], matrix[1, 1], matrix[0, 2] + half, matrix[1, 2] + half
    count = pattern.shape[1]
    columns, rows, depths = np.empty(count, np.float32), np.empty(count, np.float32), np.empty(count, np.float32)
    for index in range(len(poses)):
        pose = poses[index]
        for point in range(count):
            a, b, c = pattern[0, point], pattern[1, point], pattern[2, point]
            x = pose[0, 0] * a + pose[0, 1] * b + pose[0, 2] * c + pose[0, 3]
            y = pose[1, 0] * a + pose[1, 1] * b + pose[1, 2] * c + pose[1, 3]
            z = pose[2, 0] * a + pose[2, 1] * b + pose[2, 2] * c + pose[2, 3]
            scale = np.float32(1) / max(z, np.float32(MIN_DEPTH))
            columns[point], rows[point], depths[point] = fx * x * scale + cx, fy * y * scale + cy, z
        x, y, z = pose[0, 3], pose[1, 3], pose[2, 3]
        range_per_depth = np.sqrt(x * x + y * y + z * z) / max(z, np.float32(MIN_DEPTH))
        for point in range(count):
            row, column = rows[point], columns[point]
            if depths[point] > MIN_DEPTH and 0 <= row < depth.shape[0] and 0 <= column < depth.shape[1]:
                surface = depth[np.uint32(row), np.uint32(column)]
                if surface > 0:
                    heights[index, point] = (depths[point] - surface) * range_per_depth
                    known[index, point] = True
