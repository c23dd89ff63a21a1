"""The fit and its refusals, on detections drawn from known poses."""

from dataclasses import replace

import numpy as np
import pytest

from bidcd.calibration.board import Board
from bidcd.calibration.board_depth import BoardDepth
from bidcd.calibration.checks import check_table
from bidcd.calibration.detection import BoardDetection
from bidcd.calibration.pose_errors import transform_covariance
from bidcd.calibration.solve import solve
from bidcd.config.cell import default_cell
from bidcd.config.viewpoints import aim_at
from bidcd.errors import BidcdError
from bidcd.geometry.transforms import from_rpy, from_vector, invert, rigid, separation, to_vector, transform_points
from bidcd.sim.board import FLANGE_FROM_SHEET, board_flange_poses, holding_flange_poses
from bidcd.sim.rig import with_kinematic_error

CELL = default_cell()
FOCUS = CELL.workspace.focus
MOUNTS = {name: camera.mount.parent_from_camera for name, camera in CELL.cameras.items()}
BOARD = from_rpy(FOCUS, (np.pi, 0, 0.4)) @ rigid(translation=-Board().centre)
STAND = aim_at(FOCUS, 0.9, 1.1, 0.5)
CORNERS = Board().corners
DETECTION_ERROR = np.array([*np.radians([0.03, 0.03, 0.013]), 0.00025, 0.00025, 0.0001])  # as at 720p


def tour(count=30, seed=0):
    return board_flange_poses(CELL, FOCUS, count, np.random.default_rng(seed))


def see(camera, stop, reported, base_from_camera, rng, board=BOARD, print_scale=1.0):
    seen = from_vector(rng.normal(0, DETECTION_ERROR)) @ invert(base_from_camera) @ board
    seen[:3, 3] /= print_scale
    corners = transform_points(seen, CORNERS)
    depth = BoardDepth(corners, corners[:, 2] / 0.99)
    return BoardDetection(camera, stop, reported, seen, np.diag(DETECTION_ERROR**2), 0.2, depth)


def record(poses, mounts=MOUNTS, seed=0, **how):
    rng, detections = np.random.default_rng([seed, 1]), []
    for stop, reported in enumerate(poses):
        actual = with_kinematic_error(reported, rng)
        detections += [see(name, stop, reported, actual @ mount, rng, **how) for name, mount in mounts.items()]
    return detections


def record_held(poses, cameras, seed=0, **how):
    rng, detections = np.random.default_rng([seed, 1]), []
    for stop, reported in enumerate(poses):
        board = with_kinematic_error(reported, rng) @ FLANGE_FROM_SHEET @ rigid(translation=-Board().centre)
        detections += [see(name, stop, reported, pose, rng, board, **how) for name, pose in cameras.items()]
    return detections


def held_tour(count=16):
    return holding_flange_poses(STAND, count, np.random.default_rng(0))


def solved(detections, measured=None):
    parents = {one.camera: "base" if one.camera == "overhead" else "flange" for one in detections}
    return solve(detections, parents, "base", measured)


def assert_on_target(calibration, mounts=MOUNTS):
    for name, mount in mounts.items():
        distance, angle = separation(calibration.cameras[name].parent_from_camera, mount)
        assert distance < 0.0005
        assert np.degrees(angle) < 0.1


def test_mounts_are_found_and_their_uncertainty_is_honest():
    ratios = []
    for seed in range(8):
        calibration = solved(record(tour(seed=seed), seed=seed))
        assert_on_target(calibration)
        for name, camera in calibration.cameras.items():
            ratios.append(np.divide(separation(camera.parent_from_camera, MOUNTS[name]), camera.uncertainty))
    assert np.sqrt(np.mean(np.square(ratios), axis=0)) == pytest.approx([1, 1], abs=0.35)


def test_one_camera_mounted_any_way_round_needs_no_first_guess():
    mounts = {"side": from_rpy((0.1, -0.05, 0.02), (np.pi, -np.pi / 2, 0.3))}
    poses = [pose @ CELL.flange_from_rig @ invert(mounts["side"]) for pose in tour()]
    assert_on_target(solved(record(poses, mounts)), mounts)


