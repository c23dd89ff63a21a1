"""Folders of colour and depth images in the layouts of TUM RGB-D and of Open3D."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bidcd.config.streams import CameraStreams
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.frame import Frame
from bidcd.messages.matching import MAX_RECORDED_GAP_NS, match_stamps
from bidcd.scenes import images
from bidcd.scenes.folder_camera import read_camera_matrix, read_depth_unit
from bidcd.scenes.layout import Layer
from bidcd.scenes.text_tables import parse_number, read_table
from bidcd.scenes.trajectories import StampedPoses, read_json_trajectory, read_log, to_nanoseconds

CAMERA = "camera"
COLOUR_FOLDERS = "rgb", "color", "image"
DEPTH_FOLDER = "depth"
COLOUR_LIST, DEPTH_LIST = "rgb.txt", "depth.txt"
TUM_UNIT_MM, OPEN3D_UNIT_MM = 0.2, 1.0
POSE_WORDS = "groundtruth", "traj", "pose", "odometry"  # in the name of a pose file, the most trusted first
POSE_SUFFIXES = ".txt", ".csv", ".tsv", ".log", ".json"
OPEN3D_RESULTS = "scene"  # where its reconstruction system puts trajectory.log

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Shot:
    colour: Path
    depth: Path
    stamp_ns: int  # or a frame number, as if it were seconds


class ImageFolder:
    """One camera's frames, numbered from 0. Depth must be aligned to colour."""

    def __init__(self, path: Path, given: CameraStreams) -> None:
        self.path = path
        is_tum = _has_lists(path)
        self._shots = _listed_shots(path) if is_tum else _named_shots(path)
        self._matrix = read_camera_matrix(path, given)
        self.stated_unit_mm = given.depth_unit_mm or read_depth_unit(path)
        self.depth_unit_mm = self.stated_unit_mm or (TUM_UNIT_MM if is_tum else OPEN3D_UNIT_MM)
        self.pose_file = _find_pose_file(path)
        self.poses = self._read_poses(round(given.clock_offset * 1e9))

    @staticmethod
    def is_at(path: Path) -> bool:
        return _has_lists(path) or ((path / DEPTH_FOLDER).is_dir() and _colour_folder(path) is not None)

    def frame(self, frame_id: int) -> Frame:
        shot = self._shots[frame_id]
        rgb = images.read(Layer.RGB, shot.colour, 1)
        depth = images.read(Layer.DEPTH, shot.depth, self.depth_unit_mm)
        intrinsics = Intrinsics.from_matrix(self._matrix, rgb.shape[1], rgb.shape[0])
        if not (0.3 < intrinsics.cx / intrinsics.width < 0.7 and 0.3 < intrinsics.cy / intrinsics.height < 0.7):
            raise BidcdError(f"The intrinsics of {self.path} are for images of another size: {intrinsics}.")
        return Frame(frame_id, rgb, depth, intrinsics, self.poses[frame_id], CAMERA, shot.stamp_ns)

    def _read_poses(self, clock_offset_ns: int) -> Sequence[Transform | None]:
        file = self.pose_file
        if file is None:
            return [None] * len(self._shots)
        if read_in_order := {".log": read_log, ".json": read_json_trajectory}.get(file.suffix.lower()):
            if len(poses := read_in_order(file)) != len(self._shots):
                raise BidcdError(f"{file} has {len(poses)} poses for {len(self._shots)} frames. It needs one for each.")
            return poses
        trajectory = StampedPoses(file)
        return [trajectory.at(shot.stamp_ns + clock_offset_ns) for shot in self._shots]


def _has_lists(path: Path) -> bool:
    return (path / COLOUR_LIST).is_file() and (path / DEPTH_LIST).is_file()


def _colour_folder(path: Path) -> Path | None:
    return next((path / name for name in COLOUR_FOLDERS if (path / name).is_dir()), None)


def _listed_shots(path: Path) -> list[_Shot]:
    return _paired(_read_list(path / COLOUR_LIST), _read_list(path / DEPTH_LIST), path)


def _read_list(path: Path) -> dict[int, Path]:
    """Read the image files by stamp."""
    files: dict[int, Path] = {}
    for row in read_table(path).rows:
        file = path.parent / " ".join(row.fields[1:]).replace("\\", "/")
        if not file.is_file():
            raise row.error(f"{file} is missing. Each line needs a stamp and an image file")
        if files.setdefault(to_nanoseconds(row.number(0)), file) != file:
            raise row.error(f"an earlier line has another image for the stamp {row.fields[0]}")
    return files


def _named_shots(path: Path) -> list[_Shot]:
    colours, depths = (_numbered(folder) for folder in (_colour_folder(path) or path, path / DEPTH_FOLDER))
    return _paired(colours, depths, path)


def _numbered(folder: Path) -> dict[int, Path]:
    """Find the images by the last number in their names, which is a stamp or a count."""
    files: dict[int, Path] = {}
    for file in sorted(folder.glob("[!.]*")):
        numbers = re.findall(r"\d+(?:\.\d+)?", file.stem)
        if file.suffix.lower() not in images.SUFFIXES or not numbers or (number := parse_number(numbers[-1])) is None:
            continue
        if (rival := files.setdefault(to_nanoseconds(number), file)) != file:
            raise BidcdError(f"{rival} and {file.name} end in the same number. Give each frame its own.")
    if not files:
        raise BidcdError(f"{folder} has no PNG or JPEG image with a number or a stamp in its name.")
    return files


def _paired(colours: dict[int, Path], depths: dict[int, Path], path: Path) -> list[_Shot]:
    matches = match_stamps([colours, depths], MAX_RECORDED_GAP_NS)
    if not matches:
        raise BidcdError(f"In {path}, no colour image has the number or the stamp of a depth image.")
    if unpaired := len(colours) + len(depths) - 2 * len(matches):
        log.warning("%s: left out %d images that have no colour or depth partner.", path, unpaired)
    return [_Shot(colours[colour_ns], depths[depth_ns], depth_ns) for colour_ns, depth_ns in matches]


def _find_pose_file(path: Path) -> Path | None:
    files = sorted([*path.glob("[!.]*"), *path.glob(f"{OPEN3D_RESULTS}/*.log")])
    files = [file for file in files if file.suffix.lower() in POSE_SUFFIXES and file.is_file()]
    for word in POSE_WORDS:
        found = [file for file in files if word in file.stem.lower().replace("_", "")]
        if len(found) > 1:
            raise BidcdError(f"{found[0]} and {found[1]} could both hold the poses. Move one away.")
        if found:
            return found[0]
    return None
