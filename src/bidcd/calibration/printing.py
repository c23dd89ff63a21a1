"""The board as a page to print."""

from pathlib import Path

from reportlab.lib.units import mm
from reportlab.pdfgen.canvas import FILL_NON_ZERO, Canvas

from bidcd.atomic import write_atomically
from bidcd.calibration.board import PAGE_SIZE, Board
from bidcd.errors import BidcdError

POINTS_PER_METRE = 1000 * mm


def board_pdf() -> bytes:
    """Draw bidcd's own board at its true size, with instructions for printing it."""
    board = Board()
    page = PAGE_SIZE * POINTS_PER_METRE
    left, bottom = (page - board.size * POINTS_PER_METRE) / 2
    top = page[1] - bottom
    canvas = Canvas(None, pagesize=tuple(page), invariant=True)
    canvas.setTitle("bidcd calibration board")
    canvas.setViewerPreference("PrintScaling", "None")

    ink = canvas.beginPath()  # one path, so that no seams show between its rectangles
    for (x0, y0), (x1, y1) in board.ink * POINTS_PER_METRE:
        ink.rect(left + x0, top - y1, x1 - x0, y1 - y0)
    canvas.drawPath(ink, stroke=0, fill=1, fillMode=FILL_NON_ZERO)

    canvas.setFont("Helvetica", 9)
    advice = "bidcd calibration board. Print at 100% (actual size) on A4 or Letter, and fix it flat on the table."
    check = (
        f"From edge to edge, the pattern must measure {board}. "
        "If it does not, give what you measure in mm:  bidcd calibrate BAG --board-size WIDTH HEIGHT"
    )
    canvas.drawString(left, top + 5 * mm, advice)
    canvas.drawString(left, bottom - 7 * mm, check)
    return bytes(canvas.getpdfdata())


def write_board(path: Path) -> None:
    """Save the board as a PDF, unless that would overwrite another file."""
    content = board_pdf()
    if path.suffix.lower() != ".pdf":
        raise BidcdError(f"The board is a PDF, so its name must end in .pdf: {path} does not.")
    if path.exists() and path.read_bytes() != content:
        raise BidcdError(f"{path} already exists. Choose another name, or remove it.")
    write_atomically(path, content)
