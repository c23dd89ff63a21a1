"""What was written in version 2 of each format must open for good. Never write these files again."""

from pathlib import Path

from bidcd.config.cell import Cell
from bidcd.config.streams import Streams
from bidcd.geometry.depth_correction import DepthCorrection

CELL_FILE = Path(__file__).parent / "version_2" / "cell.yaml"


def test_a_cell_opens_and_is_stored_as_it_was():
    cell = Cell.load(CELL_FILE)
    assert cell.depth_correction("wrist_a") == DepthCorrection(0.991, 0.012, (0.031, -0.008), (0.01, 0, -0.004))
    assert cell.streams == Streams()
    assert cell.to_yaml() == CELL_FILE.read_text()
