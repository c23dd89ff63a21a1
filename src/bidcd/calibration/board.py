"""A printed ChArUco board. Its frame starts at the pattern's top left corner: x right, y down, z into the paper."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Self

import numpy as np

from bidcd.calibration.pattern import Pattern
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Mask, Points

SQUARE_MM = 25
NOMINAL_SIZE = np.multiply(Pattern().squares, SQUARE_MM) / 1000
# A4's short side and Letter's long one, so the page fits both sheets without being shrunk.
PAGE_SIZE = np.array([0.2794, 0.210])
SQUARE_LIMITS_MM = (4, 500)
PRINT_SCALE_LIMITS = (0.4, 4)  # a measured size over the nominal one
MAX_STRETCH = 0.03  # by which a printed square's width and height may differ
SQUARE_PX = 2 * SQUARE_MM  # every edge of bidcd's own pattern lies on a half millimetre


@dataclass(frozen=True)
class Board:
    """One print of a pattern, with the size that it came out at, in metres."""

    width: float = NOMINAL_SIZE[0]
    height: float = NOMINAL_SIZE[1]
    pattern: Pattern = field(default_factory=Pattern)

    def __post_init__(self) -> None:
        square_mm = 1000 * self.square
        across, down = square_mm
        if not (_is_within(square_mm, SQUARE_LIMITS_MM) and abs(across / down - 1) <= MAX_STRETCH):
            raise self._size_error(self)

    @classmethod
    def with_squares(cls, square_mm: float, pattern: Pattern) -> Self:
        """Make the board whose squares have this side."""
        width, height = np.multiply(pattern.squares, square_mm) / 1000
        return cls(width, height, pattern)

    def measured_as(self, width: float, height: float) -> Self:
        """Return the print of this board that came out at this size, in metres."""
        printed = replace(self, width=width, height=height)
        if not _is_within(printed.size / self.size, PRINT_SCALE_LIMITS):
            raise self._size_error(printed)
        return printed

    @property
    def size(self) -> Array:
        return np.array([self.width, self.height])

    @property
    def square(self) -> Array:
        """A square's width and height, in metres."""
        return np.asarray(self.size / self.pattern.squares)

    @property
    def centre(self) -> Points:
        return np.append(self.size / 2, 0)

    @property
    def corners(self) -> Points:
        """The points where four squares meet, by ChArUco id, in metres in the board's frame."""
        in_squares = np.reshape(self.pattern.charuco.getChessboardCorners(), (-1, 3))
        return np.asarray(in_squares * np.append(self.square, 0))

    @property
    def ink(self) -> Array:
        """The black rectangles as (N, 2, 2): the lower and the upper x and y of each, in metres."""
        columns, rows = self.pattern.squares
        size_px = columns * SQUARE_PX, rows * SQUARE_PX
        is_black = self.pattern.charuco.generateImage(size_px) == 0
        rectangles_px = [
            [(left, top), (right, bottom)]
            for top, bottom in _bands_of_equal_rows(is_black)
            for left, right in _runs(is_black[top])
        ]
        return np.asarray(np.array(rectangles_px) * self.size / size_px)

    def __str__(self) -> str:
        return f"{1000 * self.width:.1f} × {1000 * self.height:.1f} mm"

    def _size_error(self, printed: Self) -> BidcdError:
        columns, rows = self.pattern.squares
        return BidcdError(
            f"A print of {columns} × {rows} squares cannot measure {printed}. Give the width, then the height, of the "
            "whole pattern in millimetres. For another board, give --squares and --square-size too."
        )


def _is_within(values: Array, limits: tuple[float, float]) -> bool:
    least, most = limits
    return bool(np.all((values >= least) & (values <= most)))


def _bands_of_equal_rows(image: Mask) -> list[tuple[int, int]]:
    """List the start and the end of each stretch of identical rows."""
    changes = 1 + np.flatnonzero((image[1:] != image[:-1]).any(axis=1))
    return list(pairwise([0, *changes, len(image)]))


def _runs(row: Mask) -> Array:
    """List the start and the end of each run of true values, as (N, 2)."""
    edges = np.diff(row, prepend=False, append=False)
    return np.flatnonzero(edges).reshape(-1, 2)
