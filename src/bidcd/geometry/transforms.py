"""Rigid transforms as 4×4 matrices. Functions also take stacks of them, except where they say otherwise."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bidcd.geometry.arrays import Array, Points, Transform


def rigid(rotation: ArrayLike | None = None, translation: ArrayLike = (0.0, 0.0, 0.0)) -> Transform:
    """Build a transform from a 3×3 rotation and a translation, which are broadcast against each other."""
    matrix = np.eye(3) if rotation is None else np.asarray(rotation)
    stack_shape = np.broadcast_shapes(matrix.shape[:-2], np.shape(translation)[:-1])
    transform = np.zeros((*stack_shape, 4, 4))
    transform[..., :3, :3] = matrix
    transform[..., :3, 3] = translation
    transform[..., 3, 3] = 1.0
    return transform


def invert(a_from_b: Transform) -> Transform:
    rotation = np.swapaxes(a_from_b[..., :3, :3], -1, -2)
    translation = -(rotation @ a_from_b[..., :3, 3:])[..., 0]
    return rigid(rotation, translation)


def transform_points(a_from_b: Transform, points_in_b: Points) -> Points:
    """Apply one transform. Float32 points stay float32."""
    matrix = a_from_b.astype(np.result_type(points_in_b, np.float32))
    return np.asarray(points_in_b @ matrix[:3, :3].T + matrix[:3, 3])


def from_quaternion(translation: ArrayLike, xyzw: ArrayLike) -> Transform:
    """Build a transform from a quaternion, which need not have unit length but must not be zero."""
    unit = np.asarray(xyzw) / np.linalg.norm(xyzw, axis=-1, keepdims=True)
    skew = np.cross(np.eye(3), unit[..., None, :3])  # the cross-product matrix of the vector part
    w = unit[..., 3, None, None]
    return rigid(np.eye(3) + 2 * w * skew + 2 * skew @ skew, translation)


def to_quaternion(transform: Transform) -> Array:
    """Return the rotation as x, y, z, w."""
    return np.asarray(_rotation().from_matrix(transform[..., :3, :3]).as_quat())


def from_rpy(translation: ArrayLike, roll_pitch_yaw: ArrayLike) -> Transform:
    """Build a transform from radians about the fixed x, y and z axes, as in URDF."""
    return rigid(_rotation().from_euler("xyz", roll_pitch_yaw).as_matrix(), translation)


def from_vector(vector: Array) -> Transform:
    """Build a transform from six numbers: a rotation vector in radians, then a translation."""
    return rigid(_rotation().from_rotvec(vector[..., :3]).as_matrix(), vector[..., 3:])


def to_vector(transform: Transform) -> Array:
    """Return the six numbers of `from_vector`."""
    rotation = _rotation().from_matrix(transform[..., :3, :3]).as_rotvec()
    return np.concatenate([rotation, transform[..., :3, 3]], axis=-1)


def separation(first: Transform, second: Transform) -> tuple[Array, Array]:
    """Measure the distance in metres and the angle in radians between two poses."""
    vector = to_vector(invert(first) @ second)
    distance = np.linalg.norm(vector[..., 3:], axis=-1)
    angle = np.linalg.norm(vector[..., :3], axis=-1)
    return distance, angle


def interpolate(start: Transform, end: Transform, fraction: float) -> Transform:
    """Interpolate as tf does: the position linearly, and the rotation by slerp."""
    return start @ from_vector(fraction * to_vector(invert(start) @ end))


def spherical(directions: Points) -> Array:
    """Convert (N, 3) vectors to rows of length, elevation and azimuth. The angles are radians."""
    x, y, z = directions.T
    length = np.sqrt(x * x + y * y + z * z)
    elevation = np.arctan2(z, np.hypot(x, y))
    azimuth = np.arctan2(y, x)
    return np.column_stack([length, elevation, azimuth])


def look_along(position: ArrayLike, direction: ArrayLike, roll: float = 0.0) -> Transform:
    """Build the pose of one optical frame whose z axis is `direction`. At zero roll its x axis is level."""
    x, y, z = np.asarray(direction, dtype=float)
    pan = np.arctan2(y, x) - np.pi / 2
    tilt = -np.arctan2(np.hypot(x, y), z)
    return rigid(_rotation().from_euler("ZXZ", [pan, tilt, roll]).as_matrix(), position)


def _rotation() -> Any:
    """Import SciPy's Rotation class on first use, because an install that only serves completion has no SciPy."""
    from scipy.spatial.transform import Rotation

    return Rotation
