"""The layout of a ChArUco board, whatever size it is printed at. Lengths are in squares."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import cv2
import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array

# Names of OpenCV's dictionaries that share their markers: each is the start of the next.
Family: TypeAlias = tuple[str, ...]

FAMILIES: tuple[Family, ...] = (
    *(tuple(f"DICT_{bits}X{bits}_{count}" for count in (50, 100, 250, 1000)) for bits in (4, 5, 6, 7)),
    ("DICT_ARUCO_ORIGINAL",),
    ("DICT_ARUCO_MIP_36H12",),
    *((f"DICT_APRILTAG_{name}",) for name in ("16H5", "25H9", "36H10", "36H11")),
)
FAMILY_OF = {name: family for family in FAMILIES for name in family}
# So many squares have six corners, which leave a pose something to check.
MIN_SHORT_SIDE = 3
MIN_LONG_SIDE = 4
MIN_MARKER_RATIO = 0.2


@dataclass(frozen=True)
class Pattern:
    """The squares and markers of a ChArUco board.

    The defaults are bidcd's own board. Users keep their prints of it, so the defaults must never change.
    """

    squares: tuple[int, int] = (10, 7)  # across, then down
    marker_ratio: float = 18 / 25  # a marker's side over a square's
    dictionary: str = "DICT_4X4_50"
    is_legacy: bool = False  # before 4.6, OpenCV began an even number of rows with a white square
    first_id: int = 0

    def __post_init__(self) -> None:
        if min(self.squares) < MIN_SHORT_SIDE or max(self.squares) < MIN_LONG_SIDE:
            raise BidcdError(
                f"A board needs at least {MIN_LONG_SIDE} × {MIN_SHORT_SIDE} squares. Give --squares the number of "
                "black and white squares across, then down."
            )
        if not MIN_MARKER_RATIO <= self.marker_ratio < 1:
            raise BidcdError(
                f"A marker cannot be {self.marker_ratio:.3g} times as wide as its square. Give --square-size and "
                "--marker-size in millimetres; the marker is the smaller one."
            )
        if self.dictionary not in FAMILY_OF:
            raise BidcdError(f"Unknown dictionary '{self.dictionary}'. Choose one of: {', '.join(FAMILY_OF)}.")
        if self.ids.start < 0 or self.ids.stop > dictionary_size(self.dictionary):
            raise BidcdError(
                f"This board needs the markers {self.ids.start} to {self.ids.stop - 1}, but {self.dictionary} has 0 "
                f"to {dictionary_size(self.dictionary) - 1}. Check --squares, --dictionary and --first-id."
            )

    @property
    def starts_white(self) -> bool:
        """Whether the top left square holds a marker."""
        return self.is_legacy and self.squares[1] % 2 == 0

    @property
    def ids(self) -> range:
        columns, rows = self.squares
        return range(self.first_id, self.first_id + columns * rows // 2)

    @property
    def marker_gap(self) -> float:
        """The width of the white margin around a marker, in squares."""
        return (1 - self.marker_ratio) / 2

    @cached_property
    def charuco(self) -> Any:
        """OpenCV's description of the pattern. It is cached, since OpenCV warns of narrow margins for each new one."""
        ids = np.array(self.ids, np.int32)
        board = cv2.aruco.CharucoBoard(self.squares, 1.0, self.marker_ratio, load_dictionary(self.dictionary), ids)
        board.setLegacyPattern(self.is_legacy)
        return board

    def __str__(self) -> str:
        columns, rows = self.squares
        layout = " in OpenCV's legacy pattern" if self.starts_white else ""
        markers = f"markers {self.ids.start} to {self.ids.stop - 1} of {self.dictionary}"
        return f"{columns} × {rows} squares{layout}, with {markers} at {self.marker_ratio:.0%} of a square"


def load_dictionary(name: str) -> Any:
    return cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, name))


def dictionary_size(name: str) -> int:
    return len(load_dictionary(name).bytesList)


def marker_squares(columns: int, count: int, *, starts_white: bool) -> Array:
    """List the column and row of each of a board's first `count` markers."""
    enough_squares = 2 * count + columns  # every other square holds a marker
    row, column = np.divmod(np.arange(enough_squares), columns)
    is_white = (row + column) % 2 != starts_white
    return np.asarray(np.column_stack([column, row])[is_white][:count])
