"""Rays against a triangle mesh, on Open3D's Embree."""

from dataclasses import dataclass

import numpy as np

from bidcd.geometry.arrays import Array, Points, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.mesh import Mesh
from bidcd.parallel import kernel


@dataclass(frozen=True)
class Hits:
    distance: Array  # in lengths of the ray's direction, which is depth for camera rays; 0 for a miss
    triangle: Array  # -1 for a miss
    barycentric: Array  # the weights of the triangle's second and third corner


class Raycaster:
    def __init__(self, mesh: Mesh) -> None:
        import open3d as o3d  # it takes a second, which ground truth without CAD models should not cost

        self._as_tensor = o3d.core.Tensor.from_numpy
        self._scene = o3d.t.geometry.RaycastingScene()
        self._scene.add_triangles(mesh.vertices.astype(np.float32), mesh.triangles.astype(np.uint32))
        self.cast(np.ones((1, 6), np.float32))  # builds the index now, so that threads can share it

    def cast(self, rays: Array) -> Hits:
        """Rays are (..., 6) float32: an origin, then a direction."""
        hits = self._scene.cast_rays(self._as_tensor(rays))
        distance, triangle = hits["t_hit"].numpy(), hits["primitive_ids"].numpy().view(np.int32)
        distance[triangle < 0] = 0
        return Hits(distance, triangle, hits["primitive_uvs"].numpy())

    def cast_from(self, origins: Points, directions: Points) -> Hits:
        """Cast rays whose origins and directions are broadcast against each other."""
        return self.cast(np.concatenate(np.broadcast_arrays(origins, directions), axis=-1, dtype=np.float32))

    def nearest_points(self, points: Points) -> Points:
        """Find the point of the surface that is nearest to each of (..., 3) points."""
        if not points.size:
            return points
        queries = self._as_tensor(np.ascontiguousarray(points, np.float32))
        return np.asarray(self._scene.compute_closest_points(queries)["points"].numpy())

    def distances(self, points: Points) -> Array:
        return np.asarray(np.linalg.norm(self.nearest_points(points) - points, axis=-1))

    def view(self, intrinsics: Intrinsics, base_from_camera: Transform) -> Hits:
        return self.cast(camera_rays(intrinsics, base_from_camera))


def camera_rays(intrinsics: Intrinsics, base_from_camera: Transform) -> Array:
    """(H, W, 6) rays in the base frame, through the pixel centres."""
    return _posed_rays(intrinsics.rays, np.ascontiguousarray(base_from_camera, np.float32))


@kernel
def _posed_rays(directions: Points, pose: Transform) -> Array:
    rays = np.empty((directions.shape[0], directions.shape[1], 6), np.float32)
    for row in range(rays.shape[0]):
        for column in range(rays.shape[1]):
            x, y = directions[row, column, 0], directions[row, column, 1]
            for axis in range(3):
                rays[row, column, axis] = pose[axis, 3]
                rays[row, column, 3 + axis] = pose[axis, 0] * x + pose[axis, 1] * y + pose[axis, 2]
    return rays
