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
        Path | None, typer.Option("--output", "-o", metavar="CELL", help="Write the result to this cell file instead.")
    ] = None,
    board: Annotated[
        Path | None, typer.Option(metavar="PDF", help="Write a printable board to this file, and do nothing else.")
    ] = None,
    board_size: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="WIDTH HEIGHT", help="The size of the whole printed pattern as you measured it, in mm."),
    ] = None,
    flange: Annotated[
        str | None,
        typer.Option(
            metavar="FRAME",
            help="The link that carries the board, or that carries cameras which the cell does not list.",
        ),
    ] = None,
    off_table: Annotated[
        bool, typer.Option("--off-table", help="The board does not lie on the table, so do not check the table.")
    ] = False,
    squares: Annotated[
        tuple[int, int] | None,
        typer.Option(
            metavar="ACROSS DOWN",
            help="Your own ChArUco board: how many squares it has.",
        ),
    ] = None,
    square_size: Annotated[
        float | None, typer.Option(metavar="MM", help="Your own board: the side of a square.")
    ] = None,
    marker_size: Annotated[
        float | None, typer.Option(metavar="MM", help="Your own board: the side of a marker.")
    ] = None,
    dictionary: Annotated[
        str | None, typer.Option(metavar="NAME", help="Your own board: its ArUco dictionary, such as DICT_5X5_100.")
    ] = None,
    legacy_pattern: Annotated[
        bool,
        typer.Option(
            "--legacy-pattern", help="Your own board: it has an even number of rows, and starts with a marker."
        ),
    ] = False,
    first_id: Annotated[int, typer.Option(metavar="ID", help="Your own board: the id of its first marker.")] = 0,
) -> None:
    """Calibrate each camera's mount and depth error.

    First print the board with --board. Then record it on the table, or on the gripper for fixed cameras, and give that
    bag.
    """
    own_board_options = squares, square_size, marker_size, dictionary, legacy_pattern, first_id
    calibration_options = bag, config, output, board_size, flange, off_table, *own_board_options
    if board and not any(calibration_options):
        from bidcd.calibration.printing import write_board

        write_board(board)
        print(f"Wrote {board}. Print it at 100% on A4 or Letter, and check its size as the page says.")
        return
    if board or not bag:
        raise BidcdError("Give either --board PDF by itself, to print the board, or a bag that shows the board.")

    from bidcd.calibration.board_bag import BoardBag
    from bidcd.calibration.board_options import board_from_options
    from bidcd.calibration.calibrate import calibrate_bag, write_cell
    from bidcd.calibration.checks import check_table
    from bidcd.calibration.report import format_report
    from bidcd.config.cell import Cell

    if output and output.is_dir():
        raise BidcdError(f"{output} is a folder. Name the cell file to write, such as {output / 'cell.yaml'}.")
    source = config
    if source is None and output and output.exists():
        source = output  # a cell file that is already there is updated
    target = output or config

    nominal_board = board_from_options(
        squares, square_size, marker_size, dictionary, is_legacy=legacy_pattern, first_id=first_id
    )
    measured_board = None
    if board_size:
        width_mm, height_mm = board_size
        measured_board = nominal_board.measured_as(width_mm / 1000, height_mm / 1000)

    recording = BoardBag(bag, Cell.load(source) if source else None, flange)
    calibration = calibrate_bag(recording, measured_board, progress_bar, nominal_board)
    print(format_report(calibration, recording), end="\n\n", flush=True)
    if not off_table:
        check_table(calibration, recording.settings.workspace)

    if target is None:
        print("Nothing was written. Add --config CELL to update a cell file, or -o CELL for a new one.")
        return
    backup = write_cell(calibration, recording, source, target)
    if backup:
        print(f"Wrote {target}. The file as it was is {backup}.")
    else:
        print(f"Wrote {target}.")
