"""The light that leaves a surface along a ray, and the ray that carries on from there."""

from typing import NamedTuple, TypeAlias

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.geometry.projection import bilinear, is_inside, project
from bidcd.parallel import kernel

Vector: TypeAlias = tuple[float, float, float]

GLASS_INDEX = 1.5
GLASS_REFLECTANCE = 0.04  # face on
RAY_OFFSET = 2e-5
WAVE_TEXELS_PER_METRE = 120.0
NO_PANORAMA = np.zeros((2, 2, 3), np.float32)
EVEN_STEPS = 0.7548776662, 0.5698402910  # multiples of these cover the unit square evenly


class Surfaces(NamedTuple):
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
    """Spotlights, each with the depth that it sees as its shadow map. The projector is one that has a slide."""

    position: Array
    projection: Array
    power: Array  # RGB irradiance at 1 m
    shadow: Array  # (lights, rows, columns)
    texel_angle: Array
    slide: Array  # (rows, columns, 1) over the same field as the shadow map
    spill: float  # share of the power that leaves outside that field
    ambient: Array
    panorama: Array  # (rows, columns, 3) radiance, from straight up to straight down and once around
    shadow_blur: float  # in texels of the shadow maps


@kernel
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def _along(start: Vector, step: float, direction: Vector) -> Vector:
    return start[0] + step * direction[0], start[1] + step * direction[1], start[2] + step * direction[2]


@kernel
def _unit(vector: Vector) -> Vector:
    return _along((0.0, 0.0, 0.0), 1 / np.sqrt(_dot(vector, vector) + 1e-20), vector)


@kernel
def _vector(values: Array, row: int, first: int = 0) -> Vector:
    return 1.0 * values[row, first], 1.0 * values[row, first + 1], 1.0 * values[row, first + 2]


@kernel
def _texel(texture: Array, x: float, y: float) -> Vector:
    """Mirrored tiling, which has no seams."""
    last = texture.shape[0] - 1.001
    u, v = x / (2 * last), y / (2 * last)
    u, v = 2 * last * abs(u - np.rint(u)), 2 * last * abs(v - np.rint(v))
    return bilinear(texture, u, v, 0), bilinear(texture, u, v, 1), bilinear(texture, u, v, 2)


@kernel
def _surroundings(panorama: Array, direction: Vector) -> Vector:
    u = (0.5 + np.arctan2(direction[1], direction[0]) / (2 * np.pi)) * (panorama.shape[1] - 1.001)
    v = min(max(0.5 - 0.5 * direction[2], 0.0), 1.0) * (panorama.shape[0] - 1.001)
    return bilinear(panorama, u, v, 0), bilinear(panorama, u, v, 1), bilinear(panorama, u, v, 2)


@kernel
def _tilted(normal: Vector, slope: float, wear: Vector) -> Vector:
    return _unit(_along(normal, slope, (wear[0] - 0.875, wear[1] - 0.875, wear[2] - 0.875)))


@kernel
def _lit_share(shadow: Array, u: float, v: float, depth: float) -> float:
    """The shadow test at four texels, blended, which softens the edge."""
    column, row, share = int(u), int(v), 0.0
    for down in range(2):
        for right in range(2):
            blocker = shadow[row + down, column + right]
            if blocker == 0 or blocker > depth:
                share += (1 - abs(u - column - right)) * (1 - abs(v - row - down))
    return share


