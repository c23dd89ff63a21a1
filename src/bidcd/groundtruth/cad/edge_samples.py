"""Points along a mesh's edges, from which its contours in any view are picked."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bidcd.geometry.arrays import Array, Points
from bidcd.geometry.mesh import Mesh
from bidcd.groundtruth.cad.oriented_points import dot, normalised

MAX_SAMPLES = 12_000
FLAT_DEG, SHARP_DEG = 0.2, 35.0  # between the two faces at an edge


@dataclass(frozen=True, eq=False)
class EdgeSamples:
    """They are spread evenly by length, in random order."""

    points: Points
    tangents: Points
    wings: Points  # (2, N, 3): each face's normal, signed so that the two are opposite where the surface is flat
    is_sharp: Array
    spacing: float  # metres of edge that each stands for

    @classmethod
    def of(cls, mesh: Mesh, min_spacing: float) -> Self:
        start, end, tips = _edges_with_tips(mesh)
        along = mesh.vertices[end] - mesh.vertices[start]
        wings = normalised(np.cross(along, mesh.vertices[tips] - mesh.vertices[start]))
        bends = np.degrees(np.arccos(np.clip(-dot(*wings), -1, 1)))
        lengths = np.linalg.norm(along, axis=1) * (bends > FLAT_DEG)

        ends = np.cumsum(lengths)
        spacing = max(min_spacing, ends[-1] / MAX_SAMPLES)
        places = np.random.default_rng(0).permutation(np.arange(spacing / 2, ends[-1], spacing))
        edge = np.searchsorted(ends, places)
        points = mesh.vertices[end[edge]] - along[edge] * ((ends[edge] - places) / lengths[edge])[:, None]
        points, tangents, wings = (
            values.astype(np.float32) for values in (points, normalised(along[edge]), wings[:, edge])
        )
        return cls(points, tangents, wings, bends[edge] > SHARP_DEG, spacing)

    def are_contours(self, eyes: Points) -> Array:
        """(eyes, N): whether both faces lie on one side of the edge, as seen from each eye."""
        first, second = (eyes @ wing.T > dot(wing, self.points) for wing in self.wings)
        return np.asarray(first == second)


def _edges_with_tips(mesh: Mesh) -> tuple[Array, Array, Array]:
    """List each edge's ends, and the third corners of two triangles at it. A border has its one triangle twice."""
    first, second, tip = (np.roll(mesh.triangles, -shift, axis=1).ravel().astype(np.int64) for shift in range(3))
    keys = np.minimum(first, second) * len(mesh.vertices) + np.maximum(first, second)
    order = np.argsort(keys)
    _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    one, other = order[starts], order[starts + counts - 1]
    return first[one], second[one], np.stack([tip[one], tip[other]])
