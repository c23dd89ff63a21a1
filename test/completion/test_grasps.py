"""Scenes with closed-form depth: the camera looks straight down on a table, and slabs float above it."""

import numpy as np
import pytest
from known_scene import CAMERA, orbit, render

from bidcd.completion.grasps.jaws import choose_jaws
from bidcd.completion.grasps.outcomes import GraspScore
from bidcd.completion.grasps.probing import DepthProbe
from bidcd.completion.grasps.scoring import JAWS, SUCTION, raised_regions, score_grasps
from bidcd.completion.grasps.suction import choose_suction
from bidcd.geometry.transforms import transform_points

TABLE, TOP = 0.34, 0.3
RIGHT, DOWN = CAMERA.rays[..., 0], CAMERA.rays[..., 1]


def slab(width=0.03, length=0.1, depth=TOP, x=0.0, turn_deg=0):
    """The mask of a level rectangle. Its width is along the image's rows, unless it is turned."""
    cos, sin = np.cos(np.radians(turn_deg)), np.sin(np.radians(turn_deg))
    right, down = RIGHT * depth - x, DOWN * depth
    return (abs(cos * right + sin * down) < width / 2) & (abs(cos * down - sin * right) < length / 2)


def over_table(mask, depth=TOP, table=TABLE):
    return np.where(mask, depth, table).astype(np.float32)


def slope(degrees):
    """The depth of a plane through the middle of the part's top, which falls away to the right."""
    return TOP / (1 - np.tan(np.radians(degrees)) * RIGHT)


PART = slab()
TRUTH = over_table(PART)


def score(gripper, depth, truth=TRUTH, parts=PART):
    return score_grasps({"depth": depth}, truth, parts, CAMERA)["depth", gripper]


def only_outcome(result):
    (outcome,) = (name for name, count in vars(result).items() if count)
    return outcome


@pytest.mark.parametrize("gripper", [SUCTION, JAWS])
def test_true_depth_gives_grasps_and_no_failures_from_any_side(gripper):
    total = GraspScore()
    for frame in orbit(6):
        truth = render(frame.pose, balls=[((0.03, 0, 0.03), 0.03), ((-0.06, 0.05, 0.02), 0.02)])[1]
        is_ball = transform_points(frame.pose, CAMERA.unproject(truth))[..., 2] > 0.001
        total += score(gripper, truth, truth, is_ball)
    assert total.succeeded >= 12
    assert total.failed == total.unknown == 0


def test_cups_sit_apart_on_the_part_and_along_its_normal():
    poses = choose_suction(DepthProbe(over_table(PART, slope(30)), CAMERA), PART).poses
    positions = poses[:, :3, 3]
    assert len(poses) >= 3
    assert np.all(poses[:, :3, 2] @ (-0.5, 0, np.sqrt(0.75)) > np.cos(np.radians(3)))
    assert positions[:, 2] == pytest.approx(TOP + np.tan(np.radians(30)) * positions[:, 0], abs=5e-4)
    assert np.sort(np.linalg.norm(positions - positions[:, None], axis=2))[:, 1].min() >= 0.02


@pytest.mark.parametrize("turn_deg", [0, 40, 90])
def test_jaws_close_across_the_narrow_side(turn_deg):
    part = slab(turn_deg=turn_deg)
    grasps = choose_jaws(DepthProbe(over_table(part), CAMERA), part)
    across = np.cos(np.radians(turn_deg)), np.sin(np.radians(turn_deg)), 0
    assert len(grasps) >= 3
    assert np.all(abs(grasps.poses[:, :3, 0] @ across) > np.cos(np.radians(20)))
    assert grasps.widths == pytest.approx(0.03, abs=0.003)
    assert grasps.poses[:, 2, 3] == pytest.approx(TOP + 0.02, abs=0.001)


STRIPES = np.indices(PART.shape)[1] % 6 < 3
UNGRASPABLE = {
    "a hole": (SUCTION, over_table(PART, np.nan)),
    "half measured": (SUCTION, TRUTH * STRIPES),
    "ribbed": (SUCTION, TRUTH + np.float32(0.005) * STRIPES),
    "too steep": (SUCTION, over_table(PART, slope(55))),
    "narrower than the cup": (SUCTION, over_table(slab(width=0.012), table=0)),
    "wider than the jaws": (JAWS, over_table(slab(width=0.075))),
    "too thin": (JAWS, over_table(PART, TABLE - 0.005)),
    "in a tight pocket": (JAWS, over_table(PART | ~slab(width=0.046))),
    "only holes around it": (JAWS, over_table(PART, table=0)),
    "a ridge with sloping sides": (JAWS, np.minimum(TOP / (1 - abs(RIGHT)), TABLE)),
}


