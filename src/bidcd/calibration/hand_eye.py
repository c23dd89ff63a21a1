"""The mounts of the cameras and the pose of the board, fitted together.

Either the cameras or the board ride on the flange, and the others stand still in the base frame. Through those two
poses, each detection says where the flange is. The residual is the difference from where the robot says it is, and
the fit is iteratively reweighted least squares, with the weights of `noise_model`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from scipy.optimize import least_squares

from bidcd.calibration.closed_form import solve_closed_form
from bidcd.calibration.detection import BoardDetection
from bidcd.calibration.noise_model import StopWeights, weigh_stops
from bidcd.calibration.pose_errors import POSE_DOF, distance_and_angle, transform_covariance
from bidcd.geometry.arrays import Array, Mask, Transform
from bidcd.geometry.transforms import from_vector, invert, rigid, to_vector

REWEIGHTING_ROUNDS = 4
OUTLIER_DEVIATIONS = 4.0  # as the root mean square over a stop's residuals
# Standard deviations of the board's scale. The first keeps the fit defined where the poses say nothing of it.
FREE_SCALE_PRIOR = 0.2
FIXED_SCALE_PRIOR = 1e-6

StopDetections: TypeAlias = dict[str, BoardDetection]  # by camera, at one pose of the arm


class Arrangement(Enum):
    EYE_IN_HAND = auto()  # the cameras' parent is the flange, and the board's is the base
    EYE_TO_HAND = auto()  # the other way round


@dataclass(frozen=True, eq=False)
class HandEyeFit:
    arrangement: Arrangement
    parent_from_board: Transform
    parent_from_camera: Transform  # one per camera
    scale: float  # of the board, against the size assumed
    covariance: Array  # of the board's pose and each mount (six each, in its own frame), then the scale
    residuals: Array  # (stops, cameras, 6) in the flange frame; NaN where a camera did not see the board
    is_outlier: Mask  # by stop

    @property
    def board_covariance(self) -> Array:
        return self.covariance[:POSE_DOF, :POSE_DOF]

    def mount_covariance(self, camera_index: int) -> Array:
        start = POSE_DOF * (1 + camera_index)
        block = slice(start, start + POSE_DOF)
        return self.covariance[block, block]

    @property
    def scale_deviation(self) -> float:
        return float(np.sqrt(self.covariance[-1, -1]))

    @property
    def median_residual(self) -> Array:
        """The median distance in metres, and the median angle in radians."""
        return np.asarray(np.nanmedian(distance_and_angle(self.residuals), axis=(0, 1)))


def fit_hand_eye(
    stops: Sequence[StopDetections], cameras: Sequence[str], arrangement: Arrangement, *, free_scale: bool = False
) -> HandEyeFit:
    """Fit the board's pose and each camera's mount. With `free_scale`, the board's size is fitted too."""
    problem = _HandEyeProblem(stops, cameras, arrangement)
    first_guess = problem.first_guess(free_scale=free_scale)
    scale_prior = FREE_SCALE_PRIOR if free_scale else FIXED_SCALE_PRIOR

    def whitened_residuals(update: Array, whitening: Array) -> Array:
        residuals = problem.residuals_by_stop(first_guess.updated(update))
        scale_residual = update[-1] / scale_prior
        return np.append(whitening @ residuals[..., None], scale_residual)

    update = np.zeros(POSE_DOF * len(first_guess.poses) + 1)
    for _ in range(REWEIGHTING_ROUNDS):
        whitening = problem.weights(first_guess.updated(update)).whitening
        result = least_squares(whitened_residuals, update, args=(whitening,), method="lm", x_scale="jac")
        update = result.x

    fitted = first_guess.updated(update)
    residuals = problem.residuals(fitted)
    residuals[~problem.is_seen] = np.nan
    return HandEyeFit(
        arrangement=arrangement,
        parent_from_board=fitted.parent_from_board,
        parent_from_camera=fitted.parent_from_camera,
        scale=fitted.scale,
        covariance=np.linalg.inv(result.jac.T @ result.jac),
        residuals=residuals,
        is_outlier=problem.weights(fitted).deviations > OUTLIER_DEVIATIONS,
    )


