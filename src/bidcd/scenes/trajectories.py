"""Pose files: TUM's list, and Open3D's .log and .json. Each gives `base_from_camera` in metres."""

import re
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.transform_tree import HOLD_NS
from bidcd.geometry.transforms import from_quaternion, interpolate, invert
from bidcd.scenes.json_files import read_json
from bidcd.scenes.stored_poses import nearest_rigid
from bidcd.scenes.text_tables import Row, Table, read_table

TUM_COLUMNS = "timestamp", "tx", "ty", "tz", "qx", "qy", "qz", "qw"
COLUMN_ALIASES = {f"{prefix}{axis}": f"t{axis}" for prefix in ("", "p") for axis in "xyz"}
LOG_LINES = 5  # for each frame: three indices, then a 4×4 matrix
NANOSECOND_STAMPS = 10**15  # from here on, a stamp is taken to be in nanoseconds
MAX_POSE_GAP_NS = 200_000_000  # no pose is interpolated over a longer gap


class StampedPoses:
    """A TUM trajectory: a stamp, a position and a quaternion on each line."""

    def __init__(self, path: Path) -> None:
        table = read_table(path)
        names = _column_names(table)
        self._poses: dict[int, Transform] = {}
        for row in table.rows:
            row.require(len(names), " ".join(names))
            stamp, *values = (row.number(names.index(name)) for name in TUM_COLUMNS)
            pose = _pose_of(row, np.array(values, float))
            if not np.allclose(self._poses.setdefault(to_nanoseconds(stamp), pose), pose, atol=0.01):
                raise row.error(f"an earlier line has another pose for the stamp {stamp}. Export stamps unrounded")
        self._stamps = np.array(sorted(self._poses), object)

    def at(self, stamp_ns: int) -> Transform | None:
        """Interpolate the pose at a stamp. It is None where the trajectory has a gap or has ended."""
        index = int(np.searchsorted(self._stamps, stamp_ns))
        neighbours = self._stamps[max(index - 1, 0) : index + 1]
        start_ns, end_ns = neighbours[0], neighbours[-1]
        if 0 < end_ns - start_ns <= MAX_POSE_GAP_NS:
            return interpolate(self._poses[start_ns], self._poses[end_ns], (stamp_ns - start_ns) / (end_ns - start_ns))
        nearest_ns = min(neighbours, key=lambda other: abs(other - stamp_ns))
        return self._poses[nearest_ns] if abs(nearest_ns - stamp_ns) <= HOLD_NS else None


def to_nanoseconds(stamp: Decimal) -> int:
    return int(stamp if stamp >= NANOSECOND_STAMPS else stamp * 10**9)


def _column_names(table: Table) -> Sequence[str]:
    """TUM's columns, unless a heading names them: some put qw first, or have more."""
    for heading in reversed(table.headings):
        words = [re.sub(r"[^a-z]", "", word) for word in heading if word[0] not in "(["]  # which is a unit
        names = [COLUMN_ALIASES.get(word, word) for word in words][-len(table.rows[0].fields) :]
        others = [name for name in names if name not in TUM_COLUMNS[1:]]
        if others and set(names) >= set(TUM_COLUMNS[1:]):
            stamp = next((name for name in others if "time" in name or "stamp" in name), others[0])
            names[names.index(stamp)] = TUM_COLUMNS[0]
            return names
    return TUM_COLUMNS


def _pose_of(row: Row, values: Array) -> Transform:
    if abs(np.linalg.norm(values[3:]) - 1) > 0.01:
        raise row.error(f"its quaternion is not of length 1. The columns must be {' '.join(TUM_COLUMNS)}")
    return from_quaternion(values[:3], values[3:])


def read_log(path: Path) -> list[Transform]:
    """Read the poses of an Open3D or Redwood .log, in order of frame."""
    rows = read_table(path).rows
    if len(rows) % LOG_LINES:
        raise BidcdError(f"{path} has {len(rows)} lines. Each pose takes five: three indices, then a 4×4 matrix.")
    poses = []
    for start in range(0, len(rows), LOG_LINES):
        indices, *lines = rows[start : start + LOG_LINES]
        indices.numbers(3, "the indices of a frame")
        try:
            poses.append(_rigid(np.array([line.numbers(4, "a row of a 4×4 pose") for line in lines], float)))
        except ValueError as error:
            raise lines[0].error(str(error)) from None
    return poses


def read_json_trajectory(path: Path) -> list[Transform]:
    """Read the poses of Open3D's PinholeCameraTrajectory, which holds `camera_from_base` by columns."""
    try:
        extrinsics = [np.array(entry["extrinsic"], float).reshape(4, 4).T for entry in read_json(path)["parameters"]]
        return [invert(_rigid(matrix)) for matrix in extrinsics]
    except (KeyError, TypeError, ValueError) as error:
        raise BidcdError(f"{path} is not a PinholeCameraTrajectory of Open3D: {error}.") from None


def _rigid(matrix: Array) -> Transform:
    if not np.allclose(matrix[3], (0, 0, 0, 1), atol=1e-4):
        raise ValueError("a pose's last row must be 0 0 0 1")
    return nearest_rigid(matrix[:3, :3], matrix[:3, 3], "its upper left 3×3")
