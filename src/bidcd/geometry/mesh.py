"""A triangle mesh, and what is measured on one."""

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
    vertices: Points  # (V, 3)
    triangles: Array  # (T, 3) indices, counter-clockwise seen from outside

    @classmethod
    def joined(cls, meshes: Sequence[Self]) -> Self:
        """Concatenate meshes. Vertices that coincide are not merged."""
        vertex_counts = [len(mesh.vertices) for mesh in meshes]
        offsets = np.cumsum([0, *vertex_counts[:-1]], dtype=np.int32)
        triangles = [mesh.triangles + offset for mesh, offset in zip(meshes, offsets, strict=True)]
        return cls(np.concatenate([mesh.vertices for mesh in meshes]), np.concatenate(triangles))

    def moved(self, transform: Transform) -> Self:
        return replace(self, vertices=transform_points(transform, self.vertices))

    def keeping(self, kept: Array) -> Self:
        """Return the triangles that a (T,) mask marks, with only the vertices that they use."""
        triangles = self.triangles[kept]
        is_used = np.zeros(len(self.vertices), bool)
        is_used[triangles] = True
        new_index = np.cumsum(is_used, dtype=np.int32) - 1
        return type(self)(self.vertices[is_used], new_index[triangles])

    def without_small_pieces(self, min_area: float) -> Self:
        """Drop the connected components that have less than this area."""
        component_of_vertex = _connected_components(self.triangles, len(self.vertices))
        component_of_triangle = component_of_vertex[self.triangles[:, 0]]
        component_areas = np.bincount(component_of_triangle, weights=self._triangle_areas)
        return self.keeping(component_areas[component_of_triangle] >= min_area)

    def pieces(self, among: Array) -> Array:
        """Label each vertex with its connected component. Only the triangles that a (T,) mask marks connect."""
        return _connected_components(self.triangles[among], len(self.vertices))

    @property
    def area_vectors(self) -> Points:
        """Each triangle's outward normal, whose length is the triangle's area."""
        first, second, third = (self.vertices.take(corner, axis=0) for corner in self.triangles.T)
        return np.asarray(np.cross(second - first, third - first) / 2)

    @property
    def area(self) -> float:
        return float(self._triangle_areas.sum())

    @property
    def moments(self) -> tuple[Points, Array]:
        """The mean and the covariance of the surface's points, which do not depend on how it is triangulated."""
        corners = self.vertices[self.triangles]
        # The mean of a quadratic function over a triangle equals its mean over the midpoints of the three sides.
        midpoints = ((corners + np.roll(corners, 1, axis=1)) / 2).reshape(-1, 3)
        weights = np.repeat(self._triangle_areas, 3)
        mean = np.average(midpoints, axis=0, weights=weights)
        covariance = np.cov(midpoints.T, aweights=weights, bias=True)
        return mean, covariance

    def sampled(self, count: int, rng: np.random.Generator) -> tuple[Points, Points]:
        """Draw points evenly from the surface, in random order. Returns them and their triangles' unit normals."""
        area_vectors = self.area_vectors
        areas = np.linalg.norm(area_vectors, axis=1)
        # Stratified sampling: each point stands for an equal share of the area.
        cumulative_areas = (rng.permutation(count) + 0.5) / count * areas.sum()
        chosen = np.searchsorted(np.cumsum(areas), cumulative_areas)
        barycentric = rng.dirichlet(np.ones(3), count)
        corners = self.vertices[self.triangles[chosen]]
        points = np.einsum("nc,nci->ni", barycentric, corners)
        normals = area_vectors[chosen] / areas[chosen, None]
        return points, normals

    @property
    def _triangle_areas(self) -> Array:
        return np.asarray(np.linalg.norm(self.area_vectors, axis=1))


def _connected_components(triangles: Array, vertex_count: int) -> Array:
    first, second, third = triangles.T
    # Two of a triangle's sides are enough to connect its corners.
    starts = np.concatenate([first, first])
    ends = np.concatenate([second, third])
    adjacency = sparse.coo_matrix((np.ones(len(starts), bool), (starts, ends)), shape=(vertex_count, vertex_count))
    _, labels = connected_components(adjacency, directed=False)
    return np.asarray(labels)
