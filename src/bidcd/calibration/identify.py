"""Working out which ChArUco board some frames show, from the markers alone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
from scipy.spatial.distance import pdist

from bidcd.calibration.pattern import FAMILIES, MIN_SQUARES, Pattern, dictionary_size, load_dictionary, marker_squares
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array
from bidcd.geometry.frame import Frame

COLUMNS = range(MIN_SQUARES[0], 41)
MAX_FIRST_IDS = 3
MAX_HIDDEN_ROWS = 2
MIN_MARKERS = 5  # in one image: any four fit a homography
MIN_FITTING_SHARE = 0.7  # of an image's markers; part of a board also fits some wrong layouts
MAX_CORNER_ERROR = 0.1  # squares
RANSAC_ROUNDS = 20
UNIT_MARKER = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])  # corners in OpenCV's order


@dataclass(frozen=True, eq=False)
class Markers:
    """Those of one family of dictionaries in one image."""

    ids: Array
    corners: Array  # (N, 4, 2) pixels
    centres: Array  # (N, 2) pixels
    points: Array  # (N, 3): the centres in the camera's frame, by depth; zero where there is none


@dataclass(frozen=True)
class SeenBoard:
    pattern: Pattern  # with as many rows as were seen
    square_mm: float | None  # by the camera's depth, if it has any there


@dataclass(frozen=True, eq=False)
class _Placed:
    """The markers of one image that lie where a layout puts them."""

    squares: Array  # (N, 2) column and row
    marker_ratio: float
    points: Array


def find_markers(frames: Iterable[Frame]) -> dict[tuple[str, ...], list[Markers]]:
    """Detect the markers of every family of dictionaries. Images that have none of a family are left out of it."""
    found: dict[tuple[str, ...], list[Markers]] = {}
    for frame in frames:
        grey = cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2GRAY)
        for family in FAMILIES:
            corners, ids, _ = cv2.aruco.ArucoDetector(load_dictionary(family[-1])).detectMarkers(grey)
            if ids is not None:
                found.setdefault(family, []).append(_markers(frame, ids.ravel(), np.reshape(corners, (-1, 4, 2))))
    return found


def identify_board(markers: dict[tuple[str, ...], list[Markers]]) -> SeenBoard | None:
    """Find the ChArUco layout that explains the most markers, if any does."""
    best, best_score = None, (0, False)
    for family, images in markers.items():
        images = [image for image in images if len(image.ids) >= MIN_MARKERS]
        # Numbering starts at 0, or else at the lowest id that some image shows.
        first_ids = sorted({0, *(int(image.ids.min()) for image in images)})[:MAX_FIRST_IDS]
        size = dictionary_size(family[-1])
        for first_id, columns, starts_white in product(first_ids, COLUMNS, (False, True)):
            layout = marker_squares(columns, size, starts_white=starts_white)
            placed = [fit for image in images if (fit := _place(image, layout, first_id))]
            if not placed:
                continue
            # A board that starts at a later id looks the same as a longer one whose first rows are hidden.
            hidden_rows = min(int(fit.squares[:, 1].min()) for fit in placed)
            score = sum(len(fit.squares) for fit in placed), hidden_rows <= MAX_HIDDEN_ROWS
            if score > best_score and (seen := _seen_board(placed, family, columns, first_id, starts_white)):
                best, best_score = seen, score
    return best


def _markers(frame: Frame, ids: Array, corners: Array) -> Markers:
    # Under perspective, a marker's centre is where its diagonals cross.
    first, second, third, fourth = np.moveaxis(np.insert(corners.astype(float), 2, 1, axis=-1), 1, 0)
    crossing = np.cross(np.cross(first, third), np.cross(second, fourth))
    centres = crossing[:, :2] / crossing[:, 2:]
    columns, rows = np.rint(centres).astype(int).T
    points = frame.intrinsics.rays[rows, columns] * frame.reading[rows, columns, None]
    return Markers(ids, corners, centres, points)


def _place(image: Markers, layout: Array, first_id: int) -> _Placed | None:
    """Map the image onto a layout by its markers' centres, and keep the markers that come out as upright squares."""
    squares = layout[np.maximum(image.ids - first_id, 0)]
    board_from_image, _ = cv2.findHomography(
        image.centres, squares.astype(float), cv2.RANSAC, MAX_CORNER_ERROR, maxIters=RANSAC_ROUNDS
    )
    if board_from_image is None:
        return None
    offsets = cv2.perspectiveTransform(image.corners, board_from_image) - squares[:, None]
    ratio = float(np.median(offsets / UNIT_MARKER))
    fits = np.abs(offsets - ratio * UNIT_MARKER).max(axis=(1, 2)) < MAX_CORNER_ERROR
    if fits.sum() < MIN_MARKERS or fits.mean() < MIN_FITTING_SHARE:
        return None
    return _Placed(squares[fits], ratio, image.points[fits])


def _seen_board(
    placed: Sequence[_Placed], family: tuple[str, ...], columns: int, first_id: int, starts_white: bool
) -> SeenBoard | None:
    """Describe the board, unless the layout is none that a board can have."""
    rows = 1 + max(int(fit.squares[:, 1].max()) for fit in placed)
    if starts_white:
        rows += rows % 2
    ratio = float(np.median([fit.marker_ratio for fit in placed]))
    large_enough = [name for name in family if dictionary_size(name) >= first_id + columns * rows // 2]
    try:
        pattern = Pattern((columns, rows), ratio, (large_enough or family)[0], starts_white, first_id)
    except BidcdError:
        return None
    sides = np.concatenate([_square_sides(fit) for fit in placed])
    return SeenBoard(pattern, 1000 * float(np.median(sides)) if len(sides) else None)


def _square_sides(fit: _Placed) -> Array:
    """Measure a square's side in metres, from each pair of markers that have depth."""
    has_depth = fit.points[:, 2] > 0
    in_squares = pdist(fit.squares[has_depth])
    return np.asarray(pdist(fit.points[has_depth])[in_squares > 0] / in_squares[in_squares > 0])
