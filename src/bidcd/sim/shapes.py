"""The solids that every part is built from. Lengths are in metres."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from bidcd.geometry.arrays import Transform
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.transforms import from_rpy

# Outlines for `lathe`: the radius at each step of a turn.
ROUND = np.ones(48)
_ANGLES = np.linspace(0, 2 * np.pi, len(ROUND), endpoint=False)
SQUARE = 1 / np.maximum(np.abs(np.cos(_ANGLES)), np.abs(np.sin(_ANGLES)))
HEXAGON = 1 / np.cos(_ANGLES % (np.pi / 3) - np.pi / 6)

_BOX_FACES = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])
_QUAD_TRIANGLES = [[0, 1, 2], [0, 2, 3]]


def box(lower: ArrayLike, upper: ArrayLike) -> Mesh:
    corners = np.array(list(product(*np.sort([lower, upper], axis=0).T)), float)
    return Mesh(corners, _BOX_FACES[:, _QUAD_TRIANGLES].reshape(-1, 3))


def lathe(profile: ArrayLike, outline: ArrayLike = ROUND) -> Mesh:
    """Turn a closed, counter-clockwise (radius, z) profile about z.

    `outline` scales the profile's largest radius at each step of the turn, which makes flats and teeth.
    """
    radius, z = np.transpose(profile)[..., None]
    scale = np.asarray(outline)
    angle = np.linspace(0, 2 * np.pi, len(scale), endpoint=False)
    radius = np.where(radius == radius.max(), radius * scale, radius)
    vertices = np.stack(np.broadcast_arrays(radius * np.cos(angle), radius * np.sin(angle), z), axis=-1)
    index = np.arange(radius.size).reshape(radius.shape)
    corner_shifts = (0, 0), (0, -1), (-1, -1), (-1, 0)
    quads = np.stack([np.roll(index, shift, axis=(0, 1)) for shift in corner_shifts], axis=-1)
    mesh = Mesh(vertices.reshape(-1, 3), quads[..., _QUAD_TRIANGLES].reshape(-1, 3))
    return mesh.keeping(np.linalg.norm(mesh.area_vectors, axis=1) > 0)


def tube(inner: float, outer: float, bottom: float, top: float, outline: ArrayLike = ROUND) -> Mesh:
    """Make a tube about z from its two radii. An `inner` radius of 0 makes it solid."""
    return lathe([(inner, bottom), (outer, bottom), (outer, top), (inner, top)], outline)


def turn_about_z(angle: float) -> Transform:
    return from_rpy((0, 0, 0), (0, 0, angle))
