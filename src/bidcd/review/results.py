"""What `bidcd gt` puts in scene.json, as far as the reports rely on it."""

from typing import Literal, Self

from pydantic import ConfigDict

from bidcd.config.settings import Settings
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import SCENE_FILE


class _Entry(Settings):
    model_config = ConfigDict(extra="allow")


class MountError(_Entry):
    shift_mm: float
    turn_deg: float
    xyz_mm: tuple[float, float, float]
    rotation_deg: tuple[float, float, float]


class FrameMeasures(_Entry):
    agreement: float
    holes: float
    inner_holes: float
    raw_holes: float
    distance: float


class Quality(_Entry):
    verdict: Literal["failed", "suspect", "passed"]
    findings: dict[str, str]
    frame_faults: dict[int, str]
    agreement: float
    inner_holes: float
    pairs: int
    edges: int
    hand_eye: dict[str, MountError]
    frames: dict[int, FrameMeasures]


class Result(_Entry):
    method: str
    preset: str
    workspace_inferred: bool
    quality: Quality

    @classmethod
    def of(cls, scene: SceneFolder) -> Self:
        return cls.checked(scene.info, scene.path / SCENE_FILE)
