"""Industrial parts of odd shapes, close together on a table or in a bin, among thin walls and boxes."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from bidcd.geometry.mesh import Mesh
from bidcd.geometry.transforms import from_rpy
from bidcd.geometry.workspace import Workspace
from bidcd.sim import materials
from bidcd.sim.materials import Material
from bidcd.sim.parts import CATALOGUE
from bidcd.sim.placement import lay_down
from bidcd.sim.scene import Body, Scene, random_scene
from bidcd.sim.shapes import HEXAGON, ROUND, box, lathe, tube

MAX_PART_LENGTH = 0.15


def cluttered_scene(rng: Generator) -> Scene:
    half, in_bin = rng.uniform(0.16, 0.24), rng.random() < 0.3
    workspace = Workspace((-half, half), (-half, half), (-0.02, 0.2))
    scene = random_scene(rng, workspace, "bin" if in_bin else "table", catalogue=[any_part], spread_out=True)
    parts = [body.mesh for body in scene.bodies if body.is_part]
    if not in_bin:  # closer together than in a cell, so that a window holds several
        reach = np.full(2, 0.7 * half)
        is_piled = rng.random() < 0.25
        parts = lay_down((any_part(rng) for _ in range(24)), -reach, reach, floor=0.0, pile=is_piled, rng=rng)
    bodies = (
        *(body for body in scene.bodies if not body.is_part),
        *(Body(part, any_material(rng), is_part=True) for part in parts),
        *(_wall_or_box(half, rng) for _ in range(rng.choice([0, 1, 3], p=[0.55, 0.3, 0.15]))),
    )
    return replace(scene, bodies=bodies)


def any_part(rng: Generator) -> Mesh:
    makers = (*CATALOGUE, turned_part, turned_part, _ball, _cup, _plate)
    part = makers[rng.integers(len(makers))](rng)
    length = np.ptp(part.vertices, axis=0).max()
    scale = min(rng.uniform(0.75, 1.5), MAX_PART_LENGTH / length)
    return Mesh(scale * part.vertices, part.triangles)


def turned_part(rng: Generator) -> Mesh:
    """Draw a shaft, a flange, a cone or a bottle."""
    steps = rng.integers(2, 6)
    heights = np.linspace(0, rng.uniform(0.015, 0.1), steps + 1).repeat(2)[1:-1]
    radii = rng.uniform(0.005, 0.03, steps).repeat(2)
    profile = np.column_stack([np.sort(radii)[::-1] if rng.random() < 0.5 else radii, heights])
    if rng.random() < 0.4:  # tapers in place of the steps
        profile = profile[[*range(0, 2 * steps, 2), -1]]
    bore = rng.choice([0, 0.7]) * radii.min()
    return lathe([(bore, 0), *profile, (bore, heights[-1])], HEXAGON if rng.random() < 0.15 else ROUND)


def _ball(rng: Generator) -> Mesh:
    angle = np.linspace(0, np.pi, 24)
    radii = rng.uniform(0.01, 0.028) * np.array([1, rng.choice([1, rng.uniform(0.4, 2)])])
    return lathe(radii * np.column_stack([np.sin(angle).round(9), -np.cos(angle)]))


def _cup(rng: Generator) -> Mesh:
    foot, height, wall = rng.uniform((0.012, 0.015, 0.001), (0.03, 0.06, 0.004))
    rim = foot * rng.uniform(1, 1.6)
    return lathe([(0, 0), (foot, 0), (rim, height), (rim - wall, height), (foot - wall, wall), (0, wall)])


def _plate(rng: Generator) -> Mesh:
    size = rng.uniform((0.04, 0.015, 0.002), (0.11, 0.07, 0.02))
    boss = tube(0, 0.25 * size[1], 0, size[2] * rng.uniform(1, 2.5))
    return Mesh.joined([box(size * (-0.5, -0.5, 0), size * (0.5, 0.5, 1)), boss])


def any_material(rng: Generator) -> Material:
    material = materials.random_material(rng)
    if material.kind != "metal":
        return material
    return replace(
        material,
        diffuse=material.diffuse * rng.uniform(0.5, 2.5),
        gloss=rng.uniform(0.1, 0.6),
        roughness=material.roughness * rng.uniform(0.4, 1.5),
    )


def _wall_or_box(reach: float, rng: Generator) -> Body:
    length, height = rng.uniform((0.05, 0.02), (0.3, 0.16))
    thickness = rng.uniform(0.001, 0.005) if rng.random() < 0.6 else rng.uniform(0.02, 0.15)
    bearing = rng.uniform(0, 2 * np.pi)
    place = reach * rng.uniform(0.7, 1.1) * np.array([np.cos(bearing), np.sin(bearing), 0])
    pose = from_rpy(place, (0, rng.choice([0, rng.uniform(0, 0.6)]), bearing + rng.normal(0, 0.3)))
    return Body(box((0, -length / 2, 0), (thickness, length / 2, height)).moved(pose), plastic_or_metal(rng))


def plastic_or_metal(rng: Generator) -> Material:
    makers = materials.matt, materials.matt, materials.dark, materials.metal
    return makers[rng.integers(len(makers))](rng)
