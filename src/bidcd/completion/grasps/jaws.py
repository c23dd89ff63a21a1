"""Parallel-jaw grasps. The fingers come in along the line of sight, so the image shows all that is in their way."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from bidcd.completion.grasps.candidates import (
    APPROACH_AXIS,
    CLOSING_AXIS,
    Grasps,
    approaching,
    moved,
    seed_points,
    suppress_non_maxima,
    unit,
)
from bidcd.completion.grasps.outcomes import MAX_PENETRATION, MIN_KNOWN, GraspOutcome, first_outcome
from bidcd.completion.grasps.probing import DepthProbe, ProbeReading, grid_points
from bidcd.geometry.arrays import Array, Mask

OPENING = 0.08
FINGER_WIDTH, FINGER_THICKNESS, FINGER_LENGTH = 0.016, 0.008, 0.05
CLEARANCE = 0.005  # between each finger and its planned edge, on the way in

# What the jaws tolerate.
MAX_OVERTRAVEL = 0.01  # of a finger past its planned edge
MIN_GRIP_HEIGHT = 0.004  # of the part above the fingertips
MIN_TOUCHING_ROWS = 3
FRICTION_ANGLE = np.radians(30)

# What the planner asks of its depth image.
INSERTIONS = np.array([0.02, 0.014, 0.008])  # of the fingertips below the surface at the seed, best first
DIRECTIONS = 12  # in half a turn
SEED_EVERY = 3
MAX_OFF_CENTRE = 0.005  # of the seed. Another seed finds the same pair otherwise
MIN_MEASURED = 0.5  # of the points under a finger. Stereo cameras leave a shadow beside most edges
TIP_CLEARANCE = 0.002
PLANNED_TOUCHING_ROWS = 5
PLANNED_ANGLE = np.radians(20)

# A finger's frame is at its planned edge and level with its tip, with x pointing away from the other finger.
ROWS = np.linspace(-FINGER_WIDTH / 2, FINGER_WIDTH / 2, 9)
TRAVEL = np.linspace(CLEARANCE, -MAX_OVERTRAVEL, 16)
CLOSING_PATH = grid_points(TRAVEL, ROWS)
FINGERTIP = grid_points(CLEARANCE + np.linspace(0, FINGER_THICKNESS, 5), ROWS)
PALM = grid_points(np.linspace(-OPENING / 2, OPENING / 2, 41), ROWS, -FINGER_LENGTH)

SEARCH_STEP = 0.002
SEARCH = np.arange(0, OPENING / 2, SEARCH_STEP)


class PadContact(NamedTuple):
    """What each of N fingers meets as it closes."""

    rows: Array  # how many of the pad's rows touch
    angles: Array  # between the surface's normal and the closing direction, in radians


def choose_jaws(probe: DepthProbe, parts: Mask) -> Grasps:
    """Find antipodal pairs of depth edges with room for the fingers. The deepest grips win, then the squarest."""
    grasps, ranks = _edge_pairs(probe, parts)
    under_tips = probe.read(_finger_poses(grasps), FINGERTIP)
    has_room = _both(under_tips.is_known(MIN_MEASURED) & ~under_tips.rises_above(-TIP_CLEARANCE))
    grasps, ranks = grasps[has_room], ranks[has_room]

    contact = _pad_contact(probe.read(_finger_poses(grasps), CLOSING_PATH))
    holds = _both((contact.rows >= PLANNED_TOUCHING_ROWS) & (contact.angles <= PLANNED_ANGLE))
    worse_angle = contact.angles.reshape(2, -1).max(axis=0)
    costs = ranks + worse_angle  # a good angle is under 1, so it only breaks ties
    best = suppress_non_maxima(grasps[holds], costs[holds], INSERTIONS[ranks[holds]])
    return best[~probe.read(best.poses, PALM).rises_above(0)]


def judge_jaws(grasps: Grasps, truth: DepthProbe) -> Array:
    """Give each grasp's `GraspOutcome`: the first thing that goes wrong as the jaws come in and close."""
    fingers = _finger_poses(grasps)
    under_tips, on_path = truth.read(fingers, FINGERTIP), truth.read(fingers, CLOSING_PATH)
    under_palm = truth.read(grasps.poses, PALM)
    contact = _pad_contact(on_path)
    checks = [
        (_either(under_tips.rises_above(MAX_PENETRATION)), GraspOutcome.COLLISION),
        (under_palm.rises_above(MAX_PENETRATION), GraspOutcome.COLLISION),
        (~_both(on_path.is_known(MIN_KNOWN)), GraspOutcome.UNKNOWN),
        (~_both(contact.rows >= MIN_TOUCHING_ROWS), GraspOutcome.NO_CONTACT),
        (~_both(contact.angles <= FRICTION_ANGLE), GraspOutcome.BAD_NORMAL),
        (~_both(under_tips.is_known(MIN_KNOWN)) | ~under_palm.is_known(MIN_KNOWN), GraspOutcome.UNKNOWN),
    ]
    return first_outcome(checks)


