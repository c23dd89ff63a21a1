import numpy as np
import pytest
from franka_cell import InstantArm, cell_with

from bidcd.capture.ordering import short_order, travel
from bidcd.capture.tour import TourPlanner, viewpoints_of
from bidcd.errors import BidcdError


def planned(cell, count, seed=0):
    arm = InstantArm(cell)
    planner = TourPlanner(arm, arm.workcell, np.random.default_rng(seed))
    stops = planner.plan(count)
    return arm, stops, planner.rig_poses(stops)


@pytest.mark.parametrize(("shipped", "count"), [("panda", 30), ("panda", 70), ("fr3", 50)])
def test_a_tour_is_aimed_reachable_spread_like_the_papers_and_short(shipped, count):
    arm, stops, poses = planned(cell_with(shipped), count)
    views = viewpoints_of(poses, arm.workcell.workspace.focus)
    assert len(stops) == count
    assert arm.is_free(stops)
    assert np.all((stops > arm.chain.limits[:, 0]) & (stops < arm.chain.limits[:, 1]))
    looked_at = poses[:, :3, 3] + views[:, :1] * poses[:, :3, 2]
    assert np.abs(looked_at - arm.workcell.workspace.focus).max() < 0.001

    np.testing.assert_allclose(np.percentile(views[:, 0], (10, 90)), (0.3497, 0.4168), atol=0.006)
    np.testing.assert_allclose(np.percentile(np.degrees(views[:, 1]), (10, 90)), (44.4, 78.2), atol=3)
    np.testing.assert_allclose(np.percentile(np.degrees(views[:, 2]), (10, 90)), (-151.3, 153.4), atol=20)
    assert np.histogram(views[:, 2], 6, (-np.pi, np.pi))[0].min() >= count // 6 - 1

    rng = np.random.default_rng(0)
    assert travel(arm.park, stops) < 0.5 * np.mean([travel(arm.park, rng.permutation(stops)) for _ in range(50)])


def test_a_seed_decides_the_tour():
    first, again, other = (planned(cell_with(), 3, seed)[1] for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_one_view_is_a_tour_too():
    assert planned(cell_with(), 1)[1].shape == (1, 7)


def test_a_bin_wall_is_kept_clear_of_without_losing_its_side():
    wall = {"x": [0.3, 0.7], "y": [0.24, 0.25], "z": [0, 0.28]}
    arm, stops, poses = planned(cell_with(obstacles={"wall": wall}), 30)
    assert not arm.is_free(planned(cell_with(), 30)[1])
    assert arm.is_free(stops)
    azimuths = np.degrees(viewpoints_of(poses, arm.workcell.workspace.focus)[:, 2])
    assert np.count_nonzero(np.abs(azimuths - 90) < 45) >= 6


def test_a_side_that_is_out_of_reach_is_named():
    with pytest.raises(BidcdError, match=r"cannot reach \d+ of 8 viewpoints.*azimuth.*Move the workspace"):
        planned(cell_with(workspace={"x": [0.9, 1.3]}), 8)


def test_a_narrowed_azimuth_is_kept_to():
    arm, _, poses = planned(cell_with(viewpoints={"azimuth_deg": [90, 270]}), 12)
    assert np.all(poses[:, 0, 3] <= arm.workcell.workspace.focus[0] + 1e-3)


def test_points_on_a_circle_are_visited_in_turn():
    angles = np.random.default_rng(0).uniform(0.1, 2 * np.pi - 0.1, 20)
    stops, home = np.column_stack([np.cos(angles), np.sin(angles)]), np.array([1.0, 0.0])
    order = short_order(home, stops)
    assert sorted(order) == list(range(20))
    assert travel(home, stops[order]) == pytest.approx(travel(home, stops[np.argsort(angles)]))
