"""Finding the board in one frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from bidcd.calibration.board import Board
from bidcd.calibration.board_depth import BoardDepth
from bidcd.calibration.pose_errors import POSE_DOF
from bidcd.geometry.arrays import Array, Points, Transform
from bidcd.geometry.frame import Frame
from bidcd.geometry.transforms import from_vector, transform_points

MIN_CORNERS = 12
MIN_CORNER_SHARE = 0.75  # which will do instead, on a board that has few
MIN_CORNER_SPREAD = 0.25  # squares, as a standard deviation about the corners' best line; two rows have 0.5
MAX_REPROJECTION_PX = 1.5
MIN_CORNER_NOISE_PX = 0.03
POSE_ERROR_FACTOR = 2.0  # by which a pose's error exceeds what its corners' scatter predicts
MIN_WINDOW_RADIUS_PX = 2
SUBPIXEL_CRITERIA = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 50, 0.001)  # iterations, and a step in pixels
NO_DEAD_ZONE = (-1, -1)


@dataclass(frozen=True, eq=False)
class BoardDetection:
    """The board as one camera saw it in one frame."""

    camera: str
    stamp_ns: int
    base_from_flange: Transform  # of the link that carries the camera or the board, as the robot reports it
    camera_from_board: Transform
    covariance: Array  # (6, 6), of a rotation vector and translation applied in the camera's frame
    reprojection_px: float  # root mean square over the corners
    depth: BoardDepth

    @property
    def distance(self) -> float:
        """From the camera to the board's origin, in metres."""
        return float(np.linalg.norm(self.camera_from_board[:3, 3]))


def detect_board(frame: Frame, board: Board) -> BoardDetection | None:
    """Find the board's pose and depth in a frame that has the flange's pose. None unless the board is clearly seen."""
    grey = cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2GRAY)
    pixels, ids, _, _ = cv2.aruco.CharucoDetector(board.pattern.charuco).detectBoard(grey)
    if ids is None:
        return None
    corners = board.corners[ids.ravel()]
    if not _fixes_a_pose(corners, board):
        return None
    pixels = _refine_corners(grey, pixels.reshape(-1, 2), board.pattern.marker_gap)
    camera_matrix = frame.intrinsics.matrix
    camera_from_board = _solve_pnp(corners, pixels, camera_matrix)

    # Projecting from the camera's frame gives the Jacobian for a motion in that frame.
    in_camera = transform_points(camera_from_board, corners)
    projected, jacobian = cv2.projectPoints(in_camera, np.zeros(3), np.zeros(3), camera_matrix, None)
    errors_px = projected.reshape(-1, 2) - pixels
    reprojection_px = float(np.sqrt(np.sum(errors_px**2) / len(pixels)))
    if not reprojection_px <= MAX_REPROJECTION_PX:  # NaN is refused too
        return None
    noise_px = max(reprojection_px / np.sqrt(2), MIN_CORNER_NOISE_PX)  # along each image axis
    pose_jacobian = jacobian[:, :POSE_DOF]
    return BoardDetection(
        camera=frame.camera,
        stamp_ns=frame.stamp_ns or 0,
        base_from_flange=frame.pose,
        camera_from_board=camera_from_board,
        covariance=noise_px**2 * np.linalg.inv(pose_jacobian.T @ pose_jacobian),
        reprojection_px=reprojection_px,
        depth=BoardDepth.measure(frame.reading, frame.intrinsics, camera_from_board, corners),
    )


def _solve_pnp(corners: Points, pixels: Array, camera_matrix: Array) -> Transform:
    """Find `camera_from_board` from corners in the board's frame, and their pixels."""
    _, rotation, translation = cv2.solvePnP(corners, pixels, camera_matrix, None, flags=cv2.SOLVEPNP_SQPNP)
    refined = cv2.solvePnPRefineLM(corners, pixels, camera_matrix, None, rotation, translation)
    return from_vector(np.ravel(refined))


def _fixes_a_pose(corners: Points, board: Board) -> bool:
    """Say whether enough corners were seen, and not all on one line."""
    if len(corners) < min(MIN_CORNERS, MIN_CORNER_SHARE * len(board.corners)):
        return False
    in_squares = corners[:, :2] / board.square
    least_variance = np.linalg.eigvalsh(np.cov(in_squares.T))[0]
    return bool(least_variance >= MIN_CORNER_SPREAD**2)


def _refine_corners(grey: Array, pixels: Array, marker_gap: float) -> Array:
    """Locate the corners to a fraction of a pixel. Some OpenCV releases put ChArUco corners half a pixel off."""
    distances = np.linalg.norm(pixels[:, None] - pixels, axis=-1)
    to_nearest_neighbour = np.sort(distances, axis=1)[:, 1]
    square_px = np.median(to_nearest_neighbour)
    radius = max(round(marker_gap * square_px), MIN_WINDOW_RADIUS_PX)  # the window stops short of the markers
    first_guess = pixels.reshape(-1, 1, 2).copy()
    refined = cv2.cornerSubPix(grey, first_guess, (radius, radius), NO_DEAD_ZONE, SUBPIXEL_CRITERIA)
    return np.asarray(refined.reshape(-1, 2), float)
