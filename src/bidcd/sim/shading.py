"""The light that leaves a surface along a ray, and the ray that carries on from there."""

from typing import NamedTuple

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.geometry.projection import bilinear, is_inside, project
from bidcd.geometry.vectors import ZERO, Vector, add_scaled, dot, scaled, unit, vector_at
from bidcd.parallel import kernel
from bidcd.sim.materials import Texture

GLASS_INDEX = 1.5
GLASS_REFLECTANCE = 0.04  # face on
RAY_OFFSET = 2e-5  # from the surface that a ray leaves, so that it does not hit that again
WAVE_TEXELS_PER_METRE = 120.0
NO_PANORAMA = np.zeros((2, 2, 3), np.float32)
EVEN_STEPS = 0.7548776662, 0.5698402910  # multiples of these cover the unit square evenly
WEAR_TEXTURE = Texture.WEAR.value
MEAN_WEAR = 0.875
ORIGIN, HEADING = 0, 3  # where each starts in a ray's six values


class Surfaces(NamedTuple):
    """A scene's materials as arrays, for the compiled loop. `Material` describes the fields."""

    corner_normals: Array  # (triangles, 3, 3)
    body: Array  # by triangle; the rest is by body
    albedo: Array
    diffuse: Array
    mirror: Array
    gloss: Array
    roughness: Array
    is_clear: Array
    texture: Array
    texels_per_metre: Array
    fresnel: Array
    haze: Array
    waviness: Array
    textures: Array


class Lights(NamedTuple):
    """Spotlights, each with the depth that it sees as its shadow map. The projector is one that has a pattern."""

    position: Array
    projection: Array
    power: Array  # RGB irradiance at 1 m
    shadow: Array  # (lights, rows, columns)
    texel_angle: Array
    pattern: Array  # (rows, columns, 1) over the same field as the shadow map
    spill: float  # share of the power that leaves outside that field
    ambient: Array
    panorama: Array  # (rows, columns, 3) radiance, from straight up to straight down and once around
    shadow_blur: float  # in texels of the shadow maps


@kernel
def _texel(texture: Array, x: float, y: float) -> Vector:
    """Read a texture that is tiled by mirroring, which leaves no seams."""
    last = texture.shape[0] - 1.001
    u, v = x / (2 * last), y / (2 * last)
    u, v = 2 * last * abs(u - np.rint(u)), 2 * last * abs(v - np.rint(v))
    return bilinear(texture, u, v, 0), bilinear(texture, u, v, 1), bilinear(texture, u, v, 2)


@kernel
def _panorama_at(panorama: Array, direction: Vector) -> Vector:
    u = (0.5 + np.arctan2(direction[1], direction[0]) / (2 * np.pi)) * (panorama.shape[1] - 1.001)
    v = min(max(0.5 - 0.5 * direction[2], 0.0), 1.0) * (panorama.shape[0] - 1.001)
    return bilinear(panorama, u, v, 0), bilinear(panorama, u, v, 1), bilinear(panorama, u, v, 2)


@kernel
def _bumped(normal: Vector, slope: float, wear: Vector) -> Vector:
    """Tilt a normal, with the wear texture as a normal map."""
    bump = wear[0] - MEAN_WEAR, wear[1] - MEAN_WEAR, wear[2] - MEAN_WEAR
    return unit(add_scaled(normal, slope, bump))


@kernel
def _interpolated_normal(corner_normals: Array, second_share: float, third_share: float) -> Vector:
    normal = scaled(1.0 - second_share - third_share, vector_at(corner_normals, 0))
    normal = add_scaled(normal, second_share, vector_at(corner_normals, 1))
    return add_scaled(normal, third_share, vector_at(corner_normals, 2))


@kernel
def _ggx_lobe(normal: Vector, halfway: Vector, roughness: float) -> float:
    """Give a highlight's strength. The long tail of this distribution gives rough metal its sheen."""
    cosine = dot(normal, halfway)
    return (roughness / (2 * (1 + cosine * cosine * (roughness * roughness - 1)))) ** 2


@kernel
def _schlick_reflectance(grazing: float) -> float:
    """Approximate Fresnel's reflectance of glass. `grazing` is 1 less the cosine of the angle of incidence."""
    return GLASS_REFLECTANCE + (1 - GLASS_REFLECTANCE) * grazing**5


@kernel
def _lit_share(shadow: Array, u: float, v: float, depth: float) -> float:
    """Blend the shadow test of four texels, which softens the edge."""
    column, row, share = int(u), int(v), 0.0
    for down in range(2):
        for right in range(2):
            blocker = shadow[row + down, column + right]
            if blocker == 0 or blocker > depth:
                share += (1 - abs(u - column - right)) * (1 - abs(v - row - down))
    return share


@kernel
def _refracted(direction: Vector, normal: Vector, index_ratio: float) -> Vector:
    """Bend a ray by Snell's law."""
    cosine = -dot(direction, normal)
    squared_cosine_beyond = 1 - index_ratio * index_ratio * (1 - cosine * cosine)
    if squared_cosine_beyond < 0:  # total internal reflection
        return add_scaled(direction, 2 * cosine, normal)
    return add_scaled(scaled(index_ratio, direction), index_ratio * cosine - np.sqrt(squared_cosine_beyond), normal)


