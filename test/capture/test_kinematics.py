import numpy as np
import pytest
from franka_cell import InstantArm, cell_with

from bidcd.capture.arm import ACCELERATION
from bidcd.capture.franka import franka_urdf
from bidcd.capture.kinematics import Chain
from bidcd.capture.straight_paths import position_on
from bidcd.errors import BidcdError
from bidcd.geometry.transforms import from_rpy

# Franka's modified Denavit-Hartenberg table: a, d and alpha in quarter turns. The last row is the flange.
TABLE = [(0, 0.333, 0), (0, 0, -1), (0, 0.316, 1), (0.0825, 0, 1), (-0.0825, 0.384, -1), (0, 0, 1), (0.088, 0, 1)]
TABLE += [(0, 0.107, 0)]


@pytest.fixture(scope="module")
def arm():
    return InstantArm(cell_with())


def test_forward_kinematics_match_the_published_table(arm):
    for joints in np.random.default_rng(0).uniform(*arm.chain.limits.T, (10, 7)):
        pose = np.eye(4)
        for (a, d, turns), angle in zip(TABLE, [*joints, 0], strict=True):
            pose = pose @ from_rpy((a, 0, 0), (turns * np.pi / 2, 0, 0)) @ from_rpy((0, 0, d), (0, 0, angle))
        np.testing.assert_allclose(arm.chain.base_from_flange(joints), pose, atol=1e-9)


def test_aiming_reaches_position_and_axis_or_says_that_it_cannot(arm):
    tool = arm.workcell.cell.flange_from_rig
    targets = arm.chain.base_from_flange(np.random.default_rng(0).normal(arm.park, 0.2, (20, 7))) @ tool
    targets[-1, 0, 3] = 2.0
    found = arm.chain.aim(tool, targets, np.tile(arm.park, (20, 1)))
    assert np.isnan(found[-1]).all()
    np.testing.assert_allclose(
        (arm.chain.base_from_flange(found[:-1]) @ tool)[:, :3, 2:], targets[:-1, :3, 2:], atol=1e-4
    )


def test_the_tighter_of_the_models_and_the_cells_limits_holds():
    cell = cell_with()
    urdf = franka_urdf(cell.base_frame, cell.robot).replace('upper="-0.0698"', 'upper="0.0175"')
    chain = Chain.from_urdf(urdf.replace('upper="3.7525"', 'upper="3"'), cell.base_frame, cell.robot)
    assert (chain.limits[3, 1], chain.limits[5, 1]) == (-0.0698, 3)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("panda_link0", "base", "no link panda_link0. It has: base"),
        ("panda_link8", "tool0", "no link panda_link8"),
        ('name="panda_joint3"', 'name="elbow"', "has the joints .*elbow"),
        ("revolute", "prismatic", "Only revolute"),
    ],
)
def test_a_robot_that_is_not_the_cells_is_refused(old, new, message):
    cell = cell_with()
    with pytest.raises(BidcdError, match=message):
        Chain.from_urdf(franka_urdf(cell.base_frame, cell.robot).replace(old, new), cell.base_frame, cell.robot)


def test_the_default_motion_is_slow(arm):
    goal = arm.park + np.array([1.5, 0, 0, 0, 0, 0, 0.2])
    waypoints, due = arm.paths.plan(arm.park, goal)
    times, step = np.linspace(0, due[-1], 500, retstep=True)
    path = np.array([position_on(waypoints, due, seconds) for seconds in times])
    np.testing.assert_allclose(path[[0, -1]], [arm.park, goal])
    assert np.all(np.abs(np.diff(path, axis=0)) / step <= 0.151 * arm.chain.top_speeds)
    assert np.abs(np.diff(path, 2, axis=0)).max() / step**2 <= 0.151 * ACCELERATION


def test_a_path_goes_round_an_obstacle():
    arm = InstantArm(cell_with(obstacles={"post": {"x": [0.5, 0.55], "y": [-0.02, 0.02], "z": [0, 0.7]}}))
    start, goal = (arm.park + np.array([side, 0, 0, 0, 0, 0, 0]) for side in (-1, 1))
    waypoints, due = arm.paths.plan(start, goal)
    assert not arm.is_free(np.linspace(start, goal, 50))
    assert arm.is_free(np.array([position_on(waypoints, due, seconds) for seconds in np.linspace(0, due[-1], 50)]))
