"""The fused mesh, with each vertex's colour and labels."""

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
# A view that merely does not hide a vertex has this weight, so that it colours the vertex only if no view agrees.
FALLBACK_WEIGHT = 1e-4

# The channels of a vertex's sums.
CHANNELS = 5
RED, GREEN, BLUE, COLOUR_WEIGHT, AGREEING_VIEWS = range(CHANNELS)


@dataclass(frozen=True)
class Rendering:
    depth: Depth
    vertex: Array  # a vertex of the triangle that each pixel sees; the mesh's first where it sees none


@dataclass(frozen=True, eq=False)
class FusedModel:
    """A mesh in metres in the base frame. The arrays have one entry for each vertex."""

    mesh: Mesh
    colours: Array  # (vertices, 3) uint8
    support: Array  # uint8: how many views' depth agrees with it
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
    sums = np.zeros((len(mesh.vertices), CHANNELS), np.float32)
    projections = [view.projection for view in views]

    def add_to_batch(start: int) -> None:
        batch = slice(start, start + VERTICES_AT_ONCE)
        for view, projection in zip(views, projections, strict=True):
            _add_view(mesh.vertices[batch], projection, view.depth, view.rgb, sums[batch])

    list(parallel_map(add_to_batch, range(0, len(sums), VERTICES_AT_ONCE)))
    colours = sums[:, RED : BLUE + 1] / np.maximum(sums[:, [COLOUR_WEIGHT]], 1e-12)
    agreeing_views = np.minimum(sums[:, AGREEING_VIEWS], 255)
    return np.rint(colours).astype(np.uint8), agreeing_views.astype(np.uint8)


@kernel
def _add_view(vertices: Points, projection: Array, depth: Depth, rgb: Rgb, sums: Array) -> None:
    for vertex in range(len(vertices)):
        u, v, z = project(projection, vertices[vertex, 0], vertices[vertex, 1], vertices[vertex, 2])
        if not is_inside(depth, u, v):
            continue
        row, column = int(v + 0.5), int(u + 0.5)
        reading = depth[row, column]
        agrees = abs(reading - z) <= tolerance(z)
        is_unhidden = reading == 0 or reading > z
        if agrees or is_unhidden:
            weight = 1.0 if agrees else FALLBACK_WEIGHT
            for channel in range(RED, BLUE + 1):
                sums[vertex, channel] += weight * rgb[row, column, channel]
            sums[vertex, COLOUR_WEIGHT] += weight
            sums[vertex, AGREEING_VIEWS] += agrees
