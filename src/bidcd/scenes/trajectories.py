"""Pose files: TUM's list, and Open3D's .log and .json. Each gives `base_from_camera` in metres."""

import math
from bisect import bisect_left
from decimal import Decimal
from pathlib import Path

import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.transform_tree import HOLD_NS
from bidcd.geometry.transforms import from_quaternion, interpolate, invert
from bidcd.scenes.json_files import numbers_under, read_json
from bidcd.scenes.pose_columns import TUM_COLUMNS, pose_columns
from bidcd.scenes.stored_poses import nearest_rigid
from bidcd.scenes.text_tables import read_table

LOG_LINES = 5  # for each frame: three indices, then a 4×4 matrix
MIN_NANOSECOND_STAMP = 10**15  # a smaller stamp is in seconds
MAX_POSE_GAP_NS = 200_000_000  # no pose is interpolated over a longer gap
QUATERNION_TOLERANCE = 0.01  # of its length, from 1
REPEATED_POSE_TOLERANCE = 0.01  # in any entry of the matrices of two lines that have one stamp


class StampedPoses:
    """A TUM trajectory: a stamp, a position and a quaternion on each line."""

    def __init__(self, path: Path) -> None:
        table = read_table(path)
        names = pose_columns(table)
        columns = [names.index(name) for name in TUM_COLUMNS]
        meaning = " ".join(names)

        # A file may have far more poses than there are images, so matrices are made only where they are needed.
        self._values: dict[int, list[float]] = {}  # by stamp: the position, then the quaternion
        for row in table.rows:
            row.require(len(names), meaning)
            stamp, *numbers = (row.number(column) for column in columns)
            values = [float(number) for number in numbers]
            if abs(math.hypot(*values[3:]) - 1) > QUATERNION_TOLERANCE:
                raise row.error(f"its quaternion is not of length 1. The columns must be {meaning}")
            earlier = self._values.setdefault(to_nanoseconds(stamp), values)
            if earlier != values and not np.allclose(_pose(earlier), _pose(values), atol=REPEATED_POSE_TOLERANCE):
                raise row.error(f"an earlier line has another pose for the stamp {stamp}. Export stamps unrounded")
        self._stamps = sorted(self._values)

    def at(self, stamp_ns: int) -> Transform | None:
        """Interpolate the pose at a stamp. It is None where the trajectory has a gap or has ended."""
        index = bisect_left(self._stamps, stamp_ns)
        neighbours = self._stamps[max(index - 1, 0) : index + 1]
        start_ns, end_ns = neighbours[0], neighbours[-1]
        gap_ns = end_ns - start_ns
        if 0 < gap_ns <= MAX_POSE_GAP_NS:
            fraction = (stamp_ns - start_ns) / gap_ns
            return interpolate(_pose(self._values[start_ns]), _pose(self._values[end_ns]), fraction)
        nearest_ns = min(neighbours, key=lambda other: abs(other - stamp_ns))
        return _pose(self._values[nearest_ns]) if abs(nearest_ns - stamp_ns) <= HOLD_NS else None


def to_nanoseconds(stamp: Decimal) -> int:
    """Convert a stamp that is in seconds or in nanoseconds."""
    return int(stamp if stamp >= MIN_NANOSECOND_STAMP else stamp * 10**9)


def read_log(path: Path) -> list[Transform]:
    """Read the poses of an Open3D or Redwood .log, in order of frame."""
    rows = read_table(path).rows
    if len(rows) % LOG_LINES:
        raise BidcdError(f"{path} has {len(rows)} lines. Each pose takes five: three indices, then a 4×4 matrix.")
    poses = []
    for start in range(0, len(rows), LOG_LINES):
        index_row, *matrix_rows = rows[start : start + LOG_LINES]
        index_row.numbers(3, "the indices of a frame")
        matrix = np.array([row.numbers(4, "a row of a 4×4 pose") for row in matrix_rows], float)
        try:
            poses.append(_checked_rigid(matrix))
        except ValueError as error:
            raise matrix_rows[0].error(str(error)) from None
    return poses


def read_json_trajectory(path: Path) -> list[Transform]:
    """Read the poses of Open3D's PinholeCameraTrajectory, which holds `camera_from_base` by columns."""
    values = read_json(path)
    try:
        extrinsics = [numbers_under(entry, "extrinsic", 16).reshape(4, 4).T for entry in values["parameters"]]
        return [invert(_checked_rigid(matrix)) for matrix in extrinsics]
    except (KeyError, TypeError, ValueError) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise BidcdError(f"{path} is not a PinholeCameraTrajectory of Open3D: {fault}.") from None


def _pose(values: list[float]) -> Transform:
    return from_quaternion(values[:3], values[3:])


def _checked_rigid(matrix: Array) -> Transform:
    if not np.allclose(matrix[3], (0, 0, 0, 1), atol=1e-4):
        raise ValueError("a pose's last row must be 0 0 0 1")
    return nearest_rigid(matrix[:3, :3], matrix[:3, 3], "its upper left 3×3")
