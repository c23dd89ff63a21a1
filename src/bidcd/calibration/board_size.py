"""Checking the board's size. An error of 1% moves a mount by 4 mm at 0.4 m, and hardly shows in the residuals."""

from collections.abc import Sequence

import numpy as np

from bidcd.calibration.board import Board
from bidcd.calibration.checks import depth_ratios
from bidcd.calibration.detection import BoardDetection
from bidcd.calibration.hand_eye import HandEyeFit
from bidcd.errors import BidcdError

MAX_SCALE_DEVIATION = 0.005  # enough to catch "fit to page", which shrinks a print by 3% or more
UNKNOWN_SCALE_DEVIATION = 0.02  # past this the fit follows noise, which pulls the scale towards zero
SCALE_TOLERANCE = 0.005  # a smaller error of scale always passes
SIGNIFICANT_DEVIATIONS = 4  # an error of scale within so many standard deviations may be noise
DEPTH_SCALE_TOLERANCE = 0.02  # of a healthy D415

HOW_TO_MEASURE = (
    "Measure the whole pattern from edge to edge, and give that as --board-size WIDTH HEIGHT, in millimetres."
)
NEAR_AND_FAR = "Record more of them, with the board both near and far"


def check_board_size(
    fit: HandEyeFit, board: Board, detections: Sequence[BoardDetection], *, was_measured: bool
) -> None:
    """Require that the arm's motion confirms the size, or else that it was measured and depth agrees with it."""
    is_known = fit.scale_deviation < UNKNOWN_SCALE_DEVIATION * max(fit.scale, 1)
    tolerance = max(SIGNIFICANT_DEVIATIONS * fit.scale_deviation, SCALE_TOLERANCE)
    if is_known and abs(fit.scale - 1) > tolerance:
        raise BidcdError(
            f"By the arm's motion, {_describe_size(board, fit.scale)}. Was it scaled in printing, or is --square-size "
            f"wrong? {HOW_TO_MEASURE}"
        )
    if fit.scale_deviation <= MAX_SCALE_DEVIATION:
        return
    if not was_measured:
        raise BidcdError(
            f"These poses cannot confirm that the board was printed at true scale. {NEAR_AND_FAR}, or state the "
            f"size. {HOW_TO_MEASURE}"
        )
    ratios = depth_ratios(detections)
    if not len(ratios):
        return
    ratio = float(np.median(ratios))
    if abs(ratio - 1) > DEPTH_SCALE_TOLERANCE:
        raise BidcdError(
            f"By the cameras' depth, {_describe_size(board, ratio)}, and these poses cannot tell which is right. "
            f"{NEAR_AND_FAR}, or check the size. {HOW_TO_MEASURE}"
        )


def size_tolerance(scale_deviation: float) -> float:
    """Give the share by which the size can be off and pass, if the arm's motion measures it with this deviation."""
    return float(np.clip(SIGNIFICANT_DEVIATIONS * scale_deviation, SCALE_TOLERANCE, DEPTH_SCALE_TOLERANCE))


def _describe_size(board: Board, scale: float) -> str:
    width, height = 1000 * scale * board.size
    square = 1000 * scale * board.square.mean()
    return f"the board measures about {width:.0f} × {height:.0f} mm, with squares of {square:.1f} mm, and not {board}"
