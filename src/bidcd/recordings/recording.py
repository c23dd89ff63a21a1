"""The one interface to recorded frames."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bidcd.config.cell import Cell
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Transform
from bidcd.geometry.frame import Frame
from bidcd.recordings.calibration import AppliedCalibration
from bidcd.recordings.finding import recording_name
from bidcd.sampling import sample_evenly, sample_every
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.info import SceneInfo


class Recording(ABC):
    """The frames of a bag or a scene folder, with depth corrected. It is read anew each time that it is iterated."""

    path: Path
    cameras: dict[int, str]  # each frame's camera, by id and in order
    calibration: AppliedCalibration
    layers: SceneFolder | None  # the images that are stored for the frames, such as their truth
    info: SceneInfo  # what was stored about the frames
    why_not_fusable: str | None = None  # if the frames are known not to be posed views of one still scene

    @property
    def name(self) -> str:
        return recording_name(self.path)

    @property
    def cell(self) -> Cell:
        """The stored cell, under whatever a given one sets."""
        return self.calibration.cell

    @property
    def truth(self) -> SceneFolder | None:
        """The layers, if exact depth is among them."""
        return self.layers.truth if self.layers else None

    @property
    def ids(self) -> list[int]:
        return list(self.cameras)

    @property
    def usable_ids(self) -> list[int]:
        """The frames that neither the quality check nor a person turned down."""
        return self.layers.usable_ids if self.layers else self.ids

    def spread_ids(self, count: int) -> list[int]:
        """Choose up to `count` frames from first to last, shared among the cameras."""
        return sample_evenly(self.cameras, count)

    def every_usable(self, step: int) -> list[int]:
        """Choose every `step`th usable frame of each camera."""
        return sample_every({frame_id: self.cameras[frame_id] for frame_id in self.usable_ids}, step)

    def __len__(self) -> int:
        return len(self.cameras)

    def __iter__(self) -> Iterator[Frame]:
        return self.read(self.ids)

    def read(self, ids: Sequence[int]) -> Iterator[Frame]:
        """Read these frames, in this order, without decoding the others."""
        return map(self._calibrated, self._stored_frames(ids))

    @abstractmethod
    def read_exact(self, ids: Sequence[int]) -> Iterator[Frame]:
        """Read synthetic frames with their exact depth: the truth, or else a scene folder's depth, as in BOP."""

    @abstractmethod
    def stored_record(self, frame_id: int) -> dict[str, Any]:
        """Return the frame's entry in scene_camera.json, which is empty if it has none."""

    def require_depth(self, has_depth: Iterable[bool]) -> None:
        """Go through all of `has_depth`, one for each frame, and raise if none is true."""
        if not sum(has_depth):
            raise BidcdError(f"No frame of {self.path} has any depth. Is the scene within the camera's range?")

    @abstractmethod
    def _stored_frames(self, ids: Sequence[int]) -> Iterator[Frame]:
        """Read frames with the depth and the poses that were stored."""

    def _reported_pose(self, frame: Frame) -> Transform:
        """Return the `base_from_camera` that follows from the recorded mount, before any registration."""
        return frame.pose

    def _calibrated(self, frame: Frame) -> Frame:
        if (change := self.calibration.mount_changes.get(frame.camera)) is not None:
            frame = replace(frame, base_from_camera=self._reported_pose(frame) @ change)
        return frame.corrected(self.calibration.depth_corrections[frame.camera])
