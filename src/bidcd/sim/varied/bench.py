"""A bench in a furnished room, with tall, clear, shiny and matt things on it."""

import numpy as np
from numpy.random import Generator

from bidcd.geometry.arrays import Array
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.transforms import from_rpy
from bidcd.sim.materials import Material, Texture
from bidcd.sim.placement import at_rest, lay_down
from bidcd.sim.scene import AIR_GAP, Body, Lamp, Scene
from bidcd.sim.shapes import box, lathe, tube, turn_about_z
from bidcd.sim.varied import looks
from bidcd.sim.varied.objects import Assembly, Piece, carton, large_part, lump, pieces_of, vessel

BOUNCES = 10  # enough to see through two vessels
ROOM_HEIGHT = 2.0
NEAREST_FURNITURE = 0.9  # from the middle of the bench
MATERIALS = looks.glass, looks.shiny_metal, looks.plastic
# The chance of each of those.
VESSEL_SHARES = 0.72, 0.14, 0.14
SOLID_SHARES = 0.08, 0.42, 0.5
FITTING_SHARES = 0.15, 0.15, 0.7


def bench_scene(rng: Generator) -> Scene:
    """Draw a scene whose table top is the plane z = 0."""
    reach = rng.uniform(0.1, 0.25, 2)
    bodies = _room(reach, rng)
    floor, in_tote = AIR_GAP, rng.random() < 0.2
    if in_tote:
        bodies.append(_tote(reach, rng))
    elif rng.random() < 0.15:  # a tray or a board
        floor += rng.uniform(0.002, 0.03)
        reach = 0.8 * reach
        bodies.append(Body(box((*-reach, 0), (*reach, floor - AIR_GAP)), looks.plastic(rng)))
    is_piled = rng.random() < (0.6 if in_tote else 0.1)
    bodies += _things(reach, floor, is_piled, rng)

    textures = looks.draw_textures(rng)
    lamps = tuple(_lamp(rng) for _ in range(rng.integers(1, 4)))
    ambient = rng.uniform(0.25, 1.0) * rng.uniform(0.9, 1, 3)
    irradiance = ambient + 0.7 * np.sum([lamp.colour for lamp in lamps], axis=0)
    table_radiance = irradiance * textures[Texture.BACKGROUND, ::16, ::16].mean(axis=(0, 1))
    return Scene(
        np.zeros(3),
        tuple(bodies),
        textures,
        lamps,
        ambient,
        bounces=BOUNCES,
        panorama=looks.draw_panorama(irradiance / 2, table_radiance, rng),
        shadow_blur=rng.uniform(0, 0.02),
    )


def _things(reach: Array, floor: float, pile: bool, rng: Generator) -> list[Body]:
    """Stand or lay things within `reach` of the middle."""
    makers = vessel, large_part, lump, carton
    shares = rng.dirichlet([3, 1.2, 0.6, 0.6])
    vessel_standing_chance = 0.3 if pile else 0.75
    shapes = []
    for index in rng.choice(len(makers), rng.integers(3, 16), p=shares):
        make = makers[index]
        shape = make(rng)
        stands = rng.random() < vessel_standing_chance if make is vessel else make is carton
        turn = turn_about_z(rng.uniform(0, 2 * np.pi))
        shapes.append(shape.moved(turn) if stands else at_rest(shape, rng))

    bodies = []
    for shape in lay_down(shapes, -reach, reach, floor, pile, rng, places=12, upright=True):
        pieces = pieces_of(shape)
        is_vessel = isinstance(shape, Assembly)
        for piece, mesh in pieces.items():
            bodies.append(Body(mesh, _material(piece, is_vessel, rng), is_part=True))
    return bodies


def _material(piece: Piece, is_vessel: bool, rng: Generator) -> Material:
    if piece is Piece.LABEL:
        return looks.plastic(rng, printed_share=0.9)
    of_body = VESSEL_SHARES if is_vessel else SOLID_SHARES
    shares = FITTING_SHARES if piece is Piece.FITTING else of_body
    return MATERIALS[rng.choice(len(MATERIALS), p=shares)](rng)


def _tote(reach: Array, rng: Generator) -> Body:
    """Make a bin whose walls lean outward, with a rim."""
    height, lean, wall, rim = rng.uniform((0.04, 0, 0.005, 0), (0.2, 0.2, 0.03, 0.1))
    mouth = 1 + lean
    profile = [(0, 0), (1 + wall, 0), (mouth + wall, 0.95 * height), (mouth + wall + rim, 0.95 * height)]
    profile += [(mouth + wall + rim, height), (mouth, height), (1, AIR_GAP / 2), (0, AIR_GAP / 2)]
    square = lathe(profile, np.ones(4)).moved(turn_about_z(np.pi / 4))
    mesh = Mesh(square.vertices * (*(np.sqrt(2) * reach), 1), square.triangles)
    return Body(mesh, looks.shiny_metal(rng) if rng.random() < 0.15 else looks.plastic(rng, printed_share=0.2))


def _room(reach: Array, rng: Generator) -> list[Body]:
    """Make the table, the floor, the walls and the furniture."""
    behind, ahead = reach + rng.uniform(0.05, 0.6, (2, 2))
    drop = rng.uniform(0.3, 0.9)
    near, far = -behind - rng.uniform(1, 2.5, 2), ahead + rng.uniform(1, 2.5, 2)
    if rng.random() < 0.35:  # the table stands against a wall
        far[0] = ahead[0]
    shell = [box((*near, -drop - 0.1), (*far, -drop))]
    shell += [box((x, near[1], -drop), (x + 0.01, far[1], ROOM_HEIGHT)) for x in (near[0], far[0])]
    shell += [box((near[0], y, -drop), (far[0], y + 0.01, ROOM_HEIGHT)) for y in (near[1], far[1])]
    furniture = [_furniture(drop, rng) for _ in range(rng.choice([5, 40, 90]))]
    table = Body(box((*-behind, -0.03), (*ahead, 0)), looks.table_top(rng))
    return [table, *(Body(mesh, looks.far_away(rng)) for mesh in (*shell, *furniture))]


def _furniture(drop: float, rng: Generator) -> Mesh:
    """Make a box, a shelf, a post or a rail, somewhere around the bench."""
    half = np.exp(rng.uniform(np.log(0.01), np.log(0.4), 3))
    shape = box(-half, half) if rng.random() < 0.75 else tube(0, half[0] / 2, -0.5, 0.5)
    bearing, distance = rng.uniform((0, NEAREST_FURNITURE + half.max()), (2 * np.pi, 2.5))
    place = distance * np.cos(bearing), distance * np.sin(bearing), rng.uniform(-drop, 0.3)
    lean = rng.normal(0, 1) if rng.random() < 0.2 else 0
    return shape.moved(from_rpy(place, (lean, 0, rng.uniform(0, np.pi))))


def _lamp(rng: Generator) -> Lamp:
    position = np.array([*rng.uniform(-1.3, 1.3, 2), rng.uniform(0.7, 2.0)])
    warmth = rng.uniform(-0.15, 0.15)
    return Lamp(position, rng.uniform(0.1, 0.7) * np.array([1 + warmth, 1, 1 - warmth]))