def test_cameras_may_miss_the_board_at_different_stops():
    detections = [one for index, one in enumerate(record(tour(40))) if index % 5]
    assert_on_target(solved(detections))


def test_bad_stops_are_named_and_have_no_pull():
    jolt, bad = from_rpy((0.01, 0.02, 0), (0.05, 0, 0)), {3, 11, 12, 25}
    detections = [
        replace(one, base_from_flange=one.base_from_flange @ jolt) if one.stamp_ns in bad else one
        for one in record(tour())
    ]
    calibration = solved(detections)
    assert_on_target(calibration)
    assert {view.stamp_ns for view in calibration.cameras["wrist_a"].views if view.is_outlier} == bad


def test_a_fixed_camera_is_placed_by_the_same_board():
    overhead, rng = aim_at(FOCUS, 0.6, 1.0, 2.0), np.random.default_rng(0)
    calibration = solved(record(tour()) + [see("overhead", stop, np.eye(4), overhead, rng) for stop in range(30)])
    assert_on_target(calibration, MOUNTS | {"overhead": overhead})
    assert calibration.cameras["overhead"].parent == "base"
    assert "offset" in calibration.cameras["overhead"].depth.unobservable


def test_fixed_cameras_are_placed_by_a_board_on_the_gripper_whatever_the_cell_says():
    stands = {"left": STAND, "right": STAND @ from_rpy((0.2, 0, 0), (0, -0.3, 0))}
    parents = {"left": "flange", "right": None, "wrist": "flange"}
    calibration = solve(record_held(held_tour(), stands), parents, "base")
    assert (calibration.cameras.keys(), calibration.board_parent) == (stands.keys(), "flange")
    assert calibration.board_centre == pytest.approx(FLANGE_FROM_SHEET[:3, 3], abs=0.001)
    for name, camera in calibration.cameras.items():
        assert camera.parent == "base"
        assert np.all(np.less(separation(camera.parent_from_camera, stands[name]), 3 * np.array(camera.uncertainty)))
        assert camera.uncertainty[0] < 0.001


def test_a_board_that_keeps_its_place_in_the_image_is_refused():
    rng = np.random.default_rng(0)
    detections = [see("overhead", stop, pose, STAND, rng) for stop, pose in enumerate(held_tour())]
    with pytest.raises(BidcdError, match="fasten the board to the gripper"):
        solved(detections)


def test_a_tour_that_fits_both_arrangements_is_left_to_the_cell():
    rest, turns = held_tour(1)[0], np.random.default_rng(0).uniform(-0.5, 0.5, (16, 2))
    pans_and_tilts = [rest @ from_vector(np.array([pan, 0, tilt, 0, 0, 0])) for pan, tilt in turns]
    detections = record_held(pans_and_tilts, {"overhead": STAND})
    with pytest.raises(BidcdError, match="as well as a fixed camera"):
        solve(detections, {"overhead": None}, "base", Board())
    assert solved(detections, Board()).is_eye_to_hand


@pytest.mark.parametrize(("scale", "square"), [(0.985, r"24\.[567]"), (3.2, r"(79|80)\.\d")])
def test_a_wrong_square_size_is_refused_even_if_it_was_stated(scale, square):
    with pytest.raises(BidcdError, match=f"squares of {square} mm"):
        solved(record_held(held_tour(), {"overhead": STAND}, print_scale=scale), Board())


@pytest.mark.parametrize(
    ("poses", "cause"),
    [
        ([], "from 0 different poses"),
        (tour(5), "from 5 different poses"),
        (tour(3) * 10, "from 3 different poses"),
        ([rigid(tour(1)[0][:3, :3], pose[:3, 3]) for pose in tour()], "hardly turned"),
        ([aim_at(FOCUS, 0.4, 1.0, azimuth) for azimuth in np.linspace(0, 6, 30)], "one axis only"),
    ],
)
def test_poses_that_leave_the_answer_open_are_refused_with_what_to_record(poses, cause):
    with pytest.raises(BidcdError, match=f"{cause}.*Record about 30 stops"):
        solve(record(poses), dict.fromkeys(MOUNTS, "flange"), "base")


