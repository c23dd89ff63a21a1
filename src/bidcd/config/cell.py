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
from bidcd.config.settings import Metres, Section
from bidcd.config.streams import Streams
from bidcd.config.viewpoints import Viewpoints
from bidcd.config.yaml_text import read_yaml, read_yaml_file
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Transform
from bidcd.geometry.depth_correction import NO_CORRECTION, DepthCorrection
from bidcd.geometry.transforms import from_rpy, look_along
from bidcd.geometry.workspace import Workspace
from bidcd.user_files import expand_home

FORMAT_VERSION = 4
# Each earlier version is named for what it added. Version 4 added `parts`.
STREAMS_VERSION = 3  # and `recording.gain`
DEPTH_TERMS_VERSION = 2
PLAIN_SCALE_VERSION = 1  # depth_correction could only be a scale

SHIPPED_CELLS = Path(__file__).parent / "cells"
# Metres from the colour imager to the middle of a D415's depth, along x. The leftmost 70 mm of its view have no depth.
DEPTH_CENTRE_OFFSET = 0.035

CameraName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")]  # it becomes a topic


class Mount(Section):
    """The pose of a camera's colour optical frame (z forward, x right) in its parent frame."""

    parent: Text
    xyz: tuple[Metres, Metres, Metres]
    rpy_deg: tuple[float, float, float]

    @property
    def parent_from_camera(self) -> Transform:
        return from_rpy(self.xyz, np.radians(self.rpy_deg))


class Camera(Section):
    """One camera of the cell, with its calibration."""

    mount: Mount
    serial: Annotated[str, StringConstraints(pattern=r"^[0-9A-Za-z]+$")] | None = None
    # Whether `mount` was measured, by `bidcd calibrate`. A real arm moves only if every camera's was.
    calibrated: bool = False
    # A plain number is a scale: measured depth times it is true depth.
    depth_correction: ScaleOrTerms = 1.0
    # In pixels of an image 1280 wide. With 64, a D415 measures from 0.27 to 0.81 m; with its own 0, only from 0.41 m.
    disparity_shift: int = Field(64, ge=0, le=512)


class Cell(Section):
    """The content of a cell file. See docs/cell-file.md."""

    # `bidcd calibrate` could not fill in a blank frame or blank cameras. Blank `parts` overrule a recording's own.
    keys_that_keep_blanks = "base_frame", "cameras", "parts"

    version: int = Field(FORMAT_VERSION, ge=1)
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
    def _migrated(cls, version: int) -> int:
        """Take a file of any earlier version as one of this version, in which it means the same."""
        if version > FORMAT_VERSION:
            raise ValueError(f"this release reads versions up to {FORMAT_VERSION}. Upgrade bidcd")
        return FORMAT_VERSION

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """Read a cell file. A relative `parts` folder starts at the file's own folder."""
        path = expand_home(path)
        cell = cls.checked(read_yaml_file(path) or {}, path)
        if cell.parts is None:
            return cell
        return cell.model_copy(update={"parts": cell.parts.found_from(path.parent)})

    @classmethod
    def from_yaml(cls, content: bytes | str, source: object) -> Self:
        """Parse a cell file's content. `source` names it in errors."""
        return cls.checked(read_yaml(content, source) or {}, source)

    def overridden_by(self, other: Self | None) -> Self:
        """Return this cell with each top-level key that `other` sets replaced whole."""
        replaced = {key: getattr(other, key) for key in other.model_fields_set} if other else {}
        return self.model_copy(update=replaced)

    def with_streams(self, values: Mapping[str, object], source: object) -> Self:
        """Return this cell with these keys of `streams` set for every camera."""
        per_camera_keys = {"cameras": {"__all__": set(values)}}  # they would overrule the new values
        kept = self.streams.model_dump(exclude=per_camera_keys, exclude_unset=True)
        streams = Streams.checked(kept | dict(values), source)
        return self.model_copy(update={"streams": streams})

    def to_values(self) -> dict[str, object]:
        """Return the cell as plain values, in the oldest version of the format that can hold it.

        It has only what was set, so that a stored cell never overrides a preset with defaults.
        """
        values = self.model_dump(mode="json", exclude={"version"}, exclude_unset=True, exclude_none=True)
        return {"version": self._oldest_version()} | values

    def _oldest_version(self) -> int:
        if self.parts:
            return FORMAT_VERSION
        if "streams" in self.model_fields_set or self.recording.gain is not None:
            return STREAMS_VERSION
        if any(isinstance(camera.depth_correction, DepthTerms) for camera in self.cameras.values()):
            return DEPTH_TERMS_VERSION
        return PLAIN_SCALE_VERSION

    def to_yaml(self) -> str:
        text = io.StringIO()
        YAML().dump(self.to_values(), text)
        return text.getvalue()

    def depth_correction(self, camera: str) -> DepthCorrection:
        """Look up the correction of a camera's depth. A camera that the cell does not list has none."""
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
        """The pose of the frame that viewpoints place. It lies midway between the wrist cameras' depth images."""
        poses = [camera.mount.parent_from_camera for camera in self.wrist_cameras.values()]
        mean_pose = np.mean(poses or [np.eye(4)], axis=0)
        right, _, forward, position = mean_pose[:3].T
        return look_along(position + DEPTH_CENTRE_OFFSET * right, forward)


def default_cell() -> Cell:
    """Load the shipped cell of a Panda with two D415s on its wrist, over a table."""
    return Cell.load(SHIPPED_CELLS / "panda.yaml")
