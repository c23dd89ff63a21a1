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

MIN_RAY_WEIGHT = 0.02
CREASE_ANGLE = np.radians(25)
LAMP_FIELD = Intrinsics(1024, 1024, 1700.0, 1700.0, 511.5, 511.5)


@dataclass(frozen=True)
class Traced:
    radiance: Array  # (H, W, 3), linear
    depth: Depth
    body: Array  # index into the scene's bodies; -1 for none


class Tracer:
    """Renders one scene, from any camera and under any lights."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        mesh = Mesh.joined([body.mesh for body in scene.bodies])
        self._caster = Raycaster(mesh)
        opaque = [body.mesh for body in scene.bodies if body.material.casts_shadow]
        self._shadow_caster = self._caster if len(opaque) == len(scene.bodies) else Raycaster(Mesh.joined(opaque))
        materials = [body.material for body in scene.bodies]
        self._surfaces = Surfaces(
            corner_normals=_corner_normals(mesh),
            body=np.repeat(np.arange(len(materials)), [len(body.mesh.triangles) for body in scene.bodies]),
            albedo=np.array([material.albedo for material in materials], float),
            diffuse=np.array([material.diffuse for material in materials], float),
            mirror=np.array([material.mirror for material in materials], float),
            gloss=np.array([material.gloss for material in materials], float),
            roughness=np.array([material.roughness for material in materials], float),
            is_clear=np.array([material.kind == "clear" for material in materials]),
            texture=np.array([material.texture for material in materials]),
            texels_per_metre=np.array([material.texels_per_metre for material in materials], float),
            fresnel=np.array([material.fresnel for material in materials], float),
            haze=np.array([material.haze for material in materials], float),
            waviness=np.array([material.waviness for material in materials], float),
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
        no_pattern = np.ones((2, 2), np.float32)
        lights = self.spotlights(field, poses, power, no_pattern, spill=1.0, ambient=self.scene.ambient)
        return lights._replace(panorama=self.scene.panorama, shadow_blur=self.scene.shadow_blur * field.fx)

    def spotlights(
        self, field: Intrinsics, poses: Sequence[Transform], power: Array, pattern: Array, spill: float, ambient: Array
    ) -> Lights:
        """Make lights at `poses` in the base frame, and render their shadow maps. `Lights` describes the rest."""
        return Lights(
            position=np.array([pose[:3, 3] for pose in poses]),
            projection=np.array([projection_matrix(field, pose) for pose in poses]),
            power=power,
            shadow=np.array([self._shadow_caster.view(field, pose).distance for pose in poses]),
            texel_angle=np.full(len(poses), 1 / field.fx),
            pattern=np.ascontiguousarray(pattern[..., None]),
            spill=spill,
            ambient=ambient,
            panorama=NO_PANORAMA,
            shadow_blur=0.0,
        )

    def trace(self, intrinsics: Intrinsics, base_from_camera: Transform, lights: Lights) -> Traced:
        """Render a camera's view, following each ray through the scene's reflections and refractions."""
        rays = camera_rays(intrinsics, base_from_camera).reshape(-1, 6)
        pixel, weight = np.arange(len(rays), dtype=np.int32), np.ones((len(rays), 3), np.float32)
        radiance = np.zeros_like(weight)
        first = hits = self._caster.cast(rays)
        for remaining in range(self.scene.bounces, -1, -1):
            onward = shade(
                rays, pixel, weight, hits.distance, hits.triangle, hits.barycentric, self._surfaces, lights, radiance
            )
            strong = np.flatnonzero(weight[:onward, 0] > MIN_RAY_WEIGHT)
            if not remaining or not strong.size:
                break
            rays, pixel, weight = rays[strong], pixel[strong], weight[strong]
            hits = self._caster.cast(rays)
        shape, body = intrinsics.shape, self._body_of(first.triangle)
        return Traced(radiance.reshape(*shape, 3), first.distance.reshape(shape), body.reshape(shape))

    def unlit(self, intrinsics: Intrinsics, base_from_camera: Transform) -> tuple[Depth, Array]:
        """Render only the depth and the body of each pixel."""
        hits = self._caster.view(intrinsics, base_from_camera)
        return hits.distance, self._body_of(hits.triangle)

    def is_part(self, body: Array) -> Mask:
        """Mark the parts in an image of body indices."""
        by_body = np.array([*(scene_body.is_part for scene_body in self.scene.bodies), False])  # the last is for -1
        return np.asarray(by_body[body])

    def _body_of(self, triangle: Array) -> Array:
        return np.asarray(np.append(self._surfaces.body, -1)[triangle])


def _corner_normals(mesh: Mesh) -> Array:
    """Smooth over curves, sharp at creases: each corner averages the faces at its vertex that lie like its own."""
    areas = mesh.area_vectors
    normals = areas / np.maximum(np.linalg.norm(areas, axis=1, keepdims=True), 1e-20)
    vertex, face = mesh.triangles.ravel(), np.repeat(np.arange(len(areas)), 3)
    faces_at_vertex = sparse.csr_matrix((np.ones(len(face)), (vertex, face)))
    around = faces_at_vertex[vertex].tocoo()  # a row for each corner, and a column for each face
    cosines = np.einsum("ij,ij->i", normals[face[around.row]], normals[around.col])
    around.data = (cosines > np.cos(CREASE_ANGLE)).astype(float)
    summed = around @ normals
    unit = summed / np.maximum(np.linalg.norm(summed, axis=1, keepdims=True), 1e-20)
    return np.asarray(unit, np.float32).reshape(-1, 3, 3)