def test_an_answer_that_is_too_uncertain_is_refused():
    rng = np.random.default_rng(0)
    detections = [
        replace(one, base_from_flange=one.base_from_flange @ rigid(translation=rng.normal(0, 0.002, 3)))
        for one in record(tour(10))
    ]
    with pytest.raises(BidcdError, match=r"only to ±1\.\d mm"):
        solved(detections, Board())


@pytest.mark.parametrize("moved_at", [15, 20])
def test_a_board_that_moved_is_refused(moved_at):
    poses, moved = tour(), rigid(translation=(0.02, 0, 0)) @ BOARD
    with pytest.raises(BidcdError, match="board did not move"):
        solved(record(poses[:moved_at]) + record(poses[moved_at:], board=moved))


def test_a_print_that_was_shrunk_to_fit_is_refused():
    with pytest.raises(BidcdError, match=r"about 24[23] × 1(69|70) mm.*--board-size"):
        solved(record(tour(), print_scale=0.97))


def test_poses_at_one_distance_need_the_size_stated():
    angles = np.random.default_rng(0).uniform((0.7, 0, -1.5), (1.4, 6, 1.5), (30, 3))
    rigs = [aim_at(BOARD[:3, 3], 0.4, *side) @ from_rpy((0, 0, 0), (0, 0, roll)) for *side, roll in angles]
    mounts = {"wrist": np.eye(4)}
    with pytest.raises(BidcdError, match="cannot confirm"):
        solved(record(rigs, mounts))
    assert_on_target(solved(record(rigs, mounts), Board()), mounts)
    too_deep = [
        replace(one, depth=replace(one.depth, readings=1.03 * one.depth.readings)) for one in record(rigs, mounts)
    ]
    with pytest.raises(BidcdError, match=r"By the cameras' depth.*squares of 26\.0 mm"):
        solved(too_deep, Board())


@pytest.mark.parametrize(
    ("misread", "cause"),
    [
        (lambda points: BoardDepth(points[:0], points[:0, 2]), "no depth on the board"),
        (lambda points: BoardDepth(points, 10 * points[:, 2]), "10.000 times"),
        (lambda points: BoardDepth(points, points[:, 2] * (1 + 0.4 * points[:, 1])), r"wrist_a is too warped.*tilt\.1"),
    ],
)
def test_depth_that_cannot_be_corrected_is_refused(misread, cause):
    with pytest.raises(BidcdError, match=cause):
        solved([replace(one, depth=misread(one.depth.points)) for one in record(tour())])


def test_the_table_must_be_level_and_where_the_cell_has_it():
    check_table(solved(record(tour())), CELL.workspace)
    raised = solved(record(tour(), board=rigid(translation=(0, 0, 0.04)) @ BOARD))
    with pytest.raises(BidcdError, match=r"z = 0\.040 m.*\[0\.020, 0\.190\]"):
        check_table(raised, CELL.workspace)
    check_table(raised, None)
    with pytest.raises(BidcdError, match=r"3\.0° off level"):
        check_table(solved(record(tour(), board=BOARD @ from_rpy((0, 0, 0), (np.radians(3), 0, 0)))), None)


def test_covariance_is_carried_between_frames_as_motions_are():
    a_from_b, motion = from_rpy((0.3, -0.2, 0.5), (0.4, 1.0, -2.0)), 1e-6 * np.array([1, -2, 3, 0.5, 1, -1])
    carried = to_vector(a_from_b @ from_vector(motion) @ invert(a_from_b))
    assert transform_covariance(a_from_b, np.outer(motion, motion)) == pytest.approx(
        np.outer(carried, carried), abs=1e-15
    )
