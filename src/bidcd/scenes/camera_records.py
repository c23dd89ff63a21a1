"""Reading scene_camera.json."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Transform
from bidcd.scenes.json_files import numbers_under, read_json
from bidcd.scenes.layout import KINEMATIC
from bidcd.scenes.stored_poses import pose_from_record


@dataclass(frozen=True)
class CameraRecord:
    """One frame's entry in scene_camera.json. Its poses are in metres."""

    matrix: Array  # the 3×3 camera matrix
    mm_per_unit: float  # of its depth images
    base_from_camera: Transform | None
    kinematic_base_from_camera: Transform | None  # only where the pose has been refined
    camera: str
    stamp_ns: int | None
    values: Mapping[str, Any] = field(default_factory=dict)  # as they were stored, with any that are not bidcd's

    @property
    def reported_pose(self) -> Transform | None:
        """The camera's pose as the robot reported it, before any refinement."""
        return self.base_from_camera if self.kinematic_base_from_camera is None else self.kinematic_base_from_camera


def read_records(path: Path) -> dict[int, CameraRecord]:
    """Read the records by frame id, in order."""
    records: dict[int, CameraRecord] = {}
    for key, values in read_json(path).items():
        try:
            records[_new_frame_id(key, records)] = _parse_record(values)
        except KeyError as error:
            raise BidcdError(f"{path}: frame {key} lacks {error}.") from None
        except (TypeError, ValueError, OverflowError) as error:
            raise BidcdError(f"{path}: frame {key}: {error}.") from None
    return dict(sorted(records.items()))


def _new_frame_id(key: str, taken: Container[int]) -> int:
    if not key.strip().isdecimal():
        raise ValueError("each key must be the number of a frame, as in the names of its images")
    if int(key) in taken:
        raise ValueError("an earlier key has the same number")
    return int(key)


def _parse_record(values: Any) -> CameraRecord:
    if not isinstance(values, dict):
        raise ValueError("it must be an object, with cam_K and depth_scale")
    given = {key: value for key, value in values.items() if value is not None}
    mm_per_unit = float(given["depth_scale"])
    if not 0 < mm_per_unit < np.inf:
        raise ValueError("depth_scale must be a positive number of millimetres per unit")
    return CameraRecord(
        matrix=numbers_under(given, "cam_K", 9).reshape(3, 3),
        mm_per_unit=mm_per_unit,
        base_from_camera=pose_from_record(given),
        kinematic_base_from_camera=pose_from_record(given, KINEMATIC),
        camera=str(given.get("camera", "camera")),
        stamp_ns=int(given["stamp_ns"]) if "stamp_ns" in given else None,
        values=values,
    )
