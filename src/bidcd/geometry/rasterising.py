"""A mesh as a camera sees it. For a fused mesh's pixel-sized triangles this is far quicker than casting rays."""

import numpy as np

from bidcd.geometry.arrays import Array, Depth, Points, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.projection import pixel_range, project, projection_matrix
from bidcd.parallel import kernel

NEAR = 0.005  # metres to the near clipping plane. A triangle that crosses it is left out
U, V, INVERSE_DEPTH = range(3)  # the columns of a projected vertex


def rasterise(mesh: Mesh, intrinsics: Intrinsics, base_from_camera: Transform) -> tuple[Depth, Array]:
    """Render a mesh that is in the base frame.

    Returns the depth, and an image of the index of the first vertex of the triangle that each pixel sees. Both are 0
    where it sees none.
    """
    inverse_depth = np.zeros(intrinsics.shape, np.float32)
    vertex_image = np.zeros(intrinsics.shape, np.int32)
    projected = _project_vertices(mesh.vertices, projection_matrix(intrinsics, base_from_camera))
    _draw_triangles(projected, mesh.triangles, inverse_depth, vertex_image)
    depth = np.divide(1, inverse_depth, out=inverse_depth, where=inverse_depth > 0)
    return depth, vertex_image


@kernel
def _project_vertices(vertices: Points, projection: Array) -> Array:
    """Find each vertex's u, v and inverse depth, which is linear across a triangle in the image. It is 0 if clipped."""
    projected = np.empty((len(vertices), 3), np.float32)
    for index in range(len(vertices)):
        u, v, z = project(projection, vertices[index, 0], vertices[index, 1], vertices[index, 2])
        projected[index, U] = u
        projected[index, V] = v
        projected[index, INVERSE_DEPTH] = 1 / z if z > NEAR else 0
    return projected


@kernel
def _draw_triangles(projected: Array, triangles: Array, inverse_depth: Array, vertex_image: Array) -> None:
    """Fill both images, with `inverse_depth` as the z-buffer. A triangle's corners are a, b and c."""
    height, width = vertex_image.shape
    for index in range(len(triangles)):
        a, b, c = triangles[index, 0], triangles[index, 1], triangles[index, 2]
        ua, ub, uc = projected[a, U], projected[b, U], projected[c, U]
        va, vb, vc = projected[a, V], projected[b, V], projected[c, V]
        left, right = pixel_range(min(ua, ub, uc), max(ua, ub, uc), width)
        top, bottom = pixel_range(min(va, vb, vc), max(va, vb, vc), height)
        if left >= right or top >= bottom:
            continue
        inverse_a = projected[a, INVERSE_DEPTH]
        inverse_b = projected[b, INVERSE_DEPTH]
        inverse_c = projected[c, INVERSE_DEPTH]
        if min(inverse_a, inverse_b, inverse_c) == 0:
            continue

        for y in range(top, bottom):
            for x in range(left, right):
                # The barycentric weights, as signed areas. In float64 they are exact, so no pixel slips between two
                # neighbouring triangles.
                wa = (ub - float(x)) * (vc - float(y)) - (uc - float(x)) * (vb - float(y))
                wb = (uc - float(x)) * (va - float(y)) - (ua - float(x)) * (vc - float(y))
                wc = (ua - float(x)) * (vb - float(y)) - (ub - float(x)) * (va - float(y))
                # Inside, they all have one sign. They are all zero if the triangle has no area.
                if (min(wa, wb, wc) >= 0) != (max(wa, wb, wc) <= 0):
                    interpolated = (wa * inverse_a + wb * inverse_b + wc * inverse_c) / (wa + wb + wc)
                    if interpolated > inverse_depth[y, x]:
                        inverse_depth[y, x] = interpolated
                        vertex_image[y, x] = a