@pytest.mark.parametrize(("gripper", "depth"), UNGRASPABLE.values(), ids=UNGRASPABLE)
def test_no_grasp_is_chosen_on(gripper, depth):
    assert score(gripper, depth).found == 0


NEIGHBOUR = slab(width=0.01, x=0.026, length=0.2)
FAULTS = {  # gripper, depth, truth, outcome
    "3 mm too near": (SUCTION, TRUTH - 0.003, TRUTH, "succeeded"),
    "3 mm too far": (SUCTION, TRUTH + 0.003, TRUTH, "succeeded"),
    "7 mm too near": (SUCTION, TRUTH - 0.007, TRUTH, "contact"),
    "7 mm too far": (SUCTION, TRUTH + 0.007, TRUTH, "collision"),
    "seen through": (SUCTION, over_table(PART, TABLE), TRUTH, "collision"),
    "ribs smoothed away": (SUCTION, TRUTH, TRUTH + np.float32(0.005) * STRIPES, "contact"),
    "tilted by 12°": (SUCTION, over_table(PART, slope(12)), TRUTH, "succeeded"),
    "tilted by 25°": (SUCTION, over_table(PART, slope(25)), TRUTH, "normal"),
    "6 mm too narrow": (JAWS, over_table(slab(width=0.024)), TRUTH, "succeeded"),
    "16 mm too narrow": (JAWS, over_table(slab(width=0.014)), TRUTH, "collision"),
    "28 mm too wide": (JAWS, over_table(slab(width=0.058)), TRUTH, "contact"),
    "30 mm too near": (JAWS, TRUTH - 0.03, TRUTH, "contact"),
    "a neighbour unseen": (JAWS, TRUTH, over_table(PART | NEIGHBOUR), "collision"),
    "the table too far": (JAWS, TRUTH, over_table(PART, table=TOP + 0.012), "collision"),
    "a fin that hits the palm": (JAWS, TRUTH, np.where(slab(width=0.004, depth=0.25), 0.25, TRUTH), "collision"),
    "sloping sides seen upright": (JAWS, TRUTH, np.clip((TOP + 0.005) / (1 - abs(RIGHT)), TOP, TABLE), "normal"),
}


@pytest.mark.parametrize(("gripper", "depth", "truth", "outcome"), FAULTS.values(), ids=FAULTS)
def test_a_planted_fault_has_its_outcome(gripper, depth, truth, outcome):
    assert only_outcome(score(gripper, depth, truth)) == outcome


def test_a_tilted_tube_hits_a_wall_that_the_depth_lacks():
    depth = over_table(PART, slope(40))
    wall = slab(width=0.05, length=0.2, depth=0.25, x=0.04)
    assert only_outcome(score(SUCTION, depth, depth)) == "succeeded"
    assert only_outcome(score(SUCTION, depth, np.where(wall, 0.25, depth))) == "collision"
    assert score(SUCTION, np.where(wall, 0.25, depth)).found == 0


def test_truth_on_the_parts_alone_decides_only_what_it_shows():
    truth = TRUTH * PART
    suction = score(SUCTION, TRUTH, truth)
    assert suction.succeeded > suction.failed == 0
    assert only_outcome(score(JAWS, TRUTH, truth)) == "unknown"
    assert score(JAWS, TRUTH, truth).failure_share == (0, 1)
    assert only_outcome(score(JAWS, over_table(slab(width=0.014)), truth)) == "collision"
    assert only_outcome(score(JAWS, TRUTH - 0.03, truth)) == "contact"


@pytest.mark.parametrize("gripper", [SUCTION, JAWS])
def test_gaps_in_the_truth_of_a_part_are_neither_success_nor_failure(gripper):
    assert only_outcome(score(gripper, TRUTH, TRUTH * (STRIPES | ~PART))) == "unknown"


def test_without_a_mask_the_parts_are_what_stands_out_from_a_slanted_table():
    depth = (slope(35) - 0.02 * PART).astype(np.float32)
    assert np.array_equal(raised_regions(depth, CAMERA), PART)
    assert score(SUCTION, TRUTH, parts=None) == score(SUCTION, TRUTH)


def test_a_frame_without_truth_judges_no_grasp():
    nothing = np.zeros_like(TRUTH)
    assert only_outcome(score(JAWS, TRUTH, nothing)) == "unknown"
    assert np.isnan(score(JAWS, TRUTH, nothing, parts=None).failure_share).all()
