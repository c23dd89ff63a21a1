"""Points on a surface, each with its outward normal, and the vector arithmetic that goes with them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bidcd.geometry.arrays import Array, Points, Transform
from bidcd.geometry.transforms import transform_points

FACINGS = 6  # a normal points mostly one way or the other along one of three axes


@dataclass(frozen=True, eq=False)
class OrientedPoints:
    points: Points  # (N, 3), in metres
    normals: Points  # (N, 3), of unit length

    @classmethod
    def of(cls, points: Points, normals: Points) -> Self:
        """Normalise the normals, and store both as contiguous float32, which the kernels are compiled for."""
        return cls(np.ascontiguousarray(points, np.float32), np.ascontiguousarray(normalised(normals), np.float32))

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, chosen: Array | slice) -> Self:
        return type(self)(self.points[chosen], self.normals[chosen])

    def moved(self, transform: Transform) -> Self:
        return self.of(transform_points(transform, self.points), self.normals @ transform[:3, :3].T)

    def downsampled(self, voxel: float) -> Self:
        """Average the points in each voxel of this side, in metres. Points that face different ways stay apart."""
        main_axis = np.abs(self.normals).argmax(axis=1)
        is_positive = self.normals[np.arange(len(self)), main_axis] > 0
        facings = 2 * main_axis + is_positive
        voxels = ((self.points - self.points.min(axis=0)) / voxel).astype(np.int64)
        grid_shape = voxels.max(axis=0) + 1
        keys = np.ravel_multi_index((*voxels.T, facings), (*grid_shape, FACINGS))
        _, groups, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return self.of(summed_by(groups, self.points) / counts[:, None], summed_by(groups, self.normals))


def normalised(vectors: Points) -> Points:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-20))


def dot(first: Points, second: Points) -> Array:
    return np.asarray(np.einsum("...i,...i->...", first, second))


def summed_by(groups: Array, vectors: Points, count: int = 0) -> Points:
    """Add up the vectors that have the same group number. The result has at least `count` rows."""
    return np.column_stack([np.bincount(groups, values, count) for values in vectors.T])


def motion_jacobian(points: Points, directions: Points) -> Array:
    """Return (N, 6): how far a small rotation vector and translation move each point along its unit direction."""
    return np.column_stack([np.cross(points, directions), directions])


def at_voxels(grid: Array, voxels: Array) -> Array:
    """Read a grid at (N, 3) indices. An index beyond the grid reads the nearest voxel of its border."""
    return np.asarray(grid.flat[np.ravel_multi_index(tuple(voxels.T), grid.shape, mode="clip")])
