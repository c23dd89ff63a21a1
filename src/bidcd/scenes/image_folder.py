"""Folders of colour and depth images in the layouts of TUM RGB-D and of Open3D."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from bidcd.config.streams import CameraStreams
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Transform
from bidcd.geometry.frame import Frame
from bidcd.scenes import images
from bidcd.scenes.folder_camera import read_camera, read_depth_unit
from bidcd.scenes.image_pairs import find_pairs, image_folders, image_lists, numbers_in_name
from bidcd.scenes.layout import Layer
from bidcd.scenes.trajectories import StampedPoses, read_json_trajectory, read_log
from bidcd.user_files import files_ending_in

CAMERA = "camera"
TUM_UNIT_MM = 0.2
OPEN3D_UNIT_MM = 1.0
POSE_WORDS = "groundtruth", "traj", "pose", "odometry"  # in the name of a pose file, the most trusted first
POSE_SUFFIXES = ".txt", ".csv", ".tsv", ".log", ".json"
UNSTAMPED_READERS = {".log": read_log, ".json": read_json_trajectory}  # these files have one pose for each frame
OPEN3D_RESULTS = "scene"  # where its reconstruction system puts trajectory.log


class ImageFolder:
    """One camera's frames, numbered from 0. Depth must be aligned to colour."""

    def __init__(self, path: Path, given: CameraStreams) -> None:
        self.path = path
        self._pairs = find_pairs(path)
        self._camera = read_camera(path, given)
        self.stated_unit_mm = given.depth_unit_mm or read_depth_unit(path)
        usual_unit_mm = TUM_UNIT_MM if image_lists(path) else OPEN3D_UNIT_MM
        self.depth_unit_mm = self.stated_unit_mm or usual_unit_mm
        self.pose_file = _find_pose_file(path)
        self.poses = self._read_poses(clock_offset_ns=round(given.clock_offset * 1e9))

    @staticmethod
    def is_at(path: Path) -> bool:
        return bool(image_lists(path) or image_folders(path))

    def frame(self, frame_id: int) -> Frame:
        pair = self._pairs[frame_id]
        rgb = images.read(Layer.RGB, pair.colour)
        depth = images.read(Layer.DEPTH, pair.depth, self.depth_unit_mm)
        height, width = rgb.shape[:2]
        intrinsics = self._camera.intrinsics(width, height)
        return Frame(frame_id, rgb, depth, intrinsics, self.poses[frame_id], CAMERA, pair.stamp_ns)

    def _read_poses(self, clock_offset_ns: int) -> Sequence[Transform | None]:
        file = self.pose_file
        if file is None:
            return [None] * len(self._pairs)
        read_unstamped = UNSTAMPED_READERS.get(file.suffix.lower())
        if read_unstamped is None:
            trajectory = StampedPoses(file)
            return [trajectory.at(pair.stamp_ns + clock_offset_ns) for pair in self._pairs]

        poses = read_unstamped(file)
        if len(poses) != len(self._pairs):
            raise BidcdError(f"{file} has {len(poses)} poses for {len(self._pairs)} frames. It needs one for each.")
        if not image_lists(self.path):
            self._require_clear_order()
        return poses

    def _require_clear_order(self) -> None:
        """Refuse names such as 12-30-59 and 12-31-02, whose last numbers would give the poses to the wrong frames."""
        for first, second in pairwise(pair.depth for pair in self._pairs):
            if numbers_in_name(first) > numbers_in_name(second):
                raise BidcdError(
                    f"It is not clear whether {first} or {second.name} comes first, and {self.pose_file} has its poses "
                    "in order. Give each image a name with only one number, such as 000001.png."
                )


def _find_pose_file(path: Path) -> Path | None:
    files = files_ending_in(path, POSE_SUFFIXES) + files_ending_in(path / OPEN3D_RESULTS, (".log",))
    for word in POSE_WORDS:
        found = [file for file in files if word in _letters(file.stem) and file.is_file()]
        if len(found) > 1:
            raise BidcdError(f"{found[0]} and {found[1]} could both hold the poses. Move one away.")
        if found:
            return found[0]
    return None


def _letters(name: str) -> str:
    """Reduce a name to its letters in lower case, so that "Ground Truth" is "groundtruth"."""
    return "".join(filter(str.isalpha, name.lower()))
