"""The cell file: one description of the robot, cameras and workspace for every command and node."""

import io
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import Field, StringConstraints, field_validator
from ruamel.yaml import YAML

from bidcd.config.depth_terms import DepthTerms, ScaleOrTerms
from bidcd.config.groundtruth import GroundTruthSettings
from bidcd.config.parts import FolderOrPath
from bidcd.config.recording import RecordingSettings
from bidcd.config.robot import Box, Robot, Text
from bidcd.config.settings import Metres, Settings
from bidcd.config.streams import Streams
from bidcd.config.viewpoints import Viewpoints
from bidcd.config.yaml_text import read_yaml
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Transform
from bidcd.geometry.depth_correction import NO_CORRECTION, DepthCorrection
from bidcd.geometry.transforms import from_rpy, look_along
from bidcd.geometry.workspace import Workspace

FORMAT_VERSION = 4
STREAMS_VERSION = 3  # it had no `parts`
DEPTH_TERMS_VERSION = 2  # it had no `streams` or `recording.gain`
PLAIN_SCALE_VERSION = 1  # its depth_correction could only be a scale
SHIPPED_CELLS = Path(__file__).parent / "cells"
DEPTH_CENTRE = 0.035  # right of the colour imager: a D415 has no depth in the leftmost 70 mm of what that sees

CameraName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")]  # it becomes a topic


class Mount(Settings):
    """The pose of a camera's colour optical frame (z forward, x right) in its parent frame."""

    parent: Text
    xyz: tuple[Metres, Metres, Metres]
    rpy_deg: tuple[float, float, float]

    @property
    def parent_from_camera(self) -> Transform:
        return from_rpy(self.xyz, np.radians(self.rpy_deg))


class Camera(Settings):
    mount: Mount
    serial: Annotated[str, StringConstraints(pattern=r"^[0-9A-Za-z]+$")] | None = None
    # Whether `mount` was measured, by `bidcd calibrate`. A real arm moves only if every camera's was.
    calibrated: bool = False
    # A plain number is a scale: measured depth times it is true depth.
    depth_correction: ScaleOrTerms = 1.0
    # For an image 1280 wide, where 64 gives a D415 0.27–0.81 m. Its default of 0 is blind nearer than 0.41 m.
    disparity_shift: int = Field(64, ge=0, le=512)


class Cell(Settings):
    version: int = Field(FORMAT_VERSION, ge=1, le=FORMAT_VERSION)
    base_frame: Text | None = None
    workspace: Workspace | None = None
    robot: Robot | None = None
    obstacles: dict[str, Box] = Field(default_factory=dict)
    cameras: dict[CameraName, Camera] = Field(default_factory=dict)
    streams: Streams = Streams()
    viewpoints: Viewpoints = Viewpoints()
    recording: RecordingSettings = RecordingSettings()
    groundtruth: GroundTruthSettings = GroundTruthSettings()
    parts: FolderOrPath = None

    @field_validator("version")
    @classmethod
    def _migrated(cls, _: int) -> int:
        """A file of an earlier version means the same in this one."""
        return FORMAT_VERSION

    @classmethod
    def load(cls, path: Path | str) -> Self:
        cell = cls.from_yaml(Path(path).read_bytes(), path)
        return cell.model_copy(update={"parts": cell.parts.found_from(Path(path).parent)}) if cell.parts else cell

    @classmethod
    def from_yaml(cls, content: bytes | str, source: object) -> Self:
        return cls.checked(read_yaml(content, source) or {}, source)

    def overridden_by(self, other: Self | None) -> Self:
        """By each top-level key that `other` sets."""
        return self.model_copy(update={key: getattr(other, key) for key in other.model_fields_set} if other else {})

    def with_streams(self, values: Mapping[str, object], source: object) -> Self:
        """Return this cell with these keys of `streams` set for every camera."""
        replaced = {"cameras": {"__all__": set(values)}}
        kept = self.streams.model_dump(exclude=replaced, exclude_unset=True)
        return self.model_copy(update={"streams": Streams.checked(kept | dict(values), source)})

    def to_values(self) -> dict[str, object]:
        """The cell as plain values, in the oldest version of the format that can hold it.

        It has only what was set, so that a stored cell never overrides a preset with defaults.
        """
        has_terms = any(isinstance(camera.depth_correction, DepthTerms) for camera in self.cameras.values())
        version = DEPTH_TERMS_VERSION if has_terms else PLAIN_SCALE_VERSION
        values = self.model_dump(mode="json", exclude={"version"}, exclude_unset=True, exclude_none=True)
        if "streams" in values or self.recording.gain is not None:
            version = STREAMS_VERSION
        if self.parts:
            version = FORMAT_VERSION
        return {"version": version} | values

    def to_yaml(self) -> str:
        text = io.StringIO()
        YAML().dump(self.to_values(), text)
        return text.getvalue()

    def depth_correction(self, camera: str) -> DepthCorrection:
        """What turns this camera's readings into true depth. A camera that the cell does not list has none."""
        if camera not in self.cameras:
            return NO_CORRECTION
        given = self.cameras[camera].depth_correction
        return given.correction if isinstance(given, DepthTerms) else DepthCorrection(scale=given)

    def check_stream_names(self, recorded: Collection[str], source: object) -> None:
        """Raise if `streams` names a camera that is neither among the recorded ones nor in this cell."""
        if unknown := sorted(set(self.streams.cameras) - {*recorded, *self.cameras}):
            raise BidcdError(
                f"The cell's streams.cameras names {', '.join(unknown)}, but {source} has {', '.join(recorded)}."
            )

    @property
    def wrist_cameras(self) -> dict[str, Camera]:
        """The cameras that move: those that are not mounted on the base frame."""
        return {name: camera for name, camera in self.cameras.items() if camera.mount.parent != self.base_frame}

    @property
    def flange_from_rig(self) -> Transform:
        """The frame that viewpoints place: midway between the wrist cameras' depth, along their mean axis."""
        poses = [camera.mount.parent_from_camera for camera in self.wrist_cameras.values()]
        mean = np.mean(poses or [np.eye(4)], axis=0)
        return look_along(mean[:3, 3] + DEPTH_CENTRE * mean[:3, 0], mean[:3, 2])


def default_cell() -> Cell:
    """A Panda with two D415s on its wrist, over a table."""
    return Cell.load(SHIPPED_CELLS / "panda.yaml")
