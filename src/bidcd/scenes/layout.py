"""The names and records that make up a scene folder."""

import json
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Transform
from bidcd.geometry.transforms import invert, rigid

FORMAT_VERSION = 1
MM_PER_UNIT = 0.1

CAMERAS_FILE = "scene_camera.json"
TRUE_CAMERAS_FILE = "scene_camera_true.json"
SCENE_FILE = "scene.json"
MESH_FILE = "mesh.ply"
REPORT_FILE = "report.html"

KINEMATIC = "_kinematic"  # the suffix of the pose keys that hold what the robot reported


class Layer(StrEnum):
    """A sub-folder with one image per frame."""

    RGB = "rgb"
    DEPTH = "depth"
    DEPTH_CLEAN = "depth_clean"
    DEPTH_GT = "depth_gt"
    DEPTH_COMPLETED = "depth_completed"
    DEPTH_TRUE = "depth_true"
    MASK_WORKSPACE = "mask_workspace"
    MASK_OBJECTS = "mask_objects"
    GT_SUPPORT = "gt_support"
    CONFIDENCE = "confidence"  # of completed depth, 0–255

    @property
    def is_depth(self) -> bool:
        return self.startswith("depth")

    @property
    def is_mask(self) -> bool:
        return self.startswith("mask")


def read_json(path: Path) -> dict[str, Any]:
    try:
        values = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise BidcdError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(values, dict):
        raise BidcdError(f"{path} must hold a JSON object, not a {type(values).__name__}.")
    return values


def encode_info(info: Mapping[str, Any]) -> bytes:
    return json.dumps({**info, "version": FORMAT_VERSION}, indent=2).encode() + b"\n"


def pose_to_record(base_from_camera: Transform) -> dict[str, list[float]]:
    camera_from_base = invert(base_from_camera)
    return {
        "cam_R_w2c": camera_from_base[:3, :3].ravel().tolist(),
        "cam_t_w2c": (1000 * camera_from_base[:3, 3]).tolist(),
    }


def pose_from_record(record: Mapping[str, Any], suffix: str = "") -> Transform | None:
    """`base_from_camera`, or None if the record has no pose."""
    if f"cam_R_w2c{suffix}" not in record:
        return None
    rotation = np.array(record[f"cam_R_w2c{suffix}"], float).reshape(3, 3)
    translation = np.array(record[f"cam_t_w2c{suffix}"], float).reshape(3) / 1000
    if not np.isfinite([*rotation.ravel(), *translation]).all():
        raise ValueError("the pose is not finite")
    if not np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01) or np.linalg.det(rotation) < 0:
        raise ValueError(f"cam_R_w2c{suffix} is not a rotation matrix")
    left, _, right = np.linalg.svd(rotation)  # typed with few digits, it is only nearly a rotation
    return invert(rigid(left @ right, translation))
