"""Things of the kinds found on a bench: bottles, glasses, boxes and lumps, some of them made of several pieces."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.interpolate import PchipInterpolator

from bidcd.geometry.arrays import Array
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.transforms import from_rpy, rigid
from bidcd.sim.shapes import box, lathe, tube
from bidcd.sim.varied.clutter import any_part

PROFILE_POINTS = 20
PIECE_GAP = 0.0003  # or their faces would coincide


class Piece(IntEnum):
    BODY = 0
    FITTING = 1  # a cap, a foot or contents
    LABEL = 2


@dataclass(frozen=True, eq=False)
class Assembly(Mesh):
    """A mesh that is placed as one, and whose pieces then get different materials."""

    piece_of_triangle: Array

    @classmethod
    def of(cls, pieces: list[tuple[Piece, Mesh]]) -> Self:
        whole = Mesh.joined([mesh for _, mesh in pieces])
        kinds = np.repeat([kind for kind, _ in pieces], [len(mesh.triangles) for _, mesh in pieces])
        return cls(whole.vertices, whole.triangles, kinds)


def pieces_of(mesh: Mesh) -> dict[Piece, Mesh]:
    if not isinstance(mesh, Assembly):
        return {Piece.BODY: mesh}
    whole = Mesh(mesh.vertices, mesh.triangles)
    return {Piece(kind): whole.keeping(mesh.piece_of_triangle == kind) for kind in np.unique(mesh.piece_of_triangle)}


def vessel(rng: Generator) -> Assembly:
    """Draw a hollow bottle, jar, tube, cup, bowl or stemmed glass that stands on z = 0."""
    outside = _outer_profile(rng)
    wall = rng.choice([rng.uniform(0.0003, 0.001), rng.uniform(0.001, 0.004)])
    base = wall * rng.choice([1, rng.uniform(1, 4)])
    radii, heights = outside.T
    inside = np.column_stack([np.maximum(radii - wall, PIECE_GAP), np.maximum(heights, base)])[::-1]
    height = heights[-1]
    if rng.random() < 0.3:  # closed at the top
        dome = height + rng.choice([wall, rng.uniform(wall, 0.01)])
        profile = [(0, 0), *outside, (0, dome), (0, dome - wall), *inside, (0, base)]
    else:
        profile = [(0, 0), *outside, *inside, (0, base)]
    whole = Assembly.of([(Piece.BODY, lathe(profile)), *_fittings(outside, wall, rng)])
    vertices = _out_of_round(whole.vertices, rng)
    if rng.random() < 0.12:  # upside down
        vertices = vertices * (1, -1, -1) + (0, 0, vertices[:, 2].max())
    return Assembly(vertices, whole.triangles, whole.piece_of_triangle)


def _outer_profile(rng: Generator) -> Array:
    """Draw (radius, height) points up a vessel's outside."""
    radius = rng.uniform(0.012, 0.045)
    height = np.clip(radius * rng.uniform(2, 7), 0.04, 0.22)
    shoulder, neck = rng.uniform((0.55, 0.25), (0.8, 0.8))
    flare, waist = rng.uniform((0.5, 0.75), (0.95, 1.1))
    kinds = {  # heights and radii, as shares of the largest
        "tube": ((0, 1), (1, 1)),
        "bottle": ((0, 0.04, shoulder / 2, shoulder, shoulder + 0.15, 1), (0.85, 1, waist, 1, neck, neck)),
        "jar": ((0, 0.04, 0.8, 0.9, 1), (0.9, 1, 1, flare, flare)),
        "cup": ((0, 1), (flare, 1)),
        "flask": ((0, 0.05, shoulder, 1), (0.9, 1, neck / 2 + 0.1, neck / 2 + 0.1)),
        "stemmed": ((0, 0.04, 0.1, 0.4, 0.6, 1), (0.9, 0.8, 0.12, 0.12, 1, flare)),
        "vase": (np.linspace(0, 1, 5), rng.uniform(0.4, 1, 5)),
        "dish": ((0, 0.3, 1), (flare, (1 + flare) / 2, 1)),
    }
    kind = rng.choice(list(kinds), p=[0.2, 0.22, 0.12, 0.12, 0.05, 0.07, 0.07, 0.15])
    if kind == "dish":
        radius, height = rng.uniform((0.02, 0.012), (0.08, 0.06))
    levels = np.linspace(0, 1, PROFILE_POINTS)
    radii = PchipInterpolator(*kinds[kind])(levels)
    if rng.random() < 0.3:  # ribs or a thread
        ribbed = levels > rng.choice([0, 0.8])
        radii *= 1 + ribbed * rng.uniform(0.01, 0.06) * (np.arange(PROFILE_POINTS) % 2)
    return np.column_stack([radius * radii, height * levels])


