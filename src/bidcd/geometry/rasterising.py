"""A mesh as a camera sees it. For a fused mesh's pixel-sized triangles this is far quicker than casting rays."""

import numpy as np

from bidcd.geometry.arrays import Array, Depth, Points, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.projection import project, projection_matrix
from bidcd.parallel import kernel

NEAR = 0.005  # a triangle that comes nearer to the camera's plane is left out


def rasterise(mesh: Mesh, intrinsics: Intrinsics, base_from_camera: Transform) -> tuple[Depth, Array]:
    """By pixel: depth, and a vertex of the triangle that it sees. Both are 0 where it sees none."""
    nearness, vertex = np.zeros(intrinsics.shape, np.float32), np.zeros(intrinsics.shape, np.int32)
    _draw(_projected(mesh.vertices, projection_matrix(intrinsics, base_from_camera)), mesh.triangles, nearness, vertex)
    return np.divide(1, nearness, out=nearness, where=nearness > 0), vertex


@kernel
def _projected(vertices: Points, projection: Array) -> Array:
    """u, v and inverse depth, which is linear across a triangle in the image."""
    corners = np.empty((len(vertices), 3), np.float32)
    for index in range(len(vertices)):
        u, v, z = project(projection, vertices[index, 0], vertices[index, 1], vertices[index, 2])
        corners[index, 0], corners[index, 1], corners[index, 2] = u, v, 1 / z if z > NEAR else 0
    return corners


@kernel
def _draw(corners: Array, triangles: Array, nearness: Array, vertex: Array) -> None:
    for index in range(len(triangles)):
        a, b, c = triangles[index, 0], triangles[index, 1], triangles[index, 2]
        ua, ub, uc = corners[a, 0], corners[b, 0], corners[c, 0]
        va, vb, vc = corners[a, 1], corners[b, 1], corners[c, 1]
        left, right = max(int(np.ceil(min(ua, ub, uc))), 0), min(int(np.floor(max(ua, ub, uc))), vertex.shape[1] - 1)
        top, bottom = max(int(np.ceil(min(va, vb, vc))), 0), min(int(np.floor(max(va, vb, vc))), vertex.shape[0] - 1)
        if left > right or top > bottom or min(corners[a, 2], corners[b, 2], corners[c, 2]) == 0:
            continue
        for y in range(top, bottom + 1):
            for x in range(left, right + 1):
                # In float64 these areas are exact, so no pixel slips between two neighbours.
                wa = (ub - float(x)) * (vc - float(y)) - (uc - float(x)) * (vb - float(y))
                wb = (uc - float(x)) * (va - float(y)) - (ua - float(x)) * (vc - float(y))
                wc = (ua - float(x)) * (vb - float(y)) - (ub - float(x)) * (va - float(y))
                if (min(wa, wb, wc) >= 0) != (max(wa, wb, wc) <= 0):
                    value = (wa * corners[a, 2] + wb * corners[b, 2] + wc * corners[c, 2]) / (wa + wb + wc)
                    if value > nearness[y, x]:
                        nearness[y, x], vertex[y, x] = value, a
