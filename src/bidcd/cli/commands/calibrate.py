from pathlib import Path
from typing import Annotated

import typer

from bidcd.cli.console import progress_bar
from bidcd.errors import BidcdError


def register(app: typer.Typer) -> None:
    app.command(no_args_is_help=True)(calibrate)


def calibrate(
    bag: Annotated[Path | None, typer.Argument(metavar="BAG", help="A recording of the board.")] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="CELL", help="The cell file to update. A backup is kept.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="CELL", help="Write the cell file here instead.")
    ] = None,
    board: Annotated[Path | None, typer.Option(metavar="PDF", help="Write the board, to print.")] = None,
    board_size: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="WIDTH HEIGHT", help="The printed pattern, in mm. [default: 250 175]"),
    ] = None,
    flange: Annotated[
        str | None, typer.Option(metavar="FRAME", help="The link that carries cameras which the cell does not list.")
    ] = None,
    off_table: Annotated[
        bool, typer.Option("--off-table", help="The board does not lie on the table, so do not check the table.")
    ] = False,
) -> None:
    """Find each camera's mount and depth error, from a bag of a printed board."""
    if board and not (bag or config or output or board_size or flange or off_table):
        from bidcd.calibration.printing import write_board

        write_board(board)
        print(f"Wrote {board}. Print it at 100% on A4 or Letter, and check its size as the page says.")
        return
    if board or not bag:
        raise BidcdError("Give either --board PDF by itself, to print the board, or a bag that shows the board.")

    from bidcd.calibration.board import Board
    from bidcd.calibration.calibrate import calibrate_bag, write_cell
    from bidcd.calibration.checks import check_table
    from bidcd.calibration.recording import BoardBag
    from bidcd.calibration.report import describe
    from bidcd.config.cell import Cell

    if output and output.is_dir():
        raise BidcdError(f"{output} is a folder. Name the cell file to write, such as {output / 'cell.yaml'}.")
    source, target = config or (output if output and output.exists() else None), output or config
    measured = Board(board_size[0] / 1000, board_size[1] / 1000) if board_size else None
    recording = BoardBag(bag, Cell.load(source) if source else None, flange)
    calibration = calibrate_bag(recording, measured, progress_bar)
    print(describe(calibration, recording), end="\n\n", flush=True)
    if not off_table:
        check_table(calibration, recording.settings.workspace)
    if target is None:
        print("Nothing was written. Add --config CELL to update a cell file, or -o CELL for a new one.")
    elif backup := write_cell(calibration, recording, source, target):
        print(f"Wrote {target}. The file as it was is {backup}.")
    else:
        print(f"Wrote {target}.")
