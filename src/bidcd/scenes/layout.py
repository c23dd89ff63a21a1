"""The names and records that make up a scene folder."""

import json
from collections.abc import Mapping
from enum import IntEnum, StrEnum
from pathlib import Path
from typing import Any

import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.transforms import invert, rigid

FORMAT_VERSION = 3
NO_KNOWN_PARTS_VERSION = 2  # it holds every scene that has nothing to do with CAD models
MM_PER_UNIT = 0.1

CAMERAS_FILE = "scene_camera.json"
TRUE_CAMERAS_FILE = "scene_camera_true.json"
SCENE_FILE = "scene.json"
MESH_FILE = "mesh.ply"
REPORT_FILE = "report.html"
MANIFEST_FILE = "written.json"
POSES_FILE = "scene_gt.json"
VISIBILITY_FILE = "scene_gt_info.json"
WHOLE_MASKS, VISIBLE_MASKS = "mask", "mask_visib"
ANNOTATIONS = POSES_FILE, VISIBILITY_FILE, WHOLE_MASKS, VISIBLE_MASKS
MODELS_FOLDER = "models"  # in the dataset, beside its scenes
KEPT_FOLDER = "kept"  # for files of the user's that had to make way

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
    MASK_PARTS = "mask_parts"  # as `bidcd gt` found them; mask_objects is the known truth
    MASK_CAD = "mask_cad"  # where depth_gt shows a placed CAD model
    GT_SUPPORT = "gt_support"
    CONFIDENCE = "confidence"  # of completed depth, 0–255

    @property
    def is_depth(self) -> bool:
        return self.startswith("depth")

    @property
    def is_mask(self) -> bool:
        return self.startswith("mask")


class TruthSource(IntEnum):
    """Where a pixel of depth_gt comes from."""

    NONE = 0
    INFERRED = 1  # from silhouettes, or filled in
    MEASURED = 2
    CAD = 3


FUSION_LAYERS = (
    Layer.DEPTH_CLEAN,
    Layer.DEPTH_GT,
    Layer.MASK_WORKSPACE,
    Layer.MASK_PARTS,
    Layer.MASK_CAD,
    Layer.GT_SUPPORT,
)
COMPLETION_LAYERS = Layer.DEPTH_COMPLETED, Layer.CONFIDENCE


def image_name(layer: Layer, frame_id: int) -> Path:
    """Return where bidcd writes a frame's image, relative to the scene."""
    return Path(layer, f"{frame_id:06d}.png")


def instance_mask_name(folder: str, frame_id: int, instance: int) -> Path:
    """Return where BOP keeps a frame's mask of one placed part, relative to the scene."""
    return Path(folder, f"{frame_id:06d}_{instance:06d}.png")


def read_json(path: Path) -> dict[str, Any]:
    try:
        values = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise BidcdError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(values, dict):
        raise BidcdError(f"{path} must hold a JSON object, not a {type(values).__name__}.")
    return values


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
    return invert(nearest_rigid(rotation, translation, f"cam_R_w2c{suffix}"))


def nearest_rigid(rotation: Array, translation: Array, name: str) -> Transform:
    """Make a transform from numbers in a file. Raises a ValueError with that `name` if the rotation is not one."""
    if not np.isfinite([*rotation.ravel(), *translation]).all():
        raise ValueError("the pose is not finite")
    if not np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01) or np.linalg.det(rotation) < 0:
        raise ValueError(f"{name} is not a rotation matrix")
    left, _, right = np.linalg.svd(rotation)  # typed with few digits, it is only nearly a rotation
    return rigid(left @ right, translation)
