"""How much each stop counts in the hand-eye fit.

A residual has two causes: the arm's error, which all cameras share at a stop, and the detection's own. The size of
each is estimated by maximum likelihood, under a Student's t distribution so that a bad stop has no pull.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from bidcd.calibration.pose_errors import POSE_DOF
from bidcd.geometry.arrays import Array, Mask

STUDENT_T_DOF = 8.0
UNSEEN_VARIANCE = 1e3  # so vast that a camera which missed the board has no weight
# The noise is three standard deviations: the arm's in radians, the arm's in metres, and a factor on each detection's.
FIRST_LOG_NOISE = np.log([1e-3, 1e-3, 2.0])
LOG_NOISE_LIMITS = np.log([(1e-5, 1.0), (1e-5, 1.0), (1.0, 100.0)])


class StopWeights(NamedTuple):
    whitening: Array  # (stops, 6 × cameras, 6 × cameras): multiplies each stop's residuals
    deviations: Array  # (stops,): the root mean square of each stop's residuals, in standard deviations


def weigh_stops(residuals: Array, detection_covariances: Array, is_seen: Mask) -> StopWeights:
    """Estimate the noise from the residuals, and weigh each stop by it.

    `is_seen` is (stops, cameras). `residuals` is (stops, 6 × cameras) and `detection_covariances` is
    (stops, cameras, 6, 6), both in the flange frame.
    """
    stop_count, camera_count = is_seen.shape
    dimensions = POSE_DOF * is_seen.sum(axis=1)
    is_block_seen = is_seen[..., None, None]
    of_detections = _block_diagonal(is_block_seen * detection_covariances)
    of_unseen = _block_diagonal(~is_block_seen * UNSEEN_VARIANCE * np.eye(POSE_DOF))

    def whiten(log_noise: Array) -> tuple[Array, Array]:
        """Return each stop's whitening matrix and its squared Mahalanobis distance."""
        angle_variance, distance_variance, detection_factor = np.exp(2 * log_noise)
        arm_covariance = np.diag(np.repeat([angle_variance, distance_variance], 3))
        of_arm = np.tile(arm_covariance, (camera_count, camera_count))
        covariance = of_arm + detection_factor * of_detections + of_unseen
        whitening = np.linalg.inv(np.linalg.cholesky(covariance))
        whitened = whitening @ residuals[..., None]
        return whitening, np.sum(whitened**2, axis=(1, 2))

    def negative_log_likelihood(log_noise: Array) -> float:
        whitening, mahalanobis_squared = whiten(log_noise)
        log_determinant = np.log(np.diagonal(whitening, axis1=1, axis2=2)).sum()
        stop_costs = (STUDENT_T_DOF + dimensions) / 2 * np.log1p(mahalanobis_squared / STUDENT_T_DOF)
        return float((np.sum(stop_costs) - log_determinant) / stop_count)

    log_noise = minimize(negative_log_likelihood, FIRST_LOG_NOISE, method="SLSQP", bounds=LOG_NOISE_LIMITS, tol=1e-4).x
    whitening, mahalanobis_squared = whiten(log_noise)
    robust_weights = (STUDENT_T_DOF + dimensions) / (STUDENT_T_DOF + mahalanobis_squared)
    return StopWeights(
        whitening=whitening * np.sqrt(robust_weights)[:, None, None],
        deviations=np.sqrt(mahalanobis_squared / dimensions),
    )


def _block_diagonal(blocks: Array) -> Array:
    """Join (stops, cameras, 6, 6) blocks into one block-diagonal matrix for each stop."""
    stop_count, camera_count = blocks.shape[:2]
    spread = np.einsum("scij,cd->scidj", blocks, np.eye(camera_count))
    return np.asarray(spread.reshape(stop_count, POSE_DOF * camera_count, -1))
