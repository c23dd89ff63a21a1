"""Telling the user what is in view, when it is not the board that was expected."""

from collections.abc import Iterable

import numpy as np

from bidcd.calibration.board_options import options_for
from bidcd.calibration.identify import SeenBoard, identify_board
from bidcd.calibration.markers import Markers, find_markers
from bidcd.calibration.pattern import FAMILY_OF, Family, Pattern
from bidcd.geometry.frame import Frame

MARKER_RATIO_TOLERANCE = 0.08
MIN_IMAGES_OF_MARKER = 3  # clutter passes for a marker now and then, but seldom for the same one
PRINT_OURS = "Calibration needs a ChArUco board, such as the one that `bidcd calibrate --board board.pdf` writes."


def describe_other_board(frames: Iterable[Frame], expected: Pattern, *, was_detected: bool) -> str | None:
    """Say what these frames show in place of the expected board. None if they seem to show that board.

    `was_detected` says whether the expected board's pose was found in any frame of the recording.
    """
    markers = find_markers(frames)
    if seen := identify_board(markers):
        return _describe_board(seen, expected) if _differs(seen.pattern, expected) else None
    if was_detected:
        return None
    return f"The board was not found. It should have {expected}. {_describe_markers(markers)}"


def _differs(seen: Pattern, expected: Pattern) -> bool:
    """Say whether these are two boards. Fewer rows are no sign of that, since the last ones may be hidden."""
    return (
        FAMILY_OF[seen.dictionary] != FAMILY_OF[expected.dictionary]
        or seen.squares[0] != expected.squares[0]
        or seen.squares[1] > expected.squares[1]
        or (seen.starts_white, seen.first_id) != (expected.starts_white, expected.first_id)
        or abs(seen.marker_ratio - expected.marker_ratio) > MARKER_RATIO_TOLERANCE
    )


def _describe_board(seen: SeenBoard, expected: Pattern) -> str:
    sizes = "The sizes are rough, from the camera's depth: put in" if seen.square_mm else "For MM, put in"
    return (
        f"Another board is in view than the one expected. It has {seen.pattern}, and not {expected}. "
        f"To use it, give: {options_for(seen.pattern, seen.square_mm)}\n{sizes} the board's true ones, in millimetres."
    )


def _describe_markers(markers: dict[Family, list[Markers]]) -> str:
    recurring_ids = {}
    for family, images in markers.items():
        counts = np.bincount(np.concatenate([image.ids for image in images]))
        recurring_ids[family[-1]] = np.flatnonzero(counts >= MIN_IMAGES_OF_MARKER)
    name, ids = max(recurring_ids.items(), key=lambda item: len(item[1]), default=("", np.empty(0)))
    if not len(ids):
        return (
            "No markers of any dictionary are in view, so the board is too far away or too dark, the image is "
            f"mirrored, or this is a plain chessboard or a grid of circles. {PRINT_OURS}"
        )
    which = f"marker {ids[0]}" if len(ids) == 1 else f"{len(ids)} markers, from {ids[0]} to {ids[-1]},"
    return (
        f"The images show {which} of {name}, but no ChArUco layout. That is a single marker, a grid of markers, "
        f"or too little of a board. {PRINT_OURS}"
    )