@kernel
def _refracted(direction: Vector, normal: Vector, ratio: float) -> Vector:
    cosine = -_dot(direction, normal)
    remainder = 1 - ratio * ratio * (1 - cosine * cosine)
    if remainder < 0:
        return _along(direction, 2 * cosine, normal)
    return _along(_along((0.0, 0.0, 0.0), ratio, direction), ratio * cosine - np.sqrt(remainder), normal)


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
    corner_normals, textures, wear = surfaces.corner_normals, surfaces.textures, surfaces.textures[0]
    ambient, slide, power = lights.ambient, lights.slide, lights.power
    slide_scale = (
        (slide.shape[1] - 1) / (lights.shadow.shape[2] - 1),
        (slide.shape[0] - 1) / (lights.shadow.shape[1] - 1),
    )
    onward = 0
    for ray in range(len(rays)):
        heading = _vector(rays, ray, 3)
        direction, target, hit = _unit(heading), pixel[ray], triangle[ray]
        if hit < 0:
            room = 8 * (_texel(wear, 12 * direction[0], 12 * direction[1])[0] - 0.75)
            beyond = _surroundings(lights.panorama, direction)
            for channel in range(3):
                radiance[target, channel] += weight[ray, channel] * (ambient[channel] * room + beyond[channel])
            continue

        body, second, third = surfaces.body[hit], barycentric[ray, 0], barycentric[ray, 1]
        point = _along(_vector(rays, ray), distance[ray], heading)
        normal = _along((0.0, 0.0, 0.0), 1.0 - second - third, _vector(corner_normals[hit], 0))
        normal = _along(_along(normal, second, _vector(corner_normals[hit], 1)), third, _vector(corner_normals[hit], 2))
        entering = _dot(normal, direction) < 0
        normal = _unit(_along((0.0, 0.0, 0.0), 1.0 if entering else -1.0, normal))

        x, y = point[0] + 0.7 * point[2], point[1] + 0.6 * point[2]
        fineness = surfaces.texels_per_metre[body]
        texel = _texel(textures[surfaces.texture[body]], fineness * x, fineness * y)
        finish, roughness = normal, surfaces.roughness[body]
        if surfaces.waviness[body] > 0:
            wave = _texel(wear, WAVE_TEXELS_PER_METRE * x, WAVE_TEXELS_PER_METRE * y)
            finish = _tilted(finish, 20 * surfaces.waviness[body], wave)
        if surfaces.texture[body] == 0:
            finish = _tilted(finish, 3 * roughness, texel)
            texel = (texel[0], texel[0], texel[0])

        grazing = 1 - min(abs(_dot(direction, finish)), 1.0)
        mirrored = _along(direction, -2 * _dot(direction, finish), finish)
        reflectance = surfaces.fresnel[body] * (GLASS_REFLECTANCE + (1 - GLASS_REFLECTANCE) * grazing**5)
        reflection = _surroundings(lights.panorama, mirrored) if reflectance > 0 else (0.0, 0.0, 0.0)
        haze = surfaces.haze[body] * grazing**2
        # Neighbouring pixels test different places in the shadow maps, which the lens then blurs into a penumbra.
        across, down = (target * EVEN_STEPS[0]) % 1 - 0.5, (target * EVEN_STEPS[1]) % 1 - 0.5

        sky = 0.75 + 0.25 * normal[2]
        scattered, glare = (sky * ambient[0], sky * ambient[1], sky * ambient[2]), (0.0, 0.0, 0.0)
        for light in range(len(power)):
            to_light = _along(_vector(lights.position, light), -1.0, point)
            squared_range = _dot(to_light, to_light)
            to_light = _unit(to_light)
            facing = _dot(normal, to_light)
            if facing <= 0:
                continue
            projection, shadow = lights.projection[light], lights.shadow[light]
            u, v, depth = project(projection, point[0], point[1], point[2])
            u, v = u + lights.shadow_blur * across, v + lights.shadow_blur * down
            share = lights.spill
            if is_inside(shadow, u, v):
                slack = depth * lights.texel_angle[light] * (2 + lights.shadow_blur / 2) / max(facing, 0.15)
                share = _lit_share(shadow, u, v, depth - slack) * bilinear(
                    slide, u * slide_scale[0], v * slide_scale[1], 0
                )
            arriving = _along((0.0, 0.0, 0.0), share / squared_range, _vector(power, light))
            # The GGX lobe, whose long tail gives rough metal its sheen.
            aligned = _dot(finish, _unit(_along(to_light, -1.0, direction)))
            lobe = (roughness / (2 * (1 + aligned * aligned * (roughness * roughness - 1)))) ** 2
            scattered, glare = _along(scattered, facing, arriving), _along(glare, lobe, arriving)

        for channel in range(3):
            albedo = surfaces.albedo[body, channel] * texel[channel]
            leaving = (surfaces.diffuse[body] + haze) * albedo * scattered[channel]
            leaving += surfaces.gloss[body] * glare[channel] + reflectance * reflection[channel]
            radiance[target, channel] += weight[ray, channel] * leaving

        if surfaces.mirror[body] > 0:
            if surfaces.is_clear[body]:
                direction = _refracted(direction, finish, 1 / GLASS_INDEX if entering else GLASS_INDEX)
            else:
                direction = mirrored
            start = _along(point, RAY_OFFSET if _dot(direction, normal) > 0 else -RAY_OFFSET, normal)
            pixel[onward] = target
            passed_on = surfaces.mirror[body] * (1 - reflectance) * (1 - haze)
            for axis in range(3):
                rays[onward, axis], rays[onward, 3 + axis] = start[axis], direction[axis]
                weight[onward, axis] = weight[ray, axis] * passed_on * surfaces.albedo[body, axis]
            onward += 1
    return onward
