"""Simulated recordings of the calibration board."""

from pathlib import Path

from bidcd.calibration.board import NOMINAL_SIZE, PAGE_SIZE, Board
from bidcd.progress import Progress, silent
from bidcd.sim.board import BoardSimulation, Sheet
from bidcd.sim.output import write_simulation
from bidcd.sim.simulation import SimOptions


def printed_sheet(board: Board | None = None) -> Sheet:
    """Describe the page that a board is printed on, for the simulator. Its origin is the middle of the pattern."""
    board = board or Board()
    page_size = PAGE_SIZE * board.size / NOMINAL_SIZE  # a printer scales the page along with the pattern
    centred_ink = board.ink - board.size / 2
    return Sheet(page_size, centred_ink)


def simulate_board(output: Path, seed: int, options: SimOptions, progress: Progress = silent) -> Path:
    """Write a bag of the board, seen by the cameras of the simulated scene that has this seed and these options."""
    path = output / f"board_{seed:04d}"
    write_simulation(BoardSimulation(seed, options, printed_sheet()), path, "bag", progress)
    return path
