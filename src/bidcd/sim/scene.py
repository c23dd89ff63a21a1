"""What stands in the cell, and how it is lit."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self, TypeAlias

import numpy as np
from numpy.random import Generator

from bidcd.geometry.arrays import Array
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.workspace import Workspace
from bidcd.sim import materials, textures
from bidcd.sim.fixture import Fixture
from bidcd.sim.materials import Material
from bidcd.sim.parts import PartMaker, built_in_part, jar
from bidcd.sim.placement import FEW_PLACES, MANY_PLACES, lay_down
from bidcd.sim.shading import NO_PANORAMA
from bidcd.sim.shapes import box

Layout: TypeAlias = Literal["table", "bin", "fixture"]

TABLE_HEIGHT = 0.75
AIR_GAP = 0.0002  # under a jar, whose base would otherwise flicker with the table or the bin's floor
BOUNCES = 3
BOUNCES_THROUGH_JARS = 12  # a ray crosses four surfaces in each


@dataclass(frozen=True, eq=False)
class Body:
    mesh: Mesh  # in the base frame
    material: Material
    is_part: bool = False


@dataclass(frozen=True, eq=False)
class Lamp:
    position: Array
    colour: Array  # RGB irradiance at the focus


@dataclass(frozen=True, eq=False)
class Scene:
    focus: Array
    bodies: tuple[Body, ...]
    textures: Array  # indexed by materials.Texture
    lamps: tuple[Lamp, ...]
    ambient: Array
    fixture: Fixture | None = None
    bounces: int = BOUNCES  # how often a ray is followed on from a mirror or through glass
    panorama: Array = field(default_factory=lambda: NO_PANORAMA)  # windows and ceiling lights, seen in reflections
    shadow_blur: float = 0.0  # radians, seen from a lamp

    def with_bodies(self, *bodies: Body) -> Self:
        return replace(self, bodies=(*self.bodies, *bodies))


def random_scene(
    rng: Generator,
    workspace: Workspace,
    layout: Layout = "table",
    background: str | None = None,
    catalogue: Sequence[PartMaker] = (built_in_part,),
    spread_out: bool = False,
    *,
    glossy: bool = False,
    clear_share: float = 0.0,
) -> Scene:
    """Draw parts on a table. `clear_share` of them are tall clear jars, and `glossy` forces a glossy table."""
    # Stored bags and the training scenes come from seeds, so an option that is off must draw nothing.
    focus = workspace.focus
    surface = textures.BACKGROUNDS[background or rng.choice(list(textures.BACKGROUNDS))](rng)
    table, floor = _furniture(rng, workspace, glossy)
    fixture = Fixture.draw(focus, rng) if layout == "fixture" else None
    bodies = [replace(table, mesh=fixture.cut_into(table.mesh)) if fixture else table, floor]
    if layout == "bin":
        half_size = np.minimum(rng.uniform((0.12, 0.09), (0.17, 0.13)), 0.45 * workspace.size[:2])
        bodies.append(_bin(rng, focus, half_size))
        count = rng.integers(12, 21)
    else:
        half_size = rng.uniform(0.3, 0.42) * workspace.size[:2]
        count = rng.integers(6, 11)
    lower, upper, table_z = focus[:2] - half_size, focus[:2] + half_size, focus[2]
    taken = fixture.openings if fixture else []

    jar_count = int(np.ceil(clear_share * count))
    jars = [jar(rng) for _ in range(jar_count)]
    jars = lay_down(jars, lower, upper, table_z + AIR_GAP, pile=False, rng=rng, taken=taken, upright=True)
    bodies += [Body(mesh, materials.thin_clear(rng), is_part=True) for mesh in jars]
    taken += [_bounding_rectangle(mesh) for mesh in jars]

    shapes = [catalogue[index](rng) for index in rng.integers(len(catalogue), size=count - jar_count)]
    places = FEW_PLACES if layout == "bin" and not spread_out else MANY_PLACES
    placed = lay_down(shapes, lower, upper, table_z, pile=layout == "bin", rng=rng, places=places, taken=taken)
    bodies += [Body(mesh, materials.random_material(rng), is_part=True) for mesh in placed]
    return Scene(
        focus,
        tuple(bodies),
        np.stack([textures.wear(rng), surface, textures.printed(rng)]),
        tuple(_lamp(rng, focus) for _ in range(rng.integers(1, 4))),
        ambient=rng.uniform(0.2, 0.7) * rng.uniform(0.9, 1, 3),
        fixture=fixture,
        bounces=BOUNCES_THROUGH_JARS if jars else BOUNCES,
    )


def _bounding_rectangle(mesh: Mesh) -> Array:
    return np.array([mesh.vertices[:, :2].min(axis=0), mesh.vertices[:, :2].max(axis=0)])


def _furniture(rng: Generator, workspace: Workspace, glossy: bool) -> tuple[Body, Body]:
    x, y, z = workspace.focus
    behind, ahead = workspace.size[:2] / 2 + rng.uniform(0.3, 0.6, (2, 2))
    top = box((x - behind[0], y - behind[1], z - 0.03), (x + ahead[0], y + ahead[1], z))
    floor = box((x - 5, y - 5, z - TABLE_HEIGHT - 0.1), (x + 5, y + 5, z - TABLE_HEIGHT))
    return Body(top, materials.table(rng, glossy)), Body(floor, Material("floor", textures.colour(rng, 0.1, 0.4)))


def _bin(rng: Generator, focus: Array, half_size: Array) -> Body:
    """Draw a bin. Its floor is 0.1 mm above the table, so that parts rest at the same height in both layouts."""
    x, y = half_size
    wall, height = rng.uniform(0.002, 0.006), rng.uniform(0.04, 0.09)
    sides = [box((side * x, -y - wall, 0), (side * (x + wall), y + wall, height)) for side in (-1, 1)]
    ends = [box((-x, side * y, 0), (x, side * (y + wall), height)) for side in (-1, 1)]
    mesh = Mesh.joined([box((-x, -y, -0.001), (x, y, 0.0001)), *sides, *ends])
    plastic = Material("bin", textures.colour(rng, 0.1, 0.6), gloss=0.03, roughness=0.25)
    return Body(Mesh(mesh.vertices + focus, mesh.triangles), plastic)


def _lamp(rng: Generator, focus: Array) -> Lamp:
    offset = np.array([*rng.uniform(-1.2, 1.2, 2), rng.uniform(1.0, 2.0)])
    warmth = rng.uniform(-0.15, 0.15)
    return Lamp(focus + offset, rng.uniform(0.3, 0.9) * np.array([1 + warmth, 1, 1 - warmth]))
