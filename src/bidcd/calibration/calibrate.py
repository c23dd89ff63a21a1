"""From a bag of the board to a calibrated cell file."""

from pathlib import Path

from bidcd.calibration.board import Board
from bidcd.calibration.cell_file import calibrated_values, save, with_values
from bidcd.calibration.recording import BoardBag
from bidcd.calibration.result import Calibration
from bidcd.calibration.solve import solve
from bidcd.progress import Progress, silent


def calibrate_bag(bag: BoardBag, measured: Board | None = None, progress: Progress = silent) -> Calibration:
    """`measured` is the print, if its size is known. Otherwise the poses must confirm that it is at true scale."""
    parents = {camera: bag.posed_frame(camera) for camera in bag.cameras}
    return solve(bag.sightings(measured or Board(), progress), parents, str(bag.base_frame), measured)


def write_cell(calibration: Calibration, bag: BoardBag, source: Path | None, target: Path) -> Path | None:
    """Write `source`, or else the bag's own cell, with the calibration in it. Returns the backup of `target`."""
    content = source.read_bytes() if source else bag.settings.to_yaml().encode()
    return save(target, with_values(content, calibrated_values(bag.settings, calibration), source or bag.path))
