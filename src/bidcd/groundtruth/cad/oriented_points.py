"""Points on a surface, each with its outward normal."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bidcd.geometry.arrays import Array, Points, Transform
from bidcd.geometry.transforms import transform_points


@dataclass(frozen=True, eq=False)
class OrientedPoints:
    points: Points
    normals: Points

    @classmethod
    def of(cls, points: Points, normals: Points) -> Self:
        """Store both in the one form that the kernels are compiled for."""
        return cls(np.ascontiguousarray(points, np.float32), np.ascontiguousarray(normalised(normals), np.float32))

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, chosen: Array | slice) -> Self:
        return type(self)(self.points[chosen], self.normals[chosen])

    def moved(self, transform: Transform) -> Self:
        return self.of(transform_points(transform, self.points), self.normals @ transform[:3, :3].T)

    def thinned(self, spacing: float) -> Self:
        """Average the points in each cube of this side. Those that face different ways stay apart."""
        main_axis = np.abs(self.normals).argmax(axis=1)
        facing = 2 * main_axis + (self.normals[np.arange(len(self)), main_axis] > 0)
        cubes = ((self.points - self.points.min(axis=0)) / spacing).astype(np.int64)
        keys = np.ravel_multi_index((*cubes.T, facing), (*cubes.max(axis=0) + 1, 6))
        _, groups, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return self.of(summed_by(groups, self.points) / counts[:, None], summed_by(groups, self.normals))


def normalised(vectors: Points) -> Points:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-20))


def dot(first: Points, second: Points) -> Array:
    return np.asarray(np.einsum("...i,...i->...", first, second))


def summed_by(groups: Array, vectors: Points, count: int = 0) -> Points:
    """Add up the vectors that have the same group number."""
    return np.column_stack([np.bincount(groups, values, count) for values in vectors.T])
