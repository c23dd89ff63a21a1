"""The ChArUco board. Its frame starts at the pattern's top left corner: x right, y down, z into the paper.

Users keep their printed boards, so the pattern must never change.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import cv2
import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Points

SQUARES = (10, 7)
SQUARE_MM = 25
MARKER_MM = 18
MARKER_GAP = (1 - MARKER_MM / SQUARE_MM) / 2  # the white around a marker, in squares
NOMINAL_SIZE = np.multiply(SQUARES, SQUARE_MM) / 1000
# A4's short side and Letter's long one, so the page fits both sheets without being shrunk.
PAGE_SIZE = np.array([0.2794, 0.210])
MAX_STRETCH = 0.03


def charuco() -> Any:
    """OpenCV's description of the pattern, in squares."""
    dictionary = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
    return cv2.aruco.CharucoBoard(SQUARES, 1.0, MARKER_MM / SQUARE_MM, dictionary)


@dataclass(frozen=True)
class Board:
    """One print of the pattern, with the size that it came out at."""

    width: float = NOMINAL_SIZE[0]
    height: float = NOMINAL_SIZE[1]

    def __post_init__(self) -> None:
        scale = self.size / NOMINAL_SIZE
        if not (np.all((scale >= 0.4) & (scale <= 4)) and abs(scale[0] / scale[1] - 1) <= MAX_STRETCH):
            raise BidcdError(
                f"A print of the board cannot measure {self}. Give the width, then the height, of the whole "
                f"pattern in millimetres. At true scale it is {Board()}."
            )

    @property
    def size(self) -> Array:
        return np.array([self.width, self.height])

    @property
    def centre(self) -> Points:
        return np.append(self.size / 2, 0)

    @property
    def corners(self) -> Points:
        """Where four squares meet, by ChArUco id."""
        return np.asarray(np.reshape(charuco().getChessboardCorners(), (-1, 3)) * np.append(self.size / SQUARES, 0))

    @property
    def ink(self) -> Array:
        """(N, 2, 2): the lower and upper x and y of each black rectangle."""
        square_px = 2 * SQUARE_MM  # every edge of the pattern lies on a half millimetre
        black = charuco().generateImage((SQUARES[0] * square_px, SQUARES[1] * square_px)) == 0
        bands = np.append(np.flatnonzero(np.diff(black, axis=0, prepend=~black[:1]).any(axis=1)), len(black))
        rectangles = [
            [(left, top), (right, bottom)]
            for top, bottom in pairwise(bands)
            for left, right in np.flatnonzero(np.diff(black[top], prepend=False, append=False)).reshape(-1, 2)
        ]
        return np.asarray(np.array(rectangles) * self.size / black.shape[::-1])

    def __str__(self) -> str:
        return f"{1000 * self.width:.1f} × {1000 * self.height:.1f} mm"
