"""Telling from the detections whether the arm carried the cameras (eye-in-hand) or the board (eye-to-hand)."""

from collections.abc import Sequence

import numpy as np

from bidcd.calibration.checks import MAX_RESIDUAL
from bidcd.calibration.detection import BoardDetection
from bidcd.calibration.hand_eye import Arrangement, HandEyeFit, StopDetections, closed_form_angle_error, fit_hand_eye
from bidcd.calibration.pose_errors import Separation
from bidcd.errors import BidcdError
from bidcd.geometry.transforms import separation

# Far above a detection's noise, and far below the motion of a usable tour.
MAX_STILL = Separation(0.02, np.radians(3))
STILL_SHARE = 0.75  # of the stops: a board that is in one place at so many does not move
CLEARLY_WORSE = 3.0  # times the other arrangement's residuals


def board_moves(detections: Sequence[BoardDetection]) -> bool:
    """Say whether one camera sees the board in different places at most of these stops."""
    if not detections:
        return False
    poses = np.array([detection.camera_from_board for detection in detections])
    for pose in poses:
        spread = np.quantile(separation(pose, poses), STILL_SHARE, axis=1)
        if not np.any(spread > MAX_STILL):
            return False
    return True


def fit_arrangement(
    stops: Sequence[StopDetections], cameras: Sequence[str], expected: Arrangement | None
) -> HandEyeFit:
    """Fit the arrangement that explains the stops, with the board's size left open.

    Some tours fit both, such as one that only pans and tilts about a point. Then `expected` decides.
    """
    angle_errors = {arrangement: closed_form_angle_error(stops, cameras, arrangement) for arrangement in Arrangement}
    max_angle_error = CLEARLY_WORSE * min(angle_errors.values())
    plausible = [arrangement for arrangement, error in angle_errors.items() if error <= max_angle_error]
    fits = [fit_hand_eye(stops, cameras, arrangement, free_scale=True) for arrangement in plausible]
    # A mirrored tour fits the wrong arrangement if the board is given a negative size.
    fits = [fit for fit in fits if fit.scale > 0] or fits
    best, *others = sorted(fits, key=lambda fit: float(np.prod(fit.median_residual)))
    if not others or np.any(others[0].median_residual > CLEARLY_WORSE * best.median_residual):
        return best
    if expected:
        return next(fit for fit in fits if fit.arrangement is expected)
    if np.any(best.median_residual > MAX_RESIDUAL):
        return best  # neither fits, which the check of agreement explains
    raise BidcdError(
        "These poses fit a camera on the arm as well as a fixed camera with the board on the arm. Record more stops, "
        "near and far, with the wrist turned about the line of sight too. Or give a cell file with the camera's "
        "mount.parent."
    )
