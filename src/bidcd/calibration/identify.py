"""Working out which ChArUco board some frames show, from the markers alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
from scipy.spatial.distance import pdist

from bidcd.calibration.markers import Markers
from bidcd.calibration.pattern import MIN_SHORT_SIDE, Family, Pattern, dictionary_size, marker_squares
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array

MAX_COLUMNS = 40
MAX_FIRST_IDS = 3  # how many guesses at the first marker's id are tried
MAX_HIDDEN_ROWS = 2
MIN_MARKERS = 5  # in one image: any four fit a homography
MIN_FITTING_SHARE = 0.7  # of an image's markers; part of a board also fits some wrong layouts
MAX_CORNER_ERROR = 0.1  # squares
RANSAC_ROUNDS = 20
UNIT_MARKER = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])  # corners in OpenCV's order


@dataclass(frozen=True)
class SeenBoard:
    pattern: Pattern  # with as many rows as were seen
    square_mm: float | None  # by the camera's depth, if it has any there


@dataclass(frozen=True)
class _Layout:
    """A guess at where each marker lies on the board. It leaves the number of rows open."""

    family: Family
    first_id: int
    columns: int
    starts_white: bool


@dataclass(frozen=True, eq=False)
class _Inliers:
    """The markers of one image that lie where a layout puts them."""

    squares: Array  # (N, 2) column and row
    marker_ratio: float
    points: Array  # (N, 3), as in `Markers`

    @property
    def rows(self) -> Array:
        return self.squares[:, 1]


def identify_board(markers: Mapping[Family, Sequence[Markers]]) -> SeenBoard | None:
    """Find the ChArUco layout that explains the most markers, if any does."""
    best, best_score = None, (0, False)
    for family, all_images in markers.items():
        images = [image for image in all_images if len(image.ids) >= MIN_MARKERS]
        marker_count = dictionary_size(family[-1])
        for layout in _candidate_layouts(family, images):
            squares = marker_squares(layout.columns, marker_count, starts_white=layout.starts_white)
            fits = [fit for image in images if (fit := _fit_layout(image, squares, layout.first_id))]
            if not fits:
                continue
            score = _score(fits)
            if score > best_score and (seen := _seen_board(fits, layout)):
                best, best_score = seen, score
    return best


def _candidate_layouts(family: Family, images: Sequence[Markers]) -> Iterator[_Layout]:
    # Numbering starts at 0, or else at the lowest id that some image shows.
    lowest_ids = {int(image.ids.min()) for image in images}
    first_ids = sorted({0} | lowest_ids)[:MAX_FIRST_IDS]
    column_counts = range(MIN_SHORT_SIDE, MAX_COLUMNS + 1)
    for first_id, columns, starts_white in product(first_ids, column_counts, (False, True)):
        yield _Layout(family, first_id, columns, starts_white)


def _fit_layout(image: Markers, layout_squares: Array, first_id: int) -> _Inliers | None:
    """Map the image onto a layout by its markers' centres, and keep the markers that come out as upright squares."""
    squares = layout_squares[np.maximum(image.ids - first_id, 0)]
    board_from_image, _ = cv2.findHomography(
        image.centres, squares.astype(float), cv2.RANSAC, MAX_CORNER_ERROR, maxIters=RANSAC_ROUNDS
    )
    if board_from_image is None:
        return None
    corner_offsets = cv2.perspectiveTransform(image.corners, board_from_image) - squares[:, None]
    marker_ratio = float(np.median(corner_offsets / UNIT_MARKER))
    corner_errors = np.abs(corner_offsets - marker_ratio * UNIT_MARKER)
    is_inlier = corner_errors.max(axis=(1, 2)) < MAX_CORNER_ERROR
    if is_inlier.sum() < MIN_MARKERS or is_inlier.mean() < MIN_FITTING_SHARE:
        return None
    return _Inliers(squares[is_inlier], marker_ratio, image.points[is_inlier])


def _score(fits: Sequence[_Inliers]) -> tuple[int, bool]:
    """Rank a layout by its inliers, and then by whether its first rows are in view.

    A board that starts at a later id looks the same as a longer one whose first rows are hidden.
    """
    inlier_count = sum(len(fit.squares) for fit in fits)
    hidden_rows = min(int(fit.rows.min()) for fit in fits)
    return inlier_count, hidden_rows <= MAX_HIDDEN_ROWS


def _seen_board(fits: Sequence[_Inliers], layout: _Layout) -> SeenBoard | None:
    """Describe the board, unless the layout is none that a board can have."""
    rows = 1 + max(int(fit.rows.max()) for fit in fits)
    if layout.starts_white:  # which only a board with an even number of rows does
        rows += rows % 2
    marker_ratio = float(np.median([fit.marker_ratio for fit in fits]))
    ids_needed = layout.first_id + layout.columns * rows // 2
    large_enough = [name for name in layout.family if dictionary_size(name) >= ids_needed]
    dictionary = (large_enough or layout.family)[0]
    try:
        pattern = Pattern((layout.columns, rows), marker_ratio, dictionary, layout.starts_white, layout.first_id)
    except BidcdError:
        return None
    sides = np.concatenate([_square_sides(fit) for fit in fits])
    square_mm = 1000 * float(np.median(sides)) if len(sides) else None
    return SeenBoard(pattern, square_mm)


def _square_sides(fit: _Inliers) -> Array:
    """Measure a square's side in metres, from each pair of markers that have depth."""
    has_depth = fit.points[:, 2] > 0
    in_metres = pdist(fit.points[has_depth])
    in_squares = pdist(fit.squares[has_depth])
    are_apart = in_squares > 0
    return np.asarray(in_metres[are_apart] / in_squares[are_apart])
