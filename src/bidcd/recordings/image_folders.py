"""A folder in TUM's or Open3D's layout, as a `Recording`."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bidcd.bags.selection import spread_poses
from bidcd.config.cell import Cell
from bidcd.geometry.arrays import Transform
from bidcd.geometry.frame import Frame
from bidcd.parallel import parallel_map
from bidcd.recordings.agreement import SAMPLED_VIEWS, SampledViews
from bidcd.recordings.calibration import AppliedCalibration, UnknownMountError
from bidcd.recordings.recording import Recording
from bidcd.recordings.units import check_depth_unit
from bidcd.sampling import sample_evenly
from bidcd.scenes.image_folder import CAMERA, ImageFolder
from bidcd.scenes.info import SceneInfo

MAX_FUSED_FRAMES = 300  # a folder with more is a video, of which keyframes are enough

log = logging.getLogger(__name__)


class ImageFolderRecording(Recording):
    """A folder of images. Work that needs poses gets only the frames that have one, and of a video only keyframes."""

    def __init__(self, path: Path, given: Cell | None, needs_poses: bool) -> None:
        cell = given or Cell()
        cell.check_stream_names([CAMERA], path)
        self._folder = folder = ImageFolder(path, cell.streams.of(CAMERA))
        self.path = path
        self.layers = None
        self.info = SceneInfo()

        all_ids = list(range(len(folder.poses)))
        posed = [frame_id for frame_id in all_ids if folder.poses[frame_id] is not None]
        if not posed:
            self.why_not_fusable = self._why_no_poses()
        ids = self._fused_ids(posed) if needs_poses and posed else all_ids
        self.cameras = dict.fromkeys(ids, CAMERA)
        uncalibrated = AppliedCalibration(Cell(), {CAMERA: Cell().depth_correction(CAMERA)})
        recorded_mount = _unknown_mount if posed else None
        self.calibration = uncalibrated.overridden_by(given, path, recorded_mount, needs_poses=needs_poses)

        sampled = sample_evenly(dict.fromkeys(posed or all_ids, CAMERA), SAMPLED_VIEWS)
        views = SampledViews(self._stored_frames(sampled))
        check_depth_unit(views, folder.depth_unit_mm, path, is_assumed=folder.stated_unit_mm is None)

    def read_exact(self, ids: Sequence[int]) -> Iterator[Frame]:
        return self.read(ids)

    def stored_record(self, frame_id: int) -> dict[str, Any]:
        return {}

    def _stored_frames(self, ids: Sequence[int]) -> Iterator[Frame]:
        return parallel_map(self._folder.frame, ids)

    def _fused_ids(self, posed: list[int]) -> list[int]:
        if unposed := len(self._folder.poses) - len(posed):
            log.warning("Left out %d frames that have no pose in %s.", unposed, self._folder.pose_file)
        if len(posed) <= MAX_FUSED_FRAMES:
            return posed
        chosen = spread_poses(np.array([self._folder.poses[frame_id] for frame_id in posed]))
        log.warning("%s is a video of %d frames, so %d keyframes were taken.", self.path, len(posed), len(chosen))
        return [posed[index] for index in chosen]

    def _why_no_poses(self) -> str:
        if (file := self._folder.pose_file) is None:
            return f"The camera poses are missing: {self.path} has no groundtruth.txt, poses.txt or trajectory.log."
        return (
            f"The camera poses are missing: no stamp in {file} is near that of an image. "
            "Stamps must be in seconds or nanoseconds. If the clocks differ, give --clock-offset with the seconds to "
            "add to the images' stamps."
        )


def _unknown_mount(camera: str, parent: str) -> Transform:
    raise UnknownMountError(f"Its poses are of {camera} itself, and say nothing of '{parent}'. Correct the pose file")
