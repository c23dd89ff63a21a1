"""Points along a mesh's edges, from which its contours in any view are picked."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bidcd.geometry.arrays import Array, Points
from bidcd.geometry.mesh import Mesh
from bidcd.groundtruth.cad.oriented_points import dot, normalised

MAX_SAMPLES = 12_000

# These are angles between the normals of the two faces at an edge.
FLAT_DEG = 0.2  # a flatter edge only divides a face into triangles
SHARP_DEG = 35.0  # a sharper edge is a crease


@dataclass(frozen=True, eq=False)
class EdgeSamples:
    """Points that are spread evenly along the edges, in random order and in the mesh's frame."""

    points: Points
    tangents: Points
    face_normals: Points  # (2, N, 3), signed so that the two are opposite where the surface is flat
    is_sharp: Array
    spacing: float  # the metres of edge that each sample stands for

    @classmethod
    def of(cls, mesh: Mesh, min_spacing: float) -> Self:
        starts, ends, opposite_corners = (mesh.vertices[indices] for indices in _edges_with_opposite_corners(mesh))
        along = ends - starts
        face_normals = normalised(np.cross(along, opposite_corners - starts))
        bends_deg = np.degrees(np.arccos(np.clip(-dot(*face_normals), -1, 1)))
        lengths = np.linalg.norm(along, axis=1) * (bends_deg > FLAT_DEG)

        # The edges are laid end to end, and sampled at even steps of arc length.
        end_arcs = np.cumsum(lengths)
        total_length = end_arcs[-1]
        spacing = max(min_spacing, total_length / MAX_SAMPLES)
        arcs = np.random.default_rng(0).permutation(np.arange(spacing / 2, total_length, spacing))
        edges = np.searchsorted(end_arcs, arcs)
        shares_from_end = (end_arcs[edges] - arcs) / lengths[edges]
        points = ends[edges] - along[edges] * shares_from_end[:, None]
        return cls(
            points=points.astype(np.float32),
            tangents=normalised(along[edges]).astype(np.float32),
            face_normals=face_normals[:, edges].astype(np.float32),
            is_sharp=bends_deg[edges] > SHARP_DEG,
            spacing=spacing,
        )

    def are_occluding(self, cameras: Points) -> Array:
        """Return (cameras, N): whether both faces lie on one side of the edge, as seen from each camera position."""
        first_side, second_side = (cameras @ normals.T > dot(normals, self.points) for normals in self.face_normals)
        return np.asarray(first_side == second_side)


def _edges_with_opposite_corners(mesh: Mesh) -> tuple[Array, Array, Array]:
    """List vertex indices: each edge's start, its end, and (2, edges) third corners of two triangles that share it.

    An edge at a border has its one triangle twice.
    """
    starts, ends, opposite = (np.roll(mesh.triangles, -shift, axis=1).ravel().astype(np.int64) for shift in range(3))
    edge_keys = np.minimum(starts, ends) * len(mesh.vertices) + np.maximum(starts, ends)
    order = np.argsort(edge_keys)
    _, run_starts, run_lengths = np.unique(edge_keys[order], return_index=True, return_counts=True)
    first_uses = order[run_starts]
    last_uses = order[run_starts + run_lengths - 1]
    return starts[first_uses], ends[first_uses], np.stack([opposite[first_uses], opposite[last_uses]])
