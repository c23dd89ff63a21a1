"""Detecting ArUco markers of any dictionary."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from bidcd.calibration.pattern import FAMILIES, Family, load_dictionary
from bidcd.geometry.arrays import Array
from bidcd.geometry.frame import Frame


@dataclass(frozen=True, eq=False)
class Markers:
    """The markers of one family of dictionaries in one image."""

    ids: Array
    corners: Array  # (N, 4, 2) pixels
    centres: Array  # (N, 2) pixels
    points: Array  # (N, 3): the centres in the camera's frame, by depth; zero where there is none


def find_markers(frames: Iterable[Frame]) -> dict[Family, list[Markers]]:
    """Detect the markers of every family of dictionaries. Images that have none of a family are left out of it."""
    found: dict[Family, list[Markers]] = {}
    for frame in frames:
        grey = cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2GRAY)
        for family in FAMILIES:
            largest_dictionary = load_dictionary(family[-1])
            corners, ids, _ = cv2.aruco.ArucoDetector(largest_dictionary).detectMarkers(grey)
            if ids is not None:
                markers = _locate(frame, ids.ravel(), np.reshape(corners, (-1, 4, 2)))
                found.setdefault(family, []).append(markers)
    return found


def _locate(frame: Frame, ids: Array, corners: Array) -> Markers:
    centres = _diagonal_crossings(corners)
    columns, rows = np.rint(centres).astype(int).T
    points = frame.intrinsics.rays[rows, columns] * frame.reading[rows, columns, None]
    return Markers(ids, corners, centres, points)


def _diagonal_crossings(corners: Array) -> Array:
    """Find where each marker's diagonals cross, which is its centre under any perspective."""
    homogeneous = np.insert(corners.astype(float), 2, 1, axis=-1)
    top_left, top_right, bottom_right, bottom_left = np.moveaxis(homogeneous, 1, 0)
    # In homogeneous coordinates, a cross product joins two points, or intersects two lines.
    crossings = np.cross(np.cross(top_left, bottom_right), np.cross(top_right, bottom_left))
    return np.asarray(crossings[:, :2] / crossings[:, 2:])
