"""A camera's depth correction, fitted to its views of the board.

The model is linear in inverse depth, so this is generalised least squares. It allows for three kinds of error: each
patch's own, with outliers; that of the board's pose, which a view's patches share; and the camera's fixed pattern,
which all views share. Without the last two, thousands of patches would seem to determine every term.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from bidcd.calibration.detection import POSE_ERROR_FACTOR, BoardDetection
from bidcd.geometry.arrays import Array, Mask
from bidcd.geometry.depth_correction import TERMS, DepthCorrection

ROBUST_ROUNDS = 10
ROBUST_SCALE = 2.5  # standard deviations, at which a patch has a quarter of the weight (Geman-McClure)
MAD_TO_DEVIATION = 1.4826  # a normal distribution's standard deviation over its median absolute deviation
MIN_PATCH_NOISE = 1e-4  # 1/m
# How large each of TERMS is in an uncalibrated camera, as a standard deviation.
TERM_PRIORS = np.array([0.02, 0.03, 0.05, 0.05, 0.015, 0.015, 0.015])
KEPT_PRIOR_SHARE = 1e-4  # keeps the information matrix invertible where the views say nothing
# The camera's fixed-pattern noise is modelled as a grid of Gaussian radial basis functions.
FIXED_PATTERN_SPACING = 0.15  # in normalised image coordinates
FIXED_PATTERN_DEVIATION = 0.001  # 1/m: 0.05 px of a D415's disparity


@dataclass(frozen=True)
class DepthFit:
    correction: DepthCorrection
    unobservable: tuple[str, ...] = ()  # those of TERMS that the views cannot determine, which are held at zero


def fit_depth(detections: Sequence[BoardDetection], *, has_one_view: bool = False) -> DepthFit:
    """Fit a camera's depth correction to its detections, of which at least one must have depth.

    With `has_one_view`, they repeat one view, and count as one.
    """
    problem = _DepthProblem([detection for detection in detections if len(detection.depth)], has_one_view)
    residuals = problem.targets - np.median(problem.targets)
    for _ in range(ROBUST_ROUNDS):
        information, information_vector = problem.normal_equations(residuals)
        unknowns = np.linalg.solve(information, information_vector)
        residuals = problem.targets - problem.design @ unknowns

    is_free = _observable_unknowns(information)
    unknowns = np.zeros(len(information))
    unknowns[is_free] = np.linalg.solve(information[np.ix_(is_free, is_free)], information_vector[is_free])
    unobservable = tuple(term for index, term in enumerate(TERMS) if not is_free[index])
    return DepthFit(DepthCorrection.from_vector(unknowns[: len(TERMS)]), unobservable)


def _observable_unknowns(information: Array) -> Mask:
    """Choose the unknowns to fit: all but the terms that the views alone leave less certain than their priors.

    Terms are held at zero one by one, the least certain first, as each frees those that it mimics. The scale is never
    held, because one view determines it once the others are.
    """
    terms, terms_but_scale = slice(len(TERMS)), slice(1, len(TERMS))
    view_information = information.copy()
    view_information[terms, terms] -= (1 - KEPT_PRIOR_SHARE) * np.diag(TERM_PRIORS**-2)
    is_free = np.ones(len(information), bool)
    while True:
        covariance = np.linalg.inv(view_information[np.ix_(is_free, is_free)])
        variances = np.zeros(len(information))
        variances[is_free] = np.diag(covariance)
        deviation_over_prior = np.sqrt(variances[terms_but_scale]) / TERM_PRIORS[terms_but_scale]
        if deviation_over_prior.max() <= 1:
            return is_free
        is_free[terms_but_scale][np.argmax(deviation_over_prior)] = False


class _DepthProblem:
    """The linear system, with a row for each patch of each view. The unknowns are TERMS, then the fixed pattern's."""

    def __init__(self, detections: Sequence[BoardDetection], has_one_view: bool) -> None:
        views = [detection.depth for detection in detections]
        # What the correction should add to each reading's inverse.
        self.targets = np.concatenate([1 / view.true_depth - 1 / view.readings for view in views])
        term_basis = np.vstack([view.basis for view in views])
        pattern_basis = _fixed_pattern_basis(np.vstack([view.image_xy for view in views]))
        self.design = np.hstack([term_basis, pattern_basis])
        self._priors = np.append(TERM_PRIORS, np.full(pattern_basis.shape[1], FIXED_PATTERN_DEVIATION))
        view_ends = np.cumsum([len(view) for view in views])
        self._rows_by_view = np.split(np.arange(len(self.targets)), view_ends[:-1])
        self._pose_covariances = [_covariance_from_pose(detection) for detection in detections]
        self._repeats = len(views) if has_one_view else 1

    def normal_equations(self, residuals: Array) -> tuple[Array, Array]:
        """Build the information matrix and vector, with patches weighted by their residuals from the last round."""
        noise = max(MAD_TO_DEVIATION * np.median(np.abs(residuals)), MIN_PATCH_NOISE)
        outlier_factors = 1 + (residuals / (ROBUST_SCALE * noise)) ** 2
        variances = (noise * outlier_factors) ** 2
        information = np.diag(self._priors**-2.0)
        information_vector = np.zeros(len(self._priors))
        for rows, pose_covariance in zip(self._rows_by_view, self._pose_covariances, strict=True):
            covariance = self._repeats * (pose_covariance + np.diag(variances[rows]))
            weighted_design = np.linalg.solve(covariance, self.design[rows]).T
            information += weighted_design @ self.design[rows]
            information_vector += weighted_design @ self.targets[rows]
        return information, information_vector


def _fixed_pattern_basis(image_xy: Array) -> Array:
    """Evaluate a grid of Gaussians at N points, as (N, Gaussians).

    With random weights of deviation 1, their sum has that deviation everywhere.
    """
    grid_xy = image_xy / FIXED_PATTERN_SPACING
    centres = np.unique(np.rint(grid_xy), axis=0)
    gaussians = np.exp(-cdist(grid_xy, centres, "sqeuclidean"))
    return np.asarray(gaussians / np.linalg.norm(gaussians, axis=1, keepdims=True))


def _covariance_from_pose(detection: BoardDetection) -> Array:
    """Propagate the error of the board's pose to the (N, N) covariance of its patches' true inverse depths."""
    points = detection.depth.points
    normal = detection.camera_from_board[:3, 2]
    # How far a small rotation and translation of the board move each patch along the normal.
    along_normal = np.hstack([np.cross(points, normal), np.broadcast_to(normal, points.shape)])
    plane_distances = points @ normal
    jacobian = along_normal / (points[:, 2] * plane_distances)[:, None]
    return np.asarray(POSE_ERROR_FACTOR**2 * jacobian @ detection.covariance @ jacobian.T)
