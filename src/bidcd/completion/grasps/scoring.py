"""One frame's grasp scores, for several depth images and both grippers."""

import cv2
import numpy as np

from bidcd.completion.grasps.jaws import choose_jaws, judge_jaws
from bidcd.completion.grasps.outcomes import GraspOutcome, GraspScore
from bidcd.completion.grasps.probing import DepthProbe
from bidcd.completion.grasps.suction import choose_suction, judge_suction
from bidcd.geometry.arrays import Depth, Mask
from bidcd.geometry.camera import Intrinsics

SUCTION, JAWS = "suction", "parallel jaws"
GRIPPERS = {SUCTION: (choose_suction, judge_suction), JAWS: (choose_jaws, judge_jaws)}

OUT_OF_REACH = 100.0  # metres
# For scenes without a parts mask.
MAX_PART_WIDTH = 0.15
MIN_PART_HEIGHT = 0.01


def score_grasps(
    depths: dict[str, Depth], truth: Depth, is_part: Mask | None, intrinsics: Intrinsics, region: Mask | None = None
) -> dict[tuple[str, str], GraspScore]:
    """Choose grasps on the parts from each depth image, and judge them. The keys are the image's and the gripper's.

    Depth is in metres, with 0 or NaN for none. The choice sees nothing of the truth but which pixels are parts.
    It is limited to `region`, while the gripper may reach beyond that.
    """
    parts = raised_regions(truth, intrinsics) if is_part is None else is_part
    if region is not None:
        parts = parts & region
    known = DepthProbe(np.fmax(truth, 0), intrinsics)
    # Where the truth is missing but the mask shows no part, a grasp has nothing to hold, and at best nothing to hit.
    is_empty = False if is_part is None else (known.depth == 0) & ~is_part
    at_best = DepthProbe(np.where(is_empty, np.float32(OUT_OF_REACH), known.depth), intrinsics)
    scores = {}
    for name, depth in depths.items():
        probe = DepthProbe(np.fmax(depth, 0), intrinsics)
        for gripper, (choose, judge) in GRIPPERS.items():
            grasps = choose(probe, parts)
            outcomes = judge(grasps, at_best)
            is_unproven = (outcomes == GraspOutcome.SUCCESS) & (judge(grasps, known) != GraspOutcome.SUCCESS)
            scores[name, gripper] = GraspScore.of(np.where(is_unproven, GraspOutcome.UNKNOWN, outcomes))
    return scores


def raised_regions(depth: Depth, intrinsics: Intrinsics) -> Mask:
    """Stand in for a parts mask: find what is narrow, and nearer than the surface around it."""
    is_known = depth > 0
    if not is_known.any():
        return is_known
    half_width_px = int(MAX_PART_WIDTH / 2 * intrinsics.fx / np.median(depth[is_known]))
    reach_px = min(half_width_px, max(depth.shape))
    # A closing keeps a plane at any slant, as long as its window may hang over the image's border.
    padded = np.pad(np.fmax(depth, 0), reach_px)
    closed = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, np.ones((2 * reach_px + 1,) * 2, np.uint8))
    background = closed[reach_px : reach_px + depth.shape[0], reach_px : reach_px + depth.shape[1]]
    return np.asarray(is_known & (background - depth > MIN_PART_HEIGHT))