def _fittings(outside: Array, wall: float, rng: Generator) -> list[tuple[Piece, Mesh]]:
    (foot, _), (mouth, height) = outside[0], outside[-1]
    fittings = []
    if rng.random() < 0.3:
        cap = tube(0, mouth + 0.001, height - rng.uniform(0.002, 0.015), height + 0.002)
        fittings.append((Piece.FITTING, cap))
    if rng.random() < 0.15:
        stand = tube(0, foot + rng.uniform(PIECE_GAP, 0.005), -PIECE_GAP, rng.uniform(0.003, 0.02))
        fittings.append((Piece.FITTING, stand))
    if rng.random() < 0.15:  # contents
        level = outside[1 : rng.integers(3, PROFILE_POINTS // 2)]
        level = np.column_stack([np.maximum(level[:, 0] - wall - PIECE_GAP, PIECE_GAP), level[:, 1]])
        fittings.append((Piece.FITTING, lathe([(0, level[0, 1]), *level, (0, level[-1, 1])])))
    if rng.random() < 0.15:
        start = rng.integers(2, PROFILE_POINTS // 2)
        gap = np.array([PIECE_GAP, 0])
        band = outside[start : start + rng.integers(3, 8)]
        fittings.append((Piece.LABEL, lathe([*(band + 2 * gap), *(band[::-1] + gap)])))
    if rng.random() < 0.2:  # a spout or a straw
        spout = tube(0, rng.uniform(0.002, 0.006), height, height + rng.uniform(0.005, 0.03))
        piece = (Piece.BODY, Piece.FITTING)[rng.integers(2)]
        off_centre = mouth * rng.random()
        fittings.append((piece, spout.moved(rigid(translation=(off_centre, 0, 0)))))
    if rng.random() < 0.08:  # a handle
        turn = np.linspace(0, 2 * np.pi, 8, endpoint=False)
        ring = lathe((0.25 * height, 0) + 0.004 * np.column_stack([np.cos(turn), np.sin(turn)]))
        place = outside[PROFILE_POINTS // 2, 0] + 0.2 * height, 0, height / 2
        fittings.append((Piece.BODY, ring.moved(from_rpy(place, (np.pi / 2, 0, 0)))))
    return fittings


def _out_of_round(vertices: Array, rng: Generator) -> Array:
    """Give a turned shape a cross-section that stays round, or is squarish, lobed or oval."""
    angle = np.arctan2(vertices[:, 1], vertices[:, 0])
    squareness = rng.uniform(3, 12)
    square = (np.abs(np.cos(angle)) ** squareness + np.abs(np.sin(angle)) ** squareness) ** (-1 / squareness)
    lobed = 1 + rng.uniform(0.03, 0.25) * np.cos(rng.integers(3, 9) * angle)
    cross_sections = np.ones_like(angle), square, lobed
    scale = cross_sections[rng.choice(len(cross_sections), p=[0.65, 0.25, 0.1])]
    narrowing = rng.uniform(0.5, 1) if rng.random() < 0.2 else 1
    return np.asarray(vertices * np.column_stack([scale, narrowing * scale, np.ones_like(scale)]))


def lump(rng: Generator) -> Mesh:
    """Draw a smooth solid, from a ball or a rounded box to something like a casting or a fruit."""
    latitude = np.linspace(0, np.pi, 20)
    ball = lathe(np.column_stack([np.sin(latitude).round(9), -np.cos(latitude)]))
    squareness = rng.choice([2, rng.uniform(2, 10)])
    rounded = ball.vertices / np.linalg.norm(ball.vertices, squareness, axis=1, keepdims=True)
    waves = np.sin(ball.vertices @ rng.normal(0, 2.5, (3, 5)) + rng.uniform(0, 2 * np.pi, 5))
    bulges = 1 + rng.choice([0, rng.uniform(0, 0.15)]) * waves.sum(axis=1, keepdims=True)
    return Mesh(rounded * bulges * rng.uniform(0.012, 0.06, 3), ball.triangles)


def carton(rng: Generator) -> Mesh:
    """Draw a box, a book or a sheet."""
    height = rng.choice([rng.uniform(0.001, 0.02), rng.uniform(0.02, 0.16)])
    return box((0, 0, 0), (*rng.uniform(0.03, 0.16, 2), height))


def large_part(rng: Generator) -> Mesh:
    """Draw an industrial part, or a few joined into one."""
    parts = [any_part(rng)]
    for _ in range(rng.choice([0, 0, 1, 2])):
        quarter_turns = np.pi / 2 * rng.integers(4, size=3)
        parts.append(any_part(rng).moved(from_rpy(rng.normal(0, 0.01, 3), quarter_turns)))
    whole = Mesh.joined(parts)
    return Mesh(rng.uniform(0.8, 1.5) * whole.vertices, whole.triangles)
