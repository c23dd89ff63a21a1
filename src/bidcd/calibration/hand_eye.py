"""The mounts of the cameras and the pose of the board, fitted together.

Either the cameras or the board ride on the flange, and the others stand still in the base frame. Through those two
poses, each sighting says where the flange is.

The difference from where the robot says it is has two causes: the arm's error, which all cameras share at a stop, and
the sighting's own. The fit is maximum likelihood under that model, with the size of each error estimated too, and
heavy tails so that a bad stop has no pull.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from scipy.optimize import least_squares, minimize

from bidcd.calibration.sighting import Sighting
from bidcd.geometry.arrays import Array, Mask, Transform
from bidcd.geometry.transforms import from_vector, invert, rigid, to_vector

ROUNDS = 4
TAIL = 8.0  # degrees of freedom of a Student's t distribution
OUTLIER = 4.0  # standard deviations, as the root mean square over a stop's residuals
SCALE_PRIOR = 0.2  # keeps the fit defined where the poses say nothing of the board's size
ROUGH_SCALE_WEIGHT = 0.02  # metres: does the same for the first guess, by holding the scale towards 1
# Limits of the arm's error in radians and metres, and of the factor on each sighting's own.
NOISE_LIMITS = np.log([(1e-5, 1.0), (1e-5, 1.0), (1.0, 100.0)])

Stop = dict[str, Sighting]  # by camera


class Arrangement(Enum):
    EYE_IN_HAND = auto()  # the cameras' parent is the flange, and the board's is the base
    EYE_TO_HAND = auto()  # the other way round


@dataclass(frozen=True, eq=False)
class HandEye:
    arrangement: Arrangement
    parent_from_board: Transform
    parent_from_camera: Transform  # one per camera
    scale: float  # of the board, against the size assumed
    covariance: Array  # of the board's pose and each mount (six each, in its own frame), then the scale
    residuals: Array  # (stops, cameras, 6) in the flange frame; NaN where a camera did not see the board
    is_outlier: Mask  # by stop

    def pose_covariance(self, index: int) -> Array:
        """Index 0 is the board, 1 the first camera."""
        return self.covariance[6 * index : 6 * index + 6, 6 * index : 6 * index + 6]

    @property
    def scale_deviation(self) -> float:
        return float(np.sqrt(self.covariance[-1, -1]))

    @property
    def median_errors(self) -> Array:
        """The distance and the angle of a typical residual."""
        return np.asarray(np.nanmedian(distance_and_angle(self.residuals), axis=(0, 1)))


def fit_hand_eye(
    stops: Sequence[Stop], cameras: Sequence[str], arrangement: Arrangement, *, free_scale: bool = False
) -> HandEye:
    problem = _Problem(stops, cameras, arrangement)
    poses, first_scale = problem.first_guess(free_scale=free_scale)
    steps = np.zeros(poses.shape[0] * 6 + 1)
    scale_prior = SCALE_PRIOR if free_scale else 1e-6

    def moved(steps: Array) -> tuple[Transform, float]:
        return poses @ from_vector(steps[:-1].reshape(-1, 6)), first_scale + steps[-1]

    def whitened(steps: Array, whitening: Array) -> Array:
        return np.append(whitening @ problem.residuals(*moved(steps))[..., None], steps[-1] / scale_prior)

    for _ in range(ROUNDS):
        whitening, _ = problem.weigh(*moved(steps))
        result = least_squares(whitened, steps, args=(whitening,), method="lm", x_scale="jac")
        steps = result.x
    fitted, scale = moved(steps)
    residuals = problem.residuals(fitted, scale).reshape(*problem.seen.shape, 6)
    residuals[~problem.seen] = np.nan
    covariance = np.linalg.inv(result.jac.T @ result.jac)
    is_outlier = problem.weigh(fitted, scale)[1] > OUTLIER
    return HandEye(arrangement, fitted[0], fitted[1:], scale, covariance, residuals, is_outlier)


def rough_misfit(stops: Sequence[Stop], cameras: Sequence[str], arrangement: Arrangement) -> float:
    """Measure the median angle, in radians, by which the closed-form fit misses. The board's size has no part in it."""
    problem = _Problem(stops, cameras, arrangement)
    residuals = problem.residuals(*problem.first_guess(free_scale=False)).reshape(*problem.seen.shape, 6)
    return float(np.median(distance_and_angle(residuals[problem.seen])[:, 1]))


def distance_and_angle(vectors: Array) -> Array:
    """Measure the length of each pose vector's translation, then of its rotation."""
    return np.stack([np.linalg.norm(vectors[..., 3:], axis=-1), np.linalg.norm(vectors[..., :3], axis=-1)], axis=-1)


def carry_covariance(a_from_b: Transform, covariance: Array) -> Array:
    """From that of a small motion in frame b, the covariance of the same motion in frame a."""
    rotation = a_from_b[..., :3, :3]
    lever = np.cross(a_from_b[..., :3, 3:], rotation, axis=-2)
    adjoint = np.block([[rotation, np.zeros_like(rotation)], [lever, rotation]])
    return np.asarray(adjoint @ covariance @ np.swapaxes(adjoint, -1, -2))


