"""Finding the moment at which a camera moved on its mount."""

from dataclasses import dataclass

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.geometry.transforms import from_vector, invert, separation, to_vector, transform_points
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.quality import MAX_STRAY_DEG, MAX_STRAY_MM, MAX_STRAY_SHARE


@dataclass(frozen=True)
class Bump:
    """One step in a camera's mount, which explains its poses."""

    last_before: int  # frame ids
    first_after: int
    shift_mm: float
    turn_deg: float
    at_parts_mm: float  # how far it displaces what the camera looks at
    displaced: list[int]  # the frames on the side of the step that is further from the calibration


def find_bump(scene: SceneFolder, camera: str) -> Bump | None:
    """Split a camera's frames into those of an earlier and a later mount. Gives None if no split explains them."""
    ids = [frame_id for frame_id, name in scene.cameras.items() if name == camera]
    if len(ids) < 2:
        return None
    reported = np.array([scene.records[frame_id].reported_pose for frame_id in ids])
    refined = np.array([scene.records[frame_id].base_from_camera for frame_id in ids])
    corrections = to_vector(invert(reported) @ refined)

    split = min(range(1, len(ids)), key=lambda index: _residuals(corrections, index).sum())
    before, after = np.median(corrections[:split], axis=0), np.median(corrections[split:], axis=0)
    if _size(after - before) <= 1 or np.mean(_residuals(corrections, split) > 1) > MAX_STRAY_SHARE:
        return None

    shift, turn = separation(from_vector(before), from_vector(after))
    distance = np.median([frame.distance for frame in scene.quality.frames.values()])
    seen_before, seen_after = (
        transform_points(from_vector(one), np.array([0, 0, distance])) for one in (before, after)
    )
    return Bump(
        last_before=ids[split - 1],
        first_after=ids[split],
        shift_mm=1000 * float(shift),
        turn_deg=float(np.degrees(turn)),
        at_parts_mm=1000 * float(np.linalg.norm(seen_after - seen_before)),
        displaced=ids[split:] if _size(after) > _size(before) else ids[:split],
    )


def _residuals(corrections: Array, split: int) -> Array:
    """By frame: the `_size` of what the median on its side of the split leaves unexplained."""
    return np.concatenate([_size(side - np.median(side, axis=0)) for side in np.split(corrections, [split])])


def _size(corrections: Array) -> Array:
    """Measure pose vectors in multiples of what a pose may stray."""
    turn_deg = np.degrees(np.linalg.norm(corrections[..., :3], axis=-1))
    shift_mm = 1000 * np.linalg.norm(corrections[..., 3:], axis=-1)
    return np.asarray(np.maximum(turn_deg / MAX_STRAY_DEG, shift_mm / MAX_STRAY_MM))
