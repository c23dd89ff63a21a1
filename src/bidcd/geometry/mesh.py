from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bidcd.geometry.arrays import Array, Points, Transform
from bidcd.geometry.transforms import transform_points


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: Points
    triangles: Array  # (T, 3) indices, counter-clockwise seen from outside

    @classmethod
    def joined(cls, meshes: Sequence[Self]) -> Self:
        offsets = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])])
        triangles = [mesh.triangles + offset for mesh, offset in zip(meshes, offsets, strict=True)]
        return cls(np.concatenate([mesh.vertices for mesh in meshes]), np.concatenate(triangles))

    def moved(self, transform: Transform) -> Self:
        return replace(self, vertices=transform_points(transform, self.vertices))

    def keeping(self, kept: Array) -> Self:
        """Only the triangles marked, and the vertices that they use."""
        triangles = self.triangles[kept]
        used = np.zeros(len(self.vertices), bool)
        used[triangles] = True
        return type(self)(self.vertices[used], (np.cumsum(used, dtype=np.int32) - 1)[triangles])

    @property
    def area_vectors(self) -> Points:
        """Each triangle's normal, as long as its area."""
        first, second, third = (self.vertices.take(corner, axis=0) for corner in self.triangles.T)
        return np.asarray(np.cross(second - first, third - first) / 2)