def _edge_pairs(probe: DepthProbe, parts: Mask) -> tuple[Grasps, Array]:
    """Search both ways from each seed for where the surface falls below the fingertips.

    Returns the pairs that fit between the jaws, and the index of each one's insertion.
    """
    seeds = seed_points(probe, parts, SEED_EVERY)
    turns = _turns(np.linspace(0, np.pi, DIRECTIONS, endpoint=False))
    lines = (approaching(seeds, unit(seeds))[:, None] @ turns).reshape(-1, 4, 4)
    profiles = [probe.read(lines, grid_points(side * SEARCH, np.zeros(1))) for side in (1, -1)]
    poses, widths, ranks = [], [], []
    for rank, insertion in enumerate(INSERTIONS.tolist()):
        ahead, behind = (_distance_to_edge(profile, insertion) for profile in profiles)
        off_centre = (ahead - behind) / 2
        fits = (ahead + behind + 2 * CLEARANCE <= OPENING) & (np.abs(off_centre) <= MAX_OFF_CENTRE)
        centred = moved(lines[fits], CLOSING_AXIS, off_centre[fits])
        poses.append(moved(centred, APPROACH_AXIS, insertion))
        widths.append(ahead[fits] + behind[fits])
        ranks.append(np.full(len(centred), rank))
    return Grasps(np.concatenate(poses), np.concatenate(widths)), np.concatenate(ranks)


def _distance_to_edge(profile: ProbeReading, insertion: float) -> Array:
    """How far the measured surface goes before it falls by `insertion`, or else OPENING. A hole alone is no edge."""
    is_low = profile.heights < -insertion
    first_low = is_low.argmax(axis=1)
    steps = np.arange(len(SEARCH), dtype=np.uint8)
    is_high = profile.known & (steps < first_low.astype(np.uint8)[:, None])
    last_high = (is_high * steps).max(axis=1)
    return np.where(first_low > 0, (last_high + 0.5) * SEARCH_STEP, OPENING)


def _turns(angles: Array) -> Array:
    """Make (N, 4, 4) rotations about the approach."""
    turns = np.tile(np.eye(4, dtype=np.float32), (len(angles), 1, 1))
    turns[:, :3, :3] = Rotation.from_rotvec(np.outer(angles, (0, 0, 1))).as_matrix()
    return turns


def _finger_poses(grasps: Grasps) -> Array:
    """Give (2N, 4, 4) poses: the first finger of every grasp, then the second."""
    half_turned = grasps.poses * np.array([-1, -1, 1, 1], np.float32)
    return np.concatenate([moved(poses, CLOSING_AXIS, grasps.widths / 2) for poses in (grasps.poses, half_turned)])


def _both(holds_for_finger: Mask) -> Mask:
    return np.asarray(holds_for_finger.reshape(2, -1).all(axis=0))


def _either(holds_for_finger: Mask) -> Mask:
    return ~_both(~holds_for_finger)


def _pad_contact(on_path: ProbeReading) -> PadContact:
    """Find where each row of a pad meets the surface, and the slopes of that surface across and up the pad."""
    heights = on_path.heights.reshape(-1, len(ROWS), len(TRAVEL))
    is_gripped = heights > MIN_GRIP_HEIGHT
    touches = is_gripped.any(axis=2)
    travel_at_grip = TRAVEL[is_gripped.argmax(axis=2)]
    travel_at_tip = TRAVEL[(heights > 0).argmax(axis=2)]

    rows = np.count_nonzero(touches, axis=1)
    weights = touches / np.maximum(rows, 1)[:, None]
    offsets = ROWS - (weights @ ROWS)[:, None]
    variance = np.sum(weights * offsets**2, axis=1)
    covariance = np.sum(weights * offsets * travel_at_grip, axis=1)
    slope_across = covariance / np.where(rows > 1, variance, 1)
    slope_upward = np.sum(weights * (travel_at_tip - travel_at_grip), axis=1) / MIN_GRIP_HEIGHT
    return PadContact(rows, np.arctan(np.hypot(slope_across, slope_upward)))
