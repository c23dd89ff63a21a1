"""Locating the moment at which a camera was bumped, as one change point in its pose corrections."""

from dataclasses import dataclass

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.geometry.transforms import from_vector, invert, separation, to_vector, transform_points
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.quality import MAX_STRAY_DEG, MAX_STRAY_MM, MAX_STRAY_SHARE


@dataclass(frozen=True)
class MountShift:
    """A single step in a camera's hand-eye transform, part-way through a scene."""

    last_before: int  # a frame id
    first_after: int  # a frame id
    shift_mm: float
    turn_deg: float
    at_parts_mm: float  # how far the step displaces the point that the camera looks at
    displaced: list[int]  # the frames on the side of the step that is further from the calibration


def find_mount_shift(scene: SceneFolder, camera: str) -> MountShift | None:
    """Split a camera's frames into those of an earlier and a later mount. Give None if no split explains its poses."""
    ids = [frame_id for frame_id, name in scene.cameras.items() if name == camera]
    if len(ids) < 2:
        return None
    reported_poses = np.array([scene.records[frame_id].reported_pose for frame_id in ids])
    refined_poses = np.array([scene.records[frame_id].base_from_camera for frame_id in ids])
    corrections = to_vector(invert(reported_poses) @ refined_poses)  # (frames, 6), in the camera's frame

    split = min(range(1, len(ids)), key=lambda index: _residuals(corrections, index).sum())
    before = np.median(corrections[:split], axis=0)
    after = np.median(corrections[split:], axis=0)
    is_within_tolerance = _in_tolerances(after - before) <= 1
    unexplained_share = np.mean(_residuals(corrections, split) > 1)
    if is_within_tolerance or unexplained_share > MAX_STRAY_SHARE:
        return None

    shift, turn = separation(from_vector(before), from_vector(after))
    viewing_distance = np.median([frame.distance for frame in scene.quality.frames.values()])
    point_on_axis = np.array([0, 0, viewing_distance])
    point_before = transform_points(from_vector(before), point_on_axis)
    point_after = transform_points(from_vector(after), point_on_axis)
    is_worse_after = _in_tolerances(after) > _in_tolerances(before)
    return MountShift(
        last_before=ids[split - 1],
        first_after=ids[split],
        shift_mm=1000 * float(shift),
        turn_deg=float(np.degrees(turn)),
        at_parts_mm=1000 * float(np.linalg.norm(point_after - point_before)),
        displaced=ids[split:] if is_worse_after else ids[:split],
    )


def _residuals(corrections: Array, split: int) -> Array:
    """Measure how far each frame's correction is from the median on its side of the split, in tolerances."""
    sides = corrections[:split], corrections[split:]
    return np.concatenate([_in_tolerances(side - np.median(side, axis=0)) for side in sides])


def _in_tolerances(corrections: Array) -> Array:
    """Measure pose vectors (a rotation vector, then a translation) in multiples of the error that a pose may have."""
    turn_deg = np.degrees(np.linalg.norm(corrections[..., :3], axis=-1))
    shift_mm = 1000 * np.linalg.norm(corrections[..., 3:], axis=-1)
    return np.asarray(np.maximum(turn_deg / MAX_STRAY_DEG, shift_mm / MAX_STRAY_MM))
