"""Rigid transforms as 4×4 matrices. Functions also take stacks of them, except where they say otherwise."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bidcd.geometry.arrays import Array, Points, Transform


def rigid(rotation: ArrayLike | None = None, translation: ArrayLike = (0.0, 0.0, 0.0)) -> Transform:
    matrix = np.eye(3) if rotation is None else np.asarray(rotation)
    transform = np.zeros((*np.broadcast_shapes(matrix.shape[:-2], np.shape(translation)[:-1]), 4, 4))
    transform[..., :3, :3] = matrix
    transform[..., :3, 3] = translation
    transform[..., 3, 3] = 1.0
    return transform


def invert(a_from_b: Transform) -> Transform:
    rotation = np.swapaxes(a_from_b[..., :3, :3], -1, -2)
    return rigid(rotation, -(rotation @ a_from_b[..., :3, 3:])[..., 0])


def transform_points(a_from_b: Transform, points_in_b: Points) -> Points:
    """Apply one transform. Float32 points stay float32."""
    matrix = a_from_b.astype(np.result_type(points_in_b, np.float32))
    return np.asarray(points_in_b @ matrix[:3, :3].T + matrix[:3, 3])


def from_quaternion(translation: ArrayLike, xyzw: ArrayLike) -> Transform:
    """The quaternion need not have unit length, but it must not be zero."""
    unit = np.asarray(xyzw) / np.linalg.norm(xyzw, axis=-1, keepdims=True)
    cross_matrix, real_part = np.cross(np.eye(3), unit[..., None, :3]), unit[..., 3, None, None]
    return rigid(np.eye(3) + 2 * real_part * cross_matrix + 2 * cross_matrix @ cross_matrix, translation)


def to_quaternion(transform: Transform) -> Array:
    """The rotation as x, y, z, w."""
    return np.asarray(_rotation().from_matrix(transform[..., :3, :3]).as_quat())


def from_rpy(translation: ArrayLike, roll_pitch_yaw: ArrayLike) -> Transform:
    """Radians about the fixed x, y and z axes, as in URDF."""
    return rigid(_rotation().from_euler("xyz", roll_pitch_yaw).as_matrix(), translation)


def from_vector(vector: Array) -> Transform:
    """From six numbers: a rotation vector, then a translation."""
    return rigid(_rotation().from_rotvec(vector[..., :3]).as_matrix(), vector[..., 3:])


def to_vector(transform: Transform) -> Array:
    """The inverse of `from_vector`."""
    rotation = _rotation().from_matrix(transform[..., :3, :3]).as_rotvec()
    return np.concatenate([rotation, transform[..., :3, 3]], axis=-1)


def separation(first: Transform, second: Transform) -> tuple[Array, Array]:
    """The distance in metres and the angle in radians between two poses."""
    vector = to_vector(invert(first) @ second)
    return np.linalg.norm(vector[..., 3:], axis=-1), np.linalg.norm(vector[..., :3], axis=-1)


def interpolate(start: Transform, end: Transform, fraction: float) -> Transform:
    """Along the straight line and the shortest turn, as tf does."""
    return start @ from_vector(fraction * to_vector(invert(start) @ end))


def spherical(directions: Points) -> Array:
    """(N, 3): length, and elevation and azimuth in radians."""
    x, y, z = directions.T
    return np.column_stack([np.sqrt(x * x + y * y + z * z), np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])


def look_along(position: ArrayLike, direction: ArrayLike, roll: float = 0.0) -> Transform:
    """One optical frame whose z axis is `direction`. At zero roll its x axis is level."""
    x, y, z = np.asarray(direction, dtype=float)
    angles = [np.arctan2(y, x) - np.pi / 2, -np.arctan2(np.hypot(x, y), z), roll]
    return rigid(_rotation().from_euler("ZXZ", angles).as_matrix(), position)


def _rotation() -> Any:
    """SciPy's Rotation class. It is imported late, because an install that only serves completion has no SciPy."""
    from scipy.spatial.transform import Rotation

    return Rotation
