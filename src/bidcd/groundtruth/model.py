"""The fused mesh, with what the views say of each vertex."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bidcd.geometry.arrays import Array, Depth, Points, Rgb, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.projection import is_inside, project
from bidcd.geometry.rasterising import rasterise
from bidcd.groundtruth.views import Observation, tolerance
from bidcd.parallel import kernel, parallel_map

VERTICES_AT_ONCE = 20_000
COLOUR_WEIGHT, AGREEING = 3, 4  # a vertex's sums are red, green, blue, and these


@dataclass(frozen=True)
class Rendering:
    depth: Depth
    vertex: Array  # a vertex of the triangle that each pixel sees; the mesh's first where it sees none


@dataclass(frozen=True, eq=False)
class Model:
    mesh: Mesh
    colours: Array  # (vertices, 3) uint8
    support: Array  # uint8: how many views agree with each vertex
    is_part: Array
    is_clear: Array

    @classmethod
    def of(cls, mesh: Mesh, is_part: Array, is_clear: Array, views: Sequence[Observation]) -> Self:
        colours, support = colour_vertices(mesh, views)
        return cls(mesh, colours, support, is_part, is_clear)

    def render(self, intrinsics: Intrinsics, base_from_camera: Transform) -> Rendering:
        return Rendering(*rasterise(self.mesh, intrinsics, base_from_camera))


def colour_vertices(mesh: Mesh, views: Sequence[Observation]) -> tuple[Array, Array]:
    """Return each vertex's mean colour, (N, 3) uint8, and how many views agree with it."""
    sums = np.zeros((len(mesh.vertices), 5), np.float32)
    projections = [view.projection for view in views]

    def add_to_some(start: int) -> None:
        some = slice(start, start + VERTICES_AT_ONCE)
        for view, projection in zip(views, projections, strict=True):
            _add_view(mesh.vertices[some], projection, view.depth, view.rgb, sums[some])

    list(parallel_map(add_to_some, range(0, len(sums), VERTICES_AT_ONCE)))
    colours = np.rint(sums[:, :3] / np.maximum(sums[:, [COLOUR_WEIGHT]], 1e-12)).astype(np.uint8)
    return colours, np.minimum(sums[:, AGREEING], 255).astype(np.uint8)


@kernel
def _add_view(vertices: Points, projection: Array, depth: Depth, rgb: Rgb, sums: Array) -> None:
    for vertex in range(len(vertices)):
        u, v, z = project(projection, vertices[vertex, 0], vertices[vertex, 1], vertices[vertex, 2])
        if not is_inside(depth, u, v):
            continue
        row, column = int(v + 0.5), int(u + 0.5)
        agrees = abs(depth[row, column] - z) <= tolerance(z)
        # A view that merely does not hide the vertex colours it only if no view agrees.
        if agrees or depth[row, column] == 0 or depth[row, column] > z:
            weight = 1.0 if agrees else 1e-4
            for channel in range(3):
                sums[vertex, channel] += weight * rgb[row, column, channel]
            sums[vertex, COLOUR_WEIGHT] += weight
            sums[vertex, AGREEING] += agrees