class _Problem:
    """Sightings as (stops, cameras) arrays. A missing one has no residual and a vast covariance."""

    def __init__(self, stops: Sequence[Stop], cameras: Sequence[str], arrangement: Arrangement) -> None:
        self.is_eye_in_hand = arrangement is Arrangement.EYE_IN_HAND
        self.seen = np.array([[camera in stop for camera in cameras] for stop in stops])
        table = [[stop.get(camera) or next(iter(stop.values())) for camera in cameras] for stop in stops]
        self.base_from_flange = np.array([[sighting.base_from_flange for sighting in row] for row in table])
        self.board_from_camera = invert(np.array([[sighting.camera_from_board for sighting in row] for row in table]))
        self.covariance = np.array([[sighting.covariance for sighting in row] for row in table])

    def first_guess(self, *, free_scale: bool) -> tuple[Transform, float]:
        """Solve for the board's pose and each mount, then the scale, in closed form: nominal mounts play no part."""
        # Eye-to-hand is the same equation, with the base and the flange swapped.
        arm = self.base_from_flange if self.is_eye_in_hand else invert(self.base_from_flange)
        solutions = [
            _solve_linear(arm[seen, camera], self.board_from_camera[seen, camera], free_scale)
            for camera, seen in enumerate(self.seen.T)
        ]
        boards, mounts, scales = zip(*solutions, strict=True)
        return np.array([boards[0], *mounts]), scales[0]

    def camera_poses(self, poses: Transform, scale: float) -> tuple[Transform, Transform]:
        """Give each sighting's camera in the base frame and in the flange's: one by its mount, one by the board."""
        board_from_camera = rigid(self.board_from_camera[..., :3, :3], scale * self.board_from_camera[..., :3, 3])
        by_board, by_mount = poses[0] @ board_from_camera, poses[1:]
        return (by_board, by_mount) if self.is_eye_in_hand else (by_mount, by_board)

    def residuals(self, poses: Transform, scale: float) -> Array:
        """(stops, 6 × cameras)"""
        base_from_camera, flange_from_camera = self.camera_poses(poses, scale)
        errors = invert(self.base_from_flange) @ base_from_camera @ invert(flange_from_camera)
        vectors = to_vector(errors.reshape(-1, 4, 4)) * self.seen.reshape(-1, 1)
        return np.asarray(vectors.reshape(len(self.seen), -1))

    def weigh(self, poses: Transform, scale: float) -> tuple[Array, Array]:
        """By stop: the matrix that whitens its residuals, and their size in standard deviations."""
        residuals, count = self.residuals(poses, scale), 6 * self.seen.sum(axis=1)
        stops, cameras = self.seen.shape

        def per_camera(blocks: Array) -> Array:
            return np.asarray(np.einsum("scij,cd->scidj", blocks, np.eye(cameras)).reshape(stops, 6 * cameras, -1))

        seen = self.seen[..., None, None]
        _, flange_from_camera = self.camera_poses(poses, scale)
        own = per_camera(seen * carry_covariance(flange_from_camera, self.covariance))
        missing = per_camera(~seen * 1e3 * np.eye(6))

        def whiten(log_noise: Array) -> tuple[Array, Array]:
            angle, distance, factor = np.exp(2 * log_noise)
            shared = np.tile(np.diag(np.repeat([angle, distance], 3)), (cameras, cameras))
            whitening = np.linalg.inv(np.linalg.cholesky(shared + factor * own + missing))
            return whitening, np.sum((whitening @ residuals[..., None]) ** 2, axis=(1, 2))

        def cost(log_noise: Array) -> float:
            whitening, squares = whiten(log_noise)
            volume = np.log(np.diagonal(whitening, axis1=1, axis2=2)).sum()
            return float(np.sum((TAIL + count) / 2 * np.log1p(squares / TAIL)) - volume) / len(squares)

        noise = minimize(cost, np.log([1e-3, 1e-3, 2.0]), method="SLSQP", bounds=NOISE_LIMITS, tol=1e-4)
        whitening, squares = whiten(noise.x)
        return whitening * np.sqrt((TAIL + count) / (TAIL + squares))[:, None, None], np.sqrt(squares / count)


def _solve_linear(
    base_from_flange: Transform, board_from_camera: Transform, free_scale: bool
) -> tuple[Transform, Transform, float]:
    """Solve base_from_flange @ flange_from_camera = base_from_board @ board_from_camera.

    Returns base_from_board, flange_from_camera and the board's scale.
    """
    arm, seen = base_from_flange[:, :3, :3], board_from_camera[:, :3, :3]
    # The board's rotation is arm @ mount @ seen.T at every stop: a linear map whose top singular vectors are those two.
    left, _, right = np.linalg.svd(np.einsum("sij,slk->iljk", arm, seen).reshape(9, 9))
    board, mount = (_nearest_rotation(vector.reshape(3, 3)) for vector in (left[:, 0], right[0]))
    system = np.concatenate([np.broadcast_to(np.eye(3), arm.shape), -arm], axis=2).reshape(-1, 6)
    sight_lines = (board_from_camera[:, :3, 3] @ board.T).ravel()
    offsets = base_from_flange[:, :3, 3].ravel() - sight_lines
    # The seventh unknown is the scale less 1.
    system = np.block([[system, free_scale * sight_lines[:, None]], [np.zeros(6), ROUGH_SCALE_WEIGHT]])
    unknowns = np.linalg.lstsq(system, np.append(offsets, 0), rcond=None)[0]
    return rigid(board, unknowns[:3]), rigid(mount, unknowns[3:6]), 1 + unknowns[6]


def _nearest_rotation(matrix: Array) -> Array:
    """Of a matrix that is known only up to its sign and size."""
    left, _, right = np.linalg.svd(matrix)
    return np.asarray(left @ right * np.linalg.det(left @ right))
