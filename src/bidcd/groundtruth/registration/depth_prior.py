"""What is expected of a camera's depth error before the views are seen."""

import numpy as np
from scipy.special import chdtrc

from bidcd.geometry.arrays import Array, Mask

# The fit's parameters. They span the terms of a DepthCorrection, but are nearly independent of each other:
# "scale" is the whole error at the viewing distance, and "offset" is how that error changes with distance.
GROUPS = {"scale": [0], "offset": [1], "tilt": [2, 3], "curvature": [4, 5, 6]}
SIGMAS = np.array([0.02, 0.04, 0.05, 0.05, 0.03, 0.03, 0.03])  # a share, then 1/m

MEAN_XX, MEAN_YY = 0.12, 0.04  # of normalised coordinates, over a typical image
MAX_UNCERTAINTY = 0.5  # of the prior's: with more left, the views did not determine a parameter
MIN_REAL_ERROR = 0.25  # of the prior's standard deviation: more than a perfect camera ever seems to have
MAX_CHANCE = 0.15  # an estimate that the fit's own error reaches more often than this is no evidence of an error


def terms_from_parameters(distance: float) -> Array:
    """(7, 7): from the fit's parameters to a `DepthCorrection.vector`, at a viewing distance in metres."""
    matrix = np.eye(len(SIGMAS))
    matrix[0, 1] = -distance
    matrix[1, 4], matrix[1, 6] = -MEAN_XX, -MEAN_YY
    return matrix


def standard_deviations(covariance: Array) -> Array:
    """(cameras, 7), from the posterior covariance of all the cameras' parameters."""
    return np.asarray(np.sqrt(np.diag(covariance)).reshape(-1, len(SIGMAS)))


def undetermined(covariance: Array) -> Mask:
    """(cameras, 7): the parameters that the views could not separate from the poses."""
    return np.asarray(standard_deviations(covariance) > MAX_UNCERTAINTY * SIGMAS)


def to_hold(parameters: Array, covariance: Array, *, were_calibrated: bool) -> Mask:
    """(cameras, 7): the parameters that stay at their prior, because the views cannot fix them or show no error.

    Freeing the scale costs accuracy, since only the kinematics anchor it. But an uncalibrated camera that errs in
    other ways has no reason to be right in scale.
    """
    held = undetermined(covariance)
    columns = np.arange(parameters.size).reshape(parameters.shape)
    shows_error = {}
    for name, members in GROUPS.items():
        own = columns[:, members].ravel()
        estimate = parameters.ravel()[own]
        chi_squared = estimate @ np.linalg.solve(covariance[np.ix_(own, own)], estimate)
        shows_error[name] = chdtrc(len(own), chi_squared) < MAX_CHANCE
    if not were_calibrated:
        shows_error["scale"] |= np.abs(parameters * ~held / SIGMAS)[:, 1:].max() > MIN_REAL_ERROR
    for name, members in GROUPS.items():
        held[:, members] |= not shows_error[name]
    return held
