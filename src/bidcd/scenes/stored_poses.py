"""Poses as files hold them: rounded, and in BOP's case from the base to the camera and in millimetres."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.transforms import invert, rigid
from bidcd.scenes.json_files import numbers_under

ROTATION_TOLERANCE = 0.01  # of R·Rᵀ from the identity, which allows for numbers that were typed with few digits


def pose_to_record(base_from_camera: Transform) -> dict[str, list[float]]:
    """Convert a pose to its keys in scene_camera.json."""
    camera_from_base = invert(base_from_camera)
    return {
        "cam_R_w2c": camera_from_base[:3, :3].ravel().tolist(),
        "cam_t_w2c": (1000 * camera_from_base[:3, 3]).tolist(),
    }


def pose_from_record(record: Mapping[str, Any], suffix: str = "") -> Transform | None:
    """Read `base_from_camera` from the keys that end in `suffix`. It is None if the record lacks them."""
    rotation_key = f"cam_R_w2c{suffix}"
    if rotation_key not in record:
        return None
    rotation = numbers_under(record, rotation_key, 9).reshape(3, 3)
    translation_mm = numbers_under(record, f"cam_t_w2c{suffix}", 3)
    camera_from_base = nearest_rigid(rotation, translation_mm / 1000, rotation_key)
    return invert(camera_from_base)


def nearest_rigid(rotation: Array, translation: Array, name: str) -> Transform:
    """Make a transform from rounded numbers. Raises a ValueError with that `name` if the rotation is not one."""
    is_orthonormal = np.allclose(rotation @ rotation.T, np.eye(3), atol=ROTATION_TOLERANCE)
    if not is_orthonormal or np.linalg.det(rotation) < 0:
        raise ValueError(f"{name} is not a rotation matrix")
    left, _, right = np.linalg.svd(rotation)
    return rigid(left @ right, translation)
