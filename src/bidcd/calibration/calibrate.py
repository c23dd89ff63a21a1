"""From a bag of the board to a calibrated cell file."""

from pathlib import Path

from bidcd.calibration.board import Board
from bidcd.calibration.board_bag import BoardBag
from bidcd.calibration.cell_file import calibrated_values, save_with_backup, with_values
from bidcd.calibration.other_board import describe_other_board
from bidcd.calibration.result import Calibration
from bidcd.calibration.solve import solve
from bidcd.errors import BidcdError
from bidcd.progress import Progress, silent


def calibrate_bag(
    bag: BoardBag, measured: Board | None = None, progress: Progress = silent, nominal: Board | None = None
) -> Calibration:
    """Calibrate the bag's cameras, whether the arm carried them or the board.

    `measured` is the print, if its size is known. Otherwise the poses must confirm the size of `nominal`, which is
    bidcd's own board by default.
    """
    board = measured or nominal or Board()
    detections = bag.detections(board, progress)
    try:
        calibration = solve(detections, bag.listed_parents, str(bag.base_frame), measured, nominal, bag.arm_link)
    except BidcdError as error:
        other_board = describe_other_board(bag.spread_frames(), board.pattern, was_detected=bool(detections))
        if other_board:
            raise BidcdError(f"{error}\n{other_board}" if detections else other_board) from None
        raise
    for name, camera in calibration.cameras.items():
        if camera.parent != calibration.base_frame:
            bag.check_link_is_named(name)
    return calibration


def write_cell(calibration: Calibration, bag: BoardBag, source: Path | None, target: Path) -> Path | None:
    """Write `source`, or else the bag's own cell, with the calibration in it. Returns the backup of `target`."""
    content = source.read_bytes() if source else bag.settings.to_yaml().encode()
    values = calibrated_values(bag.settings, calibration)
    return save_with_backup(target, with_values(content, values, source or bag.path))
