"""A board from the options of `bidcd calibrate`, and those options from a board."""

from bidcd.calibration.board import SQUARE_LIMITS_MM, Board
from bidcd.calibration.pattern import Pattern
from bidcd.errors import BidcdError


def board_from_options(
    squares: tuple[int, int] | None = None,
    square_mm: float | None = None,
    marker_mm: float | None = None,
    dictionary: str | None = None,
    *,
    is_legacy: bool = False,
    first_id: int = 0,
) -> Board:
    """Make the board that the options describe. Whatever they leave out is as on bidcd's own, except the size."""
    if square_mm is None:
        if squares or marker_mm is not None or dictionary or is_legacy or first_id:
            raise BidcdError("For your own board, give --square-size too: the side of one square, in millimetres.")
        return Board()
    least, most = SQUARE_LIMITS_MM
    if not least <= square_mm <= most:
        raise BidcdError(f"--square-size is {square_mm:g}, and must be in millimetres, from {least} to {most}.")
    default = Pattern()
    pattern = Pattern(
        squares=squares or default.squares,
        marker_ratio=default.marker_ratio if marker_mm is None else marker_mm / square_mm,
        dictionary="DICT_" + (dictionary or default.dictionary).upper().removeprefix("DICT_"),
        is_legacy=is_legacy,
        first_id=first_id,
    )
    return Board.with_squares(square_mm, pattern)


def options_for(pattern: Pattern, square_mm: float | None) -> str:
    """Spell out the options that describe a board. Without the size of its squares, they have blanks to fill in."""
    columns, rows = pattern.squares
    square = f"{square_mm:.1f}" if square_mm else "MM"
    marker = f"{pattern.marker_ratio * square_mm:.1f}" if square_mm else "MM"
    options = [
        f"--squares {columns} {rows}",
        f"--square-size {square}",
        f"--marker-size {marker}",
        f"--dictionary {pattern.dictionary}",
    ]
    if pattern.starts_white:
        options.append("--legacy-pattern")
    if pattern.first_id:
        options.append(f"--first-id {pattern.first_id}")
    return " ".join(options)
