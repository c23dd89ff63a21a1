"""Ray tracing a scene."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from bidcd.geometry.arrays import Array, Depth, Mask, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.projection import projection_matrix
from bidcd.geometry.raycasting import Raycaster, camera_rays
from bidcd.geometry.transforms import look_along
from bidcd.sim.scene import Scene
from bidcd.sim.shading import NO_PANORAMA, Lights, Surfaces, shade

FAINTEST_RAY = 0.02
CREASE = np.radians(25)
LAMP_FIELD = Intrinsics(1024, 1024, 1700.0, 1700.0, 511.5, 511.5)


@dataclass(frozen=True)
class Traced:
    radiance: Array  # (H, W, 3), linear
    depth: Depth
    body: Array  # index into the scene's bodies; -1 for none


class Tracer:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        mesh = Mesh.joined([body.mesh for body in scene.bodies])
        self._caster = Raycaster(mesh)
        opaque = [body.mesh for body in scene.bodies if body.material.casts_shadow]
        self._shadow_caster = self._caster if len(opaque) == len(scene.bodies) else Raycaster(Mesh.joined(opaque))
        looks = [body.material for body in scene.bodies]
        self._surfaces = Surfaces(
            corner_normals=_corner_normals(mesh),
            body=np.repeat(np.arange(len(looks)), [len(body.mesh.triangles) for body in scene.bodies]),
            albedo=np.array([look.albedo for look in looks], float),
            diffuse=np.array([look.diffuse for look in looks], float),
            mirror=np.array([look.mirror for look in looks], float),
            gloss=np.array([look.gloss for look in looks], float),
            roughness=np.array([look.roughness for look in looks], float),
            is_clear=np.array([look.kind == "clear" for look in looks]),
            texture=np.array([look.texture for look in looks]),
            texels_per_metre=np.array([look.texels_per_metre for look in looks], float),
            fresnel=np.array([look.fresnel for look in looks], float),
            haze=np.array([look.haze for look in looks], float),
            waviness=np.array([look.waviness for look in looks], float),
            textures=scene.textures,
        )

    @cached_property
    def room_lights(self) -> Lights:
        return self.lamp_lights(LAMP_FIELD)

    def lamp_lights(self, field: Intrinsics) -> Lights:
        """Light the scene by its lamps, whose shadow maps each cover `field`."""
        lamps, focus = self.scene.lamps, self.scene.focus
        poses = [look_along(lamp.position, focus - lamp.position) for lamp in lamps]
        power = np.array([lamp.colour * np.sum((focus - lamp.position) ** 2) for lamp in lamps])
        lights = self.spotlights(field, poses, power, np.ones((2, 2), np.float32), 1.0, self.scene.ambient)
        return lights._replace(panorama=self.scene.panorama, shadow_blur=self.scene.shadow_blur * field.fx)

    def spotlights(
        self, field: Intrinsics, poses: Sequence[Transform], power: Array, slide: Array, spill: float, ambient: Array
    ) -> Lights:
        return Lights(
            position=np.array([pose[:3, 3] for pose in poses]),
            projection=np.array([projection_matrix(field, pose) for pose in poses]),
            power=power,
            shadow=np.array([self._shadow_caster.view(field, pose).distance for pose in poses]),
            texel_angle=np.full(len(poses), 1 / field.fx),
            slide=np.ascontiguousarray(slide[..., None]),
            spill=spill,
            ambient=ambient,
            panorama=NO_PANORAMA,
            shadow_blur=0.0,
        )

    def trace(self, intrinsics: Intrinsics, base_from_camera: Transform, lights: Lights) -> Traced:
        rays = camera_rays(intrinsics, base_from_camera).reshape(-1, 6)
        pixel, weight = np.arange(len(rays), dtype=np.int32), np.ones((len(rays), 3), np.float32)
        radiance = np.zeros_like(weight)
        first = hits = self._caster.cast(rays)
        for remaining in range(self.scene.bounces, -1, -1):
            onward = shade(
                rays, pixel, weight, hits.distance, hits.triangle, hits.barycentric, self._surfaces, lights, radiance
            )
            strong = np.flatnonzero(weight[:onward, 0] > FAINTEST_RAY)
            if not remaining or not strong.size:
                break
            rays, pixel, weight = rays[strong], pixel[strong], weight[strong]
            hits = self._caster.cast(rays)
        shape, body = intrinsics.shape, self._body_of(first.triangle)
        return Traced(radiance.reshape(*shape, 3), first.distance.reshape(shape), body.reshape(shape))

    def unlit(self, intrinsics: Intrinsics, base_from_camera: Transform) -> tuple[Depth, Array]:
        """Only the depth and the body of each pixel."""
        hits = self._caster.view(intrinsics, base_from_camera)
        return hits.distance, self._body_of(hits.triangle)

    def is_part(self, body: Array) -> Mask:
        return np.asarray(np.array([*(one.is_part for one in self.scene.bodies), False])[body])

    def _body_of(self, triangle: Array) -> Array:
        return np.asarray(np.append(self._surfaces.body, -1)[triangle])


def _corner_normals(mesh: Mesh) -> Array:
    """Smooth over curves, sharp at creases: each corner averages the faces at its vertex that lie like its own."""
    areas = mesh.area_vectors
    normals = areas / np.maximum(np.linalg.norm(areas, axis=1, keepdims=True), 1e-20)
    vertex, face = mesh.triangles.ravel(), np.repeat(np.arange(len(areas)), 3)
    faces_at_vertex = sparse.csr_matrix((np.ones(len(face)), (vertex, face)))
    around = faces_at_vertex[vertex].tocoo()
    around.data = (np.einsum("ij,ij->i", normals[face[around.row]], normals[around.col]) > np.cos(CREASE)) * 1.0
    summed = around @ normals
    unit = summed / np.maximum(np.linalg.norm(summed, axis=1, keepdims=True), 1e-20)
    return np.asarray(unit, np.float32).reshape(-1, 3, 3)
