"""Opening a bag or a scene folder as a `Recording`."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from bidcd.bags.bag import Exposures
from bidcd.bags.index import BagIndex
from bidcd.bags.storage import Storage, is_bag
from bidcd.config.cell import Cell
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Transform
from bidcd.geometry.frame import Frame
from bidcd.parallel import parallel_map
from bidcd.recordings.calibration import AppliedCalibration, UnknownMountError
from bidcd.recordings.checked_bag import CheckedBag, open_bag
from bidcd.recordings.finding import open_scene, recordings_inside
from bidcd.recordings.image_folders import ImageFolderRecording
from bidcd.recordings.recording import Recording
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.image_folder import ImageFolder
from bidcd.scenes.info import SceneInfo
from bidcd.scenes.layout import Layer

TRUTH_FOLDER = "truth"  # in a simulated bag: a scene folder with only the true layers

log = logging.getLogger(__name__)


def open_recording(
    path: Path | str, cell: Cell | None = None, *, exposures: Exposures = "averaged", needs_poses: bool = True
) -> Recording:
    """Open a bag, a scene folder, a published scene, or a folder in TUM's or Open3D's layout.

    What `cell` sets takes the place of what was stored with the recording. `exposures` says what a bag's frames are:
    the "averaged" depth of each stop, a "single" image of each stop, or "every" image. Work that makes no use of poses
    sets `needs_poses` to false, and is then not refused for poses or mounts that are faulty. In place of averaged
    stops, it gets every image of a bag whose cameras do not go from stop to stop.
    """
    path = Path(path)
    if not path.exists():
        raise BidcdError(f"{path} does not exist.")
    recording: Recording
    if (scene := open_scene(path)) is not None:
        recording = _FolderRecording(scene, cell, needs_poses)
    elif is_bag(path):
        checked = open_bag(BagIndex(Storage(path)), cell, exposures=exposures, needs_poses=needs_poses)
        recording = _BagRecording(checked, cell, needs_poses)
    elif ImageFolder.is_at(path):
        recording = ImageFolderRecording(path, cell, needs_poses)
    elif inside := recordings_inside(path):
        raise BidcdError(f"{path} is not one recording, but holds {len(inside)}. Name one, such as {inside[0]}.")
    else:
        raise BidcdError(
            f"{path} is neither a bag (.mcap, .db3 or .bag) nor a scene folder (scene_camera.json) "
            "nor a folder of images (depth/ beside rgb/, color/ or image/)."
        )
    if not len(recording):
        raise BidcdError(f"{path} holds no frames.")
    return recording


class _FolderRecording(Recording):
    def __init__(self, scene: SceneFolder, given: Cell | None, needs_poses: bool) -> None:
        self._scene = self.layers = scene
        self.path, self.cameras, self.info = scene.path, scene.cameras, scene.info
        stored_cell = scene.cell or Cell()
        if given and "streams" in given.model_fields_set and given.streams != stored_cell.streams:
            log.warning("%s keeps its own depth unit, intrinsics and poses: `streams` is not for scenes.", self.path)
        corrections = {camera: scene.depth_correction(camera) for camera in self.cameras.values()}
        is_posed = all(record.base_from_camera is not None for record in scene.records.values())
        self.calibration = AppliedCalibration(stored_cell, corrections).overridden_by(
            given, self.path, self._recorded_mount if is_posed else None, needs_poses=needs_poses
        )

    def read_exact(self, ids: Sequence[int]) -> Iterator[Frame]:
        if self.truth is None:
            return self.read(ids)
        return parallel_map(lambda frame_id: self._scene.stored_frame(frame_id, Layer.DEPTH_TRUE), ids)

    def stored_record(self, frame_id: int) -> dict[str, Any]:
        return dict(self._scene.records[frame_id].values)

    def _stored_frames(self, ids: Sequence[int]) -> Iterator[Frame]:
        return parallel_map(self._scene.stored_frame, ids)

    def _reported_pose(self, frame: Frame) -> Transform:
        kinematic = self._scene.records[frame.id].kinematic_base_from_camera
        return frame.pose if kinematic is None else kinematic

    def _recorded_mount(self, camera: str, parent: str) -> Transform:
        recorded = self._scene.cell.cameras.get(camera) if self._scene.cell else None
        if recorded is None:
            raise UnknownMountError(
                f"Its scene.json does not say which mount the poses of {camera} were made with. "
                "Put that cell under `cell` in scene.json"
            )
        if recorded.mount.parent != parent:
            raise UnknownMountError(
                f"{camera} was recorded on '{recorded.mount.parent}', but the cell mounts it on '{parent}'. "
                "Give its mount in the recorded frame"
            )
        return recorded.mount.parent_from_camera


class _BagRecording(Recording):
    def __init__(self, checked: CheckedBag, given: Cell | None, needs_poses: bool) -> None:
        self._bag = bag = checked.bag
        self.path = bag.path
        self.info = SceneInfo()
        self.why_not_fusable = checked.why_not_fusable
        self.cameras = {frame_id: burst[0].camera for frame_id, burst in enumerate(bag.bursts)}
        self.layers = self._simulated_truth()
        cell = bag.cell or Cell()
        corrections = {camera: cell.depth_correction(camera) for camera in self.cameras.values()}
        self.calibration = AppliedCalibration(cell, corrections).overridden_by(
            given, self.path, self._recorded_mount if bag.base_frame else None, needs_poses=needs_poses
        )

    def read_exact(self, ids: Sequence[int]) -> Iterator[Frame]:
        if (truth := self.truth) is None:
            raise BidcdError(f"{self.path} is a bag without exact depth. Synthetic depth comes as a scene folder.")
        return (frame.with_depth(truth.read(Layer.DEPTH_TRUE, frame.id)) for frame in self.read(ids))

    def stored_record(self, frame_id: int) -> dict[str, Any]:
        return {}

    def _stored_frames(self, ids: Sequence[int]) -> Iterator[Frame]:
        return self._bag.read(ids)

    def _simulated_truth(self) -> SceneFolder | None:
        """Open a simulated bag's truth, if it has any, under the ids of the bag's frames."""
        if not SceneFolder.is_at(self.path / TRUTH_FOLDER):
            return None
        truth = SceneFolder(self.path / TRUTH_FOLDER)
        # By camera and stamp, since a bag that has lost a view numbers its frames differently.
        truth_ids = {(record.camera, record.stamp_ns): truth_id for truth_id, record in truth.records.items()}
        matches = {
            frame_id: truth_ids[exposure.camera, exposure.depth_ns]
            for frame_id, exposures in enumerate(self._bag.frame_exposures)
            for exposure in exposures
            if (exposure.camera, exposure.depth_ns) in truth_ids
        }
        return truth.renumbered(matches)

    def _recorded_mount(self, camera: str, parent: str) -> Transform:
        tree, optical_frame = self._bag.tree, self._bag.posed_frame(camera)
        if not tree.connects(parent, optical_frame) or tree.moving_links(parent, optical_frame):
            raise UnknownMountError(
                f"The cell mounts {camera} on '{parent}', but in tf it is not fixed to that frame. "
                f"Name the one that carries it, from: {', '.join(tree.ancestry(optical_frame)[1:])}"
            )
        stamp_ns = next(burst[0].depth_ns for burst in self._bag.bursts if burst[0].camera == camera)
        return tree.lookup(parent, optical_frame, stamp_ns)
