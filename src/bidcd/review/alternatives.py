"""Where a scene's other result waits: the same input, fused with the other preset."""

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
    """Whether two results differ in their preset alone. They no longer do once one is fused from other data."""
    if not (other.request and info.request) or other.preset == info.preset:
        return False
    request, other_request = (
        one.model_dump(exclude={"preset", "method_version"}) for one in (info.request, other.request)
    )
    return other.source == info.source and other_request == request
