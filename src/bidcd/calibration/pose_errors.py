"""The size and the covariance of errors in a pose. A pose vector is a rotation vector, then a translation."""

from typing import NamedTuple

import numpy as np

from bidcd.geometry.arrays import Array, Transform

POSE_DOF = 6


class Separation(NamedTuple):
    """How far apart two poses are."""

    distance: float  # metres
    angle: float  # radians


def distance_and_angle(pose_vectors: Array) -> Array:
    """Turn (..., 6) pose vectors into (..., 2): the length of each translation, then of each rotation."""
    distances = np.linalg.norm(pose_vectors[..., 3:], axis=-1)
    angles = np.linalg.norm(pose_vectors[..., :3], axis=-1)
    return np.stack([distances, angles], axis=-1)


def transform_covariance(a_from_b: Transform, covariance: Array) -> Array:
    """Express in frame a the 6×6 covariance of a small motion that is given in frame b."""
    rotation = a_from_b[..., :3, :3]
    lever = np.cross(a_from_b[..., :3, 3:], rotation, axis=-2)
    adjoint = np.block([[rotation, np.zeros_like(rotation)], [lever, rotation]])
    return np.asarray(adjoint @ covariance @ np.swapaxes(adjoint, -1, -2))
