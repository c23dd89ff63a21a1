from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bidcd.geometry.arrays import Array, Points, Transform
from bidcd.geometry.transforms import transform_points


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: Points
    triangles: Array  # (T, 3) indices, counter-clockwise seen from outside

    @classmethod
    def joined(cls, meshes: Sequence[Self]) -> Self:
        offsets = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])], dtype=np.int32)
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

    def without_small_pieces(self, min_area: float) -> Self:
        """Only the connected pieces that have at least this area."""
        piece_of_triangle = _pieces(self.triangles, len(self.vertices))[self.triangles[:, 0]]
        areas = np.bincount(piece_of_triangle, np.linalg.norm(self.area_vectors, axis=1))
        return self.keeping(areas[piece_of_triangle] >= min_area)

    def pieces(self, among: Array) -> Array:
        """By vertex, a number that it shares with those that the marked triangles connect it to."""
        return _pieces(self.triangles[among], len(self.vertices))

    @property
    def area_vectors(self) -> Points:
        """Each triangle's normal, as long as its area."""
        first, second, third = (self.vertices.take(corner, axis=0) for corner in self.triangles.T)
        return np.asarray(np.cross(second - first, third - first) / 2)

    @property
    def area(self) -> float:
        return float(np.linalg.norm(self.area_vectors, axis=1).sum())

    @property
    def moments(self) -> tuple[Points, Array]:
        """The mean and the covariance of the surface's points, which do not depend on how it is triangulated."""
        areas = np.linalg.norm(self.area_vectors, axis=1)
        corners = self.vertices[self.triangles]
        # Over the middles of a triangle's sides, the mean of a quadratic function is exact.
        middles = ((corners + np.roll(corners, 1, axis=1)) / 2).reshape(-1, 3)
        weights = np.repeat(areas, 3)
        return np.average(middles, axis=0, weights=weights), np.cov(middles.T, aweights=weights, bias=True)

    def sampled(self, count: int, rng: np.random.Generator) -> tuple[Points, Points]:
        """Draw points evenly from the surface, in random order. Returns them and their triangles' unit normals."""
        area_vectors = self.area_vectors
        areas = np.linalg.norm(area_vectors, axis=1)
        places = (rng.permutation(count) + 0.5) / count * areas.sum()
        chosen = np.searchsorted(np.cumsum(areas), places)
        points = np.einsum("nc,nci->ni", rng.dirichlet(np.ones(3), count), self.vertices[self.triangles[chosen]])
        return points, area_vectors[chosen] / areas[chosen, None]


def _pieces(triangles: Array, vertex_count: int) -> Array:
    first, second, third = triangles.T
    links = np.ones(2 * len(first), bool), (np.concatenate([first, first]), np.concatenate([second, third]))
    _, pieces = connected_components(sparse.coo_matrix(links, shape=(vertex_count, vertex_count)), directed=False)
    return np.asarray(pieces)
