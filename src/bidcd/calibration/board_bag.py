"""Reading a bag of the board."""

from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path

from bidcd.bags.bag import Bag
from bidcd.bags.storage import storage_files
from bidcd.calibration.arm_link import find_arm_end, moving_joints
from bidcd.calibration.board import Board
from bidcd.calibration.detection import BoardDetection, detect_board
from bidcd.config.cell import Cell
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Transform
from bidcd.geometry.frame import Frame
from bidcd.messages import topics
from bidcd.parallel import parallel_map
from bidcd.progress import Progress, silent
from bidcd.recordings import TRUTH_FOLDER
from bidcd.sampling import sample_evenly

SPREAD_FRAMES = 12


class BoardBag(Bag):
    """A bag whose frames have the pose of the end of the arm, so that tf need not know where the cameras are.

    What `cell` sets takes the place of what was stored with the recording. `flange` is the link that carries the board,
    or any camera that the cell lacks.
    """

    def __init__(self, path: Path, cell: Cell | None = None, flange: str | None = None) -> None:
        if not (path.exists() and storage_files(path)):
            raise BidcdError(f"{path} is not a bag (.mcap or .db3 files).")
        self._given = cell or Cell()
        self._flange = flange
        super().__init__(path, self._given.base_frame, streams=self._given.streams)
        if self.base_frame is None:
            raise BidcdError(f"{path} has no tf, so the arm's poses are unknown. Record /tf and /tf_static too.")
        self._check_serials()
        if self.motion == "sweep":
            raise BidcdError(f"In {path} the arm never stands still. Hold it for a second at each view of the board.")

    @property
    def settings(self) -> Cell:
        """The stored cell, under whatever the given one sets."""
        return (self.cell or Cell()).overridden_by(self._given)

    @cached_property
    def listed_parents(self) -> dict[str, str | None]:
        """Each camera's parent by the cell: a link of the arm, the base frame for any other, or None if unlisted."""
        unlisted = dict.fromkeys(self.cameras)
        fixed = dict.fromkeys(self._mount_parents, self.base_frame)
        return unlisted | fixed | self._arm_parents

    @cached_property
    def arm_link(self) -> str:
        """The link that carries the cameras or the board."""
        named = set(self._arm_parents.values())
        unlisted_cameras = self.cameras.keys() - self._mount_parents.keys()
        if self._flange and (not named or unlisted_cameras):
            named.add(self._require_in_tf(self._flange, "--flange is"))
        if len(named) > 1:
            raise BidcdError(
                f"All cameras on the arm must be on one link, but their parents are {', '.join(sorted(named))}."
            )
        if named:
            return named.pop()
        robot, base_frame = self.settings.robot, self.settings.base_frame
        if robot and moving_joints(self.tree, robot.flange, base_frame):
            return robot.flange
        # If nothing moves, any frame will do: there is then one pose, which is refused as too few.
        optical_frames = list(self.optical_frames.values())
        return find_arm_end(self.tree, base_frame, optical_frames) or base_frame or optical_frames[0]

    def posed_frame(self, camera: str) -> str:
        return self.arm_link

    def check_link_is_named(self, camera: str) -> None:
        """Raise unless the user chose the link for this camera's mount. tf has several that move as one."""
        if not (self._flange or camera in self._arm_parents):
            listed = ", ".join(self.settings.cameras) or "none"
            cause = "has it fixed" if camera in self._mount_parents else f"lists {listed}"
            raise BidcdError(
                f"In {self.path}, {camera} rides on the arm, but the cell {cause}. Give a cell file that mounts it "
                f"there, or name the link that carries it with --flange. tf has: {', '.join(self.tree.frames)}."
            )

    def spread_frames(self) -> Iterator[Frame]:
        """Read a few frames, from all cameras and all parts of the recording."""
        cameras = {index: burst[0].camera for index, burst in enumerate(self.bursts)}
        return self.read(sorted(sample_evenly(cameras, SPREAD_FRAMES)))

    def detections(self, board: Board, progress: Progress = silent) -> list[BoardDetection]:
        """Look for the board in every frame."""
        results = parallel_map(partial(detect_board, board=board), self)
        return [detection for detection in progress(results, "Finding the board", len(self)) if detection]

    def driver_link(self, camera: str) -> tuple[str, Transform] | None:
        """Find the root of the camera driver's own tf frames: its name and `camera_from_link`, if the bag has it."""
        optical_frame = self.optical_frames[camera]
        link = topics.link_frame(optical_frame.removesuffix("_color_optical_frame"))
        if link not in self.tree.ancestry(optical_frame):
            return None
        middle_ns = self.bursts[len(self) // 2][0].depth_ns
        return link, self.tree.lookup(optical_frame, link, middle_ns)

    @cached_property
    def _mount_parents(self) -> dict[str, str]:
        """The `mount.parent` of each of the bag's cameras that the cell lists."""
        listed = {name: camera.mount.parent for name, camera in self.settings.cameras.items() if name in self.cameras}
        return {name: self._require_in_tf(parent, f"{name} is mounted on") for name, parent in listed.items()}

    @cached_property
    def _arm_parents(self) -> dict[str, str]:
        """Those of `_mount_parents` that move."""
        parents, base_frame = self._mount_parents, self.settings.base_frame
        return {name: parent for name, parent in parents.items() if moving_joints(self.tree, parent, base_frame)}

    def _require_in_tf(self, frame: str, role: str) -> str:
        if frame not in self.tree.frames:
            raise BidcdError(
                f"{role} '{frame}', which tf in {self.path} lacks. Were /tf and /tf_static recorded? "
                f"Its frames are: {', '.join(self.tree.frames) or 'none'}."
            )
        return frame

    def _check_serials(self) -> None:
        """Require a recording by the very cameras that the cell names, since a calibrated cell lets a real arm move."""
        recorded = {name: camera.serial for name, camera in (self.cell or Cell()).cameras.items()}
        for name, camera in self.settings.cameras.items():
            if camera.serial and (self.path / TRUTH_FOLDER).is_dir():
                raise BidcdError(
                    f"{self.path} is simulated, but {name} is a real camera (serial {camera.serial}). "
                    "Try it on a copy of the cell file that has no serials."
                )
            if camera.serial and recorded.get(name) not in (None, camera.serial):
                raise BidcdError(
                    f"{self.path} was recorded with serial {recorded[name]} as {name}, but in the cell file "
                    f"{name} is {camera.serial}. Record the board again with this cell."
                )
