"""How good a scene's ground truth is, judged without the truth."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Depth, Mask, Transform
from bidcd.geometry.transforms import separation
from bidcd.groundtruth.registration import Registration
from bidcd.groundtruth.views import View

MIN_AGREEMENT = 0.25


@dataclass(frozen=True)
class FrameQuality:
    agreement: float  # share of the frame's readings that lie on a surface which another view measured too
    inner_holes: float  # share of the image that is inside the workspace but has no ground truth
    obstacles: float  # share of the image
    shift_mm: float  # from the kinematic pose
    turn_deg: float


def judge_frame(view: View, reading: Depth, ground_truth: Depth, support: Array, wanted: Mask) -> FrameQuality:
    every = np.s_[::2, ::2]
    reading, ground_truth, support, wanted = reading[every], ground_truth[every], support[every], wanted[every]
    agrees = (np.abs(reading - ground_truth) <= np.maximum(0.002, 0.01 * reading**2)) & (support >= 2)
    return FrameQuality(
        round(float(agrees.sum() / max(np.count_nonzero(reading), 1)), 4),
        round(float(np.mean(wanted & (ground_truth == 0))), 4),
        round(float(view.obstacles.mean()), 4),
        **_size_of(view.kinematic_pose, view.pose),
    )


def _size_of(start: Transform, end: Transform) -> dict[str, float]:
    shift, turn = separation(start, end)
    return {"shift_mm": round(1000 * float(shift), 2), "turn_deg": round(float(np.degrees(turn)), 3)}


def judge_scene(views: Sequence[View], frames: Sequence[FrameQuality], registration: Registration) -> dict[str, Any]:
    """The "quality" entry of scene.json."""
    agreement = float(np.mean([frame.agreement for frame in frames]))
    if len(views) > 1 and agreement < MIN_AGREEMENT:
        raise BidcdError(
            f"The views do not fit together: only {agreement:.0%} of their depth agrees. Check the poses' direction "
            "(cam_R_w2c and cam_t_w2c map the world into the camera), their unit (millimetres there, metres in tf), "
            "the depth unit, and the hand-eye calibration."
        )
    return {
        "agreement": round(agreement, 4),
        "inner_holes": round(float(np.mean([frame.inner_holes for frame in frames])), 4),
        "pairs": registration.pairs,
        "edges": registration.edges,
        "hand_eye": {camera: _size_of(np.eye(4), error) for camera, error in registration.hand_eye.items()},
        "frames": {str(view.id): asdict(frame) for view, frame in zip(views, frames, strict=True)},
    }
