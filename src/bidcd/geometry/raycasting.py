"""Rays and nearest points on a triangle mesh."""

from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np

from bidcd.geometry.arrays import Array, Points, Transform
from bidcd.geometry.bvh import Bvh, build_bvh, find_first_hits, find_nearest_points
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.mesh import Mesh
from bidcd.parallel import kernel

# Embree casts rays fastest, but has no wheel for Arm, and its binding finds no nearest points. The BVH does both.
HAS_EMBREE = find_spec("embreex") is not None


@dataclass(frozen=True)
class Hits:
    distance: Array  # in lengths of the ray's direction, which is depth for camera rays; 0 for a miss
    triangle: Array  # -1 for a miss
    barycentric: Array  # the weights of the triangle's second and third corner


class Raycaster:
    """Casts rays and finds nearest points, in the mesh's frame. Threads may share one, and it releases the GIL."""

    def __init__(self, mesh: Mesh) -> None:
        self._mesh = mesh
        self._embree_scene: Any = _build_embree_scene(mesh) if HAS_EMBREE else None

    @cached_property
    def _bvh(self) -> Bvh:
        return build_bvh(self._mesh)

    def cast(self, rays: Array) -> Hits:
        """Find each ray's first hit. Rays are (..., 6) float32: an origin, then a direction."""
        listed = rays.reshape(-1, 6)
        hits = self._cast_with_embree(listed) if self._embree_scene else self._cast_with_bvh(listed)
        shape = rays.shape[:-1]
        return Hits(hits.distance.reshape(shape), hits.triangle.reshape(shape), hits.barycentric.reshape(*shape, 2))

    def cast_from(self, origins: Points, directions: Points) -> Hits:
        """Cast rays whose origins and directions are broadcast against each other."""
        return self.cast(np.concatenate(np.broadcast_arrays(origins, directions), axis=-1, dtype=np.float32))

    def nearest_points(self, points: Points) -> Points:
        """Find the point of the surface that is nearest to each of (..., 3) points."""
        queries = np.ascontiguousarray(points, np.float32).reshape(-1, 3)
        nearest = np.empty_like(queries)
        find_nearest_points(self._bvh, queries, nearest)
        return nearest.reshape(points.shape)

    def distances(self, points: Points) -> Array:
        return np.asarray(np.linalg.norm(self.nearest_points(points) - points, axis=-1))

    def view(self, intrinsics: Intrinsics, base_from_camera: Transform) -> Hits:
        return self.cast(camera_rays(intrinsics, base_from_camera))

    def _cast_with_embree(self, rays: Array) -> Hits:
        found = self._embree_scene.run(rays[:, :3], rays[:, 3:], output=True)
        distance, triangle = found["tfar"], found["primID"]
        distance[triangle < 0] = 0
        return Hits(distance, triangle, np.column_stack([found["u"], found["v"]]))

    def _cast_with_bvh(self, rays: Array) -> Hits:
        count = len(rays)
        hits = Hits(np.zeros(count, np.float32), np.full(count, -1, np.int32), np.zeros((count, 2), np.float32))
        find_first_hits(self._bvh, np.ascontiguousarray(rays), hits.distance, hits.triangle, hits.barycentric)
        return hits


@cache
def _embree_device() -> Any:
    from embreex.rtcore import EmbreeDevice

    return EmbreeDevice()


def _build_embree_scene(mesh: Mesh) -> Any:
    from embreex.mesh_construction import TriangleMesh
    from embreex.rtcore_scene import EmbreeScene

    scene = EmbreeScene(_embree_device(), robust=True)  # no ray slips between two triangles
    TriangleMesh(scene, mesh.vertices.astype(np.float32), mesh.triangles.astype(np.int32))
    any_ray = np.ones((1, 3), np.float32)
    scene.run(any_ray, any_ray)  # builds the index now, so that threads can share it
    return scene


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
