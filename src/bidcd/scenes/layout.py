"""The names of a scene folder's files and layers."""

from enum import IntEnum, StrEnum
from pathlib import Path

FORMAT_VERSION = 3
NO_KNOWN_PARTS_VERSION = 2  # a scene that has nothing to do with CAD models is still stored as this
ID_DIGITS = 6  # in the name of a frame's image
MM_PER_UNIT = 0.1  # of the depth images that bidcd writes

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
    return Path(layer, f"{frame_id:0{ID_DIGITS}d}.png")


def instance_mask_name(folder: str, frame_id: int, instance: int) -> Path:
    """Return where BOP keeps a frame's mask of one placed part, relative to the scene."""
    return Path(folder, f"{frame_id:0{ID_DIGITS}d}_{instance:0{ID_DIGITS}d}.png")
