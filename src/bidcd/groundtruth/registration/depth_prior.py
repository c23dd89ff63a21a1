"""What is expected of a camera's depth error, and which parts of a fitted error to believe."""

import numpy as np
from scipy.special import chdtrc

from bidcd.geometry.arrays import Array, Mask

# The fit's parameters. They span the terms of a DepthCorrection, but are nearly independent of each other:
# the scale is the whole error at the viewing distance, and the offset is how that error changes with distance.
SCALE, OFFSET, TILT_X, TILT_Y, CURVATURE_XX, CURVATURE_XY, CURVATURE_YY = range(7)
GROUPS = {
    "scale": [SCALE],
    "offset": [OFFSET],
    "tilt": [TILT_X, TILT_Y],
    "curvature": [CURVATURE_XX, CURVATURE_XY, CURVATURE_YY],
}
SIGMAS = np.array([0.02, 0.04, 0.05, 0.05, 0.03, 0.03, 0.03])  # the prior's standard deviations: a share, then 1/m

MEAN_XX, MEAN_YY = 0.12, 0.04  # of normalised coordinates, over a typical image
MAX_UNCERTAINTY = 0.5  # of the prior's: with more left, the views did not determine a parameter
MIN_REAL_ERROR = 0.25  # of the prior's standard deviation: more than a perfect camera ever seems to have
SIGNIFICANCE = 0.15  # a group of parameters is kept only if its p-value is below this

# Views from all around see a part's outline, or a highlight, shifted towards or away from them. No number of views
# averages that out, and it reads as a depth scale that all cameras share. This is its standard deviation.
SCALE_BIAS = 0.002


def terms_from_parameters(distance: float) -> Array:
    """Make the (7, 7) matrix from the fit's parameters to a `DepthCorrection.vector`, at a distance in metres."""
    matrix = np.eye(len(SIGMAS))
    matrix[SCALE, OFFSET] = -distance
    matrix[OFFSET, CURVATURE_XX] = -MEAN_XX
    matrix[OFFSET, CURVATURE_YY] = -MEAN_YY
    return matrix


def with_scale_bias(covariance: Array) -> Array:
    """Add, to the covariance of all the cameras' parameters, the error in scale that the fit cannot know of."""
    is_scale = np.arange(len(covariance)) % len(SIGMAS) == SCALE
    return np.asarray(covariance + SCALE_BIAS**2 * np.outer(is_scale, is_scale))


def standard_deviations(covariance: Array) -> Array:
    """Take the (cameras, 7) standard deviations from the covariance of all the cameras' parameters."""
    return np.asarray(np.sqrt(np.diag(covariance)).reshape(-1, len(SIGMAS)))


def undetermined(covariance: Array) -> Mask:
    """Mark the parameters, (cameras, 7), that the views could not separate from the poses."""
    return np.asarray(standard_deviations(covariance) > MAX_UNCERTAINTY * SIGMAS)


def parameters_to_fix(parameters: Array, covariance: Array, *, were_calibrated: bool) -> Mask:
    """Mark the parameters, (cameras, 7), to hold at zero because the views cannot determine them or show no error.

    Freeing the scale costs accuracy, since only the kinematics anchor it. But an uncalibrated camera that errs in
    other ways has no reason to be right in scale.
    """
    is_fixed = undetermined(covariance)
    for members in GROUPS.values():
        if members != [SCALE] and _p_value(parameters, covariance, members) > SIGNIFICANCE:
            is_fixed[:, members] = True

    kept_in_sigmas = np.abs(parameters * ~is_fixed / SIGMAS)
    errs_in_other_ways = not were_calibrated and kept_in_sigmas[:, OFFSET:].max() > MIN_REAL_ERROR
    if not errs_in_other_ways and _p_value(parameters, covariance, [SCALE]) > SIGNIFICANCE:
        is_fixed[:, SCALE] = True
    return is_fixed


def _p_value(parameters: Array, covariance: Array, members: list[int]) -> float:
    """Test, by chi-squared, the hypothesis that some parameters are zero in every camera."""
    indices = np.arange(parameters.size).reshape(parameters.shape)[:, members].ravel()
    values = parameters.ravel()[indices]
    chi_squared = values @ np.linalg.solve(covariance[np.ix_(indices, indices)], values)
    return float(chdtrc(len(indices), chi_squared))
