"""Measures of a scene's ground truth that need no truth."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Depth, Mask, Points, Transform
from bidcd.geometry.transforms import separation, to_vector
from bidcd.groundtruth.changes import largest_change
from bidcd.groundtruth.model import tolerance
from bidcd.groundtruth.registration import Registration
from bidcd.groundtruth.views import SAMPLE_STEP, View
from bidcd.parallel import kernel

MIN_AGREEMENT = 0.25
FRAGMENT_GAP = 0.02  # of the viewing distance: surfaces this close count as touching
MAX_FRAGMENT = 0.02  # of the surface: a larger piece is a thing whose footing no view saw
MAX_CUBES = 200  # on a side


@dataclass(frozen=True)
class FrameQuality:
    agreement: float  # share of the frame's readings that lie on a surface which another view measured too
    holes: float  # share of the image without ground truth
    inner_holes: float  # of those, the ones in the workspace, unless the camera saw far past it
    raw_holes: float  # share of the image inside the workspace where the camera gave no depth
    obstacles: float  # share of the image
    distance: float  # to what is in the middle of the image


def measure_frame(view: View, ground_truth: Depth, support: Array, wanted: Mask, farthest: float) -> FrameQuality:
    every = np.s_[::SAMPLE_STEP, ::SAMPLE_STEP]
    reading, ground_truth, support, wanted = view.depth()[every], ground_truth[every], support[every], wanted[every]
    rows, columns = ground_truth.shape
    middle = ground_truth[rows * 2 // 5 : rows * 3 // 5, columns * 2 // 5 : columns * 3 // 5]
    measures = (
        _count_agreeing(reading, ground_truth, support) / max(int(np.count_nonzero(reading)), 1),
        np.mean(ground_truth == 0),
        np.mean(wanted & (ground_truth == 0) & (view.raw_sample < farthest)),
        np.mean(wanted & (view.raw_sample == 0)),
        view.obstacles.mean(),
        np.median(middle[middle > 0]) if middle.any() else 0,
    )
    return FrameQuality(*(round(float(measure), 4) for measure in measures))


@kernel
def _count_agreeing(reading: Depth, ground_truth: Depth, support: Array) -> int:
    count = 0
    for y in range(len(reading)):
        for x in range(reading.shape[1]):
            count += support[y, x] >= 2 and abs(reading[y, x] - ground_truth[y, x]) <= tolerance(reading[y, x])
    return count


def measure_scene(
    views: Sequence[View],
    frames: Sequence[FrameQuality],
    registration: Registration,
    surface: Points,
    distance: float,
    voxel: float,
) -> dict[str, Any]:
    """The measures in scene.json's "quality"."""
    agreement = float(np.mean([frame.agreement for frame in frames]))
    if len(views) > 1 and agreement < MIN_AGREEMENT:
        raise BidcdError(
            f"The views do not fit together: only {agreement:.0%} of their depth agrees. Check the poses' direction "
            "(cam_R_w2c and cam_t_w2c map the world into the camera), their unit (millimetres there, metres in tf), "
            "the depth unit, the hand-eye calibration, and that the camera matrix is for images of this size."
        )
    return {
        "agreement": round(agreement, 4),
        "inner_holes": round(float(np.mean([frame.inner_holes for frame in frames])), 4),
        "fragments": round(_floating_share(surface, max(FRAGMENT_GAP * distance, 2 * voxel)), 4),
        "change": asdict(largest_change(views, distance)),
        "pairs": registration.pairs,
        "edges": registration.edges,
        "hand_eye": {camera: _correction(error) for camera, error in registration.hand_eye.items()},
        "frames": {
            str(view.id): {"camera": view.camera}
            | asdict(frame)
            | _size_of(view.kinematic_pose @ registration.hand_eye[view.camera], view.pose)
            for view, frame in zip(views, frames, strict=True)
        },
    }


def _size_of(start: Transform, end: Transform) -> dict[str, float]:
    shift, turn = separation(start, end)
    return {"shift_mm": round(1000 * float(shift), 2), "turn_deg": round(float(np.degrees(turn)), 3)}


def _correction(error: Transform) -> dict[str, Any]:
    """In the camera's own frame, so that it can be compared between scenes."""
    rotation, shift = to_vector(error).reshape(2, 3)
    vectors = {"xyz_mm": (1000 * shift).round(2).tolist(), "rotation_deg": np.degrees(rotation).round(3).tolist()}
    return _size_of(np.eye(4), error) | vectors


def _floating_share(vertices: Points, gap: float) -> float:
    """Of the surface: small pieces that touch nothing else."""
    offsets = vertices - vertices.min(axis=0)
    cubes = tuple((offsets / max(gap, offsets.max() / MAX_CUBES)).astype(int).T)
    occupied = np.zeros([axis.max() + 1 for axis in cubes], bool)
    occupied[cubes] = True
    pieces, _ = ndimage.label(occupied, np.ones((3, 3, 3)))
    shares = np.bincount(pieces[cubes]) / len(offsets)
    return float(shares[shares < MAX_FRAGMENT].sum())