def closed_form_angle_error(stops: Sequence[StopDetections], cameras: Sequence[str], arrangement: Arrangement) -> float:
    """Measure the median angle, in radians, by which the closed-form fit misses. The board's size has no part in it."""
    problem = _HandEyeProblem(stops, cameras, arrangement)
    residuals = problem.residuals(problem.first_guess(free_scale=False))
    _, angles = distance_and_angle(residuals[problem.is_seen]).T
    return float(np.median(angles))


class _Unknowns(NamedTuple):
    poses: Transform  # the board's, then each camera's, in their parents' frames
    scale: float  # of the board

    @property
    def parent_from_board(self) -> Transform:
        return np.asarray(self.poses[0])

    @property
    def parent_from_camera(self) -> Transform:
        return self.poses[1:]

    def updated(self, update: Array) -> Self:
        """Apply a pose vector to each pose, in its own frame, and add the last element to the scale."""
        motions = from_vector(update[:-1].reshape(-1, POSE_DOF))
        return type(self)(self.poses @ motions, self.scale + update[-1])


class _HandEyeProblem:
    """The detections as (stops, cameras) arrays."""

    def __init__(self, stops: Sequence[StopDetections], cameras: Sequence[str], arrangement: Arrangement) -> None:
        self.is_seen = np.array([[camera in stop for camera in cameras] for stop in stops])
        self._is_eye_in_hand = arrangement is Arrangement.EYE_IN_HAND
        # Another camera's detection fills each gap, and `is_seen` masks it out.
        table = [[stop.get(camera) or next(iter(stop.values())) for camera in cameras] for stop in stops]
        self._base_from_flange = np.array([[detection.base_from_flange for detection in row] for row in table])
        camera_from_board = np.array([[detection.camera_from_board for detection in row] for row in table])
        self._board_from_camera = invert(camera_from_board)
        self._covariances = np.array([[detection.covariance for detection in row] for row in table])

    def first_guess(self, *, free_scale: bool) -> _Unknowns:
        """Solve for each camera in closed form, so that nominal mounts play no part. The first places the board."""
        # Eye-to-hand is the same equation, with the base and the flange swapped.
        arm = self._base_from_flange if self._is_eye_in_hand else invert(self._base_from_flange)
        solutions = [
            solve_closed_form(arm[is_seen, camera], self._board_from_camera[is_seen, camera], free_scale=free_scale)
            for camera, is_seen in enumerate(self.is_seen.T)
        ]
        mounts = [solution.flange_from_camera for solution in solutions]
        return _Unknowns(np.array([solutions[0].base_from_board, *mounts]), solutions[0].board_scale)

    def residuals(self, unknowns: _Unknowns) -> Array:
        """Return (stops, cameras, 6) pose vectors in the flange frame, which are zero where the board was not seen."""
        base_from_camera, flange_from_camera = self._camera_poses(unknowns)
        reported_from_seen = invert(self._base_from_flange) @ base_from_camera @ invert(flange_from_camera)
        vectors = to_vector(reported_from_seen.reshape(-1, 4, 4)) * self.is_seen.reshape(-1, 1)
        return np.asarray(vectors.reshape(*self.is_seen.shape, POSE_DOF))

    def residuals_by_stop(self, unknowns: _Unknowns) -> Array:
        """Return the residuals as (stops, 6 × cameras)."""
        return self.residuals(unknowns).reshape(len(self.is_seen), -1)

    def weights(self, unknowns: _Unknowns) -> StopWeights:
        _, flange_from_camera = self._camera_poses(unknowns)
        covariances = transform_covariance(flange_from_camera, self._covariances)
        return weigh_stops(self.residuals_by_stop(unknowns), covariances, self.is_seen)

    def _camera_poses(self, unknowns: _Unknowns) -> tuple[Transform, Transform]:
        """Return `base_from_camera` and `flange_from_camera`. One comes from the mount, the other from the board."""
        rotations, translations = self._board_from_camera[..., :3, :3], self._board_from_camera[..., :3, 3]
        by_board = unknowns.parent_from_board @ rigid(rotations, unknowns.scale * translations)
        by_mount = unknowns.parent_from_camera
        return (by_board, by_mount) if self._is_eye_in_hand else (by_mount, by_board)
