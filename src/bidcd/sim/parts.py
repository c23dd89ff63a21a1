"""Industrial parts in random sizes."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.random import Generator

from bidcd.errors import BidcdError
from bidcd.geometry.mesh import Mesh
from bidcd.scenes.meshes import read_mesh
from bidcd.sim.shapes import HEXAGON, ROUND, box, lathe, tube, turn_about_z

PartMaker: TypeAlias = Callable[[Generator], Mesh]

MAX_PART_SIZE = 0.3


def screw(rng: Generator) -> Mesh:
    radius, length = rng.uniform(0.004, 0.009), rng.uniform(0.04, 0.11)
    heights = np.linspace(0, length, int(length / (0.2 * radius)))
    thread = [(radius * (0.85 if step % 2 else 1.0), z) for step, z in enumerate(heights)]
    head = tube(0, 1.6 * radius, length, length + 1.4 * radius, HEXAGON if rng.random() < 0.6 else ROUND)
    return Mesh.joined([lathe([(0, 0), *thread, (0, length)]), head])


def nut(rng: Generator) -> Mesh:
    bore = rng.uniform(0.006, 0.016)
    return tube(bore, 1.6 * bore, 0, 1.5 * bore, HEXAGON)


def washer(rng: Generator) -> Mesh:
    radius = rng.uniform(0.012, 0.035)
    return tube(radius * rng.uniform(0.3, 0.6), radius, 0, rng.uniform(0.002, 0.005))


def ring(rng: Generator) -> Mesh:
    radius = rng.uniform(0.015, 0.035)
    thickness_share = rng.uniform(0.2, 0.35)
    angle = np.linspace(0, 2 * np.pi, 20, endpoint=False)
    circle = np.column_stack([np.cos(angle), np.sin(angle)])
    return lathe(radius * ((1, 0) + thickness_share * circle))


def cylinder(rng: Generator) -> Mesh:
    radius = rng.uniform(0.01, 0.03)
    return tube(radius * rng.choice([0, 0, 0.5, 0.85]), radius, 0, rng.uniform(0.02, 0.09))


def block(rng: Generator) -> Mesh:
    return box((0, 0, 0), rng.uniform(0.02, 0.08, 3))


def heat_sink(rng: Generator) -> Mesh:
    width, length, height = rng.uniform((0.04, 0.04, 0.015), (0.09, 0.09, 0.04))
    fin = rng.uniform(0.0015, 0.003)
    fin_count, base_height = rng.integers(5, 11), 0.005
    fins = [box((x, 0, base_height), (x + fin, length, height)) for x in np.linspace(0, width - fin, fin_count)]
    return Mesh.joined([box((0, 0, 0), (width, length, base_height)), *fins])


def aluminium_profile(rng: Generator) -> Mesh:
    half, length = rng.choice([0.01, 0.015, 0.02]), rng.uniform(0.06, 0.15)
    web = box((0, -0.07 * half, 0), (1.2 * half, 0.07 * half, length)).moved(turn_about_z(np.pi / 4))
    lips = [box((0.8 * half, side * 0.32 * half, 0), (half, side * half, length)) for side in (-1, 1)]
    quarter = Mesh.joined([web, *lips])
    quarters = [quarter.moved(turn_about_z(turn * np.pi / 2)) for turn in range(4)]
    return Mesh.joined([tube(0.22 * half, 0.42 * half, 0, length), *quarters])


def bracket(rng: Generator) -> Mesh:
    foot, width, height = rng.uniform(0.025, 0.07, 3)
    sheet = rng.uniform(0.002, 0.006)
    upright_xs = (0, foot - sheet)[: rng.integers(1, 3)]  # an L or a U
    uprights = [box((x, 0, sheet), (x + sheet, width, height)) for x in upright_xs]
    return Mesh.joined([box((0, 0, 0), (foot, width, sheet)), *uprights])


def gear(rng: Generator) -> Mesh:
    radius, thickness, teeth = rng.uniform(0.02, 0.045), rng.uniform(0.006, 0.016), rng.integers(12, 28)
    root = 1 - 3.5 / teeth
    wheel = tube(0.2 * radius, radius, 0, thickness, np.tile([1, 1, root, root], teeth))
    return Mesh.joined([wheel, tube(0.2 * radius, 0.42 * radius, thickness, 1.8 * thickness)])


CATALOGUE: tuple[PartMaker, ...] = (
    screw, nut, washer, ring, cylinder, block, heat_sink, aluminium_profile, bracket, gear,
)  # fmt: skip


def built_in_part(rng: Generator) -> Mesh:
    """Draw any part from the catalogue, at a size that leaves room for ten."""
    part = CATALOGUE[rng.integers(len(CATALOGUE))](rng)
    return Mesh(rng.uniform(0.6, 0.9) * part.vertices, part.triangles)


def jar(rng: Generator) -> Mesh:
    """Draw a tall, thin-walled vessel that stands on z = 0: a jar or a tube, half of them with a neck."""
    radius, height, wall = rng.uniform((0.012, 0.05, 0.001), (0.035, 0.13, 0.002))
    mouth = radius * rng.choice([1.0, rng.uniform(0.5, 0.8)])
    outside = np.array([(radius, 0), (radius, 0.75 * height), (mouth, 0.85 * height), (mouth, height)])
    inside = outside[::-1] - (wall, 0)
    inside[-1, 1] = wall
    return lathe([(0, 0), *outside, *inside, (0, wall)])


def own_part(path: Path) -> PartMaker:
    """Read a user's mesh. No part is both over 1 m and under 1 mm, so its size tells metres from millimetres."""
    mesh, _ = read_mesh(path)
    if np.ptp(mesh.vertices, axis=0).max() > 1:
        mesh = Mesh(mesh.vertices / 1000, mesh.triangles)
    if (size := np.ptp(mesh.vertices, axis=0).max()) > MAX_PART_SIZE:
        raise BidcdError(f"{path} is {size:.2f} m long. Parts may be up to {MAX_PART_SIZE} m, in m or mm.")
    if np.linalg.matrix_rank(mesh.vertices - mesh.vertices[0], tol=1e-6) < 3:
        raise BidcdError(f"{path} is flat. A part needs a thickness.")
    return lambda _: mesh
