"""Telling from the sightings whether the arm carried the cameras (eye-in-hand) or the board (eye-to-hand)."""

from collections.abc import Sequence

import numpy as np

from bidcd.calibration.checks import MAX_RESIDUAL
from bidcd.calibration.hand_eye import Arrangement, HandEye, Stop, fit_hand_eye, rough_misfit
from bidcd.calibration.sighting import Sighting
from bidcd.errors import BidcdError
from bidcd.geometry.transforms import separation

MAX_STILL = (0.02, np.radians(3))  # far above a sighting's noise, and far below the motion of a usable tour
CLEARLY_WORSE = 3.0  # times the other arrangement's residuals


def board_moves(sightings: Sequence[Sighting]) -> bool:
    """Say whether one camera sees the board in different places at most of these stops."""
    if not sightings:
        return False
    poses = np.array([sighting.camera_from_board for sighting in sightings])
    spreads = [np.quantile(separation(pose, poses), 0.75, axis=1) for pose in poses]
    return bool(np.all(np.any(np.greater(spreads, MAX_STILL), axis=1)))


def fit_arrangement(stops: Sequence[Stop], cameras: Sequence[str], expected: Arrangement | None) -> HandEye:
    """Fit the arrangement that explains the stops, with the board's size left open.

    Some tours fit both, such as one that only pans and tilts about a point. Then `expected` decides.
    """
    angles = {arrangement: rough_misfit(stops, cameras, arrangement) for arrangement in Arrangement}
    plausible = [one for one, angle in angles.items() if angle <= CLEARLY_WORSE * min(angles.values())]
    fits = [fit_hand_eye(stops, cameras, arrangement, free_scale=True) for arrangement in plausible]
    # A mirrored tour fits the wrong arrangement if the board is given a negative size.
    fits = [fit for fit in fits if fit.scale > 0] or fits
    best, *others = sorted(fits, key=lambda fit: float(np.prod(fit.median_errors)))
    if not others or np.any(others[0].median_errors > CLEARLY_WORSE * best.median_errors):
        return best
    if expected:
        return next(fit for fit in fits if fit.arrangement is expected)
    if np.any(best.median_errors > MAX_RESIDUAL):
        return best  # neither fits, which the check of agreement explains
    raise BidcdError(
        "These poses fit a camera on the arm as well as a fixed camera with the board on the arm. Record more stops, "
        "near and far, with the wrist turned about the line of sight too. Or give a cell file with the camera's "
        "mount.parent."
    )
