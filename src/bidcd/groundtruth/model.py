"""The fused mesh, with what the views say of each vertex."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bidcd.geometry.arrays import Array, Depth, Points, Rgb, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.projection import is_inside, project
from bidcd.geometry.rasterising import rasterise
from bidcd.groundtruth.views import View
from bidcd.parallel import kernel


@kernel
def tolerance(depth: float) -> float:
    """How far from a surface a reading still agrees with it: 2 mm up to 0.45 m, then growing like stereo noise."""
    return max(0.002, 0.01 * depth * depth)


@dataclass(frozen=True)
class Rendering:
    depth: Depth
    vertex: Array  # a vertex of the triangle that each pixel sees; the mesh's first where it sees none


class Model:
    def __init__(self, mesh: Mesh, views: Iterable[View]) -> None:
        self.mesh = mesh
        sums = np.zeros((len(mesh.vertices), 5), np.float32)
        for view in views:
            _add_view(mesh.vertices, view.projection, view.depth(), view.rgb(), sums)
        self.support: Array = np.minimum(sums[:, 4], 255).astype(np.uint8)  # the views that agree
        self.colours: Array = np.rint(sums[:, :3] / np.maximum(sums[:, 3:4], 1e-12)).astype(np.uint8)

    def render(self, intrinsics: Intrinsics, base_from_camera: Transform) -> Rendering:
        return Rendering(*rasterise(self.mesh, intrinsics, base_from_camera))


@kernel
def _add_view(vertices: Points, projection: Array, depth: Depth, rgb: Rgb, sums: Array) -> None:
    """Sums are red, green, blue, their weight, and the agreeing views."""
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
            sums[vertex, 3] += weight
            sums[vertex, 4] += agrees
