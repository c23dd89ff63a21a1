"""Reading a bag of the board."""

from functools import partial
from pathlib import Path

from bidcd.bags.bag import Bag
from bidcd.bags.storage import storage_files
from bidcd.calibration.board import Board
from bidcd.calibration.sighting import Sighting, sight_board
from bidcd.config.cell import Cell
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Transform
from bidcd.parallel import parallel_map
from bidcd.progress import Progress, silent
from bidcd.recordings import TRUTH_FOLDER


class BoardBag(Bag):
    """Each frame has the pose of its camera's parent link, so tf need not know where the camera is.

    What `cell` sets takes the place of what was stored with the recording. `flange` carries any camera it lacks.
    """

    def __init__(self, path: Path, cell: Cell | None = None, flange: str | None = None) -> None:
        if not (path.exists() and storage_files(path)):
            raise BidcdError(f"{path} is not a bag (.mcap or .db3 files).")
        self._given, self._flange = cell or Cell(), flange
        super().__init__(path, self._given.base_frame)
        if self.base_frame is None:
            raise BidcdError(f"{path} has no tf, so the arm's poses are unknown. Record /tf and /tf_static too.")
        self._check_serials()
        if self.motion == "sweep":
            raise BidcdError(f"In {path} the arm never stands still. Hold it for a second at each view of the board.")

    @property
    def settings(self) -> Cell:
        return (self.cell or Cell()).overridden_by(self._given)

    def posed_frame(self, camera: str) -> str:
        listed, frames = self.settings.cameras, self.tree.frames
        parent = listed[camera].mount.parent if camera in listed else self._flange
        if parent is None:
            raise BidcdError(
                f"{self.path} has a camera named {camera}, but the cell lists {', '.join(listed) or 'none'}. Give a "
                f"cell file that lists it, or name the link that carries it with --flange. tf has: {', '.join(frames)}."
            )
        if parent not in frames:
            raise BidcdError(
                f"{camera} is mounted on '{parent}', which tf in {self.path} lacks. Were /tf and /tf_static "
                f"recorded? Its frames are: {', '.join(frames) or 'none'}."
            )
        return parent

    def sightings(self, board: Board, progress: Progress = silent) -> list[Sighting]:
        found = progress(parallel_map(partial(sight_board, board=board), self), "Finding the board", len(self))
        return [sighting for sighting in found if sighting]

    def camera_from_link(self, camera: str) -> tuple[str, Transform] | None:
        """The frame at the root of the driver's own tf, and its pose, where the bag has it."""
        optical = self.optical_frames[camera]
        link = optical.removesuffix("_color_optical_frame") + "_link"
        stamp_ns = self.bursts[len(self) // 2][0].depth_ns
        return (link, self.tree.lookup(optical, link, stamp_ns)) if link in self.tree.ancestry(optical) else None

    def _check_serials(self) -> None:
        """A calibrated cell lets a real arm move, so it must come from the very cameras that the cell names."""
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