@kernel
def shade(
    rays: Array,
    pixel: Array,
    weight: Array,
    distance: Array,
    triangle: Array,
    barycentric: Array,
    surfaces: Surfaces,
    lights: Lights,
    radiance: Array,
) -> int:
    """Add each ray's light, times its RGB `weight`, to its `pixel` of `radiance`.

    The reflected or refracted rays overwrite the start of `rays`, `pixel` and `weight`; returns their number.
    """
    corner_normals, textures, wear = surfaces.corner_normals, surfaces.textures, surfaces.textures[WEAR_TEXTURE]
    ambient, pattern, power = lights.ambient, lights.pattern, lights.power
    pattern_scale_u = (pattern.shape[1] - 1) / (lights.shadow.shape[2] - 1)
    pattern_scale_v = (pattern.shape[0] - 1) / (lights.shadow.shape[1] - 1)
    onward = 0
    for ray in range(len(rays)):
        heading = vector_at(rays, ray, HEADING)
        direction, target, hit = unit(heading), pixel[ray], triangle[ray]
        if hit < 0:
            # The wear texture stands in for a room, so that a mirror has something to show.
            room = 8 * (_texel(wear, 12 * direction[0], 12 * direction[1])[0] - 0.75)
            beyond = _panorama_at(lights.panorama, direction)
            for channel in range(3):
                radiance[target, channel] += weight[ray, channel] * (ambient[channel] * room + beyond[channel])
            continue

        # The point, and its normal on the ray's side.
        body = surfaces.body[hit]
        point = add_scaled(vector_at(rays, ray, ORIGIN), distance[ray], heading)
        normal = _interpolated_normal(corner_normals[hit], barycentric[ray, 0], barycentric[ray, 1])
        is_entering = dot(normal, direction) < 0
        normal = unit(scaled(1.0 if is_entering else -1.0, normal))

        # Texture and bumps. They are projected at a slant, so that walls get them too.
        x, y = point[0] + 0.7 * point[2], point[1] + 0.6 * point[2]
        texels_per_metre = surfaces.texels_per_metre[body]
        texel = _texel(textures[surfaces.texture[body]], texels_per_metre * x, texels_per_metre * y)
        shading_normal, roughness = normal, surfaces.roughness[body]
        if surfaces.waviness[body] > 0:
            wave = _texel(wear, WAVE_TEXELS_PER_METRE * x, WAVE_TEXELS_PER_METRE * y)
            shading_normal = _bumped(shading_normal, 20 * surfaces.waviness[body], wave)
        if surfaces.texture[body] == WEAR_TEXTURE:
            shading_normal = _bumped(shading_normal, 3 * roughness, texel)
            texel = (texel[0], texel[0], texel[0])

        # What grows at a grazing angle.
        grazing = 1 - min(abs(dot(direction, shading_normal)), 1.0)
        mirrored = add_scaled(direction, -2 * dot(direction, shading_normal), shading_normal)
        reflectance = surfaces.fresnel[body] * _schlick_reflectance(grazing)
        reflection = _panorama_at(lights.panorama, mirrored) if reflectance > 0 else ZERO
        haze = surfaces.haze[body] * grazing**2

        # Neighbouring pixels test different places in the shadow maps, which the lens then blurs into a penumbra.
        jitter_u, jitter_v = (target * EVEN_STEPS[0]) % 1 - 0.5, (target * EVEN_STEPS[1]) % 1 - 0.5

        # Diffuse and specular light, from the room and then from each spotlight.
        sky_share = 0.75 + 0.25 * normal[2]
        diffuse = sky_share * ambient[0], sky_share * ambient[1], sky_share * ambient[2]
        specular = ZERO
        for light in range(len(power)):
            to_light = add_scaled(vector_at(lights.position, light), -1.0, point)
            squared_range = dot(to_light, to_light)
            to_light = unit(to_light)
            cosine = dot(normal, to_light)
            if cosine <= 0:
                continue
            projection, shadow = lights.projection[light], lights.shadow[light]
            u, v, depth = project(projection, point[0], point[1], point[2])
            u, v = u + lights.shadow_blur * jitter_u, v + lights.shadow_blur * jitter_v
            share = lights.spill
            if is_inside(shadow, u, v):
                shadow_bias = depth * lights.texel_angle[light] * (2 + lights.shadow_blur / 2) / max(cosine, 0.15)
                lit_share = _lit_share(shadow, u, v, depth - shadow_bias)
                share = lit_share * bilinear(pattern, u * pattern_scale_u, v * pattern_scale_v, 0)
            irradiance = scaled(share / squared_range, vector_at(power, light))
            halfway = unit(add_scaled(to_light, -1.0, direction))
            diffuse = add_scaled(diffuse, cosine, irradiance)
            specular = add_scaled(specular, _ggx_lobe(shading_normal, halfway, roughness), irradiance)

        for channel in range(3):
            albedo = surfaces.albedo[body, channel] * texel[channel]
            leaving = (surfaces.diffuse[body] + haze) * albedo * diffuse[channel]
            leaving += surfaces.gloss[body] * specular[channel] + reflectance * reflection[channel]
            radiance[target, channel] += weight[ray, channel] * leaving

        # The ray that carries on.
        if surfaces.mirror[body] > 0:
            if surfaces.is_clear[body]:
                direction = _refracted(direction, shading_normal, 1 / GLASS_INDEX if is_entering else GLASS_INDEX)
            else:
                direction = mirrored
            start = add_scaled(point, RAY_OFFSET if dot(direction, normal) > 0 else -RAY_OFFSET, normal)
            pixel[onward] = target
            passed_on = surfaces.mirror[body] * (1 - reflectance) * (1 - haze)
            for axis in range(3):
                rays[onward, ORIGIN + axis], rays[onward, HEADING + axis] = start[axis], direction[axis]
                weight[onward, axis] = weight[ray, axis] * passed_on * surfaces.albedo[body, axis]
            onward += 1
    return onward
