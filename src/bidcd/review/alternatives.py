"""A scene's alternative: the result of fusing the same input with the other preset."""

from pathlib import Path

from bidcd.config.groundtruth import Preset
from bidcd.scenes.info import SceneInfo

ALTERNATIVES_FOLDER = ".alternatives"  # in the dataset. It is hidden, so that no command takes it for scenes


def alternative_path(scene: Path) -> Path:
    scene = scene.resolve()
    return scene.parent / ALTERNATIVES_FOLDER / scene.name


def other_preset(info: SceneInfo) -> Preset:
    return "lenient" if info.preset == "strict" else "strict"


def is_alternative(other: SceneInfo, info: SceneInfo) -> bool:
    """Tell whether two results differ in their preset alone. They no longer do once one is fused from other data."""
    if not (other.request and info.request) or other.preset == info.preset:
        return False
    may_differ = {"preset", "method_version"}
    is_same_request = other.request.model_dump(exclude=may_differ) == info.request.model_dump(exclude=may_differ)
    return other.source == info.source and is_same_request
