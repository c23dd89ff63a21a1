"""A camera's depth correction, fitted to its views of the board.

The model is linear in inverse depth, so this is generalised least squares. It allows for three kinds of error: each
patch's own, with outliers; that of the board's pose, which a view's patches share; and the camera's fixed pattern,
which all views share. Without the last two, thousands of patches would seem to determine every term.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from bidcd.calibration.sighting import POSE_ERROR_FACTOR, Sighting
from bidcd.geometry.arrays import Array, Mask
from bidcd.geometry.depth_correction import TERMS, DepthCorrection

ROUNDS = 10
ROBUST_SCALE = 2.5  # standard deviations, at which a patch has a quarter of the weight (Geman-McClure)
DEVIATIONS_PER_MEDIAN = 1.4826  # of a normal distribution's absolute values
MIN_PATCH_NOISE = 1e-4  # 1/m
# How large each of TERMS is in an uncalibrated camera, as a standard deviation.
PRIOR = np.array([0.02, 0.03, 0.05, 0.05, 0.015, 0.015, 0.015])
TRACE_OF_PRIOR = 1e-4  # keeps the information invertible where the views say nothing
PATTERN_SPACING = 0.15  # of the bumps that make up the fixed pattern, in normalised image coordinates
PATTERN_DEVIATION = 0.001  # 1/m: 0.05 px of a D415's disparity


@dataclass(frozen=True)
class DepthFit:
    correction: DepthCorrection
    held: tuple[str, ...] = ()  # those of TERMS that the views cannot determine, and that are therefore zero


def fit_depth(sightings: Sequence[Sighting], *, has_one_view: bool = False) -> DepthFit:
    """At least one sighting must have depth. With `has_one_view`, they repeat one view, and count as one."""
    problem = _Problem([sighting for sighting in sightings if len(sighting.depth)], has_one_view)
    residuals = problem.shifts - np.median(problem.shifts)
    for _ in range(ROUNDS):
        information, evidence = problem.normal_equations(residuals)
        residuals = problem.shifts - problem.design @ np.linalg.solve(information, evidence)

    is_free = _determined(information)
    unknowns = np.zeros(len(evidence))
    unknowns[is_free] = np.linalg.solve(information[np.ix_(is_free, is_free)], evidence[is_free])
    held = tuple(term for index, term in enumerate(TERMS) if not is_free[index])
    return DepthFit(DepthCorrection.from_vector(unknowns[: len(TERMS)]), held)


def _determined(information: Array) -> Mask:
    """Which unknowns to fit: not a term that the views alone leave less certain than PRIOR.

    Terms are held one by one, the least certain first, as each frees those that it mimics. The scale is never held,
    because one view determines it once the others are.
    """
    of_views = information.copy()
    of_views[: len(TERMS), : len(TERMS)] -= (1 - TRACE_OF_PRIOR) * np.diag(PRIOR**-2)
    is_free = np.ones(len(information), bool)
    others = slice(1, len(TERMS))
    while True:
        variances = np.zeros(len(information))
        variances[is_free] = np.diag(np.linalg.inv(of_views[np.ix_(is_free, is_free)]))
        share_of_prior = np.sqrt(variances[others]) / PRIOR[others]
        if share_of_prior.max() <= 1:
            return is_free
        is_free[others][np.argmax(share_of_prior)] = False


class _Problem:
    """One row for each patch of each view. The unknowns are TERMS, then the heights of the pattern's bumps."""

    def __init__(self, sightings: Sequence[Sighting], has_one_view: bool) -> None:
        views = [sighting.depth for sighting in sightings]
        self.shifts = np.concatenate([1 / view.true_depth - 1 / view.readings for view in views])
        bumps = _bumps(np.vstack([view.image_xy for view in views]))
        self.design = np.hstack([np.vstack([view.basis for view in views]), bumps])
        self._prior = np.append(PRIOR, np.full(bumps.shape[1], PATTERN_DEVIATION))
        self._rows = np.split(np.arange(len(self.shifts)), np.cumsum([len(view) for view in views])[:-1])
        self._pose_covariances = [_pose_covariance(sighting) for sighting in sightings]
        self._repeats = len(views) if has_one_view else 1

    def normal_equations(self, residuals: Array) -> tuple[Array, Array]:
        """The information matrix and vector, with patches weighted by their residuals from the last round."""
        noise = max(DEVIATIONS_PER_MEDIAN * np.median(np.abs(residuals)), MIN_PATCH_NOISE)
        variances = (noise * (1 + (residuals / (ROBUST_SCALE * noise)) ** 2)) ** 2
        information, evidence = np.diag(self._prior**-2.0), np.zeros(len(self._prior))
        for rows, shared in zip(self._rows, self._pose_covariances, strict=True):
            covariance = self._repeats * (shared + np.diag(variances[rows]))
            weighted = np.linalg.solve(covariance, self.design[rows]).T
            information += weighted @ self.design[rows]
            evidence += weighted @ self.shifts[rows]
        return information, evidence


def _bumps(image_xy: Array) -> Array:
    """(N, bumps): Gaussians on a grid. With random heights of deviation 1, their sum has that deviation everywhere."""
    grid_xy = image_xy / PATTERN_SPACING
    centres = np.unique(np.rint(grid_xy), axis=0)
    bumps = np.exp(-cdist(grid_xy, centres, "sqeuclidean"))
    return np.asarray(bumps / np.linalg.norm(bumps, axis=1, keepdims=True))


def _pose_covariance(sighting: Sighting) -> Array:
    """(N, N): of the patches' true inverse depths, from the error of the board's pose."""
    points, normal = sighting.depth.points, sighting.camera_from_board[:3, 2]
    along_normal = np.hstack([np.cross(points, normal), np.broadcast_to(normal, points.shape)])
    jacobian = along_normal / (points[:, 2] * (points @ normal))[:, None]
    return np.asarray(POSE_ERROR_FACTOR**2 * jacobian @ sighting.covariance @ jacobian.T)
