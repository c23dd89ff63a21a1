"""Robot-world hand-eye calibration (AX = ZB) in closed form, as the first guess for the iterative fit."""

from typing import NamedTuple

import numpy as np

from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.transforms import rigid

SCALE_WEIGHT = 0.02  # metres: holds the board's scale towards 1 where the poses say nothing of it


class ClosedFormSolution(NamedTuple):
    base_from_board: Transform
    flange_from_camera: Transform
    board_scale: float  # against the size assumed


def solve_closed_form(
    base_from_flange: Transform, board_from_camera: Transform, *, free_scale: bool
) -> ClosedFormSolution:
    """Solve base_from_flange @ flange_from_camera = base_from_board @ board_from_camera, given a pair for each stop."""
    arm_rotations = base_from_flange[:, :3, :3]
    board_rotation, mount_rotation = _solve_rotations(arm_rotations, board_from_camera[:, :3, :3])

    # With the rotations known, the two translations and the scale follow by linear least squares.
    identities = np.broadcast_to(np.eye(3), arm_rotations.shape)
    translation_columns = np.concatenate([identities, -arm_rotations], axis=2).reshape(-1, 6)
    board_to_camera = (board_from_camera[:, :3, 3] @ board_rotation.T).ravel()  # along the base's axes
    scale_column = free_scale * board_to_camera[:, None]
    design = np.block([[translation_columns, scale_column], [np.zeros(6), SCALE_WEIGHT]])
    targets = np.append(base_from_flange[:, :3, 3].ravel() - board_to_camera, 0)
    unknowns = np.linalg.lstsq(design, targets, rcond=None)[0]

    board_translation, mount_translation, scale_change = unknowns[:3], unknowns[3:6], unknowns[6]
    return ClosedFormSolution(
        base_from_board=rigid(board_rotation, board_translation),
        flange_from_camera=rigid(mount_rotation, mount_translation),
        board_scale=1 + scale_change,
    )


def _solve_rotations(arm_rotations: Array, camera_rotations: Array) -> tuple[Array, Array]:
    """Find the rotations of the board and of the mount.

    At every stop, board = arm @ mount @ camera.T. That is a linear map, whose top singular vectors are those two.
    """
    kronecker_sum = np.einsum("sij,slk->iljk", arm_rotations, camera_rotations).reshape(9, 9)
    left, _, right = np.linalg.svd(kronecker_sum)
    return _nearest_rotation(left[:, 0].reshape(3, 3)), _nearest_rotation(right[0].reshape(3, 3))


def _nearest_rotation(matrix: Array) -> Array:
    """Find the rotation nearest to a matrix that is known only up to its sign and size."""
    left, _, right = np.linalg.svd(matrix)
    orthogonal = left @ right
    return np.asarray(orthogonal * np.linalg.det(orthogonal))
