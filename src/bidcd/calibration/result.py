"""What a calibration finds. Lengths are in metres, and angles in radians."""

from dataclasses import dataclass

import numpy as np

from bidcd.calibration.board import Board
from bidcd.calibration.depth_fit import DepthFit
from bidcd.calibration.pose_errors import Separation
from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.transforms import transform_points


@dataclass(frozen=True)
class ViewResidual:
    stamp_ns: int
    board_distance: float  # from the camera
    # Between where the robot and where the board put the flange. For a fixed camera with one view, from its mount.
    pose_error: Separation
    reprojection_px: float
    # How far depth is from the board's, as the median over its patches; NaN without depth.
    raw_depth_error: float
    corrected_depth_error: float
    is_outlier: bool


@dataclass(frozen=True, eq=False)
class CameraCalibration:
    parent: str
    parent_from_camera: Transform  # the camera's colour optical frame
    uncertainty: Separation  # root mean square
    depth: DepthFit
    views: list[ViewResidual]


@dataclass(frozen=True, eq=False)
class Calibration:
    base_frame: str
    cameras: dict[str, CameraCalibration]
    board: Board
    board_parent: str  # the base frame, or the link that carried the board
    parent_from_board: Transform
    board_scale: float  # as the arm's motion measures it, against `board`
    board_scale_deviation: float

    @property
    def is_eye_to_hand(self) -> bool:
        return self.board_parent != self.base_frame

    @property
    def board_centre(self) -> Array:
        """The centre of the pattern, in the frame of the board's parent."""
        return transform_points(self.parent_from_board, self.board.centre)

    @property
    def board_tilt(self) -> float:
        """The board's angle from level, in the frame of its parent."""
        upward = -self.parent_from_board[2, 2]  # the board's z axis points into the paper
        return float(np.arccos(np.clip(upward, -1, 1)))
