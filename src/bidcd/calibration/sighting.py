"""Finding the board in one frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from bidcd.calibration.board import Board
from bidcd.calibration.board_depth import BoardDepth
from bidcd.geometry.arrays import Array, Points, Transform
from bidcd.geometry.frame import Frame
from bidcd.geometry.transforms import from_vector, transform_points

MIN_CORNERS = 12
MIN_CORNER_SHARE = 0.75  # which will do instead, on a board that has few
MIN_CORNER_SPREAD = 0.25  # squares, as a standard deviation about the corners' best line; two rows have 0.5
MAX_REPROJECTION_PX = 1.5
MIN_CORNER_NOISE_PX = 0.03
POSE_ERROR_FACTOR = 2.0  # by which a pose's error exceeds what its corners' scatter predicts


@dataclass(frozen=True, eq=False)
class Sighting:
    camera: str
    stamp_ns: int
    base_from_flange: Transform  # of the link that carries the camera or the board, as the robot reports it
    camera_from_board: Transform
    covariance: Array  # (6, 6), of a rotation vector and translation applied in the camera's frame
    reprojection_px: float
    depth: BoardDepth

    @property
    def distance(self) -> float:
        """From the camera to the board's origin, in metres."""
        return float(np.linalg.norm(self.camera_from_board[:3, 3]))


def sight_board(frame: Frame, board: Board) -> Sighting | None:
    """None unless the board is clearly seen. The frame's pose must be that of the arm's flange."""
    grey = cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2GRAY)
    pixels, ids, _, _ = cv2.aruco.CharucoDetector(board.pattern.charuco).detectBoard(grey)
    if ids is None:
        return None
    points, matrix = board.corners[ids.ravel()], frame.intrinsics.matrix
    if not _fixes_a_pose(points, board):
        return None
    pixels = _refined(grey, pixels.reshape(-1, 2), board.pattern.marker_gap)
    _, *rough = cv2.solvePnP(points, pixels, matrix, None, flags=cv2.SOLVEPNP_SQPNP)
    camera_from_board = from_vector(np.ravel(cv2.solvePnPRefineLM(points, pixels, matrix, None, *rough)))

    in_camera = transform_points(camera_from_board, points)
    projected, jacobian = cv2.projectPoints(in_camera, np.zeros(3), np.zeros(3), matrix, None)
    reprojection = float(np.sqrt(np.sum((projected.reshape(-1, 2) - pixels) ** 2) / len(pixels)))
    if not reprojection <= MAX_REPROJECTION_PX:
        return None
    noise = max(reprojection / np.sqrt(2), MIN_CORNER_NOISE_PX)
    covariance = noise**2 * np.linalg.inv(jacobian[:, :6].T @ jacobian[:, :6])
    depth = BoardDepth.measure(frame.reading, frame.intrinsics, camera_from_board, points)
    return Sighting(frame.camera, frame.stamp_ns or 0, frame.pose, camera_from_board, covariance, reprojection, depth)


def _fixes_a_pose(corners: Points, board: Board) -> bool:
    """Say whether enough corners were seen, and not all on one line."""
    if len(corners) < min(MIN_CORNERS, MIN_CORNER_SHARE * len(board.corners)):
        return False
    least_variance = np.linalg.eigvalsh(np.cov((corners[:, :2] / board.square).T))[0]
    return bool(least_variance >= MIN_CORNER_SPREAD**2)


def _refined(grey: Array, pixels: Array, marker_gap: float) -> Array:
    """Some OpenCV releases put ChArUco corners half a pixel off. The window stops short of the markers."""
    spacing = np.sort(np.linalg.norm(pixels[:, None] - pixels, axis=-1), axis=1)[:, 1]
    reach = max(round(marker_gap * np.median(spacing)), 2)
    criteria = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 50, 0.001)
    corners = cv2.cornerSubPix(grey, pixels.reshape(-1, 1, 2).copy(), (reach, reach), (-1, -1), criteria)
    return np.asarray(corners.reshape(-1, 2), float)
