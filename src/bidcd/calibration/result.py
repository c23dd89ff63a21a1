"""What a calibration finds. A pair of errors is a distance in metres, then an angle in radians."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from bidcd.calibration.board import Board
from bidcd.calibration.depth_fit import DepthFit
from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.transforms import transform_points

Errors: TypeAlias = tuple[float, float]


@dataclass(frozen=True)
class ViewResidual:
    stamp_ns: int
    distance: float  # from the camera to the board, in metres
    pose: Errors  # between where the robot and where the board put the flange, or a fixed camera that has one view
    reprojection_px: float
    # How far depth is from the board's, as the median over its patches in metres; NaN without depth.
    raw_depth: float
    corrected_depth: float
    is_outlier: bool


@dataclass(frozen=True, eq=False)
class CameraCalibration:
    parent: str
    parent_from_camera: Transform  # the camera's colour optical frame
    uncertainty: Errors  # root mean square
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
        """In the frame of the board's parent."""
        return transform_points(self.parent_from_board, self.board.centre)

    @property
    def board_tilt(self) -> float:
        """Radians from level, in the frame of the board's parent."""
        return float(np.arccos(np.clip(-self.parent_from_board[2, 2], -1, 1)))
